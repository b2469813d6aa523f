import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from scipy.optimize import minimize

import geomstats_warped as gw
from geomstats_warped import normal
from tests.catalog import mapped, reference

Normals = gw.MultivariateNormalDistributions
UPPER = [
    normal.fiber_bound,
    normal.upper_bound_1,
    normal.upper_bound_2,
    normal.upper_bound_3,
    normal.upper_bound_123,
]


def embedding_distance(row):
    with mp.workdps(80):
        matrices = []
        for side in "ab":
            mean = mp.matrix([*row[f"mean_{side}"], 1])
            matrices.append(mean * mean.T)
            matrices[-1][: len(mean) - 1, : len(mean) - 1] += mp.matrix(row[f"cov_{side}"])
        inverse = mp.cholesky(matrices[0]) ** -1
        values = mp.eigsy(inverse * matrices[1] * inverse.T, eigvals_only=True)
        return float(mp.sqrt(sum(mp.log(value) ** 2 for value in values) / 2))


@pytest.mark.parametrize("row", reference("normal_dist"), ids=lambda row: row["kind"])
def test_bounds_hold_on_every_kind_of_pair(row):
    space = Normals(len(row["mean_a"]))
    a = space.pack([row["mean_a"], row["mean_b"]], [row["cov_a"], row["cov_b"]])
    b, slack = a[::-1], 1 + 1e-11
    lower, upper = space.metric.dist_bounds(a, b)
    assert np.all((lower <= row["dist"] * slack) & (row["dist"] <= upper * slack))
    for bound in UPPER:
        assert np.all(row["dist"] <= bound(a, b) * slack)
    assert np.all(row["dist"] ** 2 <= normal.jeffreys_divergence(a, b) * slack)
    assert_allclose(normal.calvo_oller_bound(a, b), embedding_distance(row), rtol=1e-10)
    assert_allclose(space.metric.approximate_dist(a, b), lower)
    assert_allclose(normal.kl_divergence(a, b).sum(), normal.jeffreys_divergence(a, b), rtol=1e-9)


def half_plane(mean, std):
    return np.sqrt(2) * np.arccosh(1 + (mean**2 / 2 + (std - 1) ** 2) / (2 * std))


@pytest.mark.parametrize("shift", [1.0, 10.0])
def test_upper_bounds_against_their_definitions(shift):
    space, turn = Normals(2), np.array([[np.cos(0.7), np.sin(0.7)], [-np.sin(0.7), np.cos(0.7)]])
    cov = turn @ np.diag([2, 0.5]) @ turn.T
    a, b = space.pack([[0, 0], [shift, 0]], [np.eye(2), cov])

    def detour(logs):
        first = np.hypot(half_plane(shift, np.exp(logs[0] / 2)), logs[1] / np.sqrt(2))
        return first + np.linalg.norm(np.log(eigh(cov, np.diag(np.exp(logs)))[0])) / np.sqrt(2)

    first = np.linalg.norm(half_plane(turn.T @ [shift, 0], np.sqrt([2, 0.5])))
    second = minimize(detour, [1, 0], method="Nelder-Mead", tol=1e-12).fun
    assert_allclose(normal.upper_bound_1(a, b), first)
    assert_allclose(normal.upper_bound_2(a, b), second, rtol=1e-9)
    assert_allclose(normal.upper_bound_3(a, b), detour([np.log(1 + shift**2 / 2), 0]))
    assert_allclose(normal.upper_bound_123(a, b), min(first, second), rtol=1e-9)


def test_bounds_are_invariant_batched_and_zero_on_the_diagonal(rng):
    space = Normals(4)
    points = space.random_point(300, 2.0)
    moved = mapped(space, points, rng.normal(size=(4, 4)) * [[1e-7], [1], [1], [1e7]])
    for bound in [*UPPER, normal.calvo_oller_bound, normal.kl_divergence]:
        assert_allclose(
            bound(points[:150], points[150:]), bound(moved[:150], moved[150:]), rtol=1e-8
        )
        assert not bound(points, points).any()
        assert bound(points[:2, None], points[:3]).shape == (2, 3)


def test_kl_against_monte_carlo():
    space = Normals(3)
    a, b = space.random_point(2)
    gains = np.subtract(*space.log_pdf([a, b], space.sample(a, 40_000, 0)))
    assert abs(gains.mean() - normal.kl_divergence(a, b)) < 4 * gains.std() / 200


def test_common_covariance(rng):
    space = Normals(4)
    cov = space.unpack(space.random_point(50, 2))[1]
    a, b = space.pack(rng.normal(size=(2, 50, 4)) * 10 ** rng.uniform(-6, 6, (50, 1)), cov)
    assert_allclose(normal.common_covariance_dist(a, b), space.metric.dist(a, b), rtol=1e-11)
    b[7, -1] *= 1.001
    with pytest.raises(ValueError, match=r"\[7\]: the covariances differ"):
        normal.common_covariance_dist(a, b)


@pytest.mark.parametrize("n", [1, 2, 5])
def test_mirrored(n, rng):
    space = Normals(n)
    shifts = np.r_[0, 10 ** rng.uniform(-6, 6, 399)]
    a = space.pack(shifts[:, None] * np.eye(n)[0], space.unpack(space.random_point(400, 5))[1])
    b = mapped(space, a, np.diag([-1] + [1] * (n - 1)))
    expected = space.metric.dist(a, b)
    assert_allclose(normal.mirrored_dist(a, b), expected, rtol=1e-10)
    oblique = rng.normal(size=(n, n)) + n * np.eye(n)
    assert_allclose(
        normal.mirrored_dist(mapped(space, a, oblique), mapped(space, b, oblique)), expected, 1e-9
    )
    with pytest.raises(ValueError, match="not mirror images"):
        normal.mirrored_dist(*space.random_point(2))


def test_a_scaled_metric_scales_its_bounds():
    space = Normals(2)
    a, b = space.random_point(2)
    assert_allclose(
        (4.0 * space.metric).dist_bounds(a, b), 2 * np.array(space.metric.dist_bounds(a, b))
    )
