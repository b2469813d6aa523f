"""Batches as rows: numerical code works on arrays whose first axis is the batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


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


def least_per_group(values: Array, groups: Array) -> Array:
    """Return the position of the least value of each group, by rising group."""
    order = np.lexsort((values, groups))
    return order[np.unique(groups[order], return_index=True)[1]]
