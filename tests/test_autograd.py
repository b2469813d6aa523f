"""Derivatives against finite differences, on every space."""

import autograd.numpy as anp
import geomstats.backend as gs
import numpy as np
import pytest
from autograd import grad
from geomstats.learning.geodesic_regression import GeodesicRegression
from numpy.testing import assert_allclose

import geomstats_warped as gw

STEP = 1e-5


def check_gradients(function, arguments, directions):
    """Compare a weighted sum's gradient by each argument along its direction."""
    weights = np.random.normal(size=np.shape(function(*arguments)))

    def total(*values):
        return anp.sum(weights * function(*values))

    for index, direction in enumerate(directions):
        moved, expected = list(arguments), 0
        for steps, weight in {1: 8, -1: -8, 2: -1, -2: 1}.items():
            moved[index] = arguments[index] + steps * STEP * direction
            expected += weight * total(*moved) / (12 * STEP)
        gradient = grad(total, index)(*arguments)
        assert gradient.shape == arguments[index].shape
        assert_allclose(np.sum(gradient * direction), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("bound", [0.0, 1.0], ids=["origin", "anywhere"])
def test_metric(space, bound):
    metric, tangent = space.metric, space.random_tangent_vec
    a, b = space.random_point(2, bound)[:, None], space.random_point(3)
    u, v = tangent(np.repeat(a, 3, axis=1)), tangent(a)
    check_gradients(metric.squared_dist, [a, b], [tangent(a), tangent(b)])
    check_gradients(metric.dist, [b, a], [tangent(b), tangent(a)])
    check_gradients(metric.exp, [u, a], [u[:, ::-1], tangent(a)])
    check_gradients(metric.exp, [0 * v, a], [v, tangent(a)])
    check_gradients(metric.inner_product, [u, v, a], [u[:, ::-1], tangent(a), tangent(a)])
    check_gradients(space.projection, [b], [tangent(b)])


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
def test_exp_gradient_of_a_long_geodesic_is_right_or_refused(length):
    metric = gw.IsotropicNormalDistributions(1).metric
    velocity = length * np.array([0.6, 0.8 / np.sqrt(2)])

    def closed_form(v):
        rate = anp.sqrt(v[0] ** 2 / 2 + v[1] ** 2)
        return -anp.log(anp.cosh(rate) - v[1] / rate * anp.sinh(rate))

    gradient = grad(lambda v: anp.log(metric.exp(v, [0, 1])[1]))
    if length < 30:
        assert_allclose(gradient(velocity), grad(closed_form)(velocity), rtol=1e-6)
    else:
        with pytest.raises(gw.ConvergenceError, match="differentiate exp"):
            gradient(velocity)


def test_coincident_points(space):
    point = space.random_point()
    for function in (space.metric.squared_dist, space.metric.dist):
        assert not grad(function)(point, point).any()


@pytest.mark.parametrize("bound", [0.0, 1.0], ids=["origin", "anywhere"])
def test_log_pdf(family, bound):
    points = family.random_point(2, bound)
    x = family.sample(points[0], 3, random_state=0)
    nudge = family._support.to_tangent(np.random.normal(size=(3, x[0].size)), x.reshape(3, -1))
    directions = [family.random_tangent_vec(points), nudge.reshape(x.shape)]
    check_gradients(family.log_pdf, [points, x], directions)


def test_other_calls_say_that_they_have_no_derivative():
    space = gw.MultivariateNormalDistributions(2)
    a, b = space.random_point(2)
    with pytest.raises(NotImplementedError, match="autograd can differentiate"):
        grad(lambda p: space.metric.log(p, b)[0])(a)


@pytest.mark.skipif(not gs.has_autodiff(), reason="needs GEOMSTATS_BACKEND=autograd")
def test_riemannian_geodesic_regression(space):
    start, times = space.random_point(bound=0.3), np.linspace(-1, 1, 5)
    velocity = 0.3 * space.metric.random_unit_tangent_vec(start)
    points = space.metric.exp(times[:, None] * velocity, start)
    model = GeodesicRegression(space, method="riemannian", initialization="frechet")
    model.set(tol=1e-8).fit(times, points)
    assert space.metric.dist(model.intercept_, start) < 1e-2
    assert space.metric.dist(model.predict(times), points).max() < 1e-2
