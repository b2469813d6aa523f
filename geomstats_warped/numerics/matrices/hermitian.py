"""Eigenvectors of stacks of Hermitian matrices, in real arithmetic.

Phases and plane rotations make a matrix real and tridiagonal, and `symmetric` finishes it. Both
act on the lift: a phase turns the two rows of one entry, and a rotation those of two entries.
"""

import math

import numpy as np

from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.compiled import dense, symmetric
from geomstats_warped.numerics.compiled.jit import MAX_LANES_SIZE, compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Real, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    columns,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.matrices.realification import lifted, to_pairs
from geomstats_warped.numerics.rows import Array


@compiled
def _clearing(kept: Real, cleared: Real) -> tuple[Real, Real]:
    """Return the cosine and the sine of the turn that moves all of one number into another."""
    square = kept * kept + cleared * cleared
    turns, scale = square > TINY * TINY, 1.0 / math.sqrt(square)
    return where(turns, kept * scale, 1.0), where(turns, -cleared * scale, 0.0)


@compiled
def _turn(matrix: Matrix, first: int, i: int, j: int, cosine: Real, sine: Real) -> None:
    """Turn rows i and j, and those columns, of a matrix that is done before index `first`."""
    for view in (matrix, matrix.T):
        dense.rotate(columns(view, first, matrix.rows - first), i, j, cosine, sine)


@compiled
def _tridiagonalize(matrix: Matrix, basis: Matrix) -> None:
    """Make a lift that of a real tridiagonal matrix; turn the rows of `basis` alike."""
    for column in range(0, matrix.rows - 2, 2):
        below = column + 2
        for row in range(below, matrix.rows, 2):
            cosine, sine = _clearing(matrix[row, column], matrix[row + 1, column])
            _turn(matrix, column, row, row + 1, cosine, sine)
            dense.rotate(basis, row, row + 1, cosine, sine)
            if row > below:
                cosine, sine = _clearing(matrix[below, column], matrix[row, column])
                for part in range(2):
                    _turn(matrix, column, below + part, row + part, cosine, sine)
                    dense.rotate(basis, below + part, row + part, cosine, sine)


@kernel
def _eigh(room: Array, stack: Array, values: Array, vectors: Array) -> None:
    n = stack.shape[1]
    for first in range(0, len(stack), pack_size(room)):
        work = workspace(room)
        matrix, basis = lifted(work, load(work, stack, first)), empty(work, 2 * n, n)
        unit = max(dense.largest(matrix), TINY * TINY)
        dense.rescale(matrix, 1.0 / unit)
        dense.fill(basis, 0.0)
        for i in range(n):
            basis[2 * i, i] = 1.0
        _tridiagonalize(matrix, basis)
        # The rows of the turn are the conjugates of the axes.
        diagonal, beside, axes = empty(work, n, 1), empty(work, n, 1), empty(work, n, 2 * n)
        for i in range(n):
            diagonal[i], beside[i] = matrix[2 * i, 2 * i], matrix[2 * min(i + 1, n - 1), 2 * i]
            for j in range(n):
                axes[i, 2 * j], axes[i, 2 * j + 1] = basis[2 * i, j], -basis[2 * i + 1, j]
        symmetric.solve_tridiagonal(diagonal, beside, axes)
        dense.rescale(diagonal, unit)
        store(values, first, diagonal)
        store(vectors, first, axes)


def eigh(stack: Array) -> tuple[Array, Array]:
    """Return the eigenvalues, in no set order, and the eigenvectors of Hermitian matrices."""
    count, n, _ = stack.shape
    if n > MAX_LANES_SIZE:
        return np.linalg.eigh(stack)
    values, vectors = np.empty((count, n)), np.empty((count, n, n), complex)
    _eigh(memory(2 * n, 4, in_lanes=True), to_pairs(stack), values, vectors.view(float))
    return values, vectors.mT
