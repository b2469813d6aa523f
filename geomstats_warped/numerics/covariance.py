"""Checking and factoring covariance matrices, whatever their units."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics import linalg
from geomstats_warped.numerics.rows import Array, require, take

#: Relative violation of a constraint that float32 arithmetic can explain.
ROUNDING = 1e-5
#: A singular correlation matrix has, after rounding, an inverse of trace above
#: this number divided by its size.
SINGULAR_TRACE = 1e15
#: Plain Cholesky loses as many digits as that trace has; past this, they are regained.
REFINE_TRACE = 1e4
#: Below this norm, T⁻ᵀ − T has lost a digit to cancellation.
NEAR_GAP = 0.1

NOT_SYMMETRIC = "the matrix is not symmetric; if that is intended, pass (M + M.T) / 2"
NOT_DEFINITE = (
    "the covariance is singular or not positive definite; drop constant or "
    "redundant variables, use more samples, or fit with shrinkage > 0"
)


class Factored(NamedTuple):
    """Covariances with their lower Cholesky factors and the inverses of those."""

    cov: Array
    factor: Array
    inverse: Array


def is_symmetric(matrix: Array, cov: Array, tolerance: float = ROUNDING) -> Array:
    """Tell which matrices are symmetric, in the units of `cov` or of their own size."""
    std = np.sqrt(linalg.diagonal(cov))
    scaled = matrix / std[:, :, None] / std[:, None, :]
    skew = scaled - scaled.mT
    size = np.maximum(linalg.frobenius(scaled, scaled), 1.0)
    return ~(linalg.frobenius(skew, skew) > tolerance**2 * size)


def symmetrized(matrix: Array, cov: Array) -> Array:
    """Remove rounding asymmetry from matrices in the units of `cov`; refuse more."""
    if (matrix == matrix.mT).all():
        return matrix
    require(is_symmetric(matrix, cov), NOT_SYMMETRIC)
    return linalg.sym(matrix)


def try_factor(cov: Array) -> tuple[Factored, Array]:
    """Factor symmetric matrices, and tell which are positive definite."""
    factor = linalg.cholesky(cov)
    inverse = linalg.invert_lower(factor)
    scaled = inverse * np.sqrt(linalg.diagonal(cov))[:, None, :]
    trace = linalg.frobenius(scaled, scaled)
    definite = trace < SINGULAR_TRACE / cov.shape[1]
    if np.count_nonzero(trace > REFINE_TRACE):
        rows = np.flatnonzero(definite & (trace > REFINE_TRACE))
        factor[rows], inverse[rows] = _refine(cov[rows], factor[rows], inverse[rows])
    return Factored(cov, factor, inverse), definite


def _refine(cov: Array, factor: Array, inverse: Array) -> tuple[Array, Array]:
    """Correct a Cholesky factor and its inverse by the exact residual Σ − LLᵀ.

    Each row of L is split into 25 leading bits, whose products float64 holds
    exactly, and a small rest.
    """
    shift = np.ldexp(1.5, np.frexp(np.sqrt(linalg.diagonal(cov)))[1] + 27)[:, :, None]
    head = (factor + shift) - shift
    rest = factor - head
    residual = (cov - head @ head.mT) - (head @ rest.mT + rest @ factor.mT)
    correction = linalg.cholesky(np.eye(cov.shape[1]) + inverse @ residual @ inverse.mT)
    return factor @ correction, linalg.invert_lower(correction) @ inverse


def factor(cov: Array) -> Factored:
    """Factor covariances, and refuse matrices that are not covariances."""
    factored, definite = try_factor(symmetrized(cov, cov))
    require(definite, NOT_DEFINITE)
    return factored


def is_covariance(matrix: Array, tolerance: float) -> Array:
    """Tell which matrices are symmetric and positive definite."""
    return is_symmetric(matrix, matrix, tolerance) & try_factor(linalg.sym(matrix))[1]


def from_factor(frame: Array) -> Array:
    """Return FFᵀ, and refuse a result that float64 holds only as a singular matrix."""
    cov = linalg.sym(linalg.mul(frame, frame.mT))
    require(
        try_factor(cov)[1],
        "the resulting matrix is singular or infinite in float64",
        OutOfRangeError,
    )
    return cov


def random(count: int, size: int, bound: float) -> Array:
    """Draw covariances whose logarithms have eigenvalues of the order of `bound`."""
    noise = np.random.uniform(-bound, bound, (count, size, size)) * np.sqrt(2 / size)
    values, vectors = np.linalg.eigh(linalg.sym(noise))
    return linalg.sym(linalg.from_spectrum(np.exp(values), vectors))


def relative_factor(start: Factored, end: Factored) -> tuple[Array, Array, Array]:
    """Return T = L₁⁻¹L₂, its dual T⁻ᵀ, and their gap T⁻ᵀ − T.

    The gap of a near pair comes from the difference of the covariances, so it
    keeps its relative accuracy, and is exactly zero for equal ones.
    """
    relative = linalg.mul(start.inverse, end.factor)
    dual = linalg.mul(start.factor.mT, end.inverse.mT)
    gap = dual - relative
    near = np.flatnonzero(linalg.frobenius(gap, gap) < NEAR_GAP**2)
    if near.size:
        left, cov_a, cov_b, right = take((start.inverse, start.cov, end.cov, end.inverse), near)
        gap[near] = linalg.mul(linalg.mul(left, cov_a - cov_b), right.mT)
    return relative, dual, gap


def diagonalize(cov_a: Array, cov_b: Array) -> tuple[Array, Array, Array]:
    """Return F, F⁻¹ and falling s with cov_a = FFᵀ and cov_b = F diag(s²) Fᵀ.

    Variables are first ordered by how much their variance grows. That keeps
    each row of L₁⁻¹L₂ to one scale, so every s is found to relative accuracy.
    """
    order = np.argsort(linalg.diagonal(cov_b) / linalg.diagonal(cov_a), axis=1)
    rows = np.arange(len(order))[:, None]
    entries = rows[:, :, None], order[:, :, None], order[:, None, :]
    _, lower, inverse = try_factor(cov_a[entries])[0]
    axes, std, _ = linalg.graded_svd(inverse @ try_factor(cov_b[entries])[0].factor)
    back = rows, np.argsort(order, axis=1)
    return (lower @ axes)[back], (inverse.mT @ axes)[back].mT, std


def nearest_covariance(matrix: Array) -> Array:
    """Symmetrise, and lift the spectrum of whatever is then not a covariance."""
    cov = linalg.sym(matrix)
    bad = np.flatnonzero(~try_factor(cov)[1])
    if bad.size:
        std = np.sqrt(np.abs(linalg.diagonal(cov[bad])))
        largest = std.max(axis=1, keepdims=True)
        std = np.where(std > 0, std, np.where(largest > 0, largest, 1.0))
        units = linalg.outer(std, std)
        values, vectors = np.linalg.eigh(cov[bad] / units)
        floor = ROUNDING**2 * np.maximum(values[:, -1:], 1.0)
        lifted = linalg.from_spectrum(np.maximum(values, floor), vectors)
        cov[bad] = linalg.sym(lifted * units)
    return cov
