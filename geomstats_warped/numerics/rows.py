"""Batches as rows: selecting them, and saying which one failed.

Numerical code works on arrays whose first axis is the batch. It reports a bad
row by raising `RowError`; the boundary with geomstats turns that into an
error that names the user's argument and index.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

EPS = float(np.finfo(float).eps)
#: Added to a denominator that may be zero; its square is still a normal number.
TINY = 1e-150


class RowError(Exception):
    """One row of a batch failed, for `cause`; users see an error of type `kind`."""

    def __init__(self, row: int, cause: str, kind: type[Exception] = ValueError):
        super().__init__(row, cause, kind)
        self.row, self.cause, self.kind = row, cause, kind


def require(valid: Array, cause: str, kind: type[Exception] = ValueError) -> None:
    """Raise `RowError` for the first row that has a false entry."""
    if np.count_nonzero(valid) < valid.size:
        rows = valid.reshape(len(valid), -1).all(axis=1)
        raise RowError(int(rows.argmin()), cause, kind)


@contextmanager
def rows_of(index: Array | range) -> Iterator[None]:
    """Renumber a failure in the selection `index` as a row of the whole batch."""
    try:
        yield
    except RowError as error:
        raise RowError(int(index[error.row]), error.cause, error.kind) from None


def n_rows(tree: Any) -> int:
    """Return the number of rows of an array, or of nested tuples of arrays."""
    return n_rows(tree[0]) if isinstance(tree, tuple) else len(tree)


def take[Tree](tree: Tree, index: Array | slice | int) -> Tree:
    """Select rows of an array, or of nested tuples of arrays."""
    if isinstance(tree, tuple):
        build: Any = getattr(tree, "_make", tuple)
        return build([take(leaf, index) for leaf in tree])
    array: Any = tree
    # NumPy's `take` is faster than indexing, but would first copy an array with gaps.
    if isinstance(index, np.ndarray) and index.dtype != bool and array.flags.c_contiguous:
        return array.take(index, axis=0)
    return array[index]


def put[Tree](tree: Tree, index: Any, rows: Tree) -> None:
    """Overwrite rows of an array, or of nested tuples of arrays."""
    target: Any = tree
    if isinstance(rows, tuple):
        for leaf, leaf_rows in zip(target, rows, strict=True):
            put(leaf, index, leaf_rows)
    else:
        target[index] = rows


def dot(left: Array, right: Array) -> Array:
    """Return the scalar products along the last axis."""
    return np.einsum("...i,...i->...", left, right)


def norm(vectors: Array) -> Array:
    """Return the Euclidean norms along the last axis."""
    return np.sqrt(dot(vectors, vectors))


def ratio(top: Array, bottom: Array, fill: float = 0.0) -> Array:
    """Return ``top / bottom``, and the limit `fill` where `bottom` is zero."""
    zero = bottom == 0
    return np.where(zero, fill, top / (bottom + zero))


@functools.lru_cache(maxsize=32)
def generic_direction(size: int) -> Array:
    """Return a fixed unit vector that shares no symmetry with any data."""
    vector = np.random.default_rng(size).normal(size=size)
    return vector / norm(vector)


def least_per_group(values: Array, groups: Array) -> Array:
    """Return the position of the least value of each group, by rising group."""
    order = np.lexsort((values, groups))
    return order[np.unique(groups[order], return_index=True)[1]]
