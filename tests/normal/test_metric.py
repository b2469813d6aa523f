import mpmath as mp
import numpy as np
import pytest
from geomstats.information_geometry.normal import (
    GeneralNormalDistributions,
    NormalDistributions,
    UnivariateNormalDistributions,
)
from geomstats.learning.frechet_mean import FrechetMean
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.stats import multivariate_normal

import geomstats_warped as gw
from geomstats_warped.numerics.normal import search, shortest
from tests.catalog import mapped, reference

Normals = gw.MultivariateNormalDistributions
PLANE = Normals(2)
TABLE_2 = [2.77395, 3.67027, 4.52933, 5.26093, 5.87480]
TABLE_2 += [6.39439, 6.84043, 7.22903, 7.57221, 7.87896]


@pytest.mark.parametrize("row", reference("normal_dist"), ids=lambda row: row["kind"])
@pytest.mark.parametrize("copies", [1, 130], ids=["alone", "batched"])
def test_reference_values(row, copies):
    space = Normals(len(row["mean_a"]))
    a, b = (np.tile(space.pack(row[f"mean_{k}"], row[f"cov_{k}"]), (copies, 1)) for k in "ab")
    for start, end in ((b, a), (a, b)):
        velocity = space.metric.log(end, start)
        assert_allclose(space.metric.dist(start, end), row["dist"], rtol=1e-10)
        assert_allclose(space.metric.norm(velocity, start), row["dist"], rtol=1e-10)
    if "log_mean" in row:
        expected = np.r_[row["log_mean"], np.ravel(row["log_cov"])]
        assert_allclose(velocity[-1], expected, atol=1e-8)


def test_published_values():
    half = np.arange(1, 11)[:, None] * [0.5, 0]
    a = PLANE.pack(-half, [[0.55, -0.45], [-0.45, 0.55]])
    b = PLANE.pack(half, [[0.55, 0.45], [0.45, 0.55]])
    assert_array_equal(PLANE.metric.dist(a, b).round(5), TABLE_2)
    a, b = PLANE.pack([[-1, 0], [6, 3]], [[1.1, 0.9], [0.9, 1.1]])
    assert PLANE.metric.dist(a, b).round(5) == 5.00648


def test_known_distances():
    dist = PLANE.metric.dist
    assert_allclose(dist([0, 0, 1, 0, 0, 1], [1, 0, 1, 0, 0, 1]), 0.9802581435, atol=1e-10)
    a, b = PLANE.pack([[0, 0], [1, 1]], [np.diag([1, 0.1]), np.diag([0.1, 1])])
    assert_allclose(dist(a, b), 3.1329316711, atol=1e-10)
    assert dist(*mapped(PLANE, [a, b], np.eye(2), 1e8)) == dist(a, b)
    assert Normals(1).metric.dist([0, 1e-4], [0, 1e4]).round(4) == 13.0254


@given(seed=st.integers(0, 2**32 - 1), n=st.integers(1, 6), decades=st.floats(0, 12))
def test_invariance_under_affine_maps_and_units(seed, n, decades):
    np.random.seed(seed)
    space = Normals(n)
    points = space.random_point(2, 2.0)
    units = 10 ** np.random.uniform(-decades, decades, n)
    matrix = units[:, None] * (np.random.uniform(-1, 1, (n, n)) + n * np.eye(n))
    a, b = mapped(space, points, matrix, units)
    assert_allclose(space.metric.dist(a, b), space.metric.dist(*points), rtol=1e-10)
    end = space.metric.exp(space.metric.log(b, a), a)
    assert space.metric.dist(end, b) < 1e-9
    cov = space.unpack(end)[1]
    assert_array_equal(cov, cov.T)


def test_exp_and_transport_solve_their_differential_equations():
    space = Normals(3)
    point = space.random_point()
    velocity, vector = 3 * space.random_tangent_vec(point, 2)

    def rates(_, state):
        (_, u, v), (cov, U, V) = space.unpack(state.reshape(3, -1))
        P = np.linalg.inv(cov)
        turn = U @ P @ V - np.outer(u, v)
        parts = u, U, U @ P @ u, U @ P @ U - np.outer(u, u)
        parts += (U @ P @ v + V @ P @ u) / 2, (turn + turn.T) / 2
        return np.concatenate([part.ravel() for part in parts])

    start = np.r_[point, velocity, vector]
    end = solve_ivp(rates, (0, 1), start, "DOP853", rtol=1e-13, atol=1e-13).y[:, -1]
    assert_allclose(space.metric.exp(velocity, point), end[:12], atol=1e-10)
    carried = space.metric.parallel_transport(vector, point, velocity)
    assert_allclose(carried, end[24:], atol=1e-10)


def test_metric_is_the_hessian_of_the_divergence():
    space, step = Normals(3), 1e-4
    point = space.random_point()
    vector = space.random_tangent_vec(point)

    def divergence(other):
        (mean, cov), (mean_b, cov_b) = space.unpack(point), space.unpack(other)
        ratio, shift = np.linalg.solve(cov_b, cov), mean_b - mean
        spread = np.trace(ratio) - 3 - np.linalg.slogdet(ratio)[1]
        return (spread + shift @ np.linalg.solve(cov_b, shift)) / 2

    second = divergence(point + step * vector) + divergence(point - step * vector)
    assert_allclose(space.metric.squared_norm(vector, point), second / step**2, rtol=1e-6)


def test_curvature_of_known_planes():
    origin, basis = PLANE.pack([0, 0], np.eye(2)), np.eye(6)
    assert_allclose(PLANE.metric.sectional_curvature(basis[0], basis[1], origin), 0.25)
    assert_allclose(PLANE.metric.sectional_curvature(basis[0], basis[2], origin), -0.5)


def lifted_length(mean, std, skew):
    """Return the length of one lift in SO(3, 2), from the unreduced factor."""
    mu, F = mp.matrix(mean), mp.eye(5)
    F[2, 0:2], F[3:5, 2] = mu.T, -mu
    F[3:5, 0:2] = mp.matrix([[0, skew], [-skew, 0]]) - mu * mu.T / 2
    F *= mp.diag([1 / mp.mpf(s) for s in std] + [1, *std])
    values = sorted(mp.svd_r(F, compute_uv=False))[-2:]
    return mp.sqrt(2 * sum(mp.log(value) ** 2 for value in values))


@pytest.mark.parametrize(
    ("mean", "std"),
    [([3e9, -1e9], [0.5, 3.0]), ([40.0, 900.0], [0.02, 30.0]), ([2.0, 3e4], [1e-7, 2e4])],
)
def test_far_pairs_against_a_multiprecision_search(mean, std):
    with mp.workdps(70):
        scale = mp.mpf(mean[0]) * mean[1] / 2
        grid = [scale * k / 10 for k in range(-15, 16)]
        lengths = [lifted_length(mean, std, k) for k in grid]
        best = np.inf
        for i in range(1, 30):
            if lengths[i] <= min(lengths[i - 1], lengths[i + 1]):
                center, width = grid[i], scale / 10
                for _ in range(70):
                    width /= 2
                    trials = center - width, center, center + width
                    center = min(trials, key=lambda k: lifted_length(mean, std, k))
                best = min(best, float(lifted_length(mean, std, center)))
    a, b = PLANE.pack([[0, 0], mean], [np.eye(2), np.diag(std) ** 2])
    assert_allclose(PLANE.metric.dist([a, b], [b, a]), best, rtol=1e-11)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_no_long_geodesic_beats_the_distance(n):
    space = Normals(n)
    origin = space.pack(np.zeros(n), np.eye(n))
    ends = space.metric.exp(15 * space.metric.random_unit_tangent_vec(origin, 400), origin)
    there, back = space.metric.dist(origin, ends), space.metric.dist(ends, origin)
    # Storing an end point moves it by a rounding times its condition number.
    moved = 1e-15 * np.linalg.cond(space.unpack(ends)[1])
    assert np.all(there < 15 + 1e-9 + moved)
    assert_allclose(there, back, rtol=1e-10)


def test_points_in_different_units_are_solved_both_ways(rng):
    space = Normals(4)
    a, b = (
        np.array([mapped(space, p, np.diag(10 ** rng.uniform(-3, 3, 4))) for p in points])
        for points in space.random_point(200, 2.0).reshape(2, 100, -1)
    )
    assert_allclose(space.metric.dist(a, b), space.metric.dist(b, a), rtol=1e-10)


def test_equal_means_and_equal_covariances_have_closed_forms():
    space = Normals(4)
    (mean_a, mean_b), (cov_a, cov_b) = space.unpack(space.random_point(2))
    logs = np.log(np.linalg.eigvals(np.linalg.solve(cov_a, cov_b)).real)
    same_mean = space.metric.dist(*space.pack(mean_a, [cov_a, cov_b]))
    assert_allclose(same_mean, np.sqrt(logs @ logs / 2), rtol=1e-13)
    square = (mean_b - mean_a) @ np.linalg.solve(cov_a, mean_b - mean_a)
    same_cov = space.metric.dist(*space.pack([mean_a, mean_b], cov_a))
    assert_allclose(same_cov, np.sqrt(2) * np.arccosh(1 + square / 4), rtol=1e-13)


def test_a_solver_that_stops_short_raises(monkeypatch):
    monkeypatch.setattr(shortest, "ITERATIONS", 0)
    monkeypatch.setattr(search, "ITERATIONS", -2)
    monkeypatch.setattr(search, "LAST_EFFORT", 0)
    a, b = PLANE.pack([[0, 0], [9, 5]], [np.eye(2), np.diag([20, 0.1])])
    with pytest.raises(gw.ConvergenceError, match=r"\[1\]: .*converge: after 2 iterations"):
        PLANE.metric.dist(a, [a, b])


def test_results_beyond_float64_are_refused():
    origin = PLANE.pack([0, 0], np.eye(2))
    for vector in ([0, 0, 900, 0, 0, 0], [0, 0, 0, 60, 60, 0], [1e30, 0, 0, 0, 0, 0]):
        with pytest.raises(gw.OutOfRangeError, match="float64"):
            PLANE.metric.exp(vector, origin)
    with pytest.raises(gw.OutOfRangeError, match="float64"):
        PLANE.metric.parallel_transport([1, 0, 1, 0, 0, 0], origin, [0, 0, 900, 0, 0, 0])
    with pytest.raises(gw.OutOfRangeError, match="too far apart"):
        PLANE.metric.dist(origin, PLANE.pack([1e200, 0], np.eye(2)))


def test_a_hundred_variables():
    space = Normals(100)
    start = space.random_point()
    velocity = 5 * space.metric.random_unit_tangent_vec(start)
    end = space.metric.exp(velocity, start)
    assert_allclose(space.metric.log(end, start), velocity, atol=1e-10)


@pytest.mark.parametrize("count", [3, 300])
def test_invalid_covariances_are_named(count):
    points = PLANE.random_point(count)
    points[2, 2:] = 1
    with pytest.raises(ValueError, match=r"point_a\[2\]: .*singular.*more samples"):
        PLANE.metric.dist(points, points[0])
    points[2, 2:] = 1e-10 * np.array([1, 0.5, 0.4, 1])
    with pytest.raises(ValueError, match=r"point\[2\]: the matrix is not symmetric"):
        PLANE.metric.log(points, points[0])
    with pytest.raises(ValueError, match=r"tangent_vec: the matrix is not symmetric"):
        PLANE.metric.exp([0, 0, 0, 1, 0, 0], points[:2])
    assert np.flatnonzero(~PLANE.belongs(points)).tolist() == [2]
    points[2, 2:] = [1, 0.5, 0.5 + 1e-7, 1]
    assert_allclose(PLANE.metric.dist(points[2], PLANE.projection(points[2])), 0)


def test_fit_matches_numpy_and_shrinkage_repairs_short_windows(rng):
    space, x = Normals(5), rng.normal(size=(300, 5, 5)) + 1e3
    with pytest.raises(ValueError, match=r"samples\[0\]: .*shrinkage"):
        space.maximum_likelihood_fit(x)
    units = np.diag([1e-6, 1, 1, 1, 1e6])
    fitted = space.maximum_likelihood_fit(x, shrinkage=0.1)
    other = space.maximum_likelihood_fit(x @ units, shrinkage=0.1)
    assert space.metric.dist(mapped(space, fitted, units), other).max() < 1e-9
    x = x.reshape(-1, 5)
    mean, cov = space.unpack(point := space.maximum_likelihood_fit(x))
    assert_allclose(cov, np.cov(x.T, bias=True), atol=1e-12)
    assert_allclose(space.log_pdf(point, x), multivariate_normal(mean, cov).logpdf(x))
    x[:, 0] = 0.1
    assert space.belongs(space.maximum_likelihood_fit(x, shrinkage=0.01))


def test_mean_of_thin_rotated_covariances():
    turns = [np.array([[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]]) for t in (0, 0.5, 1.3)]
    points = PLANE.pack([0, 0], [R @ np.diag([100, 0.01]) @ R.T for R in turns])
    learner = FrechetMean(PLANE, method="adaptive")
    if hasattr(learner, "optimizer_kwargs"):
        learner.optimizer_kwargs.update(epsilon=1e-9, max_iter=500)
    else:
        learner.set(epsilon=1e-9, max_iter=500)
    mean = learner.fit(points).estimate_
    assert PLANE.metric.norm(PLANE.metric.log(points, mean).mean(axis=0), mean) < 1e-8


@pytest.mark.parametrize("n", [1, 3])
def test_it_equips_the_space_of_geomstats(n):
    theirs = GeneralNormalDistributions(n).equip_with_metric(gw.MultivariateNormalMetric)
    points = Normals(n).random_point(4)
    assert_array_equal(
        FrechetMean(theirs).fit(points).estimate_, FrechetMean(Normals(n)).fit(points).estimate_
    )


@pytest.mark.parametrize("other", [NormalDistributions(1), UnivariateNormalDistributions()])
def test_it_refuses_other_layouts(other):
    with pytest.raises(ValueError, match="does not store points as"):
        other.equip_with_metric(gw.MultivariateNormalMetric)
