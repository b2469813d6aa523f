"""Karcher means of many groups of points at once."""

import functools

import numpy as np
from scipy.sparse import csr_array

from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.arithmetic import EPS, TINY, generic_direction, norm
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.learners import conjugate, descent
from geomstats_warped.numerics.rows import Array, take

#: Rounding alone may leave a gradient as long as so many roundings of the mean.
ROUNDINGS = 256


def averaging(groups: Array, weights: Array, n_groups: int) -> csr_array:
    """Return the matrix whose product with rows gives each group's weighted mean."""
    shares = weights / np.bincount(groups, weights, n_groups)[groups]
    members = np.argsort(groups, kind="stable")
    firsts = np.searchsorted(groups[members], np.arange(n_groups + 1))
    return csr_array((shares[members], members, firsts), shape=(n_groups, len(groups)))


def one_group(weights: Array) -> csr_array:
    """Return the `averaging` of all rows together."""
    return averaging(np.zeros(len(weights), int), weights, 1)


class Pulls:
    """The logarithms from each group's centre to its points."""

    def __init__(self, geometry: Geometry, state: State, average: csr_array):
        self._geometry, self._state, self._average = geometry, state, average
        self._everyone = self._rows(average)

    @staticmethod
    def _rows(own: csr_array) -> tuple[csr_array, Array, Array]:
        """Return a row for each member of a group: their averaging, points and owners."""
        count, size = own.shape[0], len(own.indices)
        average = csr_array((own.data, np.arange(size), own.indptr), shape=(count, size))
        return average, own.indices, np.repeat(np.arange(count), np.diff(own.indptr))

    def members(self, groups: Array) -> Array:
        """Return the points of some groups, in the order of their rows."""
        return self._select(groups)[1]

    def _select(self, groups: Array) -> tuple[csr_array, Array, Array]:
        is_whole = len(groups) == self._average.shape[0]
        return self._everyone if is_whole else self._rows(self._average[groups])

    def __call__(self, centers: State, groups: Array) -> tuple[csr_array, Array, Array, Array]:
        """Return for some groups: averages of rows, rows' owners, offsets (logs) and squares."""
        geometry, (average, members, owners) = self._geometry, self._select(groups)
        offsets, squares = np.empty((len(members), geometry.size)), np.empty(len(members))

        def task(rows: slice) -> None:
            start = take(centers, owners[rows])
            offsets[rows] = found = geometry.log(start, take(self._state, members[rows]))
            squares[rows] = geometry.inner(start, found, found)

        with rows_of(groups[owners]):
            chunks.run(task, len(members), geometry.footprint, costly=geometry.is_costly)
        return average, owners, offsets, squares


def centers(geometry: Geometry, points: Array, average: csr_array) -> Array:
    """Return cheap centres of groups; for a group of equal points, exactly that point."""
    result, starts = geometry.centroid(points, average), average.indptr
    first, last = points[average.indices[starts[:-1]]], points[average.indices[starts[1:] - 1]]
    if (first == last).all(axis=1).any():
        differs = (points[average.indices] != first.repeat(np.diff(starts), axis=0)).any(axis=1)
        result = np.where(np.logical_or.reduceat(differs, starts[:-1])[:, None], result, first)
    return result


def noise(geometry: Geometry, points: Array) -> Array:
    """Return the gradient norms that the rounding of these means can explain."""
    errors = points * generic_direction(geometry.size) * np.sqrt(geometry.size)
    moves = geometry.whiten(geometry.prepare(points), geometry.to_tangent(errors, points))
    return ROUNDINGS * EPS * norm(moves)


def compliance(squares: Array, average: csr_array, curvature: float) -> Array:
    """Return the step to a mean, per unit of gradient, at this curvature K ≤ 0.

    The Hessian of d²/2 across the geodesic is x coth x, with x = d√−K.
    """
    x = np.sqrt(-curvature * squares) + TINY
    return 1 / (average @ (x / np.tanh(x)))


def means(
    geometry: Geometry,
    state: State,
    average: csr_array,
    start: Array,
    tol: float,
    max_iter: int,
    jolt: bool = True,
    last_offsets: Array | None = None,
) -> descent.Descent:
    """Minimise half the mean squared distance of each group, from `start`.

    The gradient norm falls to `tol` times the RMS distance, or as far as rounding lets it.
    `jolt` keeps clear of saddles, where the space can have them. `last_offsets` receives
    the logarithm of each point, at the last centre that was tried for its group.
    """
    pulls = Pulls(geometry, state, average)

    def objective(centers: State, groups: Array) -> descent.Slope:
        mean, _, offsets, squares = pulls(centers, groups)
        if last_offsets is not None:
            last_offsets[pulls.members(groups)] = offsets
        variance, first_step = mean @ squares, compliance(squares, mean, geometry.typical_curvature)
        return descent.Slope(variance / 2, mean @ offsets, first_step, np.sqrt(variance))

    floor, jolt = noise(geometry, start), jolt and not geometry.is_hadamard
    return descent.minimize(
        geometry, objective, start, tol, max_iter, relative=True, noise=floor, jolt=jolt
    )


def mean_pullback(
    geometry: Geometry,
    samples: Array,
    weights: Array,
    means: Array,
    covectors: Array,
    by_variance: Array | None = None,
) -> tuple[Array, Array]:
    """Differentiate ``covectors · means`` by the samples (sets, n, size) and by their weights.

    A mean solves Σ wᵢ logᵢ = 0. With H the Hessian of Σ wᵢ dᵢ²/2 and Hλ the gradient by the
    mean, the derivatives are those of Σ wᵢ ⟨λ, logᵢ⟩ at a fixed mean.

    `by_variance` adds that multiple of each Σ wᵢ dᵢ², which is stationary in the mean.
    """
    centers, owners = geometry.prepare(means), np.arange(len(means)).repeat(weights.shape[1])
    starts = take(centers, owners)
    with rows_of(owners):
        offsets, pull = geometry.log_pullback(
            starts, geometry.prepare(samples.reshape(len(owners), -1))
        )

    def hessian(vectors: Array) -> Array:
        with rows_of(owners):
            return -(weights[:, None] @ pull(vectors[owners])[0].reshape(samples.shape))[:, 0]

    inner = functools.partial(geometry.inner, centers)
    multipliers = conjugate.solve(hessian, inner, geometry.sharp(centers, covectors))[owners]
    along = 0.0 if by_variance is None else by_variance[owners, None] * offsets
    with rows_of(owners):
        by_samples = pull(multipliers + 2 * along)[1].reshape(samples.shape) * weights[:, :, None]
    return by_samples, geometry.inner(starts, multipliers + along, offsets).reshape(weights.shape)
