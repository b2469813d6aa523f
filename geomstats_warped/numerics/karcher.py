"""Karcher means of many groups of points at once."""

import numpy as np
from scipy.sparse import csr_array

from geomstats_warped.numerics import chunks, descent
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import TINY, Array, rows_of, take

#: The sectional curvature that sets the first step; later ones learn their own.
TYPICAL_CURVATURE = -1 / 8


def averaging(groups: Array, weights: Array, n_groups: int) -> csr_array:
    """Return the matrix whose product with rows gives each group's weighted mean."""
    shares = weights / np.bincount(groups, weights, n_groups)[groups]
    return csr_array((shares, (groups, np.arange(len(groups)))), shape=(n_groups, len(groups)))


def one_group(weights: Array) -> csr_array:
    """Return the `averaging` of all rows together."""
    return averaging(np.zeros(len(weights), int), weights, 1)


class Pulls:
    """The logarithms from each group's centre to its points."""

    def __init__(self, geometry: Geometry, state: State, average: csr_array):
        self._geometry, self._state, self._average = geometry, state, average

    def __call__(self, centers: State, groups: Array) -> tuple[csr_array, Array, Array, Array]:
        """Return for some groups: averages of rows, rows' owners, logs and their squares."""
        geometry = self._geometry
        own = self._average if len(groups) == self._average.shape[0] else self._average[groups]
        members, owners = own.indices, np.repeat(np.arange(len(groups)), np.diff(own.indptr))
        logs, squares = np.empty((len(members), geometry.size)), np.empty(len(members))

        def task(rows: slice) -> None:
            start = take(centers, owners[rows])
            logs[rows] = found = geometry.log(start, take(self._state, members[rows]))
            squares[rows] = geometry.inner(start, found, found)

        with rows_of(groups[owners]):
            chunks.run(task, len(members), geometry.footprint, costly=geometry.is_costly)
        average = csr_array(
            (own.data, np.arange(len(members)), own.indptr), shape=(len(groups), len(members))
        )
        return average, owners, logs, squares


def means(
    geometry: Geometry,
    state: State,
    average: csr_array,
    start: Array,
    tol: float,
    max_iter: int,
) -> descent.Descent:
    """Minimise half the mean squared distance of each group, from `start`."""
    pulls = Pulls(geometry, state, average)

    def objective(centers: State, groups: Array) -> descent.Slope:
        mean, _, logs, squares = pulls(centers, groups)
        # The Hessian of d²/2 across the geodesic is x coth x, with x = d√−K.
        x = np.sqrt(-TYPICAL_CURVATURE * squares) + TINY
        spread = mean @ squares
        return descent.Slope(
            spread / 2, mean @ logs, 1 / (mean @ (x / np.tanh(x))), np.sqrt(spread)
        )

    return descent.minimize(geometry, objective, start, tol, max_iter)
