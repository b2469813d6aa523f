"""The shortest geodesic between normals in principal form.

Each pair is compressed, and solved without cuts. That settles nearly all; the rest go on
to the search among rivals.
"""

import numpy as np

from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.numerics.arithmetic import norm
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.normal import compression, rivals, search
from geomstats_warped.numerics.normal.compression import Solution
from geomstats_warped.numerics.normal.descent import Geodesics, descend
from geomstats_warped.numerics.normal.search import MAX_ERROR
from geomstats_warped.numerics.rows import Array, put, take

#: Iterations without cuts, besides one for each axis. Ordinary pairs take 3.
ITERATIONS = 10
#: Pairs above this size are searched on a coarse rule first, with this error. If that has
#: one minimum, and its value agrees this well, the fine rule needs no search.
MAX_UNSCREENED_SIZE, SCREEN, SCREEN_AGREES = 12, 1e-3, 1e-3
#: Past this logarithm of an entry of R, at a distance of over 160, products overflow.
MAX_LOG_ENTRY = 120.0
#: Entries of the matrices of the pairs that are searched at once, which bounds memory.
SEARCHED_AT_ONCE = 2**13


def require_in_range(mean: Array, logs: Array) -> None:
    """Refuse pairs whose matrices float64 cannot hold."""
    reach = np.log1p(norm(mean)) + np.log1p(norm(mean * np.exp(-logs)))
    require(
        np.maximum(reach, np.abs(logs).max(axis=1)) < MAX_LOG_ENTRY,
        "the normals are too far apart for float64; their distance is over 160",
        OutOfRangeError,
    )


def _without_cuts(mean: Array, logs: Array, with_velocity: bool) -> tuple[Geodesics, bool]:
    return descend(mean, logs, np.zeros(mean.shape), ITERATIONS + mean.shape[1], with_velocity)


def _if_unique(mean: Array, logs: Array, with_velocity: bool) -> Solution:
    """Return the value without cuts if every start leads there, and otherwise infinity."""
    uncut = _without_cuts(mean, logs, False)[0]
    value, (owners, found) = search.ceiling(uncut), search.descend_from_rivals(mean, logs)
    same = np.abs(search.ceiling(found) - value[owners]) < MAX_ERROR * value[owners]
    value[owners[~same]] = np.inf
    return value, uncut.x, uncut.B


def _doubtful(mean: Array, logs: Array, uncut: Geodesics) -> Array:
    """Return the rows that need a search, where a rival or a failure cannot be ruled out."""
    rows = np.flatnonzero(uncut.error != 0)
    mean, logs, uncut = take((mean, logs, uncut), rows)
    with rows_of(rows):
        require_in_range(mean, logs)
    failed = ~search.is_precise(uncut)
    contested = ~failed & (uncut.value > rivals.lower_bound(mean, logs) + rivals.MIN_GAP)
    if mean.shape[1] > MAX_UNSCREENED_SIZE and contested.any():
        coarse = compression.solve(_if_unique, mean[contested], logs[contested], error=SCREEN)[0]
        contested[contested] = ~(np.abs(coarse - uncut.value[contested]) < SCREEN_AGREES)
    return rows[failed | contested]


def _one_way(mean: Array, logs: Array, with_velocity: bool) -> tuple[Geodesics, bool]:
    """Return the shortest geodesics, and whether any pair was in doubt at first."""
    best, in_doubt = _without_cuts(mean, logs, with_velocity)
    if in_doubt:
        doubtful = _doubtful(mean, logs, best)
        step = max(1, SEARCHED_AT_ONCE // mean.shape[1] ** 2)
        for first in range(0, len(doubtful), step):
            rows = doubtful[first : first + step]
            with rows_of(rows):
                put(best, rows, search.shortest(*take((mean, logs, best), rows)))
    return best, in_doubt


def _solve(mean: Array, logs: Array, with_velocity: bool) -> Solution:
    """Solve small pairs; those at the limit of float64 must give the same both ways."""
    best, in_doubt = _one_way(mean, logs, with_velocity)
    if in_doubt and (rows := np.flatnonzero(search.is_wide(logs))).size:
        mean, logs = mean[rows, ::-1], logs[rows, ::-1]
        with rows_of(rows):
            back = _one_way(mean * np.exp(-logs), -logs, False)[0].value
            require(
                np.abs(back - best.value[rows]) <= MAX_ERROR * back,
                f"the distances there and back disagree{search.TOO_WIDE}",
                ConvergenceError,
            )
    return best.value, best.x, best.B


def squared_dist(mean: Array, logs: Array) -> Array:
    """Return the squared distances from N(0, I) to N(mean, diag(exp(logs)²))."""
    return compression.solve(_solve, mean, logs)[0]


def geodesic(mean: Array, logs: Array) -> Solution:
    """Return the squared distances, and the velocities (x, B) that `velocity` gives."""
    return compression.solve(_solve, mean, logs, True)


def velocity(mean: Array, logs: Array) -> tuple[Array, Array]:
    """Return the velocities (x, B) at N(0, I) of the shortest geodesics to those normals."""
    return geodesic(mean, logs)[1:]
