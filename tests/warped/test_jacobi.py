"""Derivatives of warped geodesics, against multiprecision closed forms and differences."""

import functools

import mpmath as mp
import numpy as np
import pytest
from geomstats.geometry.special_orthogonal import SpecialOrthogonal
from numpy.testing import assert_allclose, assert_array_equal

from geomstats_warped._base.foreign import geometry_of
from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.models.von_mises_fisher import VonMisesFisherWarping
from geomstats_warped.numerics.arithmetic import dot, norm
from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.fibers.product import product
from geomstats_warped.numerics.fibers.spd import SPD
from geomstats_warped.numerics.fibers.sphere import Sphere
from geomstats_warped.numerics.geometry import NO_DERIVATIVE
from geomstats_warped.numerics.warped.functions import FunctionEngine, FunctionWarping
from geomstats_warped.numerics.warped.geometry import WarpedGeometry
from geomstats_warped.numerics.warped.half_plane import HalfSpace
from geomstats_warped.numerics.warped.polar import PolarGeometry
from tests.catalog import cosh_neck, inverse, inverse_root, one

LINE = Euclidean(1)


def warped(fibers, alpha, *betas):
    engine = FunctionEngine(FunctionWarping(alpha, betas, None))
    return WarpedGeometry(product(fibers, split=True), engine)


BUILDERS = {
    "half_space": lambda: WarpedGeometry(Euclidean(2), HalfSpace(1.0)),
    "one_fiber": lambda: warped([Euclidean(2)], inverse, inverse),
    "two_fibers": lambda: warped([LINE, LINE], inverse, inverse, inverse),
    "neck": lambda: warped([LINE], inverse, cosh_neck),
    "round": lambda: warped([LINE, LINE], one, np.cos, np.sin),
    "isotropic": lambda: WarpedGeometry(Sphere(3), HalfSpace(2.5)),
    "curved": lambda: warped([Sphere(3), SPD(2)], inverse, inverse, inverse_root),
    "steep": lambda: warped([LINE, LINE], inverse, lambda s: 2 + np.tanh(s), lambda s: s**-3),
    "vmf2": lambda: PolarGeometry(2, VonMisesFisherWarping(2)),
    "vmf3": lambda: PolarGeometry(3, VonMisesFisherWarping(3)),
    "vmf50": lambda: PolarGeometry(50, VonMisesFisherWarping(50)),
}


@functools.cache
def build(name):
    return BUILDERS[name]()


# Spaces of constant curvature, as quadrics in multiprecision. A chart undoes its embedding.


def embed_half_space(x, y, sigma):
    square = x**2 + y**2 + sigma**2
    return [(1 + square) / (2 * sigma), (1 - square) / (2 * sigma), x / sigma, y / sigma]


def chart_half_space(a, b, x, y):
    return [x / (a + b), y / (a + b), 1 / (a + b)]


def embed_neck(x, sigma):
    r = mp.log(sigma)
    return [mp.cosh(r) * mp.cosh(x), mp.cosh(r) * mp.sinh(x), mp.sinh(r)]


def chart_neck(a, b, c):
    return [mp.atanh(b / a), mp.exp(mp.asinh(c))]


def embed_round(x, y, r):
    return [
        mp.cos(r) * mp.cos(x),
        mp.cos(r) * mp.sin(x),
        mp.sin(r) * mp.cos(y),
        mp.sin(r) * mp.sin(y),
    ]


def chart_round(a, b, c, d):
    return [mp.atan2(b, a), mp.atan2(d, c), mp.atan2(mp.hypot(c, d), mp.hypot(a, b))]


class Quadric:
    """The sphere or the hyperboloid, whose derivatives are differences with many digits."""

    DIGITS, STEP = 400, mp.mpf(10) ** -120

    def __init__(self, name):
        self.sign = 1 if name == "round" else -1
        models = {"round": (embed_round, chart_round), "neck": (embed_neck, chart_neck)}
        self.embed, self.chart = models.get(name, (embed_half_space, chart_half_space))

    def inner(self, a, b):
        return self.sign * a[0] * b[0] + a[1:] @ b[1:]

    def at(self, point):
        return np.array(self.embed(*point))

    def slopes(self, function, point):
        """Return the derivatives by each coordinate, as rows."""
        steps = np.eye(len(point)) * self.STEP
        return np.array([function(point + h) - function(point - h) for h in steps]) / (
            2 * self.STEP
        )

    def tangent(self, p, v):
        return v - self.inner(p, v) / self.inner(p, p) * p

    def exp(self, p, v):
        v = self.tangent(p, v)
        angle = mp.sqrt(self.sign * self.inner(v, v))
        return np.array(self.chart(*(p * mp.re(mp.cos(angle)) + v * mp.re(mp.sinc(angle)))))

    def log(self, p, q):
        return self.tangent(p, q) / mp.re(mp.sinc(mp.acos(self.sign * self.inner(p, q))))

    @mp.workdps(DIGITS)
    def exp_jacobians(self, point, velocity):
        """Return the derivatives of exp by the velocity and by the start, a row for each output."""
        point, velocity = (np.array([*map(mp.mpf, x)]) for x in (point, velocity))
        basis = self.slopes(self.at, point)
        by_velocity = self.slopes(lambda v: self.exp(self.at(point), v @ basis), velocity)
        by_start = self.slopes(lambda p: self.exp(self.at(p), velocity @ basis), point)
        return by_velocity.T.astype(float), by_start.T.astype(float)

    @mp.workdps(DIGITS)
    def log_jacobians(self, start, end):
        """Return the derivatives of ⟨axis, log⟩ by the start and the end, a row for each axis."""
        start, end = (np.array([*map(mp.mpf, x)]) for x in (start, end))
        basis = self.slopes(self.at, start)

        def products(p, q):
            velocity = self.log(self.at(p), self.at(q))
            return np.array([self.inner(axis, velocity) for axis in basis])

        by_start = self.slopes(lambda p: products(p, end), start)
        by_end = self.slopes(lambda q: products(start, q), end)
        return by_start.T.astype(float), by_end.T.astype(float)


def repeated(geometry, point):
    """Return a state for each coordinate, and the lengths of the axes there."""
    state, axes = (
        geometry.prepare(np.tile(np.array(point, float), (len(point), 1))),
        np.eye(len(point)),
    )
    return state, np.sqrt(geometry.inner(state, axes, axes))


def row_error(found, expected, lengths):
    """Return the greatest error of a covector, as a share of its own length."""
    return (norm((found - expected) / lengths) / norm(expected / lengths)).max()


def exp_error(name, point, heading, length):
    geometry = build(name)
    state, lengths = repeated(geometry, point)
    velocity = length * np.array(heading) / norm(np.array(heading, float)) / lengths
    found = geometry.exp_pullback(state, np.tile(velocity, (len(point), 1)), np.eye(len(point)))
    expected = Quadric(name).exp_jacobians(point, velocity)
    return max(
        row_error(geometry.flat(state, f), e, lengths) for f, e in zip(found, expected, strict=True)
    )


def log_error(name, start, end):
    geometry = build(name)
    (state, lengths), (other, end_lengths) = repeated(geometry, start), repeated(geometry, end)
    velocity, pull = geometry.log_pullback(state, other)
    assert_array_equal(velocity, geometry.log(state, other))
    by_start, by_end = pull(np.eye(len(start)))
    expected = Quadric(name).log_jacobians(start, end)
    return max(
        row_error(geometry.flat(state, by_start), expected[0], lengths),
        row_error(by_end, expected[1], end_lengths),
    )


HEADINGS = [[0, 0, 1], [0, 0, -1], [1, 0, 0], [0.6, -0.3, 0.5], [0, 1, -2], [1e-5, 2e-6, 1]]
START = [0.3, -1, 0.7]
ENDS = [
    START,
    [0.3, -1, 0.7 + 1e-12],
    [0.3 + 1e-12, -1, 0.7],
    [0.3, -1, 1e-7],
    [0.3, 0, 0.7],
    [1, 2, 0.2],
    [1e3, -1 + 1e-9, 1],
    [1e6, 2e6, 1e6],
    [1e12, 1e3, 1],
    [1, 1, 1e20],
]


@pytest.mark.parametrize(
    ("name", "length", "tolerance"),
    [
        *(("half_space", length, 2e-13) for length in (0, 1e-9, 0.9, 100)),
        *(("one_fiber", length, 1e-10) for length in (0, 1e-9, 15)),
        *(("two_fibers", length, 1e-10) for length in (0.9, 15)),
    ],
)
def test_each_coordinate_of_exp_in_hyperbolic_space(name, length, tolerance):
    for heading in HEADINGS:
        assert exp_error(name, START, heading, length) < tolerance


@pytest.mark.parametrize(
    ("name", "tolerance"), [("half_space", 1e-13), ("one_fiber", 1e-10), ("two_fibers", 1e-10)]
)
def test_each_coordinate_of_log_in_hyperbolic_space(name, tolerance):
    for end in ENDS:
        assert log_error(name, START, end) < tolerance


def test_exp_along_and_through_a_neck():
    assert exp_error("neck", [0, 1], [1, 0], 4) < 4e-9
    for heading in ([1, 0], [0, -1], [1, -1], [1e-3, -1]):
        assert exp_error("neck", [0, 3], heading, 15) < 1e-9


def test_exp_past_many_turning_points():
    for heading in ([1, 1, 0], [1, 0.3, 1]):
        assert exp_error("round", [0, 0, 0.7], heading, 15) < 1e-9


def test_log_in_a_neck_is_right_or_refused():
    refused = set()
    for shift in (0, 1e-9, 1, 5, 8, 11, 14, 17, 20, 50, 500):
        try:
            assert log_error("neck", [0, 2], [shift, 0.3]) < (1e-9 if shift < 10 else 1e-7)
        except RowError as error:
            refused.add((shift > 10, "lingers" in error.cause, error.kind))
    assert refused <= {(True, True, ConvergenceError)}


def test_log_of_conjugate_points_is_refused():
    assert log_error("round", [0, 0, 0.7], [3, 3, 0.7]) < 1e-9
    sphere = warped([LINE], one, np.sin)
    start, end = (
        np.array([[0, np.pi / 2]] * 2),
        np.array([[1, np.pi / 2], [np.pi - 1e-7, np.pi / 2]]),
    )
    with pytest.raises(RowError) as caught:
        sphere.log_pullback(sphere.prepare(start), sphere.prepare(end))
    assert (caught.value.row, caught.value.cause) == (1, NO_DERIVATIVE)


@pytest.mark.parametrize(
    ("name", "velocity"),
    [("one_fiber", [0, 0, 99]), ("half_space", [0, 0, 400]), ("vmf3", [0, 0, 60])],
)
def test_the_derivative_of_exp_is_refused_where_exp_is(name, velocity):
    geometry, velocities = build(name), np.array([[0, 0, 1.0], velocity])
    state = geometry.prepare(np.array([[0, 0, 1.0]] * 2))
    with np.errstate(all="ignore"), pytest.raises(RowError) as caught:
        geometry.exp_pullback(state, velocities, velocities)
    assert (caught.value.row, caught.value.kind) == (1, OutOfRangeError)


# Other geometries, against differences of the eighth order.


def difference(function, step=0.02):
    weights = {1: 4 / 5, 2: -1 / 5, 3: 4 / 105, 4: -1 / 280}
    return sum(w * (function(k * step) - function(-k * step)) for k, w in weights.items()) / step


def unit(geometry, state, rng, count):
    coordinates = rng.normal(size=(count, geometry.dim))
    return geometry.unwhiten(state, coordinates / norm(coordinates)[:, None])


def errors(geometry, points, velocity, rng):
    """Return the errors of all derivatives, along random unit vectors."""
    g, start, count = geometry, geometry.prepare(points), len(points)
    end = g.prepare(g.exp(start, velocity))
    a, z, b = unit(g, start, rng, count), unit(g, start, rng, count), unit(g, end, rng, count)
    covector = g.flat(end, b)

    def moved(h):
        return g.prepare(g.exp(start, h * a))

    def moved_end(h):
        return g.prepare(g.exp(end, h * b))

    def held(h, vector):
        return g.transport(start, h * a, vector)

    by_velocity, by_start = g.exp_pullback(start, velocity, covector)
    log_by_start, log_by_end = g.log_pullback(start, end)[1](z)
    squares, dist_by_start, dist_by_end = g.dist_gradients(start, end)
    assert_allclose(squares, g.squared_dist(start, end), rtol=1e-10)
    pairs = [
        (g.inner(start, by_velocity, a), lambda h: dot(covector, g.exp(start, velocity + h * a))),
        (g.inner(start, by_start, a), lambda h: dot(covector, g.exp(moved(h), held(h, velocity)))),
        (
            g.inner(start, log_by_start, a),
            lambda h: g.inner(moved(h), held(h, z), g.log(moved(h), end)),
        ),
        (dot(log_by_end, b), lambda h: g.inner(start, z, g.log(start, moved_end(h)))),
        (dot(dist_by_start, a), lambda h: g.squared_dist(moved(h), end)),
        (dot(dist_by_end, b), lambda h: g.squared_dist(start, moved_end(h))),
        (
            dot(g.connection(start, velocity, z), a),
            lambda h: -g.inner(start, z, g.tangent(start, held(h, velocity))),
        ),
    ]
    return np.array(
        [np.abs(found - difference(f, 0.005)) / np.maximum(abs(found), 1) for found, f in pairs]
    )


@pytest.mark.parametrize("name", ["isotropic", "curved", "steep"])
def test_curved_fibers_against_differences(name, rng):
    geometry = build(name)
    points = geometry.random(8, 0.5)
    velocity = unit(geometry, geometry.prepare(points), rng, 8)
    # No velocity, a vertical one, a level one, and none in the first fibre.
    velocity[0], velocity[1, :-1], velocity[2, -1], velocity[3, : 1 if name == "steep" else 3] = (
        0,
        0,
        0,
        0,
    )
    assert errors(geometry, points, velocity, rng).max() < 1e-9


def polar_cases(geometry, rng):
    """Return geodesics from, to, through and past the origin, and far from it."""
    radii = np.array(
        [0, 0, 1e-200, 1e-12, 1e-5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 30, 1e3, 1e6, 1e6]
    )
    axes = np.linalg.qr(rng.normal(size=(geometry.size, 2)))[0].T
    points = radii[:, None] * axes[0]
    velocity = 2 * unit(geometry, geometry.prepare(points), rng, len(points))
    velocity[[0, 5, -1]], velocity[6] = (
        0,
        geometry.log(*(geometry.prepare(k * points[6:7]) for k in (1, 0))),
    )
    velocity[7:12] = -3 * axes[0] + np.array([0, 1e-14, 1e-9, 1e-5, 1e-2])[:, None] * axes[1]
    return points, velocity


@pytest.mark.parametrize("name", ["vmf2", "vmf3", "vmf50"])
def test_directions_against_differences(name, rng):
    assert errors(build(name), *polar_cases(build(name), rng), rng).max() < 1e-9


@pytest.mark.parametrize("name", ["vmf2", "vmf3"])
def test_long_geodesics_turn_with_their_start(name, rng):
    """A rotation is a Jacobi field that is known exactly."""
    g, turn = build(name), rng.normal(size=(build(name).size,) * 2)
    turn -= turn.T
    start, ends = (
        g.prepare(points := g.random(9, 1) * np.geomspace(1e-3, 1e6, 9)[:, None]),
        1e6 * g.random(9, 1),
    )
    velocity = g.log(start, g.prepare(ends))
    covector = g.flat(g.prepare(ends), unit(g, g.prepare(ends), rng, 9))
    by_velocity, by_start = g.exp_pullback(start, velocity, covector)
    terms = [
        g.inner(start, by_velocity, velocity @ turn),
        g.inner(start, by_start, points @ turn),
        dot(g.connection(start, velocity, by_velocity), points @ turn),
        -dot(covector, ends @ turn),
    ]
    assert (np.abs(sum(terms)) < 1e-10 * np.abs(terms).sum(axis=0)).all()


@pytest.mark.parametrize("name", ["curved", "vmf3"])
def test_a_row_does_not_depend_on_its_batch(name, rng):
    g = build(name)
    points, ends = g.random(5, 1), g.random(5, 1)
    vectors = unit(g, g.prepare(points), rng, 5)

    def gradients(rows):
        start, end, v = g.prepare(points[rows]), g.prepare(ends[rows]), vectors[rows]
        return np.hstack([*g.exp_pullback(start, v, ends[rows]), *g.log_pullback(start, end)[1](v)])

    assert_allclose(gradients(slice(3, 4))[0], gradients(slice(5))[3], rtol=1e-13)


@pytest.mark.parametrize("n_fibers", [1, 2])
def test_the_distance_over_a_foreign_fiber_has_gradients(n_fibers):
    fibers = [geometry_of(SpecialOrthogonal(3), "fiber"), LINE][:n_fibers]
    g = warped(fibers, inverse, *[inverse, inverse_root][:n_fibers])
    start, end = g.prepare(g.random(4, 1)), g.prepare(g.random(4, 1))
    _, by_start, by_end = g.dist_gradients(start, end)
    assert_allclose(by_start, -2 * g.flat(start, g.log(start, end)), atol=1e-9)
    assert_allclose(by_end, -2 * g.flat(end, g.log(end, start)), atol=1e-9)
