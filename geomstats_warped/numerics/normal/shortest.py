"""The shortest geodesic between normals in principal form."""

import numpy as np

from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.numerics.normal import compression, rivals
from geomstats_warped.numerics.normal.compression import Solution
from geomstats_warped.numerics.normal.descent import Geodesics, descend
from geomstats_warped.numerics.rows import (
    Array,
    RowError,
    least_per_group,
    norm,
    put,
    require,
    rows_of,
    take,
)

#: Iterations for the start without cuts, for its rivals, and for a last round of all.
#: Ordinary pairs take 3. A start that needs many is sliding to another one's minimum.
FIRST_ITERATIONS, RIVAL_ITERATIONS, LAST_ITERATIONS = 16, 40, 300
#: A start that is still sliding this close above the best value may end below it.
SLIDE = 4.0
#: Pairs above this size are searched on a coarse rule first, with this error. If that has
#: one minimum, and its value agrees this well, the fine rule needs no search.
MAX_UNSCREENED_SIZE, SCREEN, SCREEN_AGREES = 12, 1e-4, 1e-3
#: No larger relative error in the squared distance is accepted.
MAX_ERROR = 1e-10
#: Past this logarithm of an entry of R, at a distance of over 160, squares overflow.
MAX_LOG_ENTRY = 150.0
#: Far pairs that are searched at once, which bounds the memory of their starts.
SEARCHED_AT_ONCE = 512


def require_in_range(mean: Array, logs: Array) -> None:
    """Refuse pairs whose matrices float64 cannot hold."""
    reach = np.log1p(norm(mean)) + np.log1p(norm(mean * np.exp(-logs)))
    require(
        np.maximum(reach, np.abs(logs).max(axis=1)) < MAX_LOG_ENTRY,
        "the normals are too far apart for float64; distances up to 100 work",
        OutOfRangeError,
    )


def _ceiling(found: Geodesics) -> Array:
    return np.nan_to_num(found.value + found.error, nan=np.inf, posinf=np.inf)


def _descend_from_rivals(
    mean: Array, logs: Array, with_velocity: bool, last: bool
) -> tuple[Array, Geodesics]:
    """Return the row of each start for a rival, and the geodesic that it leads to."""
    owners, groups, tilts = rivals.propose(mean, logs, exhaustive=last)
    iterations = LAST_ITERATIONS if last else RIVAL_ITERATIONS
    return owners, descend(mean[owners], logs[owners], groups, iterations, with_velocity, tilts)[0]


def _round(mean: Array, logs: Array, best: Geodesics, last: bool) -> Array:
    """Replace `best` by shorter rivals; return the least value of a start that stopped short."""
    owners, found = _descend_from_rivals(mean, logs, best.x.size > 0, last)
    lead = least_per_group(_ceiling(found), owners)
    lead = lead[_ceiling(found)[lead] <= _ceiling(best)[owners[lead]]]
    put(best, owners[lead], take(found, lead))
    sliding = np.full(len(mean), np.inf)
    np.fmin.at(sliding, owners, np.where(found.error == np.inf, found.value, np.inf))
    return sliding


def _if_unique(mean: Array, logs: Array, with_velocity: bool) -> Solution:
    """Return the value without cuts if every start leads there, and otherwise infinity."""
    uncut = descend(mean, logs, np.zeros(mean.shape), FIRST_ITERATIONS, False)[0]
    owners, found = _descend_from_rivals(mean, logs, False, last=False)
    value = _ceiling(uncut)
    value[owners[~(np.abs(_ceiling(found) - value[owners]) < MAX_ERROR * value[owners])]] = np.inf
    return value, uncut.x, uncut.B


def _challenge(mean: Array, logs: Array, best: Geodesics) -> Geodesics:
    """Return the geodesics `best` or shorter rivals, and refuse those that stay in doubt."""
    uncut = np.where(best.error == np.inf, best.value, np.inf)
    sliding = _round(mean, logs, best, last=False)
    precise = best.error <= MAX_ERROR * best.value
    rows = np.flatnonzero(~precise | (sliding < best.value + SLIDE) | (uncut < best.value))
    if rows.size:
        again = take(best, rows)
        sliding[rows] = np.fmin(sliding[rows], _round(mean[rows], logs[rows], again, last=True))
        put(best, rows, again)
    error = np.fmax(best.error, best.value - np.fmin(sliding, uncut))
    for row in np.flatnonzero(~(error <= MAX_ERROR * best.value)):
        cause = (
            f"the geodesic solver did not converge: after {best.iterations[row]:.0f} iterations, "
            f"a step could still change the squared distance by {best.residual[row]:.1e}"
            if error[row] == np.inf
            else f"the geodesic solver did not converge: it is unsure by {error[row]:.1e} "
            f"of the squared distance {best.value[row]:.6g}"
        )
        raise RowError(int(row), cause, ConvergenceError)
    return best


def _doubtful(mean: Array, logs: Array, uncut: Geodesics) -> Array:
    """Return the rows that need a search, where a rival or a failure cannot be ruled out."""
    rows = np.flatnonzero(uncut.error != 0)
    with rows_of(rows):
        require_in_range(mean[rows], logs[rows])
    mean, logs, uncut = take((mean, logs, uncut), rows)
    failed = ~(uncut.error <= MAX_ERROR * uncut.value)
    contested = ~failed & (uncut.value > rivals.lower_bound(mean, logs) + rivals.MIN_GAP)
    if mean.shape[1] > MAX_UNSCREENED_SIZE and contested.any():
        coarse = compression.solve(_if_unique, mean[contested], logs[contested], error=SCREEN)[0]
        contested[contested] = ~(np.abs(coarse - uncut.value[contested]) < SCREEN_AGREES)
    return rows[failed | contested]


def _search(mean: Array, logs: Array, with_velocity: bool) -> Solution:
    best, in_doubt = descend(mean, logs, np.zeros(mean.shape), FIRST_ITERATIONS, with_velocity)
    if in_doubt:
        doubtful = _doubtful(mean, logs, best)
        for first in range(0, len(doubtful), SEARCHED_AT_ONCE):
            rows = doubtful[first : first + SEARCHED_AT_ONCE]
            with rows_of(rows):
                put(best, rows, _challenge(*take((mean, logs, best), rows)))
    return best.value, best.x, best.B


def squared_dist(mean: Array, logs: Array) -> Array:
    """Return the squared distances from N(0, I) to N(mean, diag(exp(logs)²))."""
    return compression.solve(_search, mean, logs)[0]


def velocity(mean: Array, logs: Array) -> tuple[Array, Array]:
    """Return the velocities (x, B) at N(0, I) of the shortest geodesics to those normals."""
    return compression.solve(_search, mean, logs, True)[1:]
