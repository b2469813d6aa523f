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

#: Ordinary pairs take 3 iterations. A start that needs more than the first number
#: is sliding towards another one's minimum. The best start may take the second.
FIRST_ITERATIONS, MAX_ITERATIONS = 15, 300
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


def _challenge(mean: Array, logs: Array, best: Geodesics, with_velocity: bool) -> Geodesics:
    """Return the geodesics `best`, or shorter rivals."""
    require_in_range(mean, logs)
    owners, groups = rivals.propose(mean, logs, _ceiling(best))
    if owners.size:
        found = descend(mean[owners], logs[owners], groups, MAX_ITERATIONS, with_velocity)[0]
        lead = least_per_group(_ceiling(found), owners)
        lead = lead[_ceiling(found)[lead] <= _ceiling(best)[owners[lead]]]
        put(best, owners[lead], take(found, lead))
    for row in np.flatnonzero(~(best.error <= MAX_ERROR * best.value)):
        cause = (
            f"the geodesic solver did not converge: after {best.iterations[row]:.0f} iterations, "
            f"a step could still change the squared distance by {best.residual[row]:.1e}"
            if best.error[row] == np.inf
            else f"rounding leaves the squared distance unsure by {best.error[row]:.1e}"
        )
        raise RowError(int(row), cause, ConvergenceError)
    return best


def _search(mean: Array, logs: Array, with_velocity: bool) -> Solution:
    best, in_doubt = descend(mean, logs, np.zeros(mean.shape), FIRST_ITERATIONS, with_velocity)
    if in_doubt:
        doubtful = np.flatnonzero(best.error != 0)
        for first in range(0, len(doubtful), SEARCHED_AT_ONCE):
            rows = doubtful[first : first + SEARCHED_AT_ONCE]
            with rows_of(rows):
                put(best, rows, _challenge(*take((mean, logs, best), rows), with_velocity))
    return best.value, best.x, best.B


def squared_dist(mean: Array, logs: Array) -> Array:
    """Return the squared distances from N(0, I) to N(mean, diag(exp(logs)²))."""
    return compression.solve(_search, mean, logs, False)[0]


def velocity(mean: Array, logs: Array) -> tuple[Array, Array]:
    """Return the velocities (x, B) at N(0, I) of the shortest geodesics to those normals."""
    return compression.solve(_search, mean, logs, True)[1:]
