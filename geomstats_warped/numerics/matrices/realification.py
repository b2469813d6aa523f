"""Complex vectors and matrices as real ones of twice the size.

In rows, a complex number is its real part and then its imaginary part. In a matrix, a + ib
is the block [[a, −b], [b, a]]. Products and Cholesky factors then carry over, Hermitian
matrices become symmetric ones, and each eigenvalue appears twice.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.matrices.covariance import NOT_SYMMETRIC
from geomstats_warped.numerics.rows import Array

NOT_HERMITIAN = "the matrix is not Hermitian; if that is intended, pass (M + M.conj().T) / 2"


def to_pairs(numbers: Array) -> Array:
    """Return complex numbers as real ones, with a last axis twice as long."""
    return np.ascontiguousarray(numbers, complex).view(float)


def to_complex(pairs: Array) -> Array:
    """Undo `to_pairs`."""
    return np.ascontiguousarray(pairs, float).view(complex)


@compiled
def lifted(work: Workspace, pairs: Matrix) -> Matrix:
    """Return the lift of a complex matrix whose rows are pairs. A square matrix stays as it is."""
    if pairs.rows == pairs.columns:
        return pairs
    blocks = empty(work, pairs.columns, pairs.columns)
    for i in range(pairs.rows):
        for j in range(0, pairs.columns, 2):
            blocks[2 * i, j] = blocks[2 * i + 1, j + 1] = pairs[i, j]
            blocks[2 * i, j + 1], blocks[2 * i + 1, j] = -pairs[i, j + 1], pairs[i, j + 1]
    return blocks


@compiled
def lowered(work: Workspace, blocks: Matrix, height: int) -> Matrix:
    """Undo `lifted`, for a matrix of this height, by taking the nearest lift."""
    if blocks.rows == height:
        return blocks
    pairs = empty(work, height, blocks.columns)
    for i in range(height):
        for j in range(0, blocks.columns, 2):
            pairs[i, j] = 0.5 * blocks[2 * i, j] + 0.5 * blocks[2 * i + 1, j + 1]
            pairs[i, j + 1] = 0.5 * blocks[2 * i + 1, j] - 0.5 * blocks[2 * i, j + 1]
    return pairs


@kernel
def _convert(room: Array, stack: Array, out: Array) -> None:
    """Lift or lower matrices to the shape of `out`."""
    for first in range(0, len(stack), pack_size(room)):
        work = workspace(room)
        store(out, first, lowered(work, lifted(work, load(work, stack, first)), out.shape[1]))


def lift(matrices: Array) -> Array:
    """Return the real matrices (rows, 2n, 2n) of complex ones."""
    count, n, _ = matrices.shape
    blocks = np.empty((count, 2 * n, 2 * n))
    _convert(memory(2 * n, 2), to_pairs(matrices), blocks)
    return blocks


def lower(matrices: Array) -> Array:
    """Return the complex matrices whose lifts are nearest to real ones."""
    count, size, _ = matrices.shape
    pairs = np.empty((count, size // 2, size))
    _convert(memory(size, 2), matrices, pairs)
    return pairs.view(complex)


def to_coordinates(matrices: Array) -> Array:
    """Return orthonormal coordinates of Hermitian matrices: symmetric plus skew entries."""
    return (matrices.real + matrices.imag).reshape(len(matrices), matrices.shape[1] ** 2)


def from_coordinates(coordinates: Array, n: int) -> Array:
    """Return the Hermitian matrices with these orthonormal coordinates."""
    both = coordinates.reshape(-1, n, n)
    return (0.5 + 0.5j) * both + (0.5 - 0.5j) * both.mT


@contextmanager
def as_hermitian() -> Iterator[None]:
    """Report a lift that is not symmetric as a matrix that is not Hermitian."""
    try:
        yield
    except RowError as error:
        if error.cause == NOT_SYMMETRIC:
            error.cause = NOT_HERMITIAN
        raise
