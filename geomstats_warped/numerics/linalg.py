"""Linear algebra on stacks of small matrices, of shape (rows, n, n).

BLAS and LAPACK cost about 50 ns a call, which is more than the arithmetic of a
tiny matrix, and take a lock that threads queue for. Long stacks of tiny
matrices are therefore stored with the batch axis fastest (see `arrange`), and
handled one entry at a time across the stack.
NumPy keeps that layout through arithmetic, so callers need not know of it.
"""

import contextlib
import functools

import numpy as np
from scipy.linalg import lapack

from geomstats_warped.numerics.rows import TINY, Array

#: Measured crossovers: past this size, or below this many rows, LAPACK wins.
MAX_ENTRYWISE_SIZE = 10
MIN_ENTRYWISE_ROWS = 128
MIN_SUBSTITUTION_ROWS = 32
#: Up to this ratio of singular values, the least keeps eleven digits.
MAX_SVD_RANGE = 1e5


def _suits_entrywise(rows: int, size: int) -> bool:
    return size <= MAX_ENTRYWISE_SIZE and rows >= MIN_ENTRYWISE_ROWS


def arrange(stack: Array, size: int) -> Array:
    """Return `stack` in the fastest layout for matrices of this size."""
    return np.asfortranarray(stack) if _suits_entrywise(len(stack), size) else stack


def empty(shape: tuple[int, ...], size: int) -> Array:
    """Return an uninitialised stack in the fastest layout for matrices of this size."""
    return np.empty(shape, order="F" if _suits_entrywise(shape[0], size) else "C")


def _is_entrywise(stack: Array) -> bool:
    return len(stack) >= MIN_ENTRYWISE_ROWS and stack.strides[0] == stack.itemsize


def mul(left: Array, right: Array) -> Array:
    """Return the matrix products."""
    if _is_entrywise(left) or _is_entrywise(right):
        return np.einsum("rij,rjk->rik", left, right, order="F")
    return left @ right


def congruence(factor: Array, middle: Array) -> Array:
    """Return ``factor @ middle @ factor.T``."""
    return mul(mul(factor, middle), factor.mT)


def matvec(matrix: Array, vector: Array) -> Array:
    """Return the products of matrices with vectors."""
    return np.einsum("rij,rj->ri", matrix, vector)


def outer(left: Array, right: Array) -> Array:
    """Return the outer products of vectors."""
    return left[:, :, None] * right[:, None, :]


def frobenius(left: Array, right: Array) -> Array:
    """Return the Frobenius scalar products."""
    return np.einsum("rij,rij->r", left, right)


def diagonal(stack: Array) -> Array:
    """Return a view of the diagonals."""
    return stack.diagonal(0, 1, 2)


def sym(stack: Array) -> Array:
    """Return the symmetric parts, which are symmetric to the last bit."""
    half = 0.5 * stack
    return half + half.mT


def from_spectrum(values: Array, vectors: Array) -> Array:
    """Return ``vectors @ diag(values) @ vectors.T``."""
    return mul(vectors * values[:, None, :], vectors.mT)


def transposition(size: int) -> Array:
    """Return the permutation that transposes a flattened matrix."""
    return np.arange(size * size).reshape(size, size).T.ravel()


@functools.cache
def _triangle(size: int) -> tuple[Array, Array, Array]:
    rows, columns = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1.0, np.sqrt(2))


def to_coordinates(stack: Array) -> Array:
    """Return orthonormal coordinates of symmetric matrices."""
    rows, columns, weights = _triangle(stack.shape[1])
    return stack[:, rows, columns] * weights


def from_coordinates(coordinates: Array, size: int) -> Array:
    """Return the symmetric matrices with these orthonormal coordinates."""
    rows, columns, weights = _triangle(size)
    stack = np.empty((len(coordinates), size, size))
    stack[:, rows, columns] = stack[:, columns, rows] = coordinates / weights
    return stack


def cholesky(stack: Array) -> Array:
    """Return lower Cholesky factors, with NaN where there is none."""
    if _is_entrywise(stack):
        factor = np.zeros_like(stack)
        for j in range(stack.shape[1]):
            column = stack[:, j:, j] - matvec(factor[:, j:, :j], factor[:, j, :j])
            factor[:, j:, j] = column / np.sqrt(column[:, :1])
        return factor
    try:
        return np.linalg.cholesky(stack)
    except np.linalg.LinAlgError:
        factor = np.full_like(stack, np.nan)
        for row, matrix in enumerate(stack):
            with contextlib.suppress(np.linalg.LinAlgError):
                factor[row] = np.linalg.cholesky(matrix)
        return factor


def invert_lower(factor: Array) -> Array:
    """Invert lower triangular matrices by substitution, which ignores units."""
    if len(factor) < MIN_SUBSTITUTION_ROWS:
        # LAPACK never pivots on an upper triangular matrix.
        return np.linalg.inv(factor.mT).mT
    inverse = np.zeros_like(factor)
    for i in range(factor.shape[1]):
        inverse[:, i, i] = pivot = 1 / factor[:, i, i]
        row = matvec(inverse[:, :i, :i].mT, factor[:, i, :i])
        inverse[:, i, :i] = row * -pivot[:, None]
    return inverse


def eigh(stack: Array) -> tuple[Array, Array]:
    """Return eigenvalues, in no set order, and eigenvectors of symmetric matrices."""
    size = stack.shape[1]
    if size == 1:
        return stack[:, 0], np.ones_like(stack)
    if not _is_entrywise(stack):
        return np.linalg.eigh(stack)
    if size == 2:
        return _eigh_2x2(stack)
    values, vectors = np.linalg.eigh(stack)
    return np.asfortranarray(values), np.asfortranarray(vectors)


def eigvalsh(stack: Array) -> Array:
    """Return the eigenvalues of symmetric matrices, in no set order."""
    if stack.shape[1] <= 2 and _is_entrywise(stack):
        return eigh(stack)[0]
    return arrange(np.linalg.eigvalsh(stack), stack.shape[1])


def _eigh_2x2(stack: Array) -> tuple[Array, Array]:
    """Diagonalise by one Jacobi rotation."""
    first, cross, second = stack[:, 0, 0], stack[:, 1, 0], stack[:, 1, 1]
    half_gap = 0.5 * (second - first)
    radius = np.hypot(half_gap, cross) + TINY * TINY
    tangent = cross / (half_gap + np.copysign(radius, half_gap))
    cosine = 1 / np.sqrt(1 + tangent * tangent)
    sine, shift = tangent * cosine, tangent * cross
    values = np.array([first - shift, second + shift]).T
    return values, np.array([[cosine, -sine], [sine, cosine]]).T


def graded_svd(stack: Array, floor: float = 0.0) -> tuple[Array, Array, Array]:
    """Return the full SVD of square or wide matrices, small values included.

    The usual SVD errs by a rounding of the largest value. Where that would
    show, LAPACK's Jacobi SVD takes over: it is indifferent to the scaling of
    rows and columns. Values below `floor` need only absolute accuracy.
    """
    left, values, right = np.linalg.svd(stack)
    least = np.maximum(values[:, -1], floor)
    for row in np.flatnonzero(values[:, 0] > MAX_SVD_RANGE * least):
        found, tall, square, work, _, _ = lapack.dgejsv(
            stack[row].T, joba=2, jobu=1, jobv=0, jobr=0, jobt=0, jobp=0
        )
        left[row], values[row], right[row] = square, found * work[0] / work[1], tall.T
    return left, values, right
