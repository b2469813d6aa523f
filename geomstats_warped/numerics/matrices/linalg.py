"""Algebra on stacks of matrices, of shape (rows, n, n)."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from geomstats_warped.numerics.rows import Array


def matvec(matrix: Array, vector: Array) -> Array:
    """Return the products of matrices with vectors."""
    return np.einsum("rij,rj->ri", matrix, vector)


def outer(left: Array, right: Array) -> Array:
    """Return the outer products of vectors, with `right` conjugated."""
    return left[:, :, None] * right.conj()[:, None, :]


def frobenius(left: Array, right: Array) -> Array:
    """Return the Frobenius scalar products."""
    return np.einsum("rij,rij->r", left, right)


def diagonal(stack: Array) -> Array:
    """Return a view of the diagonals."""
    return stack.diagonal(0, 1, 2)


def sym(stack: Array) -> Array:
    """Return the symmetric or Hermitian parts, which are so to the last bit."""
    half = 0.5 * stack
    return half + half.conj().mT


def signed_parts(*arrays: Array) -> Iterator[tuple[float, Sequence[Array]]]:
    """Yield 1 with views of the real parts, then −1 with those of any imaginary parts.

    A linear map with real coefficients acts on each part alone. Where it takes the conjugate
    transpose of its argument, it takes the transpose of the part, times that sign.
    """
    if arrays[0].dtype.kind != "c":
        yield 1.0, arrays
    else:
        yield 1.0, [array.real for array in arrays]
        yield -1.0, [array.imag for array in arrays]


def from_spectrum(values: Array, vectors: Array) -> Array:
    """Return ``vectors @ diag(values) @ vectors.T``."""
    return vectors * values[:, None, :] @ vectors.mT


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
