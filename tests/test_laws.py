"""Laws that every space and metric obeys."""

import numpy as np
import pytest
from geomstats.test.random import RandomDataGenerator
from geomstats.test_cases.geometry.riemannian_metric import RiemannianMetricTestCase
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

GEOMSTATS_LAWS = [
    "exp_belongs",
    "log_is_tangent",
    "exp_after_log",
    "log_after_exp",
    "exp_geodesic_ivp",
    "geodesic_boundary_points",
    "inner_product_is_symmetric",
    "norm_is_positive",
    "normalize_is_unitary",
    "squared_dist_is_symmetric",
    "squared_dist_is_positive",
    "dist_is_symmetric",
    "dist_is_positive",
    "dist_is_log_norm",
    "dist_point_to_itself_is_zero",
    "dist_triangle_inequality",
    "parallel_transport_ivp_norm",
    "parallel_transport_bvp_norm",
    "parallel_transport_ivp_transported_is_tangent",
    "parallel_transport_bvp_transported_is_tangent",
]
draws = given(seed=st.integers(0, 2**32 - 1), bound=st.floats(0.01, 2.0))


@pytest.mark.parametrize("n_points", [1, 3])
def test_geomstats_laws(space, n_points):
    case = RiemannianMetricTestCase()
    case.space, case.data_generator = space, RandomDataGenerator(space)
    for law in GEOMSTATS_LAWS:
        getattr(case, f"test_{law}")(n_points=n_points, atol=1e-9)
    case.test_geodesic_ivp_belongs(n_points=n_points, n_times=4, atol=1e-9)
    case.test_geodesic_bvp_reverse(n_points=n_points, n_times=4, atol=1e-9)


@draws
def test_distance_is_a_metric(space, seed, bound):
    np.random.seed(seed)
    a, b, c = (space.random_point(3, bound) for _ in range(3))
    dist = space.metric.dist
    direct = dist(a, b)
    assert_allclose(direct, dist(b, a), rtol=1e-10)
    assert np.all(direct <= (dist(a, c) + dist(c, b)) * (1 + 1e-10))


@draws
def test_exp_undoes_log(space, seed, bound):
    np.random.seed(seed)
    a, b = space.random_point(3, bound), space.random_point(3, bound)
    metric = space.metric
    velocity, length = metric.log(b, a), metric.dist(a, b)
    assert_allclose(metric.norm(velocity, a), length, rtol=1e-10)
    assert np.all(metric.dist(metric.exp(velocity, a), b) < 1e-9 * length)
    assert_allclose(metric.dist(a, metric.exp(0.3 * velocity, a)), 0.3 * length, 1e-9)


@draws
def test_transport_is_an_isometry(space, seed, bound):
    np.random.seed(seed)
    a, b = space.random_point(2, bound)
    metric = space.metric
    vectors = np.vstack([space.random_tangent_vec(a, 2), metric.log(b, a)])
    carried = metric.parallel_transport(vectors, a, end_point=b)
    before = metric.inner_product(vectors[:, None], vectors, a)
    assert_allclose(metric.inner_product(carried[:, None], carried, b), before, atol=1e-9)
    assert metric.norm(carried[2] + metric.log(a, b), b) < 1e-9


def test_transport_agrees_with_the_pole_ladder(space):
    point = space.random_point()
    vector, direction = space.metric.random_unit_tangent_vec(point, 2)
    ladder = [
        space.metric.ladder_parallel_transport(vector, point, direction, n_rungs=rungs)
        for rungs in (8, 16)
    ]
    coarse, fine = (result["transported_tangent_vec"] for result in ladder)
    exact = space.metric.parallel_transport(vector, point, direction)
    assert space.metric.norm((4 * fine - coarse) / 3 - exact, ladder[0]["end_point"]) < 2e-4


def test_curvature_is_the_defect_of_small_triangles(space):
    metric, point, step = space.metric, space.random_point(), 0.01
    a, b = metric.random_unit_tangent_vec(point, 2)
    sides = np.array([step, -step])[:, None]
    gap = metric.squared_dist(metric.exp(sides * a, point), metric.exp(sides * b, point))
    defect = step**2 * metric.squared_norm(a - b, point) - gap.mean()
    area = 1 - metric.inner_product(a, b, point) ** 2
    expected = metric.sectional_curvature(a, b, point) * area
    assert_allclose(3 * defect / step**4, expected, atol=1e-3)


def test_curvature_has_its_symmetries(space):
    metric, point = space.metric, space.random_point()
    a, b, c, d = space.random_tangent_vec(point, 4)
    cycle = sum(metric.curvature(*v, point) for v in [(a, b, c), (b, c, a), (c, a, b)])
    assert metric.norm(cycle, point) < 1e-11
    assert_allclose(
        metric.inner_product(metric.curvature(a, b, c, point), d, point),
        metric.inner_product(metric.curvature(c, d, a, point), b, point),
        atol=1e-11,
    )


def test_a_point_against_itself_is_exactly_zero(space):
    points = space.random_point(200)
    assert not space.metric.dist(points, points).any()
    assert not space.metric.log(points, points).any()
    assert space.metric.dist(points[0], points[0]) == 0
    assert_allclose(space.metric.exp(0 * points, points), points, atol=1e-14)


def test_near_points_keep_their_digits(space):
    a = space.random_point(5)
    b = space.metric.exp(1e-9 * space.metric.random_unit_tangent_vec(a), a)
    chord = space.metric.norm(space.to_tangent(b - a, a), a)
    assert_allclose(space.metric.dist(a, b), chord, rtol=1e-6)


def test_matrices_match_the_inner_product(space):
    metric, point = space.metric, space.random_point()
    a, b = space.random_tangent_vec(point, 2)
    gram = metric.metric_matrix(point)
    assert_allclose(a @ gram @ b, metric.inner_product(a, b, point), atol=1e-12)
    assert_allclose(metric.cometric_matrix(point) @ gram @ a, a, atol=1e-11)
    assert np.linalg.matrix_rank(gram, tol=1e-9) == space.dim


def test_projection_gives_valid_points_and_keeps_them(space, rng):
    assert space.belongs(space.projection(rng.normal(size=(20, *space.shape)))).all()
    assert space.belongs(space.projection(np.zeros(space.shape)))
    points = space.random_point(5)
    assert_allclose(space.projection(points), points, atol=1e-14)
    vectors = space.to_tangent(rng.normal(size=points.shape), points)
    assert space.is_tangent(vectors, points).all()
