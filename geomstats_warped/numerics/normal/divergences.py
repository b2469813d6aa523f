"""Divergences between normals, and distances other than Fisher and Rao's."""

import numpy as np

from geomstats_warped.numerics import covariance, linalg, stacks
from geomstats_warped.numerics.divergence import exp_excess
from geomstats_warped.numerics.linalg import frobenius, matvec
from geomstats_warped.numerics.normal import reduction
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array, dot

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


def jeffreys(a: Normals, b: Normals) -> Array:
    """Return KL(a ‖ b) + KL(b ‖ a). The covariances give ½ ‖T − T⁻ᵀ‖², with T = L_a⁻¹L_b."""
    gap = a.cov.inverse @ b.cov.factor - (b.cov.inverse @ a.cov.factor).mT
    near = frobenius(gap, gap) < NEAR
    gap[near] = a.cov.inverse[near] @ (b.cov.cov[near] - a.cov.cov[near]) @ b.cov.inverse[near].mT
    one, other = (matvec(law.cov.inverse, b.mean - a.mean) for law in (a, b))
    return (frobenius(gap, gap) + dot(one, one) + dot(other, other)) / 2


def hellinger(a: Normals, b: Normals) -> Array:
    """Return √(1 − ∫ √(pq))."""
    mean, logs, _ = reduction.principal(a, b)
    log_cosh = np.log1p(2 * np.sinh(logs / 2) ** 2)
    bhattacharyya = (log_cosh / 2 + (mean / np.hypot(1, np.exp(logs))) ** 2 / 4).sum(axis=1)
    return np.sqrt(-np.expm1(-bhattacharyya))


def wasserstein(a: Normals, b: Normals) -> Array:
    """Return the 2-Wasserstein distance.

    With L_aᵀL_b = U S Vᵀ, the covariances A and B are ‖Z‖ apart, where Z = L_b V − L_a U.
    Z also solves AZ + ZS = (B − A) L_a U, which does not cancel for near ones.
    """
    # With the largest variable first, the factors are graded, and mixed units lose no digits.
    variances = np.maximum(linalg.diagonal(a.cov.cov), linalg.diagonal(b.cov.cov))
    order, size = (-variances).argsort(axis=1), np.sqrt(variances.max(axis=1))[:, None, None]
    entries = np.arange(len(order))[:, None, None], order[:, :, None], order[:, None]
    A, B = a.cov.cov[entries], b.cov.cov[entries]
    start, end = (covariance.try_factor(cov)[0].factor / size for cov in (A, B))
    left, values, right = stacks.svd(start.mT @ end)
    turned = start @ left
    gap = end @ right.mT - turned
    near = np.flatnonzero(frobenius(gap, gap) < NEAR)
    if near.size:
        axes, std, _ = stacks.svd(start[near])
        change = (B[near] - A[near]) / size[near] ** 2
        gap[near] = axes.mT @ change @ turned[near] / (std[:, :, None] ** 2 + values[near, None])
    gap *= size
    return np.sqrt(dot(b.mean - a.mean, b.mean - a.mean) + frobenius(gap, gap))
