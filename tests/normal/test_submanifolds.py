import numpy as np
import pytest
from geomstats.information_geometry import normal as theirs
from numpy.testing import assert_allclose
from scipy import stats

import geomstats_warped as gw
from tests.catalog import build


@pytest.mark.parametrize(
    ("name", "totally_geodesic"),
    [("fixed_cov", False), ("fixed_mean", True), ("diagonal", False), ("axis", True)],
)
def test_embedding(name, totally_geodesic):
    space = build(name)
    full, a, b = space.full_space, space.random_point(20, 2), space.random_point(20, 2)
    start, velocity = space.embed(a), space.embed_tangent(space.metric.log(b, a))
    own, ambient = space.metric.dist(a, b), full.metric.dist(start, space.embed(b))
    assert_allclose(full.metric.norm(velocity, start), own)
    x = space.sample(a[0], 3)
    assert_allclose(space.log_pdf(a, x), full.log_pdf(start, x))
    assert space.is_totally_geodesic == totally_geodesic
    if totally_geodesic:
        assert_allclose(ambient, own, rtol=1e-12)
        assert_allclose(full.metric.exp(velocity, start), space.embed(b), atol=1e-10)
    else:
        assert np.all(ambient < own)


def test_round_normals_are_not_totally_geodesic():
    assert gw.IsotropicNormalDistributions(2).metric.dist([0, 0, 1], [3, 0, 1]).round(5) == 2.77259
    assert (
        gw.MultivariateNormalDistributions(2)
        .metric.dist([0, 0, 1, 0, 0, 1], [3, 0, 1, 0, 0, 1])
        .round(5)
        == 2.6124
    )


def test_distances_of_geomstats():
    a, b = build("diagonal").random_point(5), build("diagonal").random_point(5)
    assert_allclose(
        build("diagonal").metric.dist(a, b), theirs.DiagonalNormalDistributions(2).metric.dist(a, b)
    )
    space = build("fixed_mean")
    a, b = space.random_point(5), space.random_point(5)
    expected = theirs.CenteredNormalDistributions(3).metric.dist(*space.unpack(a), *space.unpack(b))
    assert_allclose(space.metric.dist(a, b), expected)
    space = gw.FixedCovarianceNormalDistributions([[1.1, 0.9], [0.9, 1.1]])
    assert space.metric.dist([-1, 0], [6, 3]).round(5) == 8.06226


@pytest.mark.parametrize(("n", "n_laws", "n_samples"), [(1, 1, 1), (3, 11, 5), (70, 3, 21)])
def test_diagonal_densities_keep_their_digits_far_from_the_origin(n, n_laws, n_samples, rng):
    space, std = gw.DiagonalNormalDistributions(n), rng.lognormal(size=(n_laws, n))
    mean, x = rng.normal(1e12, 1, (n_laws, n)), rng.normal(1e12, 1, (n_samples, n))
    expected = stats.norm.logpdf(x, mean[:, None], std[:, None]).sum(axis=2)
    assert_allclose(space.log_pdf(space.pack(mean, std**2), x), expected, rtol=1e-13)
