"""The search for the shortest geodesic and the compression, against methods without them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import geomstats_warped as gw
from geomstats_warped.numerics.normal import compression, rivals, shortest
from studies import oracles
from studies import shortest_normals as study
from tests.catalog import reference


@pytest.mark.parametrize("family", study.FAMILIES)
@pytest.mark.parametrize(("n", "count"), [(2, 2000), (3, 1000), (5, 200), (8, 100), (12, 16)])
def test_a_slice_of_the_study(family, n, count):
    tally = study.survey(family, n, count, seed=1, proved=2)
    assert (tally.misses, tally.refusals) == (0, 0)
    assert tally.with_rival or n > 3


def test_near_ties():
    tally = study.ties(4, 300, seed=1)
    assert (tally.misses, tally.refusals) == (0, 0)
    assert tally.with_rival > 50


def test_a_short_climb():
    tally = study.climb(3, 100, 30, seed=1)
    assert (tally.misses, tally.refusals) == (0, 0)
    assert tally.with_rival > 100


def test_the_oracle_for_the_plane_gives_known_lengths():
    for row in [row for row in reference("normal_rivals") if len(row["mean"]) == 2][:3]:
        assert_allclose(oracles.in_the_plane(row["mean"], row["std"]), row["dist"], rtol=1e-9)


@pytest.mark.parametrize("row", reference("normal_valleys"))
def test_minima_of_nearly_equal_length(row):
    mean, logs = np.array([row["mean"]]), np.log([row["std"]])
    lengths = oracles.every_cut(mean, logs)
    assert np.ptp(lengths) > 1e-7 * lengths.min()
    assert_allclose(shortest.squared_dist(mean, logs), row["dist"] ** 2, rtol=1e-11)


def principal_pairs(rng, count, n, span, decades):
    logs = -np.sort(rng.uniform(-span / 2, span / 2, (count, n)))
    return np.exp(logs / 2) * 10 ** rng.uniform(*decades, (count, n)), logs


def test_the_lower_bound_holds_and_is_exact_in_one_variable(rng):
    mean, logs = principal_pairs(rng, 500, 4, 12, (-2, 3))
    assert np.all(rivals.lower_bound(mean, logs) < shortest.squared_dist(mean, logs) + 0.1)
    mean, std = mean[:, :1], np.exp(logs[:, :1])
    half_plane = 2 * np.arccosh(1 + (mean**2 / 2 + (std - 1) ** 2) / (2 * std)) ** 2
    assert_allclose(rivals.lower_bound(mean, logs[:, :1]), half_plane[:, 0], atol=0.1)


@pytest.mark.parametrize(
    ("span", "decades"),
    [(1e-6, (-7, -6)), (0.1, (-2, -1)), (3, (-1, 0)), (2, (3, 4)), (7, (-4, 1)), (12, (-3, 0))],
)
def test_compression_changes_nothing(span, decades, rng, monkeypatch):
    mean, logs = principal_pairs(rng, 8, 24, span, decades)
    mean[0], mean[1, ::2], logs[2] = 0, 0, logs[2].round(1)
    square, (x, B) = shortest.squared_dist(mean, logs), shortest.velocity(mean, logs)
    monkeypatch.setattr(compression, "MAX_DIRECT_SIZE", 24)
    assert_allclose(square, shortest.squared_dist(mean, logs), rtol=2e-12)
    whole_x, whole_B = shortest.velocity(mean, logs)
    errors = np.sum((x - whole_x) ** 2, axis=1) + np.sum((B - whole_B) ** 2, axis=(1, 2)) / 2
    assert np.all(np.sqrt(errors / square) < 1e-10)


def test_pairs_beyond_float64_are_right_or_refused_for_their_units(rng):
    logs = -np.sort(rng.uniform(-30, 30, (600, 3)))
    mean = np.exp(np.maximum(logs, 0) + rng.uniform(0, 10, logs.shape))
    space, refused = gw.MultivariateNormalDistributions(3), []
    origin = space.pack(np.zeros(3), np.eye(3))
    ends = space.pack(mean, np.exp(2 * logs)[:, None] * np.eye(3))
    for end, best in zip(ends, oracles.every_cut(mean, logs).min(axis=1), strict=True):
        try:
            assert_allclose(space.metric.dist(origin, end), best, rtol=1e-9)
        except gw.ConvergenceError as error:
            refused.append(str(error))
    assert len(refused) < 20
    assert all("same units" in message for message in refused)
