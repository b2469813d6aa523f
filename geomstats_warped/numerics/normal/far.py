"""The shortest of several geodesics between far normals.

A rival geodesic sorts the principal axes of TTᵀ by variance, cuts them into
groups, and moves the mean of each group on its own. That makes ½μμᵀ − K block
triangular, so every set of cuts gives a start for Newton's method. Such a
minimum is too narrow for float64 to locate from K = 0, so K is measured from
the start. docs/mathematics.md has the evidence for the thresholds below.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics import linalg
from geomstats_warped.numerics.normal.lift import Gram, Problem, Singular
from geomstats_warped.numerics.normal.newton import Tolerance, minimize
from geomstats_warped.numerics.normal.reduction import Pair, Principal, reduce_far
from geomstats_warped.numerics.rows import Array, dot, least_per_group, norm, put, require, take

#: Rivals were seen only when the squared Mahalanobis length of μ under I + TTᵀ
#: passed 130 in all and 18 on each side of the cut, and the standard deviations
#: of the two sides differed by a factor of 190, and |μ||ν| passed 12,000.
MIN_TOTAL, MIN_SIDE, MIN_CONTRAST, MIN_REACH = 60.0, 8.0, 50.0, 5000.0
#: Beside a huge side, a much shorter one can be worth its own group.
HUGE_TOTAL, MIN_SIDE_IF_HUGE = 1e4, 0.5
#: Up to this ‖Y‖², the eigenvalues of YYᵀ lead close to the minimum.
MAX_ROUGH_SIZE = 1e9
ROUGHLY = Tolerance(1e-10, 1e-12, iterations=15)
#: In a flat or narrow valley a small step can hide a long way down.
THOROUGHLY = Tolerance(1e-19, 1e-27)
#: No start above 1.05 times the best f so far was seen to end below it.
HOPELESS = 1.15
#: Only the most promising starts of a round are followed.
MAX_RIVALS = 3
#: A start that needs more iterations is sliding towards another one's minimum.
RIVAL_ITERATIONS = 25
#: Minima closer than this are one minimum, and no larger error is accepted.
SAME = 1e-9
#: Past this ratio of standard deviations, float64 cannot rank many rivals.
MAX_SPAN = 1e15
#: Numbers in each array of the starts that are tried at once.
MAX_NUMBERS = 2**18

UNRESOLVED = (
    "the geodesic solver cannot converge: the covariances differ by too many "
    "orders of magnitude; check that both points are in the same units"
)


class Candidate(NamedTuple):
    """Geodesics: their problems, frames, minimisers, values and error bounds."""

    pair: Pair
    problem: Problem
    frame: Array
    skew: Array
    value: Array
    error: Array


def _start(principal: Principal, cuts: Array) -> Candidate:
    """Reduce each group of axes on its own, and make P block triangular."""
    count, size = principal.mean.shape
    basis, guess = np.zeros((2, count, size, size))
    pair = Pair(*np.zeros((2, count, size)), *np.zeros((3, count, size, size)))
    patterns, which = np.unique(cuts, axis=0, return_inverse=True)
    for index, pattern in enumerate(patterns):
        rows = np.flatnonzero(which == index)
        for first, last in pairwise([0, *(np.flatnonzero(pattern) + 1), size]):
            group = slice(first, last)
            part, basis[rows, group, group] = reduce_far(
                principal.mean[rows, group], principal.std[rows, group]
            )
            guess[rows, group, group] = part.guess()
            for whole, block in zip(pair, part, strict=True):
                whole[(rows, group, group)[: whole.ndim]] = block
    groups = np.pad(cuts.cumsum(axis=1), ((0, 0), (1, 0)))
    problem = pair.problem(1 + np.sign(groups[:, :, None] - groups[:, None, :]))
    value = Singular.spectrum(problem, guess).objective()
    return Candidate(pair, problem, principal.frame @ basis, guess, value, value)


def _descend(start: Candidate, iterations: int) -> Candidate:
    """Find the nearest minimum, going most of the way by the cheaper method."""
    problem, skew = start.problem, start.skew.copy()
    size = linalg.frobenius(problem.origin, problem.origin) + dot(problem.mean, problem.mean)
    rough = np.flatnonzero(size < MAX_ROUGH_SIZE)
    if rough.size:
        skew[rough] = minimize(take(problem, rough), skew[rough], Gram, ROUGHLY).skew
    tolerance = THOROUGHLY._replace(iterations=iterations)
    skew, value, converged = minimize(problem, skew, Singular, tolerance)
    error = Singular.rounding(problem, skew) + np.where(converged, 0, 2 * SAME * value)
    return start._replace(skew=skew, value=value, error=error)


def _possible_cuts(principal: Principal) -> Array:
    """Tell which cuts leave a long way to go on both sides, at different scales."""
    weights = principal.mean**2 / (1 + principal.std**2)
    before = weights.cumsum(axis=1)[:, :-1]
    after = weights[:, ::-1].cumsum(axis=1)[:, -2::-1]
    total = before + after
    least_side = np.where(total > HUGE_TOTAL, MIN_SIDE_IF_HUGE, MIN_SIDE)
    possible = (np.minimum(before, after) > least_side) & (total > MIN_TOTAL)
    high = principal.std[:, :-1].max(axis=1, where=possible, initial=0.0)
    low = principal.std[:, 1:].min(axis=1, where=possible, initial=np.inf)
    reach = norm(principal.mean) * norm(principal.mean / principal.std)
    return possible & ((high > MIN_CONTRAST * low) & (reach > MIN_REACH))[:, None]


def batches(principal: Principal) -> list[Array]:
    """Split rows so that the starts of each batch fit in a bounded memory."""
    numbers = _possible_cuts(principal).sum(axis=1) * principal.std.shape[1] ** 2
    group = numbers.cumsum() // MAX_NUMBERS
    return np.split(np.arange(len(group)), np.flatnonzero(np.diff(group)) + 1)


def shortest(principal: Principal) -> Candidate:
    """Return the geodesics at the global minimum of f."""
    allowed = _possible_cuts(principal)
    span = principal.std[:, 0] / principal.std[:, -1]
    require((span < MAX_SPAN) | (allowed.sum(axis=1) < 3), UNRESOLVED, ConvergenceError)
    chosen, record = np.zeros_like(allowed), np.full(len(allowed), np.inf)
    best = _descend(_start(principal, chosen), THOROUGHLY.iterations)

    while allowed.any():
        rows, position = np.nonzero(allowed)
        cuts = chosen[rows]
        cuts[np.arange(len(rows)), position] = True
        rivals = _start(take(principal, rows), cuts)
        promise = rivals.value
        table = np.full(allowed.shape, np.inf)
        table[rows, position] = promise
        rank = table.argsort(axis=1).argsort(axis=1)[rows, position]
        hopeful = np.flatnonzero((promise < HOPELESS * best.value[rows]) & (rank < MAX_RIVALS))
        if hopeful.size:
            owners = rows[hopeful]
            found = _descend(take(rivals, hopeful), RIVAL_ITERATIONS)
            ceiling = found.value + found.error
            lead = least_per_group(ceiling, owners)
            lead = lead[ceiling[lead] < (best.value + best.error)[owners[lead]]]
            put(best, owners[lead], take(found, lead))

        # The most promising start of each pair is cut further, while that helps.
        lead = least_per_group(promise, rows)
        lead = lead[promise[lead] < record[rows[lead]]]
        chosen[rows[lead]], record[rows[lead]] = cuts[lead], promise[lead]
        allowed &= np.isin(np.arange(len(allowed)), rows[lead])[:, None] & ~chosen

    require(best.error < SAME * best.value, UNRESOLVED, ConvergenceError)
    return best
