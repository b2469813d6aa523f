import autograd.numpy as anp
import numpy as np
import pytest
from autograd import grad
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.riemannian_metric import RiemannianMetric
from geomstats.geometry.special_orthogonal import SpecialOrthogonal
from geomstats.numerics.geodesic import ExpODESolver
from geomstats.numerics.ivp import ScipySolveIVP
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import geomstats_warped as gw
from studies.references import valleys
from tests.catalog import inverse, one

LINE = Euclidean(1)


class CoordinateMetric(RiemannianMetric):
    """A diagonal metric of (x₁, …, σ), for geomstats' generic solvers."""

    def __init__(self, space, functions):
        super().__init__(space)
        self.functions = functions

    def metric_matrix(self, base_point):
        return np.diag([f(base_point[-1]) ** 2 for f in self.functions])

    def inner_product_derivative_matrix(self, base_point):
        slopes = [2 * f(base_point[-1]) * grad(f)(base_point[-1]) for f in self.functions]
        return np.diag(slopes)[:, :, None] * np.eye(len(slopes))[-1]


@pytest.mark.parametrize(
    "betas",
    [[lambda s: s**2 + s, anp.sqrt], [lambda s: 2 + anp.sin(3 * s), inverse]],
    ids=["monotone", "wavy"],
)
def test_against_the_ode_solver_of_geomstats(betas):
    space = gw.WarpedManifold([LINE, LINE], inverse, betas)
    generic = Euclidean(3).equip_with_metric(CoordinateMetric, functions=[*betas, inverse])
    solver = ExpODESolver(generic, ScipySolveIVP("DOP853", rtol=1e-12, atol=1e-12, point_ndim=2))
    for point in space.random_point(3):
        velocity = 0.7 * space.metric.random_unit_tangent_vec(point)
        end = solver.exp(velocity, point)
        assert_allclose(space.metric.exp(velocity, point), end, atol=1e-10)
        assert_allclose(space.metric.log(end, point), velocity, atol=1e-9)


def grid_distances(beta, width, start):
    """Return the lengths of the shortest polygons on a grid of (x, log σ), good to rounding."""
    x, s = np.linspace(0, width, 121), np.linspace(-4, 4, 121)
    index = np.arange(121**2).reshape(121, 121)
    edges, (nodes, weights) = [], np.polynomial.legendre.leggauss(12)
    for i in range(5):
        for j in range(-4, 5):
            if np.gcd(i, j) == 1:
                own = np.arange(max(0, -j), min(121, 121 - j))
                along = s[own, None] + j * (nodes + 1) / 2 * (s[1] - s[0])
                cost = np.hypot(beta(np.exp(along)) * i * x[1], j * (s[1] - s[0])) @ weights / 2
                tail, head = index[: 121 - i, own], index[i:, own + j]
                edges.append(
                    [np.broadcast_to(cost, tail.shape).ravel(), tail.ravel(), head.ravel()]
                )
    cost, tail, head = map(np.concatenate, zip(*edges, strict=True))
    graph = csr_array((cost, (tail.astype("int32"), head.astype("int32"))), shape=(121**2,) * 2)
    return x, s, dijkstra(graph, directed=False, indices=start).reshape(121, 121)


@pytest.mark.parametrize(
    "beta",
    [
        lambda s: 1.2 + anp.tanh(3 * anp.log(s) + 3) + 0.1 * s**0.3,
        lambda s: 1.5 + anp.cos(3 * anp.log(s)) + 0.15 * anp.log(s) ** 2 + 0.2 * anp.log(s),
    ],
    ids=["monotone-step", "several-necks"],
)
def test_the_shortest_of_several_geodesics_is_found(beta):
    space = gw.WarpedManifold(LINE, inverse, beta)
    x, s, graph = grid_distances(beta, 8.0, start=68)
    i, j = (index.ravel() for index in np.mgrid[10:121:10, 40:100:8])
    found = space.metric.dist([0, np.exp(s[68])], np.column_stack([x[i], np.exp(s[j])]))
    assert np.all(found <= graph[i, j] * (1 + 1e-10))
    assert np.all(found >= graph[i, j] * 0.96)
    # Polygons leave a margin, and the route formula none. It wants positive heights.
    some, lift = slice(None, None, 13), 20
    exact = [
        valleys.distance(lambda r: beta(np.exp(r - lift)), s[68] + lift, height + lift, shift)
        for shift, height in zip(x[i[some]], s[j[some]], strict=True)
    ]
    assert_allclose(found[some], exact, rtol=1e-10)


def test_any_geomstats_manifold_is_a_fibre():
    group = SpecialOrthogonal(3)
    space, model = (gw.WarpedManifold(f, inverse, inverse) for f in (group, LINE))
    a, b = space.random_point(4), space.random_point(4)
    (x, r), (y, s) = space.unpack(a), space.unpack(b)
    expected = model.metric.dist(
        model.pack([0], r), model.pack(group.metric.dist(x, y)[:, None], s)
    )
    assert_allclose(space.metric.dist(a, b), expected, rtol=1e-8)
    assert_allclose(space.metric.exp(space.metric.log(b, a), a), b, atol=1e-7)
    assert_allclose(space.metric.norm(space.metric.random_unit_tangent_vec(a), a), 1)


def test_leaving_the_manifold_raises():
    plane = gw.WarpedManifold(Hypersphere(1), one, lambda r: r)
    with pytest.raises(gw.OutOfRangeError, match=r"\[1\]: the geodesic leaves"):
        plane.metric.exp([[0, 0, -0.5], [0, 0, -1.5]], [1, 0, 1])
    with pytest.raises(gw.OutOfRangeError, match=r"point_b: σ = -2 is outside the supported"):
        plane.metric.dist([1, 0, 1], [1, 0, -2])
    ring = gw.WarpedManifold(Hypersphere(1), one, lambda r: r, scale_range=(1, 5))
    assert_allclose(ring.metric.dist([1, 0, 2], [0, 1, 2]), np.sqrt(8), rtol=1e-11)
    with pytest.raises(gw.OutOfRangeError, match="shortest path leaves"):
        ring.metric.dist([1, 0, 2], [-0.8, 0.6, 2])
    with pytest.raises(gw.OutOfRangeError, match="geodesic leaves"):
        ring.metric.exp([0, 2, 0], [1, 0, 4])


def test_bad_definitions():
    with pytest.raises(ValueError, match="one function for each fibre"):
        gw.WarpedManifold([LINE, LINE], one, [one])
    with pytest.raises(ValueError, match=r"betas\[0\]: there is no σ at which"):
        gw.WarpedManifold(LINE, one, lambda s: -s)
    with pytest.raises(ValueError, match=r"betas\[0\] is not vectorised"):
        gw.WarpedManifold(LINE, one, lambda s: float(s))
    with pytest.raises(ValueError, match=r"fibers\[0\] must be a geomstats manifold"):
        gw.WarpedManifold(Euclidean(1, equip=False), one, one)
    with pytest.raises(ValueError, match=r"point_a\[1\]: is not a unit vector"):
        gw.WarpedManifold(Hypersphere(1), one, one).metric.dist([[1, 0, 1], [1, 1, 1]], [1, 0, 1])


@pytest.mark.parametrize(("seed", "n_fibers"), [(9, 2), (39, 2), (90, 1), (92, 1)])
def test_no_detour_beats_the_distance_over_stepped_fibres(seed, n_fibers):
    rng = np.random.default_rng(seed)

    def staircase():
        heights, slopes = rng.uniform(0, 0.5, 3), rng.uniform(0.5, 3, 3)
        steps = list(zip(heights, slopes, rng.uniform(-2, 2, (2, 3))[1], strict=True))
        return lambda s: (
            s**0.05 * anp.exp(sum(2 * h * anp.tanh(2 * k * (anp.log(s) - c)) for h, k, c in steps))
        )

    space = gw.WarpedManifold([LINE] * n_fibers, inverse, [staircase() for _ in range(n_fibers)])
    (a, b), x = np.exp(rng.uniform(-2, 2, (2, 60))), 10 ** rng.uniform(-1, 1, (60, n_fibers))
    via = np.exp(rng.uniform(-3, 3, 60))
    start, end = np.column_stack([0 * x, a]), np.column_stack([x, b])
    stop = np.column_stack([x * rng.random((60, n_fibers)) ** 3, via])
    dist = space.metric.dist
    assert np.all(dist(start, end) <= dist(start, stop) + dist(stop, end))
