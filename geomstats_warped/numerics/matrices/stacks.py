"""Compiled decompositions and congruences, for stacks of shape (rows, n, n)."""

import numpy as np

from geomstats_warped.numerics.compiled import dense, jacobi, symmetric
from geomstats_warped.numerics.compiled.jit import kernel, memory
from geomstats_warped.numerics.compiled.matrix import (
    columns,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.matrices.realification import lifted, lowered, to_pairs
from geomstats_warped.numerics.rows import Array


@kernel
def _transform(
    room: Array, frames: Array, vectors: Array, matrices: Array, new_vectors: Array, new: Array
) -> None:
    for first in range(0, len(frames), pack_size(room)):
        work = workspace(room)
        frame = lifted(work, load(work, frames, first))
        matrix = lifted(work, load(work, matrices, first))
        dense.congruence(work, matrix, frame, matrix)
        store(new, first, lowered(work, matrix, new.shape[1]))
        if vectors.shape[1]:
            store(new_vectors, first, dense.product(work, frame, load(work, vectors, first)))


def split(rows: Array, n: int) -> tuple[Array, Array]:
    """Return views of u and V in rows [u, V.ravel()]; u has n entries or none."""
    length = rows.shape[1] - n * n
    return rows[:, :length], rows[:, length:].reshape(-1, n, n)


def transform(frame: Array, vector: Array, matrix: Array) -> Array:
    """Return the rows [Fu, F sym(V) Fᵀ].

    If V is complex, so are they, with ᴴ for ᵀ. F may then be given by its lift.
    """
    count, n, _ = matrix.shape
    is_complex = matrix.dtype.kind == "c"
    rows = np.empty((count, vector.shape[1] + n * n), complex if is_complex else float)
    new_vector, new = split(rows, n)
    if is_complex:
        frame = to_pairs(frame) if frame.shape[1] == n else frame
        vector, matrix = to_pairs(vector), to_pairs(matrix)
        new_vector, new = new_vector.view(float), new.view(float)
    _transform(memory(matrix.shape[2], 6), frame, vector, matrix, new_vector, new)
    return rows


@kernel
def _dual_frame(room: Array, inverses: Array, frames: Array, duals: Array) -> None:
    for first in range(0, len(frames), pack_size(room)):
        work = workspace(room)
        inverse = load(work, inverses, first)
        turn = dense.product(work, inverse, load(work, frames, first))
        store(duals, first, dense.product(work, inverse.T, turn))


def dual_frame(inverse: Array, frame: Array) -> Array:
    """Return F⁻ᵀ, which does for covectors what a frame F does for vectors.

    FFᵀ is a covariance, and `inverse` is the inverse of any root of that.
    """
    dual = np.empty(frame.shape)
    _dual_frame(memory(frame.shape[1], 6), inverse, frame, dual)
    return dual


def dual_transform(inverse: Array, frame: Array, vector: Array, matrix: Array) -> Array:
    """Do as `transform` with the `dual_frame`."""
    return transform(dual_frame(inverse, frame), vector, matrix)


def congruence(frame: Array, matrix: Array) -> Array:
    """Return F sym(V) Fᵀ."""
    return transform(frame, matrix[:, 0, :0], matrix).reshape(matrix.shape)


@kernel
def _svd(room: Array, stack: Array, left: Array, values: Array, right: Array) -> None:
    n = stack.shape[1]
    for first in range(0, len(stack), pack_size(room)):
        work = workspace(room)
        whole = empty(work, n, 2 * n)
        dense.copy(columns(whole, 0, n), load(work, stack, first))
        dense.set_identity(columns(whole, n, n))
        store(values, first, jacobi.svd(work, whole, n))
        store(left, first, columns(whole, n, n).T)
        store(right, first, columns(whole, 0, n))


def svd(stack: Array) -> tuple[Array, Array, Array]:
    """Return U, σ and Vᵀ of invertible matrices, with each σ to relative accuracy."""
    left, values, right = np.empty(stack.shape), np.empty(stack.shape[:2]), np.empty(stack.shape)
    _svd(memory(stack.shape[1], 12), stack, left, values, right)
    return left, values, right


@kernel
def _eigh(room: Array, stack: Array, values: Array, vectors: Array) -> None:
    for first in range(0, len(stack), pack_size(room)):
        work = workspace(room)
        basis = empty(work, stack.shape[1], vectors.shape[1])
        dense.set_identity(basis)
        store(values, first, symmetric.eigenvalues(work, load(work, stack, first), basis))
        store(vectors, first, basis.T)


def eigh(stack: Array, with_vectors: bool = True) -> tuple[Array, Array]:
    """Return the eigenvalues, in no set order, and the eigenvectors of symmetric matrices."""
    count, n, _ = stack.shape
    values, vectors = np.empty((count, n)), np.empty((count, n if with_vectors else 0, n))
    _eigh(memory(n, 6), stack, values, vectors)
    return values, vectors
