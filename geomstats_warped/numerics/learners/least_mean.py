"""The search for the least of a group's local means.

The cost, half the mean squared distance, can have several minima only if geodesics can stop
being shortest. So each point is mirrored in the mean that was found. If the way from a point
through the mean to its image is a shortest one, for all points, the mean is left alone.
Otherwise the descent starts again from several of the points, and from half way to them.

Without positive curvature that leaves every mean alone, and on a sphere those whose points are
within a right angle. In both cases there is provably no better one (Afsari, 2011). Elsewhere
the test is evidence, and the search is never a proof.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.failures import RowError, rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.learners import karcher
from geomstats_warped.numerics.learners.descent import NOISE, Descent
from geomstats_warped.numerics.rows import Array, least_per_group, put, take

#: So many points stand for a larger group: they are mirrored, and each is a start.
N_DELEGATES = 16
#: A way is not the shortest if another saves this share of it. That leaves room for the
#: error of a foreign logarithm that integrates an equation.
SHORTCUT = 1e-4
#: The tolerance of the descents that compete. Their costs are then right to about its square.
ROUGH = 1e-4
#: The tolerance in a rehearsal, and the relative difference of costs that it can explain.
REHEARSAL, SAME_COST = 1e-3, 1e-5
#: A bowl is steep if it rises so much faster than in flat space, which `REHEARSAL` cannot feign.
STEEP = 1.1


def means(
    geometry: Geometry,
    points: Array,
    state: State,
    average: csr_array,
    start: Array,
    tol: float,
    max_iter: int,
) -> Descent:
    """Do as `karcher.means`, and then search for better minima where there may be some."""
    offsets = None if geometry.is_hadamard else np.empty(points.shape)
    found = karcher.means(geometry, state, average, start, tol, max_iter, last_offsets=offsets)
    if offsets is None:
        return found
    return improved(geometry, points, state, average, found, offsets, tol, max_iter)


def improved(
    geometry: Geometry,
    points: Array,
    state: State,
    average: csr_array,
    found: Descent,
    offsets: Array,
    tol: float,
    max_iter: int,
) -> Descent:
    """Replace the means `found` by better ones, in place. `offsets` are their `last_offsets`.

    Each point belongs to one group. The factors of a product are searched one by one, as its
    minima are all the combinations of theirs.
    """
    centers, stop = found.points.copy(), 0
    for factor in geometry.independent_factors:
        own, stop = slice(stop, stop + factor.size), stop + factor.size
        if not factor.is_hadamard:
            search = _Search(factor, points[:, own], average, found.points[:, own], offsets[:, own])
            groups, better_centers = search.run(found.converged, max(tol, ROUGH), max_iter)
            centers[groups, own] = better_centers
    moved = np.flatnonzero((centers != found.points).any(axis=1))
    if moved.size:
        with rows_of(moved):
            other = karcher.means(geometry, state, average[moved], centers[moved], tol, max_iter)
        better = other.value < (1 - NOISE) * found.value[moved]
        put(found, moved[better], take(other, better))
    return found


class _Search:
    """Looks for better means than `centers` on one factor; `offsets` lead on to `points`."""

    def __init__(
        self, geometry: Geometry, points: Array, average: csr_array, centers: Array, offsets: Array
    ):
        self._geometry, self._points, self._average = geometry, points, average
        self._centers, self._offsets, self._owners = centers, offsets, np.empty(len(points), int)
        self._owners[average.indices] = _groups(average)
        self._squares = geometry.inner(
            take(geometry.prepare(centers), self._owners), offsets, offsets
        )

    @functools.cached_property
    def _state(self) -> State:
        return self._geometry.prepare(self._points)

    @functools.cached_property
    def _delegates(self) -> csr_array:
        return _delegates(self._average, self._squares)

    def run(self, converged: Array, tol: float, max_iter: int) -> tuple[Array, Array]:
        """Return the groups that have a better mean, and those means to the tolerance `tol`."""
        groups, sizes = self._doubtful(converged), np.diff(self._average.indptr)
        if (large := groups[sizes[groups] > N_DELEGATES]).size:
            groups = np.setdiff1d(groups, large[self._is_one_bowl(large, max_iter)])
        if not groups.size:
            return groups, self._centers[groups]
        members = self._delegates[groups].indices
        # Few points leave room for a second start each.
        again = members[2 * sizes[self._owners[members]] <= N_DELEGATES]
        starts = np.vstack([self._points[members], self._along(again, 0.5)])
        owners = self._owners[np.r_[members, again]]
        costs, ends = self._descend(self._average[owners], starts, tol, max_iter)
        best = least_per_group(costs, owners)
        better = costs[best] < (1 - NOISE) * (self._average @ self._squares)[groups] / 2
        return groups[better], ends[best[better]]

    def _doubtful(self, converged: Array) -> Array:
        """Return the groups in which a far delegate has a shortcut to its image, or no image.

        Where the descent has not `converged`, any far delegate raises doubt.
        """
        geometry, through = self._geometry, 2 * np.sqrt(self._squares)
        is_far = through > geometry.injectivity_radius
        if not is_far.any():
            return np.zeros(0, int)
        members = self._delegates.indices[is_far[self._delegates.indices]]
        across = np.sqrt(self._squared_dists(self._points[members], self._along(members, -1.0)))
        owners = self._owners[members]
        rounding = karcher.noise(geometry, self._centers)[owners]
        is_straight = across >= (1 - SHORTCUT) * through[members] - rounding
        return np.unique(owners[~(is_straight & converged[owners])])

    def _is_one_bowl(self, groups: Array, max_iter: int) -> Array:
        """Tell which large groups need no search, by a rehearsal on their delegates alone.

        Descents from the centre and from half way to every other delegate must all reach one
        cost. And that cost must rise steeply to the starts, as it does under negative curvature.
        """
        own = self._delegates[groups]
        members = own.indices[(own.indptr[1:][_groups(own)] - np.arange(own.nnz)) % 2 == 1]
        starts = np.vstack([self._centers[groups], self._along(members, 0.5)])
        rows = np.r_[: len(groups), np.searchsorted(groups, self._owners[members])]
        heights = self._descend(own[rows], starts, REHEARSAL, 0)[0]
        costs, ends = self._descend(own[rows], starts, REHEARSAL, max_iter)
        # A NaN, from a start that failed, passes neither test.
        is_apart = ~(np.abs(costs - costs[rows]) <= SAME_COST * costs[rows])
        excess = heights - costs - STEEP * self._squared_dists(starts, ends) / 2
        return (np.bincount(rows, is_apart) == 0) & (np.bincount(rows, excess) > 0)

    def _along(self, members: Array, time: float) -> Array:
        """Return points of the geodesics from the centres to these members; NaN where none is."""
        geometry, points = self._geometry, np.full((len(members), self._geometry.size), np.nan)

        def shoot(rows: Array) -> None:
            centers = geometry.prepare(self._centers[self._owners[members[rows]]])
            points[rows] = geometry.exp(centers, time * self._offsets[members[rows]])

        _where_possible(shoot, self._offsets[members], geometry.footprint)
        return points

    def _squared_dists(self, left: Array, right: Array) -> Array:
        """Return squared distances between rows of points; NaN where there is none."""
        geometry, squares = self._geometry, np.full(len(left), np.nan)

        def measure(rows: Array) -> None:
            squares[rows] = geometry.squared_dist(*map(geometry.prepare, (left[rows], right[rows])))

        _where_possible(measure, left + right, geometry.footprint)
        return squares

    def _descend(
        self, average: csr_array, starts: Array, tol: float, max_iter: int
    ) -> tuple[Array, Array]:
        """Return the cost that each start reaches on its row of `average`, or ∞; and where."""
        geometry, state = self._geometry, self._state
        costs, ends = np.full(len(starts), np.inf), starts.copy()

        def descend(rows: Array) -> None:
            found = karcher.means(geometry, state, average[rows], starts[rows], tol, max_iter)
            costs[rows], ends[rows] = np.fmin(found.value, np.inf), found.points

        footprint = geometry.footprint * np.diff(average.indptr).max()
        _where_possible(descend, starts, footprint)
        return costs, ends


def _groups(average: csr_array) -> Array:
    """Return the group of each stored entry."""
    return np.repeat(np.arange(average.shape[0]), np.diff(average.indptr))


def _delegates(average: csr_array, squares: Array) -> csr_array:
    """Return an averaging of at most `N_DELEGATES` points of each group.

    Those of a larger group lie at even steps of its weight, from near the centre to the
    furthest point. Each takes the weight of the points since the one before.
    """
    groups, sizes = _groups(average), np.diff(average.indptr)
    order = np.lexsort((squares[average.indices], groups))
    # Whole numbers add up exactly, so no group feels the rounding of those before it.
    parts = np.ceil(average.data[order] * 2.0**32).astype(np.int64)
    reached = parts.cumsum()
    reached -= (reached - parts)[average.indptr[:-1]].repeat(sizes)
    whole = reached[average.indptr[1:] - 1].repeat(sizes)
    is_step = N_DELEGATES * reached // whole > N_DELEGATES * (reached - parts) // whole
    kept = np.flatnonzero(is_step | (sizes[groups] <= N_DELEGATES))
    weights = np.add.reduceat(average.data[order], np.r_[0, kept[:-1] + 1])
    firsts = np.searchsorted(kept, average.indptr)
    return csr_array((weights, average.indices[order[kept]], firsts), shape=average.shape)


def _where_possible(task: Callable[[Array], None], inputs: Array, footprint: int) -> None:
    """Run a task on the rows that have finite `inputs`, except those on which it fails.

    A trial may leave the range of a space, or meet a pair that no geodesic joins. That says
    nothing against the mean, nor against the other trials. geomstats raises `ValueError` there.
    """

    def attempt(rows: Array) -> None:
        try:
            task(rows)
        except RowError, ValueError:
            if len(rows) > 1:
                for half in np.array_split(rows, 2):
                    attempt(half)

    finite = np.flatnonzero(np.isfinite(inputs).all(axis=1))
    chunks.run(lambda chunk: attempt(finite[chunk]), len(finite), footprint)
