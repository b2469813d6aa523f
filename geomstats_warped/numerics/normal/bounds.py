"""Bounds on the distance between normals, and divergences (§2.2 of Pinele et al.)."""

import numpy as np

from geomstats_warped.numerics import descent, linalg
from geomstats_warped.numerics.fibers import sphere
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.fibers.spd import is_wide, log_spectrum
from geomstats_warped.numerics.normal import reduction
from geomstats_warped.numerics.normal.boundary import MAX_NEAR_SIZE
from geomstats_warped.numerics.normal.lift import Singular
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array, dot, norm, ratio, take
from geomstats_warped.numerics.warped import half_plane

ROOT_2 = np.sqrt(2)
#: The search for UB2 stops here. Every point that it visits gives a bound.
UB2_TOLERANCE, UB2_ITERATIONS = 1e-6, 60
#: Below this, exp(x) − 1 − x comes from its series.
SERIES_BELOW = 1e-3


def embedded(block: Array, column: Array, row: Array | float = 0.0, corner: float = 1.0) -> Array:
    """Return the matrices [[block, column], [row, corner]]."""
    count, size = column.shape
    whole = linalg.empty((count, size + 1, size + 1), size + 1)
    whole[:, :-1, :-1], whole[:, :-1, -1], whole[:, -1, :-1], whole[:, -1, -1] = (
        block,
        column,
        row,
        corner,
    )
    return whole


def _angle_sum(gram: Array, is_near: Array) -> Array:
    """Return 2 Σ arcsinh² √λ over the eigenvalues of the near rows."""
    gram[~is_near] = 0
    angles = np.arcsinh(np.sqrt(np.maximum(linalg.eigvalsh(gram), 0.0)))
    return 2 * dot(angles, angles)


def calvo_oller(start: Normals, end: Normals) -> Array:
    """Return √(2 Σ log² σᵢ(F)) for F = [[T, μ], [0, 1]], through F − F⁻ᵀ if that is small."""
    pair = reduction.whiten(start, end)
    half_gap = 0.5 * embedded(-pair.gap, pair.mean, pair.dual_mean, 0.0)
    is_near = linalg.frobenius(half_gap, half_gap) < MAX_NEAR_SIZE
    squares = _angle_sum(linalg.mul(half_gap, half_gap.mT), is_near)
    if not is_near.all():
        mean, std, _ = reduction.principal(*take((start, end), np.flatnonzero(~is_near)))
        logs = np.log(linalg.graded_svd(embedded(std[:, None] * np.eye(std.shape[1]), mean))[1])
        squares[~is_near] = 2 * dot(logs, logs)
    return np.sqrt(squares)


def fiber(start: Normals, end: Normals) -> Array:
    """Return √f(0), the distance to one point of the fibre."""
    pair = reduction.whiten(start, end)
    block, is_near = pair.problem().origin, pair.size() < MAX_NEAR_SIZE
    gram = linalg.mul(block, block.mT) + linalg.outer(0.5 * pair.mean, pair.mean)
    squares = _angle_sum(gram, is_near)
    if not is_near.all():
        mean, std, _ = reduction.principal(*take((start, end), np.flatnonzero(~is_near)))
        problem = reduction.reduce_far(mean, std)[0].problem()
        squares[~is_near] = Singular.spectrum(problem, 0 * problem.dual).objective()
    return np.sqrt(squares)


def diagonal_form(start: Normals, end: Normals) -> tuple[Array, Array]:
    """Return μ and l such that the pairs are N(0, I) and N(μ, diag(exp l))."""
    logs, dual = log_spectrum(start.cov, end.cov, "dual")
    return linalg.matvec(dual.mT, end.mean - start.mean), logs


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
            basis[:, 1:] = np.linalg.eigh(linalg.from_spectrum(np.expm1(logs), rest))[1].mT @ rest
        self._factor = basis * np.exp(logs / 2)[:, None]
        self._change = linalg.from_spectrum(np.expm1(logs), basis)

    def lengths(self, logs: Array, rows: Array) -> tuple[Array, Array]:
        """Return the lengths for D = diag(exp logs), and their gradients."""
        shift, shrink = self._shift[rows], np.exp(-logs / 2)
        change = self._change[rows] - np.expm1(logs)[:, None] * np.eye(logs.shape[1])
        values, basis = linalg.eigh(change * linalg.outer(shrink, shrink))
        spread = np.log1p(values)
        wide = is_wide(values)
        if wide.any():
            basis[wide], std, _ = linalg.graded_svd((shrink[:, :, None] * self._factor[rows])[wide])
            spread[wide] = 2 * np.log(std)

        legs = np.column_stack([univariate(shift, logs[:, 0]), logs[:, 1:] / ROOT_2])
        first, second = norm(legs), norm(spread) / ROOT_2
        gradient = legs / ROOT_2
        gradient[:, 0] *= -half_plane.heading(
            ROOT_2, 1 / shrink[:, 0], -np.expm1(logs[:, 0] / 2), shift
        )[0]
        back = linalg.matvec(basis * basis, spread) / 2
        return first + second, ratio(gradient, first[:, None]) - ratio(back, second[:, None])

    def _shortest_first_leg(self) -> Array:
        logs = np.zeros(self._factor.shape[:2])
        logs[:, 0] = np.log1p(self._shift**2 / 2)
        return logs

    def upper_3(self) -> Array:
        """Return the length for the D that makes the first leg shortest."""
        return self.lengths(self._shortest_first_leg(), np.arange(len(self._shift)))[0]

    def upper_2(self) -> Array:
        """Return the least length over D; it is convex in log D."""

        def objective(logs: Array, rows: Array) -> descent.Slope:
            value, gradient = self.lengths(logs, rows)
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


def kl_divergence(start: Normals, end: Normals) -> Array:
    """Return KL(start ‖ end)."""
    x, shift = (
        log_spectrum(end.cov, start.cov)[0],
        linalg.matvec(end.cov.inverse, end.mean - start.mean),
    )
    series = x * x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5)))
    return 0.5 * (
        np.where(np.abs(x) < SERIES_BELOW, series, np.expm1(x) - x).sum(axis=1) + dot(shift, shift)
    )


def jeffreys_divergence(start: Normals, end: Normals) -> Array:
    """Return KL(start ‖ end) + KL(end ‖ start)."""
    mean, dual_mean, _, _, gap = reduction.whiten(start, end)
    return 0.5 * (linalg.frobenius(gap, gap) + dot(mean, mean) + dot(dual_mean, dual_mean))
