"""The engine, on warped forms of spaces whose distances are known."""

import autograd.numpy as anp
import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from numpy.testing import assert_allclose

import geomstats_warped as gw
from tests.catalog import inverse, one

CIRCLE, LINE = Hypersphere(1), Euclidean(1)
#: Vertical, nearly so, ordinary, nearly antipodal and antipodal.
ANGLES = np.array([0, 1e-9, 1e-3, 0.4, 1.5, 2.5, 3.1, np.pi - 1e-4, np.pi - 1e-8, np.pi])


def polar_pairs(space, radii):
    a, b, angle = (grid.ravel() for grid in np.meshgrid(radii, radii, ANGLES))
    direction = np.column_stack([np.cos(angle), np.sin(angle)])
    return space.pack([1, 0], a), space.pack(direction, b), a, b, angle


def check(space, a, b, expected, curvature=None, rtol=1e-10, miss=1e-8):
    metric = space.metric
    assert_allclose(metric.dist(a, b), expected, rtol=rtol)
    velocity = metric.log(b, a)
    assert_allclose(metric.norm(velocity, a), expected, rtol=rtol)
    assert metric.dist(metric.exp(velocity, a), b).max() < miss
    if curvature is not None:
        u, v = space.random_tangent_vec(a), space.random_tangent_vec(a)
        assert_allclose(metric.sectional_curvature(u, v, a), curvature, atol=1e-7)


def test_plane():
    plane = gw.WarpedManifold([CIRCLE], one, [lambda r: r])
    assert_allclose(plane.metric.dist([1, 0, 1], [0, 1, 1]), np.sqrt(2), rtol=1e-13)
    a, b, r, s, angle = polar_pairs(plane, [0.01, 1, 1 + 1e-9, 300])
    check(plane, a, b, np.hypot(r - s, 2 * np.sqrt(r * s) * np.sin(angle / 2)), 0)
    assert_allclose(plane.metric.vertical_distance([0.25, 1, 7]), [-0.75, 0, 6])
    assert_allclose(plane.metric.mahalanobis_dist([1, 0], [0, 1], [2, 4]), [np.pi, 2 * np.pi])


def test_sphere():
    sphere = gw.WarpedManifold(CIRCLE, one, np.sin)
    assert_allclose(sphere.scale_bounds, [0, np.pi], atol=1e-11)
    a, b, r, s, angle = polar_pairs(sphere, [0.05, 0.7, np.pi / 2 - 0.1, 2.0, 3.0])
    half = np.sin((r - s) / 2) ** 2 + np.sin(r) * np.sin(s) * np.sin(angle / 2) ** 2
    check(sphere, a, b, 2 * np.arcsin(np.sqrt(half)), 1)


@pytest.mark.parametrize("slope", [0.3, 1.7])
def test_cones(slope):
    cone = gw.WarpedManifold(CIRCLE, one, lambda r: slope * r)
    a, b, r, s, angle = polar_pairs(cone, [0.2, 1, 5])
    opened = np.minimum(slope * angle, np.pi)
    expected = np.hypot(r - s, 2 * np.sqrt(r * s) * np.sin(opened / 2))
    around = opened < np.pi
    check(cone, a[around], b[around], expected[around])
    assert_allclose(cone.metric.dist(a, b), expected, rtol=1e-10)
    if not around.all():
        with pytest.raises(gw.OutOfRangeError, match="leaves the manifold"):
            cone.metric.log(b, a)


def test_hyperbolic_polar():
    space = gw.WarpedManifold(CIRCLE, one, anp.sinh)
    a, b, r, s, angle = polar_pairs(space, [0.1, 1, 6])
    half = np.sinh((r - s) / 2) ** 2 + np.sinh(r) * np.sinh(s) * np.sin(angle / 2) ** 2
    check(space, a, b, 2 * np.arcsinh(np.sqrt(half)), -1)


def test_hyperbolic_about_an_axis():
    space = gw.WarpedManifold(LINE, one, lambda sigma: anp.cosh(sigma - 1))
    radii = [0.1, 0.9, 1, 1.5, 4]
    r, s, x = (grid.ravel() for grid in np.meshgrid(radii, radii, [0, 1e-7, 0.3, 2, 9, 40]))
    half = np.sinh((r - s) / 2) ** 2 + np.cosh(r - 1) * np.cosh(s - 1) * np.sinh(x / 2) ** 2
    a, b, expected = space.pack([0], r), space.pack(x[:, None], s), 2 * np.arcsinh(np.sqrt(half))
    assert_allclose(space.metric.dist(a, b), expected, rtol=1e-10)
    check(space, a[x < 10], b[x < 10], expected[x < 10], -1)


def test_hyperbolic_with_two_fibres(rng):
    space = gw.WarpedManifold([CIRCLE, LINE], one, [anp.sinh, anp.cosh])
    r, s, x = rng.uniform(0.05, 3, (3, 200))
    angle = np.r_[ANGLES, rng.uniform(0, np.pi, 190)]
    x[10:20] = 0
    a = space.pack([1, 0], [0], r)
    b = space.pack(np.column_stack([np.cos(angle), np.sin(angle)]), x[:, None], s)
    half = np.sinh((r - s) / 2) ** 2 + np.sinh(r) * np.sinh(s) * np.sin(angle / 2) ** 2
    half += np.cosh(r) * np.cosh(s) * np.sinh(x / 2) ** 2
    check(space, a, b, 2 * np.arcsinh(np.sqrt(half)), -1)


def test_three_sphere_with_opposed_fibres(rng):
    space = gw.WarpedManifold([CIRCLE, CIRCLE], one, [anp.sin, anp.cos])
    (r, s), (u, v) = rng.uniform(0.1, 1.47, (2, 60)), rng.uniform(0, 3, (2, 60))
    a = space.pack([1, 0], [1, 0], r)
    b = space.pack(*(np.column_stack([np.cos(t), np.sin(t)]) for t in (u, v)), s)
    cosine = np.sin(r) * np.sin(s) * np.cos(u) + np.cos(r) * np.cos(s) * np.cos(v)
    check(space, a, b, np.arccos(cosine), 1)


def test_hyperbolic_over_hyperbolic():
    fiber = Hyperboloid(2)
    space = gw.WarpedManifold(fiber, inverse, lambda sigma: (sigma + 1 / sigma) / 2)
    a, b = space.random_point(10, 2.0), space.random_point(10, 2.0)
    (x, r), (y, s) = space.unpack(a), space.unpack(b)
    r, s = np.log(r), np.log(s)
    cosh = np.cosh(r) * np.cosh(s) * np.cosh(fiber.metric.dist(x, y)) - np.sinh(r) * np.sinh(s)
    check(space, a, b, np.arccosh(cosh), -1)


@pytest.mark.parametrize("n_fibers", [1, 2, 4])
def test_engine_agrees_with_isotropic_normals(n_fibers, rng):
    closed = gw.IsotropicNormalDistributions(4)
    fibers = [Euclidean(4 // n_fibers)] * n_fibers
    space = gw.WarpedManifold(fibers, lambda s: np.sqrt(8) / s, [inverse] * n_fibers)
    means = rng.normal(size=(2, 300, 4)) * 10 ** rng.uniform(-8, 3, (300, 1))
    a, b = closed.pack(means, 10 ** rng.uniform(-2, 2, (2, 300)))
    assert_allclose(space.metric.dist(a, b), closed.metric.dist(a, b), rtol=1e-10)
    velocity = closed.metric.log(b, a)
    assert np.all(
        closed.metric.norm(space.metric.log(b, a) - velocity, a) < 1e-10 * closed.metric.dist(a, b)
    )
    u, v = 3 * closed.random_tangent_vec(a), closed.random_tangent_vec(a)
    end = closed.metric.exp(u, a)
    assert closed.metric.dist(space.metric.exp(u, a), end).max() < 1e-10
    gap = space.metric.parallel_transport(v, a, u) - closed.metric.parallel_transport(v, a, u)
    assert closed.metric.norm(gap, end).max() < 1e-10


def test_constant_warping_is_a_product(rng):
    space = gw.WarpedManifold(LINE, inverse, lambda sigma: 2)
    x, s = rng.uniform(-30, 30, 10), rng.uniform(0.1, 9, 10)
    check(
        space,
        space.pack([0], np.ones(10)),
        space.pack(x[:, None], s),
        np.hypot(2 * x, np.log(s)),
        0,
    )


def test_a_steep_neck_far_from_one():
    space, r, s = (
        gw.WarpedManifold(LINE, one, lambda t: anp.cosh(t - 50)),
        np.array([1, 2, 49]),
        np.array([3, 2, 51]),
    )
    half = np.sinh((r - s) / 2) ** 2 + np.cosh(r - 50) * np.cosh(s - 50) * np.sinh(0.5) ** 2
    assert_allclose(
        space.metric.dist(space.pack([0], r), space.pack([1], s)),
        2 * np.arcsinh(np.sqrt(half)),
        1e-10,
    )


def test_a_far_geodesic_of_isotropic_normals_meets_both_ends():
    metric, a, b = gw.IsotropicNormalDistributions(1).metric, [1e12, 1e-9], [0, 1e-7]
    path = metric.geodesic(a, b)([0, 0.9, 1])
    assert_allclose(path[[0, 2]], [a, b], rtol=1e-14)
    assert_allclose(metric.dist(path[1], b), metric.dist(a, b) / 10, rtol=1e-12)
    carried = metric.parallel_transport(metric.log(b, a), a, end_point=b)
    assert metric.norm(carried + metric.log(a, b), b) < 1e-10
