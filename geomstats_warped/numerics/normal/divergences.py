"""Divergences between normals, and distances other than Fisher and Rao's."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import dot, ratio
from geomstats_warped.numerics.divergence import exp_excess
from geomstats_warped.numerics.matrices import covariance, linalg, stacks
from geomstats_warped.numerics.matrices.linalg import frobenius, matvec, outer
from geomstats_warped.numerics.normal import invariant, reduction
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array

#: Factors whose squared relative difference is smaller have lost two digits of it, which
#: the difference of the covariances still has.
NEAR = 1e-4


def diagonal_kl(mean: Array, log_variance: Array) -> Array:
    """Return KL(N(mean, diag exp log_variance) ‖ N(0, I))."""
    return (exp_excess(log_variance).sum(axis=1) + dot(mean, mean)) / 2


def kl(a: Normals, b: Normals) -> Array:
    """Return KL(a ‖ b)."""
    mean, logs, _ = reduction.principal(b, a)
    return diagonal_kl(mean, 2 * logs)


def _diagonal(values: Array) -> Array:
    return values[:, None] * np.eye(values.shape[1])


def _kl_by_a(mean: Array, logs: Array) -> tuple[Array, Array]:
    """Differentiate KL(N(0, I) ‖ N(μ, S²)): −S⁻²μ and ½ (S⁻² − I)."""
    return -mean * np.exp(-2 * logs), _diagonal(np.expm1(-2 * logs) / 2)


def _kl_by_b(mean: Array, logs: Array) -> tuple[Array, Array]:
    """Differentiate KL(N(μ, S²) ‖ N(0, I)): −μ and ½ (I − S² − μμᵀ)."""
    return -mean, -(_diagonal(np.expm1(2 * logs)) + outer(mean, mean)) / 2


def kl_gradients(a: Normals, b: Normals) -> tuple[Array, Array]:
    """Return the derivatives of `kl` by both normals."""
    return invariant.gradients(_kl_by_a, _kl_by_b, a, b)


def jeffreys(a: Normals, b: Normals) -> Array:
    """Return KL(a ‖ b) + KL(b ‖ a). The covariances give ½ ‖T − T⁻ᵀ‖², with T = L_a⁻¹L_b."""
    gap = a.cov.inverse @ b.cov.factor - (b.cov.inverse @ a.cov.factor).mT
    near = frobenius(gap, gap) < NEAR
    gap[near] = a.cov.inverse[near] @ (b.cov.cov[near] - a.cov.cov[near]) @ b.cov.inverse[near].mT
    one, other = (matvec(law.cov.inverse, b.mean - a.mean) for law in (a, b))
    return (frobenius(gap, gap) + dot(one, one) + dot(other, other)) / 2


def jeffreys_gradients(a: Normals, b: Normals) -> tuple[Array, Array]:
    """Return the derivatives of `jeffreys` by both normals."""

    def slope(mean: Array, logs: Array) -> tuple[Array, Array]:
        (u, U), (v, V) = _kl_by_a(mean, logs), _kl_by_b(mean, logs)
        return u + v, U + V

    return invariant.gradients(slope, slope, a, b)


def _bhattacharyya(mean: Array, logs: Array) -> Array:
    """Return D = −log ∫ √(pq), for pairs in principal form."""
    log_cosh = np.log1p(2 * np.sinh(logs / 2) ** 2)
    return (log_cosh / 2 + (mean / np.hypot(1, np.exp(logs))) ** 2 / 4).sum(axis=1)


def hellinger(a: Normals, b: Normals) -> Array:
    """Return √(1 − ∫ √(pq))."""
    mean, logs, _ = reduction.principal(a, b)
    return np.sqrt(-np.expm1(-_bhattacharyya(mean, logs)))


def hellinger_gradients(a: Normals, b: Normals) -> tuple[Array, Array]:
    """Return the derivatives of `hellinger` by both normals; 0 for equal ones.

    With p = (I + S²)⁻¹μ, those of D by N(0, I) are −p/2 and −(tanh log S + ppᵀ)/4.
    """

    def slope(mean: Array, logs: Array) -> tuple[Array, Array]:
        D, p = _bhattacharyya(mean, logs), mean / (1 + np.exp(2 * logs))
        rate = -ratio(np.exp(-D), 2 * np.sqrt(-np.expm1(-D)))[:, None]
        return rate * p / 2, (_diagonal(rate * np.tanh(logs)) + outer(rate * p, p)) / 4

    return invariant.gradients(slope, slope, a, b)


class Coupling(NamedTuple):
    """The nearest roots X and Y of two covariances: XXᵀ = A, YYᵀ = B and XᵀY = diag(values).

    Their rows are the variables in `order`, in units of `size`. `gap` is Z = Y − X.
    """

    order: Array
    size: Array
    start: Array
    end: Array
    values: Array
    gap: Array

    def dist(self, shift: Array) -> Array:
        """Return √(|shift|² + ‖Z‖²), in the units of the data."""
        gap = self.gap * self.size
        return np.sqrt(dot(shift, shift) + frobenius(gap, gap))


def _permuted(matrices: Array, order: Array) -> Array:
    return matrices[np.arange(len(order))[:, None, None], order[:, :, None], order[:, None]]


def _couple(cov_a: Array, cov_b: Array) -> Coupling:
    """Return X = L_a U and Y = L_b V, where L_aᵀL_b = U S Vᵀ.

    Z also solves AZ + ZS = (B − A) X, which does not cancel for near covariances.
    """
    # With the largest variable first, the factors are graded, and mixed units lose no digits.
    variances = np.maximum(linalg.diagonal(cov_a), linalg.diagonal(cov_b))
    order, size = (-variances).argsort(axis=1), np.sqrt(variances.max(axis=1))[:, None, None]
    A, B = _permuted(cov_a, order), _permuted(cov_b, order)
    start, end = (covariance.try_factor(cov)[0].factor / size for cov in (A, B))
    left, values, right = stacks.svd(start.mT @ end)
    X, Y = start @ left, end @ right.mT
    gap = Y - X
    near = np.flatnonzero(frobenius(gap, gap) < NEAR)
    if near.size:
        axes, std, _ = stacks.svd(start[near])
        change = axes.mT @ ((B[near] - A[near]) / size[near] ** 2) @ X[near]
        gap[near] = axes @ (change / (std[:, :, None] ** 2 + values[near, None]))
    return Coupling(order, size, X, Y, values, gap)


def wasserstein(a: Normals, b: Normals) -> Array:
    """Return the 2-Wasserstein distance."""
    return _couple(a.cov.cov, b.cov.cov).dist(b.mean - a.mean)


def wasserstein_gradients(a: Normals, b: Normals) -> tuple[Array, Array]:
    """Return the derivatives of `wasserstein` by both normals; 0 for equal ones.

    Those of its square by the covariances are −ZX⁻¹ = −ZS⁻¹Yᵀ and ZY⁻¹ = ZS⁻¹Xᵀ.
    """
    pair, shift = _couple(a.cov.cov, b.cov.cov), b.mean - a.mean
    step, twice = pair.gap / pair.values[:, None], 2 * pair.dist(shift)[:, None]

    def gradient(root: Array) -> Array:
        by_cov = step @ root.mT
        # The lower triangle has the rows of the smaller variables, and so the smaller errors.
        by_cov = np.where(np.tri(shift.shape[1], dtype=bool), by_cov, by_cov.mT)
        by_cov = _permuted(by_cov, pair.order.argsort(axis=1))
        return ratio(np.hstack([2 * shift, by_cov.reshape(len(shift), -1)]), twice)

    return -gradient(pair.end), gradient(pair.start)
