"""Densities, samplers and fits of every statistical model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_metric_is_the_fisher_information(family):
    point, step = family.random_point(), 1e-5
    vectors = family.metric.random_unit_tangent_vec(point, 3)
    x = family.sample(point, 20_000, random_state=0)
    ahead, behind = (family.metric.exp(s * vectors, point) for s in (step, -step))
    scores = (family.log_pdf(ahead, x) - family.log_pdf(behind, x)) / (2 * step)
    products = scores[:, None] * scores
    gap = products.mean(axis=2) - family.metric.inner_product(vectors[:, None], vectors, point)
    assert np.all(np.abs(gap) < 4.5 * products.std(axis=2) / np.sqrt(len(x)))
    assert np.all(np.abs(scores.mean(axis=1)) < 4.5 / np.sqrt(len(x)))


def test_fit_reaches_the_cramer_rao_bound(family):
    point = family.random_point()
    x = family.sample(np.tile(point, (100, 1)), 200, random_state=0)
    errors = family.metric.squared_dist(family.maximum_likelihood_fit(x), point)
    assert_allclose(errors.mean(), family.dim / 200, rtol=4.5 * np.sqrt(2 / family.dim / 100))
    bound = family.cramer_rao_bound(point, 200)
    assert_allclose(np.trace(bound @ family.metric.metric_matrix(point)), family.dim / 200)


def test_fit_is_a_maximum_and_weights_count_as_repeats(family, rng):
    x = family.sample(family.random_point(), 30, random_state=0)
    counts = rng.integers(0, 4, 30)
    fitted = family.maximum_likelihood_fit(x, weights=counts)
    repeated = np.repeat(x, counts, axis=0)
    assert family.metric.dist(fitted, family.maximum_likelihood_fit(repeated)) < 1e-8
    slope = family.natural_gradient(lambda p: family.log_pdf(p, repeated).mean(), fitted)
    assert family.metric.norm(slope, fitted) < 1e-8
    both = family.maximum_likelihood_fit(x, weights=[counts, counts[::-1]])
    assert family.metric.dist(both[0], fitted) < 1e-8


def test_shapes_and_seeds(family):
    points = family.random_point(6).reshape(2, 3, -1)
    x = family.sample(points, 4, random_state=1)
    assert x.shape == (2, 3, 4, *family.support_shape)
    assert_array_equal(x, family.sample(points, 4, random_state=1))
    table = family.log_pdf(points, x[0, 0])
    assert table.shape == (2, 3, 4)
    assert_allclose(table[1, 2, 3], family.log_pdf(points[1, 2], x[0, 0, 3]))
    assert_allclose(family.point_to_pdf(points)(x[0, 0]), np.exp(table))
    assert family.sample(points[:0], 4).shape == (0, 3, 4, *family.support_shape)
    assert family.maximum_likelihood_fit(x[:0]).shape == (0, 3, *family.shape)


def test_pack_undoes_unpack(family):
    points = family.random_point(3)
    parts = family.unpack(points)
    assert_allclose(family.pack(*parts), points, atol=1e-14)


def test_bad_samples(family):
    x = family.sample(family.random_point(2), 20, random_state=0)
    with pytest.raises(ValueError, match=r"weights\[3\]: is negative"):
        family.maximum_likelihood_fit(x, weights=1 - 2 * np.eye(20)[3])
    with pytest.raises(ValueError, match="all weights are zero"):
        family.maximum_likelihood_fit(x, weights=np.zeros(20))
    x[1, 7] = np.nan
    with pytest.raises(ValueError, match=r"samples\[1, 7\]: contains NaN"):
        family.maximum_likelihood_fit(x)


def test_identical_samples_have_no_scale(family):
    if type(family).__name__.startswith(("Fixed", "Axis", "Centered")):
        pytest.skip("a fixed mean or covariance sets the scale")
    x = family.sample(family.random_point(2), 20, random_state=0)
    x[1] = x[1, 0]
    with pytest.raises(ValueError, match=r"samples\[1\]: .*scale cannot be estimated"):
        family.maximum_likelihood_fit(x)
