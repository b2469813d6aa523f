"""Bounds on the distance between normals (§2.2 of Pinele et al.)."""

import numpy as np

from geomstats_warped.numerics.arithmetic import ROOT_2, dot, norm, ratio
from geomstats_warped.numerics.fibers import sphere
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.learners import descent
from geomstats_warped.numerics.matrices import linalg, stacks
from geomstats_warped.numerics.matrices.principal import MAX_GRAM_RANGE
from geomstats_warped.numerics.normal import compression, invariant, reduction, shortest
from geomstats_warped.numerics.normal.compression import Solution
from geomstats_warped.numerics.normal.descent import descend
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped import half_plane

#: The search for UB2 stops here. Every point that it visits gives a bound.
UB2_TOLERANCE, UB2_ITERATIONS = 1e-6, 60


def embedded(block: Array, column: Array) -> Array:
    """Return the matrices [[block, column], [0, 1]]."""
    count, size = column.shape
    whole = np.zeros((count, size + 1, size + 1), column.dtype)
    whole[:, :-1, :-1], whole[:, :-1, -1], whole[:, -1, -1] = block, column, 1.0
    return whole


def _is_wide(changes: Array) -> Array:
    """Tell which rows of eigenvalues less 1 span too much to give their logarithms."""
    reach = np.maximum(1 + changes.max(axis=1), 1.0)
    return ~(reach < MAX_GRAM_RANGE * (1 + changes.min(axis=1)))


def _embedded_spectrum(mean: Array, logs: Array, with_vectors: bool) -> tuple[Array, Array]:
    """Return the spectrum of log FFᵀ for F = [[S, μ], [0, 1]], by FFᵀ − I unless that is wide."""
    n = mean.shape[1]
    column = np.column_stack([mean, np.ones(len(mean))])
    change = linalg.outer(column, column)
    change[:, range(n), range(n)] += np.expm1(2 * logs)
    change[:, n, n] = 0.0
    changes, basis = stacks.eigh(change, with_vectors)
    spread, wide = np.log1p(changes), np.flatnonzero(_is_wide(changes))
    if wide.size:
        factor = embedded(np.exp(logs[wide, None]) * np.eye(n), mean[wide])
        left, values, _ = stacks.svd(factor)
        spread[wide], basis[wide] = 2 * np.log(values), left[:, : basis.shape[1]]
    return spread, basis


def _embedded_square(mean: Array, logs: Array, with_velocity: bool) -> Solution:
    spread, empty = _embedded_spectrum(mean, logs, False)
    return 0.5 * dot(spread, spread), mean[:, :0], empty[:, :0, :0]


def _fiber_square(mean: Array, logs: Array, with_velocity: bool) -> Solution:
    found = descend(mean, logs, np.zeros(mean.shape), 0, False)[0]
    if not np.isfinite(found.value).all():
        shortest.require_in_range(mean, logs)
    return found.value, found.x, found.B


def diagonal_form(start: Normals, end: Normals) -> tuple[Array, Array]:
    """Return μ and l such that the pairs are N(0, I) and N(μ, diag(exp l))."""
    mean, logs, _ = reduction.principal(start, end)
    return mean, 2 * logs


def embedded_dist(mean: Array, logs: Array) -> Array:
    """Return `calvo_oller` for pairs in principal form."""
    return np.sqrt(compression.solve(_embedded_square, mean, logs)[0])


def embedded_geodesic(mean: Array, logs: Array) -> Solution:
    """Do as an `invariant.Solver` for `embedded_dist`.

    The derivative of its square by the embedding of N(0, I) is −log FFᵀ. The mean stands
    twice in it.
    """
    spread, basis = _embedded_spectrum(mean, logs, True)
    whole = linalg.from_spectrum(spread, basis)
    return 0.5 * dot(spread, spread), whole[:, :-1, -1], whole[:, :-1, :-1]


def calvo_oller(start: Normals, end: Normals) -> Array:
    """Return the distance between the embeddings in SPD(n + 1)."""
    return embedded_dist(*reduction.principal(start, end)[:2])


def calvo_oller_gradients(
    start: Normals, end: Normals, solver: invariant.Solver = embedded_geodesic
) -> tuple[Array, Array]:
    """Return the derivatives of `calvo_oller` by both normals; 0 for equal ones."""
    squares, by_start, by_end = invariant.dist_gradients(start, end, solver)
    twice = 2 * np.sqrt(squares)[:, None]
    return ratio(by_start, twice), ratio(by_end, twice)


def fiber(mean: Array, logs: Array) -> Array:
    """Return √f(0), the distance to one point of the fibre, for pairs in diagonal form."""
    return np.sqrt(compression.solve(_fiber_square, mean, logs / 2)[0])


def univariate(mean: Array, log_variance: Array) -> Array:
    """Return the distances from N(0, 1) to univariate normals."""
    return half_plane.length(ROOT_2, np.exp(log_variance / 4), np.expm1(log_variance / 2), mean)


def upper_1(mean: Array, logs: Array) -> Array:
    """Return the distance among diagonal normals, for pairs in diagonal form."""
    return norm(univariate(mean, logs))


class Detour:
    """Paths through N(μ, D), where D is diagonal in a basis that starts with μ.

    The first leg lies in a totally geodesic submanifold, and the second keeps the mean.
    """

    def __init__(self, mean: Array, logs: Array):
        direction, self._shift = sphere.unit(mean)
        size = mean.shape[1]
        mirror = direction + np.where(direction[:, :1] < 0, -1, 1) * np.eye(size)[0]
        basis = np.eye(size) - linalg.outer(mirror, mirror / np.abs(mirror[:, :1]))
        if size > 2:
            # The rest of the basis is free; eigenvectors make the bound invariant.
            rest = basis[:, 1:]
            basis[:, 1:] = stacks.eigh(linalg.from_spectrum(np.expm1(logs), rest))[1].mT @ rest
        self._factor = basis * np.exp(logs / 2)[:, None]
        self._change = linalg.from_spectrum(np.expm1(logs), basis)

    def lengths(self, log_d: Array, rows: Array) -> tuple[Array, Array]:
        """Return the lengths for D = diag(exp log_d), and their gradients."""
        shift, shrink = self._shift[rows], np.exp(-log_d / 2)
        change = self._change[rows] - np.expm1(log_d)[:, None] * np.eye(log_d.shape[1])
        values, basis = stacks.eigh(change * linalg.outer(shrink, shrink))
        spread = np.log1p(values)
        wide = _is_wide(values)
        if wide.any():
            basis[wide], std, _ = stacks.svd((shrink[:, :, None] * self._factor[rows])[wide])
            spread[wide] = 2 * np.log(std)

        legs = np.column_stack([univariate(shift, log_d[:, 0]), log_d[:, 1:] / ROOT_2])
        first, second = norm(legs), norm(spread) / ROOT_2
        gradient = legs / ROOT_2
        gradient[:, 0] *= -half_plane.heading(
            ROOT_2, 1 / shrink[:, 0], -np.expm1(log_d[:, 0] / 2), shift
        )[0]
        back = linalg.matvec(basis * basis, spread) / 2
        return first + second, ratio(gradient, first[:, None]) - ratio(back, second[:, None])

    def _shortest_first_leg(self) -> Array:
        log_d = np.zeros(self._factor.shape[:2])
        log_d[:, 0] = np.log1p(self._shift**2 / 2)
        return log_d

    def upper_3(self) -> Array:
        """Return the length for the D that makes the first leg shortest."""
        return self.lengths(self._shortest_first_leg(), np.arange(len(self._shift)))[0]

    def upper_2(self) -> Array:
        """Return the least length over D; it is convex in log D."""

        def objective(log_d: Array, rows: Array) -> descent.Slope:
            value, gradient = self.lengths(log_d, rows)
            return descent.Slope(value, -gradient, value / 2, value)

        start, everyone = self._shortest_first_leg(), np.arange(len(self._shift))
        found = descent.minimize(
            Euclidean(start.shape[1]), objective, start, UB2_TOLERANCE, UB2_ITERATIONS
        )
        # If the end is diagonal too, the minimum is a kink there.
        change = linalg.diagonal(self._change)
        at_end = np.where(
            np.abs(change) < 0.5, np.log1p(change), np.log(dot(self._factor, self._factor))
        )
        return np.minimum(found.value, self.lengths(at_end, everyone)[0])


def enclosure(mean: Array, logs: Array) -> Array:
    """Return `lower_and_upper` for pairs in diagonal form."""

    def both(mean: Array, logs: Array, with_velocity: bool) -> Solution:
        squares = [square(mean, logs, False)[0] for square in (_embedded_square, _fiber_square)]
        return np.array(squares), mean[:, :0], mean[:, :0]

    lower, upper = np.sqrt(compression.solve(both, mean, logs / 2, outputs=(2,))[0])
    upper = np.min([upper, upper_1(mean, logs), Detour(mean, logs).upper_3()], axis=0)
    # Where the bounds meet, rounding must not make them cross.
    return np.column_stack([np.minimum(lower, upper), upper])


def lower_and_upper(start: Normals, end: Normals) -> Array:
    """Return columns with Calvo and Oller's bound, and the least of the fibre's, UB1 and UB3."""
    return enclosure(*diagonal_form(start, end))
