"""Checking and factoring covariance matrices, whatever their units."""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Mask, Real, any_lane
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    constant,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.rows import Array

#: Relative violation of a constraint that float32 arithmetic can explain.
ROUNDING = 1e-5
#: A singular correlation matrix has, after rounding, an inverse of trace above
#: this number divided by its size.
SINGULAR_TRACE = 1e15
#: Plain Cholesky loses about as many digits as the largest term of that trace
#: has; past this, they are regained.
REFINE_ABOVE = 3e3
#: Adding this many times a number, and taking it off again, keeps 25 of its bits.
SPLITTER = 1.5 * 2.0**28

NOT_SYMMETRIC = "the matrix is not symmetric; if that is intended, pass (M + M.T) / 2"
NOT_DEFINITE = (
    "the covariance is singular or not positive definite; drop constant or "
    "redundant variables, or estimate it from more samples"
)


class Factored(NamedTuple):
    """Covariances with their lower Cholesky factors and the inverses of those."""

    cov: Array
    factor: Array
    inverse: Array


@compiled
def _asymmetry(work: Workspace, matrix: Matrix, cov: Matrix) -> Real:
    """Make a matrix symmetric; return ‖M − Mᵀ‖² over max(‖M‖², 1), in the units of `cov`."""
    scale = empty(workspace(work), cov.rows, 1)
    skew = size = constant(cov, 0.0)
    for i in range(cov.rows):
        scale[i] = 1.0 / math.sqrt(cov[i, i])
        for j in range(i + 1):
            half = 0.5 * matrix[i, j] - 0.5 * matrix[j, i]
            matrix[i, j] = matrix[j, i] = matrix[i, j] - half
            error, entry = half * scale[i] * scale[j], matrix[i, j] * scale[i] * scale[j]
            skew += 8.0 * error * error
            size += (1.0 if i == j else 2.0) * entry * entry
    return skew / max(size + 0.25 * skew, 1.0)


@kernel
def _measure_asymmetry(room: Array, matrices: Array, covs: Array, asymmetry: Array) -> None:
    for first in range(0, len(covs), pack_size(room)):
        work = workspace(room)
        matrix, cov = load(work, matrices, first), load(work, covs, first)
        store(asymmetry, first, _asymmetry(work, matrix, cov))


def is_symmetric(matrix: Array, cov: Array, tolerance: float = ROUNDING) -> Array:
    """Tell which matrices are symmetric, in the units of `cov` or of their own size."""
    asymmetry = np.empty(len(cov))
    _measure_asymmetry(memory(cov.shape[1], 3), matrix, cov, asymmetry)
    return ~(asymmetry > tolerance**2)


def symmetrized(matrix: Array, cov: Array) -> Array:
    """Remove rounding asymmetry from matrices in the units of `cov`; refuse more."""
    if not np.count_nonzero(matrix != matrix.mT):
        return matrix
    require(is_symmetric(matrix, cov), NOT_SYMMETRIC)
    return linalg.sym(matrix)


@compiled
def _refine(work: Workspace, cov: Matrix, factor: Matrix, inverse: Matrix, rough: Mask) -> None:
    """Correct a Cholesky factor and its inverse by the exact residual Σ − LLᵀ.

    Each row of L is split into 25 leading bits, whose products float64 holds
    exactly, and a small rest.
    """
    work, n = workspace(work), cov.rows
    head, rest, middle = empty(work, n, n), empty(work, n, n), empty(work, n, n)
    for i in range(n):
        shift = SPLITTER * math.sqrt(cov[i, i])
        for j in range(n):
            head[i, j] = (factor[i, j] + shift) - shift
            rest[i, j], middle[i, j] = factor[i, j] - head[i, j], factor[i, j] + head[i, j]
    residual, cross = dense.product(work, head, head.T), dense.product(work, rest, middle.T)
    for i in range(n):
        for j in range(n):
            residual[i, j] = (cov[i, j] - residual[i, j]) - 0.5 * (cross[i, j] + cross[j, i])
    dense.congruence(work, residual, inverse, residual)
    for i in range(n):
        residual[i, i] += 1.0
    correction = dense.cholesky(work, residual)
    dense.copy_where(rough, factor, dense.product(work, factor, correction))
    undo = dense.invert_lower(work, correction)
    dense.copy_where(rough, inverse, dense.product(work, undo, inverse))


@compiled
def _conditioning(work: Workspace, cov: Matrix, inverse: Matrix) -> tuple[Real, Real]:
    """Return the trace of the inverse correlation matrix, and its largest term by rows."""
    std = empty(workspace(work), cov.rows, 1)
    trace = most = constant(cov, 0.0)
    for i in range(cov.rows):
        std[i], term = math.sqrt(cov[i, i]), constant(cov, 0.0)
        for j in range(i + 1):
            term += (inverse[i, j] * std[j]) * (inverse[i, j] * std[j])
        trace, most = trace + term, max(most, term)
    return trace, most


@kernel
def _factor(room: Array, matrices: Array, parts: Array, checks: Array) -> bool:
    """Fill `parts` as in `Factored`, and `checks` with asymmetry and trace; tell if all pass."""
    n, all_pass = matrices.shape[1], True
    for first in range(0, len(matrices), pack_size(room)):
        work = workspace(room)
        cov = load(work, matrices, first)
        asymmetry = _asymmetry(work, cov, cov)
        factor = dense.cholesky(work, cov)
        inverse = dense.invert_lower(work, factor)
        trace, most = _conditioning(work, cov, inverse)
        definite = trace < SINGULAR_TRACE / n
        rough = definite & (most > REFINE_ABOVE)
        if any_lane(rough):
            _refine(work, cov, factor, inverse, rough)
        all_pass &= not any_lane(~definite | (asymmetry > ROUNDING**2))
        store(parts[0], first, cov)
        store(parts[1], first, factor)
        store(parts[2], first, inverse)
        store(checks[0], first, asymmetry)
        store(checks[1], first, trace)
    return all_pass


def _factor_all(matrix: Array) -> tuple[Factored, Array, bool]:
    parts, checks = np.empty((3, *matrix.shape)), np.empty((2, len(matrix)))
    all_pass = _factor(memory(matrix.shape[1], 14), matrix, parts, checks)
    return Factored(parts[0], parts[1], parts[2]), checks, all_pass


def try_factor(matrix: Array, tolerance: float = np.inf) -> tuple[Factored, Array]:
    """Factor the symmetric parts; tell which are positive definite, and within `tolerance`."""
    factored, (asymmetry, trace), _ = _factor_all(matrix)
    return factored, (trace < SINGULAR_TRACE / matrix.shape[1]) & ~(asymmetry > tolerance**2)


def factor(cov: Array) -> Factored:
    """Factor covariances, and refuse matrices that are not covariances."""
    factored, checks, all_pass = _factor_all(cov)
    if not all_pass:
        require(~(checks[0] > ROUNDING**2), NOT_SYMMETRIC)
        require(checks[1] < SINGULAR_TRACE / cov.shape[1], NOT_DEFINITE)
    return factored


def from_factor(frame: Array) -> Array:
    """Return FFᵀ, and refuse a result that float64 holds only as a singular matrix."""
    factored, checks, all_pass = _factor_all(frame @ frame.mT)
    if not all_pass:
        cause = "the resulting matrix is singular or infinite in float64"
        require(checks[1] < SINGULAR_TRACE / frame.shape[1], cause, OutOfRangeError)
    return factored.cov


def random(count: int, size: int, bound: float) -> Array:
    """Draw covariances whose logarithms have eigenvalues of the order of `bound`."""
    noise = np.random.uniform(-bound, bound, (count, size, size)) * np.sqrt(2 / size)
    values, vectors = np.linalg.eigh(linalg.sym(noise))
    return linalg.sym(linalg.from_spectrum(np.exp(values), vectors))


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
