"""Spaces that compute through their own methods, and input that we cannot take as it is."""

import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hermitian_matrices import HermitianMatrices
from geomstats.geometry.hpd_matrices import HPDEuclideanMetric, HPDMatrices
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.minkowski import Minkowski
from geomstats.geometry.pre_shape import PreShapeSpace
from geomstats.geometry.riemannian_metric import RiemannianMetric
from geomstats.geometry.spd_matrices import SPDBuresWassersteinMetric, SPDMatrices
from geomstats.information_geometry.gamma import GammaDistributions
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import geomstats_warped as gw
from geomstats_warped import learning
from geomstats_warped._base.foreign import geometry_of


def shapes(landmarks, dim):
    space = PreShapeSpace(landmarks, dim).equip_with_group_action("rotations")
    return space.equip_with_quotient()


def bures(n):
    return SPDMatrices(n).equip_with_metric(SPDBuresWassersteinMetric)


@pytest.mark.parametrize(("landmarks", "dim"), [(4, 2), (5, 3)])
def test_a_quotient_has_its_own_dimension(landmarks, dim, rng):
    space = shapes(landmarks, dim)
    X = space.projection(space.random_point() + 0.05 * rng.normal(size=(8, landmarks, dim)))
    before = np.random.get_state()[1:3]
    model = learning.TangentCoordinates(space).fit(X)
    mean, coordinates = model.base_point_, model.transform(X)
    np.testing.assert_equal(np.random.get_state()[1:3], before)
    # Less the shifts, the scale and the rotations.
    assert coordinates.shape == (8, landmarks * dim - dim - 1 - dim * (dim - 1) // 2)
    assert space.metric.norm(space.metric.log(X, mean).mean(axis=0), mean) < 1e-8
    assert_allclose(np.linalg.norm(coordinates, axis=1), space.metric.dist(X, mean))
    assert space.metric.dist(model.inverse_transform(coordinates), X).max() < 1e-6


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_frames_in_any_units(unit):
    space = bures(3)
    X = space.random_point(6)
    model = learning.TangentCoordinates(space, base_point=unit * X[0]).fit(unit * X)
    coordinates = model.transform(unit * X)
    logs = space.metric.log(X[1:], X[0])
    gram = [space.metric.inner_product(logs, log, X[0]) for log in logs]
    assert_allclose(coordinates[1:] @ coordinates[1:].T / unit, gram, rtol=1e-9)
    back = model.inverse_transform(coordinates)
    assert_allclose(back / unit, X, atol=1e-9)
    assert_allclose(model.transform(back)[1:], coordinates[1:], rtol=1e-8)
    for bad in ([[1, 0.5, 0], [0, 1, 0], [0, 0, 1]], np.diag([1, 1, -1]), np.zeros((3, 3))):
        with pytest.raises(ValueError, match=r"X\[1\]: does not belong to SPDMatrices"):
            model.transform(unit * np.array([X[1], bad]))


def test_points_near_an_open_boundary():
    geometry = geometry_of(GammaDistributions(), "space")
    X = np.array([[1, 1e-20], [1e-20, 1e-20], [1e-20, -1e-20]])
    assert_array_equal(geometry.contains(X, 1e-5), [True, True, False])


def test_frames_take_few_calls(monkeypatch):
    space, calls = bures(5), []
    X, original = space.random_point(4), SPDBuresWassersteinMetric.inner_product
    vectors = space.metric.log(X[::-1], X)
    expected = space.metric.norm(vectors, X)
    monkeypatch.setattr(
        SPDBuresWassersteinMetric, "inner_product", lambda *a: calls.append(1) or original(*a)
    )
    found = geometry_of(space, "space").whiten(X.reshape(4, -1), vectors.reshape(4, -1))
    assert_allclose(np.linalg.norm(found, axis=1), expected)
    assert len(calls) == 2


def test_a_singular_metric_is_named():
    class Blind(RiemannianMetric):
        def inner_product(self, a, b, base_point):
            return 0 * a[..., 0]

        def log(self, point, base_point):
            return point - base_point

    with pytest.raises(ValueError, match="Blind is singular"):
        learning.KarcherMean(Euclidean(2).equip_with_metric(Blind)).fit(np.eye(2))


@pytest.mark.parametrize(
    ("space", "reason"),
    [
        (HermitianMatrices(2), "HermitianMatrices has complex points"),
        (HPDMatrices(2).equip_with_metric(HPDEuclideanMetric), "only HPDMatrices with its affine"),
        (Minkowski(3), "has the indefinite MinkowskiMetric"),
        (Hypersphere(2, equip=False), "with a metric"),
    ],
)
def test_an_unsupported_space_gets_the_reason(space, reason):
    with pytest.raises(ValueError, match=reason):
        learning.KarcherMean(space).fit(space.random_point(3))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_input_gets_the_reason(kind):
    metric, rows = gw.VonMisesFisherDistributions(3).metric, kind(np.eye(3))
    for value in (rows, [rows, rows]):
        with pytest.raises(ValueError, match="point_b is sparse"):
            metric.dist(np.ones(3), value)


def test_unit_vectors_in_float16(rng):
    exact = 0.2 * rng.normal(size=(50, 384)) + 1
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    half = exact.astype(np.float16)
    half /= np.linalg.norm(half, axis=1, keepdims=True)
    sphere, family = Hypersphere(383), gw.VonMisesFisherDistributions(384)
    for compute in (
        lambda X: learning.pairwise_distances(sphere, X),
        lambda X: learning.KarcherMean(sphere).fit(X).estimate_,
        lambda X: family.maximum_likelihood_fit(X),
        lambda X: family.log_pdf(100 * exact[0], X),
    ):
        assert_allclose(compute(half), compute(exact), rtol=1e-3)
    half[7] *= 1.1
    with pytest.raises(ValueError, match=r"X\[7\]: is not a unit vector"):
        learning.KarcherMean(sphere).fit(half)


def test_other_constraints_in_float16():
    space = gw.RiemannianGaussianDistributions(Hyperboloid(2))
    a, b = space.random_point(2)
    path = space.metric.geodesic(a.astype(np.float16), b.astype(np.float16))
    assert_allclose(path([0, 1]), [a, b], rtol=2e-3)
