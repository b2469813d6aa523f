"""Which cuts of the axes are worth a descent, for pairs with several geodesics.

A rival geodesic cuts the principal axes into groups of neighbours, and moves the mean
of each group on its own. Two integrals over τ > 0 bound what a group adds to the
squared distance, beyond the 2 Σ log² s that all paths share:

    upper   2 ∫ log(1 + a(τ) + a(−τ) + a(τ) a(−τ) cosh² τ) dτ,   which is f at K = 0
    lower   4 ∫ log((1 + a(τ)/2) (1 + a(−τ)/2)) dτ

Here a(τ) sums μ² / (4s cosh τ cosh(τ − log s)) over the group. Moving the groups side
by side is a real path, so the upper bounds add up, and dynamic programming ranks all
sets of cuts.
"""

import math

import numpy as np

from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    empty,
    load,
    store,
    workspace,
)
from geomstats_warped.numerics.rows import Array

#: A geodesic that comes this close to the lower bound of its whole pair had no rival in
#: any study: with one, the gap was never below 19.
MIN_GAP = 14.0
#: A set of cuts is a candidate unless its upper bound passes the least one by the first
#: number, or its lower bound by the second. Groups that share an axis beat both bounds.
MARGINS = 40.0, 8.0
#: Two sets of cuts are one start if making all their cuts raises the lower bound by less.
SAME_START = 3.0
#: The most sets in a first round, which fill two packs of lanes with the tilts, and in all.
USUAL_SETS, MAX_SETS = 12, 44
#: Two minima can lie side by side in a flat valley, where no cut tells them apart. So the
#: best few sets also descend with f tilted each way, and then without the tilt.
TILTED_SETS, TILT = 2, 1.5
#: The midpoint rule errs by e^(−π²/STEP), and the integrands' tails by e^(−2 TAIL).
STEP, TAIL = 0.75, 3.0
#: No pair within the range of float64 needs more points than this.
MAX_POINTS = 256
#: The factors of a product are below the square of this, so it never overflows.
LARGE = 1e100


@compiled
def _terms(work: Workspace, mean: Matrix, logs: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Return the terms of a(τ) and a(−τ), and cosh² τ, with a row for each τ."""
    n, variances = logs.rows, empty(work, logs.rows, 1)
    there = back = 1.0
    for i in range(n):
        variances[i] = math.exp(2.0 * logs[i])
        there, back = there + mean[i] * mean[i], back + mean[i] * mean[i] / variances[i]
    last = TAIL + max(max(logs[0], -logs[n - 1]), 0.5 * math.log(there * back))
    count = int(last / STEP) + 1
    ahead, behind, cosh_squared = (
        empty(work, count, n),
        empty(work, count, n),
        empty(work, count, 1),
    )
    for k in range(count):
        z = math.exp(-(2 * k + 1) * STEP)
        cosh_squared[k] = 0.25 * (1.0 + z) * (1.0 + 1.0 / z)
        for i in range(n):
            top = z / (1.0 + z) * mean[i] * mean[i]
            ahead[k, i], behind[k, i] = top / (1.0 + z * variances[i]), top / (z + variances[i])
    return ahead, behind, cosh_squared


@compiled
def _integrate(
    work: Workspace, terms: tuple[Matrix, Matrix, Matrix], first: int, upper: Matrix, lower: Matrix
) -> None:
    """Set entries [first, end] to the bounds of the group of axes from `first` to before `end`."""
    (ahead, behind, cosh_squared), n = terms, upper.rows
    # A sum of logarithms is the logarithm of a product, which is much cheaper.
    products = empty(workspace(work), n + 1, 2)
    for end in range(first + 1, n + 1):
        upper[first, end] = lower[first, end] = 0.0
        products[end, 0] = products[end, 1] = 1.0
    for k in range(ahead.rows):
        a = c = 0.0
        for end in range(first + 1, n + 1):
            a, c = a + ahead[k, end - 1], c + behind[k, end - 1]
            products[end, 0] *= 1.0 + a + c + cosh_squared[k] * a * c
            products[end, 1] *= (1.0 + 0.5 * a) * (1.0 + 0.5 * c)
            if products[end, 0] > LARGE or k == ahead.rows - 1:
                upper[first, end] += 2.0 * STEP * math.log(products[end, 0])
                lower[first, end] += 4.0 * STEP * math.log(products[end, 1])
                products[end, 0] = products[end, 1] = 1.0


@compiled
def _best_cuts(work: Workspace, upper: Matrix) -> tuple[Matrix, Matrix]:
    """Return for each place the least upper bound before it and after it, and the next cuts."""
    n = upper.rows
    before, after = empty(work, n + 1, 2), empty(work, n + 1, 2)
    before[0, 0] = after[n, 0] = 0.0
    for done in range(1, n + 1):
        before[done, 0] = after[n - done, 0] = math.inf
        for cut in range(done):
            total = before[cut, 0] + upper[cut, done]
            if total < before[done, 0]:
                before[done, 0], before[done, 1] = total, cut
            total = after[n - cut, 0] + upper[n - done, n - cut]
            if total < after[n - done, 0]:
                after[n - done, 0], after[n - done, 1] = total, n - cut
    return before, after


@compiled
def _lower_bound(lower: Matrix, cuts: Matrix, one: int, other: int) -> float:
    """Add up the lower bounds of the groups that two rows of `cuts` make together."""
    total, first = 0.0, 0
    for end in range(1, cuts.columns):
        if cuts[one, end] + cuts[other, end] > 0.0:
            total, first = total + lower[first, end], end
    return total


@compiled
def _choose(
    work: Workspace,
    upper: Matrix,
    lower: Matrix,
    cuts: Matrix,
    margins: tuple[float, float],
    same: float,
) -> int:
    """Mark distinct sets of cuts in the rows of `cuts`, best first; return their number.

    Each group proposes the best set that contains it.
    """
    n, (before, after) = upper.rows, _best_cuts(work, upper)
    count = 0
    while count < cuts.rows:
        least, first, end = after[0, 0] + margins[0], 0, 0
        for i in range(n):
            for j in range(i + 1, n + 1):
                if before[i, 0] + upper[i, j] + after[j, 0] < least:
                    least, first, end = before[i, 0] + upper[i, j] + after[j, 0], i, j
        if end == 0:
            break
        upper[first, end] = math.inf
        for place in range(n + 1):
            cuts[count, place] = place == n
        while first > 0:
            cuts[count, first], first = 1.0, int(before[first, 1])
        while end < n:
            cuts[count, end], end = 1.0, int(after[end, 1])

        own = _lower_bound(lower, cuts, count, count)
        is_new = own < after[0, 0] + margins[1]
        for old in range(count):
            apart = own + _lower_bound(lower, cuts, old, old)
            is_new &= 2.0 * _lower_bound(lower, cuts, old, count) - apart > same
        count += is_new
    return count


@compiled
def _bounds(work: Workspace, mean: Matrix, logs: Matrix, n_firsts: int) -> tuple[Matrix, Matrix]:
    """Return the upper and lower bounds of the groups that start at the first few axes."""
    n, terms = logs.rows, _terms(work, mean, logs)
    upper, lower = empty(work, n, n + 1), empty(work, n, n + 1)
    for first in range(n_firsts):
        _integrate(work, terms, first, upper, lower)
    return upper, lower


def _memory(n: int) -> Array:
    return memory(n, 4, in_lanes=False, spare=(2 * MAX_POINTS + MAX_SETS) * (n + 2))


@kernel
def _bound_whole(room: Array, means: Array, logs: Array, out: Array) -> None:
    for row in range(len(means)):
        work = workspace(room)
        lower = _bounds(work, load(work, means, row), load(work, logs, row), 1)[1]
        store(out, row, lower[0, lower.rows])


def lower_bound(mean: Array, logs: Array) -> Array:
    """Return a lower bound on the squared distances of pairs in principal form."""
    added = np.empty(len(mean))
    _bound_whole(_memory(mean.shape[1]), mean, logs, added)
    return 2 * dot(logs, logs) + added


@kernel
def _rank(
    room: Array,
    means: Array,
    logs: Array,
    margins: tuple[float, float],
    same: float,
    counts: Array,
    sets: Array,
) -> None:
    n = means.shape[1]
    for row in range(len(means)):
        work = workspace(room)
        upper, lower = _bounds(work, load(work, means, row), load(work, logs, row), n)
        cuts = empty(work, sets.shape[1], n + 1)
        store(counts, row, float(_choose(work, upper, lower, cuts, margins, same)))
        store(sets, row, cuts)


def _sets(
    mean: Array, logs: Array, most: int, margins: tuple[float, float], same: float
) -> tuple[Array, Array]:
    """Return how many sets each pair has, and for each a 1 at the axes that follow a cut."""
    count, n = mean.shape
    counts, cuts = np.empty(count), np.empty((count, most, n))
    _rank(_memory(n), mean, logs, margins, same, counts, cuts)
    return counts, cuts


def _distinct_sets(mean: Array, logs: Array, same: float) -> tuple[Array, Array]:
    """Return the sets within `MARGINS`; where there are too many, those that differ more."""
    counts, cuts = _sets(mean, logs, USUAL_SETS + 1, MARGINS, same)
    if (rows := np.flatnonzero(counts > USUAL_SETS)).size:
        counts[rows], cuts[rows] = _distinct_sets(mean[rows], logs[rows], 1.25 * same)
    return counts, cuts


def propose(mean: Array, logs: Array, exhaustive: bool = False) -> tuple[Array, Array, Array]:
    """Return starts for rival geodesics: the row of each, the groups of its axes, and its tilt.

    With `exhaustive`, the best `MAX_SETS` sets are taken, whatever their bounds.
    """
    counts, cuts = (
        _sets(mean, logs, MAX_SETS, (np.inf, np.inf), 0.0)
        if exhaustive
        else _distinct_sets(mean, logs, SAME_START)
    )
    ranks = np.r_[:MAX_SETS, np.repeat(range(TILTED_SETS), 2)]
    tilts = np.r_[np.zeros(MAX_SETS), np.tile([TILT, -TILT], TILTED_SETS)]
    owners, which = np.nonzero(ranks < counts[:, None])
    return owners, cuts[owners, ranks[which]].cumsum(axis=1), tilts[which]
