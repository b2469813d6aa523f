"""Laws that every space and metric obeys."""

import inspect

import geomstats.backend as gs
import numpy as np
import pytest
from geomstats.test import vectorization
from geomstats.test.random import RandomDataGenerator
from geomstats.test_cases.geometry.manifold import ManifoldTestCase
from geomstats.test_cases.geometry.mixins import ProjectionTestCaseMixins
from geomstats.test_cases.geometry.riemannian_metric import RiemannianMetricTestCase
from geomstats.test_cases.information_geometry.base import InformationManifoldMixinTestCase
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from geomstats_warped._base import items
from tests import catalog

#: The cases of geomstats that cannot apply, by a part of their names.
INAPPLICABLE = {
    "we build no tensors in coordinates": (
        "christoffels",
        "geodesic_equation",
        "inner_product_derivative_matrix",
        "riemann_tensor",
        "ricci_tensor",
        "scalar_curvature",
    ),
    "the derivative of the curvature is not implemented": ("curvature_derivative",),
    "laws in several variables have no distribution function here": ("point_to_cdf",),
}
draws = given(seed=st.integers(0, 2**32 - 1), bound=st.floats(0.01, 2.0))
#: Each example checks a batch of so many points, which costs little more than one.
COUNT = 20


class Generator(RandomDataGenerator):
    def point_to_project(self, n_points=1):
        return gs.array(np.random.normal(size=self.random_point(n_points).shape))


class ManifoldCase(ProjectionTestCaseMixins, ManifoldTestCase):
    pass


class FamilyCase(InformationManifoldMixinTestCase):
    def _check_sample_belongs_to_support(self, sample, atol):
        rows = items.to_rows(gs.to_numpy(sample), self.space.support_shape)
        rows = rows.reshape(-1, self.space._support.size)
        assert self.space._support.contains(rows, atol).all()


#: Methods whose batches geomstats compares with single calls, in tests that it generates.
VECTORIZED = {
    ManifoldCase: "belongs is_tangent regularize",
    RiemannianMetricTestCase: (
        "cometric_matrix curvature directional_curvature dist exp inner_coproduct inner_product "
        "log metric_matrix norm normalize sectional_curvature squared_dist squared_norm"
    ),
}


def run_cases(kind, space, skipped=(), **given):
    """Run each test of a class that makes its own data; the others need expected values."""
    case = kind()
    case.space, case.data_generator = space, Generator(space)
    given = {"atol": 1e-9, "n_times": 4, "n_samples": 2, **given}
    skipped, count = sum(INAPPLICABLE.values(), tuple(skipped)), 0
    for name, test in inspect.getmembers(case, inspect.ismethod):
        needs = inspect.signature(test).parameters.keys()
        is_wanted = name.startswith("test_") and not any(part in name for part in skipped)
        if is_wanted and needs <= given.keys():
            test(**{key: given[key] for key in needs})
            count += 1
    assert count
    return case


@pytest.mark.parametrize("n_points", [1, 3])
def test_geomstats_laws(space, n_points):
    """The cases for metrics include those for connections."""
    run_cases(ManifoldCase, space, n_points=n_points)
    # With more coordinates than dimensions, the matrix of the metric is singular.
    skipped = () if space.intrinsic else ["metric_matrix_is_spd"]
    run_cases(RiemannianMetricTestCase, space, skipped, n_points=n_points)


@pytest.mark.parametrize("n_points", [1, 3])
def test_geomstats_laws_of_families(family, n_points):
    # Only normals have a density in SciPy with our parameters; they are compared below.
    run_cases(FamilyCase, family, ["against_scipy"], n_points=n_points, n_reps=2)


def test_geomstats_comparison_with_scipy():
    class Normal:
        def pdf(self, x, points):
            return np.array(
                [stats.multivariate_normal(p[:2], p[2:].reshape(2, 2)).pdf(x) for p in points]
            )

    case = FamilyCase()
    case.space, case.random_variable = catalog.build("normal2"), Normal()
    case.data_generator = Generator(case.space)
    case.test_point_to_pdf_against_scipy(n_points=3, n_samples=4, atol=1e-12)


@pytest.mark.parametrize("name", ["normal2", "vmf", "gaussian_spd"])
def test_geomstats_vectorization(name):
    for kind, methods in VECTORIZED.items():
        case = run_cases(kind, catalog.build(name), n_reps=2)
        for method in methods.split():
            vectorization.test_vectorization(case, getattr(case, f"test_{method}"), 2, 1e-9)


@draws
def test_distance_is_a_metric(space, seed, bound):
    np.random.seed(seed)
    a, b, c = (space.random_point(COUNT, bound) for _ in range(3))
    dist = space.metric.dist
    direct = dist(a, b)
    assert_allclose(direct, dist(b, a), rtol=1e-10)
    assert gs.all(direct <= (dist(a, c) + dist(c, b)) * (1 + 1e-10))


@draws
def test_exp_undoes_log(space, seed, bound):
    np.random.seed(seed)
    a, b = space.random_point(COUNT, bound), space.random_point(COUNT, bound)
    metric = space.metric
    velocity, length = metric.log(b, a), metric.dist(a, b)
    assert_allclose(metric.norm(velocity, a), length, rtol=1e-10)
    assert gs.all(metric.dist(metric.exp(velocity, a), b) < 1e-9 * length)
    assert_allclose(metric.dist(a, metric.exp(0.3 * velocity, a)), 0.3 * length, 1e-9)


@draws
def test_transport_is_an_isometry(space, seed, bound):
    np.random.seed(seed)
    a, b = space.random_point(COUNT, bound), space.random_point(COUNT, bound)
    metric = space.metric
    vectors = gs.stack([space.random_tangent_vec(a), space.random_tangent_vec(a), metric.log(b, a)])
    carried = metric.parallel_transport(vectors, a, end_point=b)
    before = metric.inner_product(vectors[:, None], vectors, a)
    assert_allclose(metric.inner_product(carried[:, None], carried, b), before, atol=1e-9)
    assert gs.all(metric.norm(carried[2] + metric.log(a, b), b) < 1e-9)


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
    sides = gs.array([step, -step])[:, None]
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
