"""The search among rival geodesics, for pairs whose geodesic without cuts is in doubt."""

import math

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.normal import rivals
from geomstats_warped.numerics.normal.descent import Geodesics, descend
from geomstats_warped.numerics.rows import Array, least_per_group, put, take

#: No larger relative error in the squared distance is accepted.
MAX_ERROR = 1e-10
#: Iterations for a rival, besides two for each axis. One that needs more is
#: sliding towards the minimum of another.
ITERATIONS = 30
#: A start that is still sliding this close above the best value may end below it.
SLIDE = 4.0
#: A last round may have to crawl along a bent valley. It gets this many over n² more.
LAST_EFFORT = 200_000
#: Past this span of log s, rounding can hide a valley of f from a start.
WIDE_SPAN = math.log(1e13)
TOO_WIDE = (
    "; the ratios of their standard deviations span more than 1e13, "
    "so check that both normals are in the same units"
)


def is_wide(logs: Array) -> Array:
    """Tell which pairs span more than `WIDE_SPAN`."""
    return logs[:, 0] - logs[:, -1] > WIDE_SPAN


def is_precise(found: Geodesics) -> Array:
    """Tell which geodesics converged, and are not blurred by rounding."""
    return found.error <= MAX_ERROR * found.value


def ceiling(found: Geodesics) -> Array:
    """Return the most that the values may truly be; infinity if they did not converge."""
    return np.nan_to_num(found.value + found.error, nan=np.inf, posinf=np.inf)


def descend_from_rivals(
    mean: Array, logs: Array, with_velocity: bool = False, exhaustive: bool = False, effort: int = 0
) -> tuple[Array, Geodesics]:
    """Return the row of each start for a rival, and the geodesic that it leads to."""
    owners, groups, tilts = rivals.propose(mean, logs, exhaustive)
    iterations = ITERATIONS + 2 * mean.shape[1] + effort // mean.shape[1] ** 2
    return owners, descend(mean[owners], logs[owners], groups, iterations, with_velocity, tilts)[0]


def _refuse(row: int, best: Geodesics, error: float, wide: bool) -> RowError:
    if error == np.inf:
        reason = (
            f"after {best.iterations[row]:.0f} iterations, a step could still change "
            f"the squared distance by {best.residual[row]:.1e}"
        )
    else:
        reason = f"the squared distance {best.value[row]:.6g} is unsure by {error:.1e}"
    cause = f"the geodesic solver did not converge: {reason}{TOO_WIDE if wide else ''}"
    return RowError(row, cause, ConvergenceError)


def shortest(mean: Array, logs: Array, best: Geodesics) -> Geodesics:
    """Return the geodesics `best` or shorter rivals, and refuse those that stay in doubt."""
    # The least values of starts that stopped short, which are lengths of real paths too.
    sliding = np.where(best.error == np.inf, best.value, np.inf)

    def challenge(wanted: Array, exhaustive: bool = False, effort: int = 0) -> Array:
        """Update both from more starts, and tell where one may still slide below the best."""
        rows, close = np.flatnonzero(wanted), np.zeros(len(mean), bool)
        if rows.size:
            starts = mean[rows], logs[rows], best.x.size > 0, exhaustive, effort
            owners, found = descend_from_rivals(*starts)
            owners, most = rows[owners], ceiling(found)
            lead = least_per_group(most, owners)
            lead = lead[most[lead] <= ceiling(best)[owners[lead]]]
            put(best, owners[lead], take(found, lead))
            short = found.error == np.inf
            np.fmin.at(sliding, owners[short], found.value[short])
            close[owners[short & (found.value < best.value[owners] + SLIDE)]] = True
        return close

    def error() -> Array:
        return np.fmax(best.error, best.value - sliding)

    close = challenge(np.ones(len(mean), bool))
    challenge(close | is_wide(logs) | ~(error() <= MAX_ERROR * best.value), exhaustive=True)
    challenge(~(error() <= MAX_ERROR * best.value), exhaustive=True, effort=LAST_EFFORT)
    for row in np.flatnonzero(~(error() <= MAX_ERROR * best.value)):
        raise _refuse(int(row), best, error()[row], is_wide(logs)[row])
    return best
