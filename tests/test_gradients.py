"""Derivatives in autograd, against differences and closed forms."""

import autograd.numpy as anp
import geomstats.backend as gs
import numpy as np
import pytest
from autograd import grad, jacobian
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.spd_matrices import SPDLogEuclideanMetric, SPDMatrices
from geomstats.geometry.special_orthogonal import SpecialOrthogonal
from numpy.testing import assert_allclose

import geomstats_warped as gw
from geomstats_warped import learning
from tests import catalog
from tests.operations import operations

STEP = 1e-4


def check_gradients(name, function, moves):
    """Compare a weighted sum's gradient by each argument along its direction."""
    arguments, directions = zip(*moves, strict=True)
    value = function(*arguments)
    weights = np.random.normal(size=np.shape(value)) * (1 + 0.7j if np.iscomplexobj(value) else 1)

    def total(*values):
        return anp.real(anp.sum(weights * function(*values)))

    gradients = grad(total, tuple(range(len(moves))))(*arguments)
    for index, (gradient, direction) in enumerate(zip(gradients, directions, strict=True)):
        moved, expected = list(arguments), 0
        for steps, weight in {1: 8, -1: -8, 2: -1, -2: 1}.items():
            moved[index] = arguments[index] + steps * STEP * direction
            expected += weight * total(*moved) / (12 * STEP)
        assert gradient.shape == arguments[index].shape
        found = np.sum(gradient * direction).real
        assert_allclose(found, expected, rtol=1e-6, atol=1e-7, err_msg=f"{name}, argument {index}")


@pytest.mark.parametrize("bound", [0.0, 1.0], ids=["origin", "anywhere"])
def test_every_operation(space, bound):
    for operation in operations(space, bound):
        check_gradients(*operation)


def test_a_metric_on_matrices():
    space = SPDMatrices(3).equip_with_metric(gw.GeneralizedMahalanobisMetric, sigma=0.7)
    a, b, u, v = space.random_point(8).reshape(4, 2, 3, 3)
    metric, t = space.metric, (np.array([0.3, 0.8]), np.ones(2))
    check_gradients("dist", metric.dist, [(a, u), (b, v)])
    check_gradients("exp", metric.exp, [(0.1 * b, v), (a, u)])
    check_gradients("log", metric.log, [(b, v), (a, u)])
    check_gradients("to", lambda a, b, t: metric.geodesic(a, b)(t), [(a, u), (b, v), t])
    check_gradients("along", lambda a, b, t: metric.geodesic(a, None, b)(t), [(a, u), (b, v), t])


@pytest.mark.parametrize("base", [SPDMatrices(2), Hypersphere(2), Hyperboloid(3)], ids=type)
def test_means_of_classical_spaces_with_shared_points(base):
    points = base.random_point(4)
    moves = base.to_tangent(np.random.normal(size=points.shape), points)
    weights = np.random.uniform(1, 2, (3, 4)), np.random.normal(size=(3, 4))
    mean = lambda *own: learning.karcher_mean(base, *own, tol=0)  # noqa: E731
    check_gradients("karcher_mean", mean, [(points, moves), weights])


def test_a_point_of_weight_zero_has_a_derivative_by_its_weight_unless_invalid():
    points, weights = np.array([[1.0], [3.0], [8.0], [np.nan]]), np.array([2.0, 2.0, 0.0, 0.0])
    gradient = grad(lambda *own: learning.karcher_mean(Euclidean(1), *own)[0], (0, 1))
    by_points, by_weights = gradient(points, weights)
    assert_allclose(by_points[:, 0], [0.5, 0.5, 0, 0])
    assert_allclose(by_weights, [-0.25, 0.25, 1.5, 0])


@pytest.mark.parametrize(
    "build",
    [
        gw.MultivariateNormalDistributions,
        gw.DiagonalNormalDistributions,
        gw.IsotropicNormalDistributions,
    ],
)
def test_exp_gradient_ignores_the_origin_of_the_means(build):
    space = build(2)
    point = space.random_point()
    velocity, weights = space.random_tangent_vec(point), np.random.normal(size=point.shape)
    shifted = point + 1e12 * (np.arange(len(point)) < 2)
    gradient = grad(lambda v, p: anp.sum(weights * space.metric.exp(v, p)), (0, 1))
    assert_allclose(gradient(velocity, shifted), gradient(velocity, point), rtol=1e-9)


@pytest.mark.parametrize("length", [10, 25, 40, 60, 100])
@pytest.mark.parametrize(
    ("build", "power"),
    [
        (gw.IsotropicNormalDistributions, 1),
        (gw.DiagonalNormalDistributions, 2),
        (gw.MultivariateNormalDistributions, 2),
    ],
)
def test_exp_gradient_of_a_long_geodesic(build, power, length):
    metric, velocity = build(1).metric, length * np.array([0.6, 0.8 / np.sqrt(2)])

    def closed_form(v):
        rate = anp.sqrt(v[0] ** 2 / 2 + v[1] ** 2)
        return -anp.log(anp.cosh(rate) - v[1] / rate * anp.sinh(rate))

    gradient = grad(lambda v: anp.log(metric.exp(v * np.array([1, power]), [0, 1])[1]) / power)
    assert_allclose(gradient(velocity), grad(closed_form)(velocity), rtol=1e-11)


def test_coincident_points(space):
    point = space.random_point()
    for function in (space.metric.squared_dist, space.metric.dist):
        assert not np.any(grad(function, (0, 1))(point, point))
    assert not grad(lambda p: space.metric.dist_pairwise([p, p]).sum())(point).any()


@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize("length", [1e-7, 3, 6])
def test_the_gradient_of_the_distance_is_the_unit_velocity_at_each_end(n, length):
    space = gw.MultivariateNormalDistributions(n)
    metric, a = space.metric, space.random_point(20)
    b = metric.exp(length * metric.random_unit_tangent_vec(a), a)
    gradients = grad(lambda a, b: metric.dist(a, b).sum(), (0, 1))(a, b)
    for gradient, own, other in zip(gradients, (a, b), (b, a), strict=True):
        heading = metric.normalize(metric.log(other, own), own)
        assert metric.norm(metric.riemannian_gradient(gradient, own) + heading, own).max() < 1e-9


@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize("length", [9, 12, 15])
def test_the_gradient_by_a_far_end_is_that_of_the_reversed_pair(n, length):
    """Such a covariance is too ill-conditioned to turn its gradient into a vector."""
    space = gw.MultivariateNormalDistributions(n)
    metric, a = space.metric, space.random_point(20)
    b = metric.exp(length * metric.random_unit_tangent_vec(a), a)
    found = grad(lambda b: metric.dist(a, b).sum())(b)
    expected = grad(lambda b: metric.dist(b, a).sum())(b)
    assert np.all(np.abs(found - expected).max(axis=1) < 1e-9 * np.abs(expected).max(axis=1))


def test_the_gradient_of_the_distance_between_normals_in_opposite_units():
    space, units = gw.MultivariateNormalDistributions(3), np.array([1e-6, 1e6, 1.0])
    a, b = (catalog.mapped(space, space.random_point(), np.diag(u)) for u in (units, 1 / units))
    by_end, by_start = grad(space.metric.dist, 1)(a, b), grad(space.metric.dist, 0)(b, a)
    scales = space.pack(1 / units, np.outer(1 / units, 1 / units))
    assert_allclose(by_end * scales, by_start * scales, atol=1e-9)


def test_tables_of_several_sets():
    space = catalog.build("normal2")
    points = space.random_point(8).reshape(2, 4, -1)
    check_gradients(
        "table", space.metric.dist_pairwise, [(points, space.random_tangent_vec(points))]
    )


def test_lists_may_hold_traced_values():
    space = gw.MultivariateNormalDistributions(2)
    origin = space.pack([0, 0], np.eye(2))

    def square(s):
        return space.metric.squared_dist(space.pack([0, 0], [[s, 0], [0, 1]]), origin)

    assert_allclose(grad(square)(3.0), np.log(3) / 3)
    gradient = grad(space.metric.squared_dist)([0.0, 0.0, 3.0, 0.0, 0.0, 1.0], origin)
    assert_allclose(gradient[2], np.log(3) / 3)


def test_what_has_no_derivative_says_so():
    space = gw.MultivariateNormalDistributions(2)
    metric, (a, b) = space.metric, space.random_point(2)
    for cause, function in {
        "parallel_transport has no derivative by base_point": (
            lambda p: metric.parallel_transport(b, p, b)[0]
        ),
        "sample has no derivative by point": lambda p: space.sample(list(p))[0, 0],
        "upper_bound_2 has no derivative by point_a": lambda p: gw.normal.upper_bound_2(p, b),
        "no derivative by X": lambda p: learning.KarcherMean(space).fit(p[None]).estimate_[0],
        "no second derivatives": lambda p: grad(metric.squared_dist)(p, b)[0],
    }.items():
        with pytest.raises(NotImplementedError, match=cause):
            grad(function)(a)


def test_log_has_no_derivative_at_opposite_points():
    metric = gw.Metric(gw.Space(catalog.build("vmf")._support, equip=False))
    with pytest.raises(ValueError, match="conjugate"):
        jacobian(metric.log)(np.array([1.0, 0, 0]), [-1, 0, 0])


@pytest.mark.parametrize(
    "fiber",
    [SpecialOrthogonal(3), SPDMatrices(2).equip_with_metric(SPDLogEuclideanMetric)],
    ids=["rotations", "log-Euclidean"],
)
def test_gradients_through_a_foreign_fibre_are_right_or_refused_with_the_reason(fiber):
    space, right = gw.WarpedManifold(fiber, catalog.inverse, catalog.inverse), set()
    for name, *operation in operations(space):
        try:
            check_gradients(name, *operation)
            right.add(name)
        except NotImplementedError as error:
            assert type(fiber.metric).__name__ in str(error)  # noqa: PT017
    assert right >= {"dist", "squared_dist", "dist_pairwise", "pack", "unpack"}
    if gs.__name__.endswith("autograd") and type(fiber) is not SPDMatrices:
        assert right >= {"exp", "log", "inner_product", "karcher_mean"}
