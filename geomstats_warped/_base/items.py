"""Points and observations in their own shapes, and as rows of real numbers."""

import math
from typing import Any

from geomstats_warped.numerics.matrices.realification import to_complex, to_pairs
from geomstats_warped.numerics.rows import Array

type Shape = tuple[int, ...]


class ComplexShape(tuple[int, ...]):
    """The shape of an item whose entries are complex. In a row, each takes two numbers."""


def is_complex(space: Any) -> bool:
    """Tell whether something is a space of geomstats whose points are complex arrays."""
    # geomstats 2.8.0 says so by a base class, which its main branch has replaced by a flag.
    # Hermitian matrices that 2.8.0 pickled have neither there.
    bases = {base.__name__ for base in type(space).__mro__}
    return bool(bases & {"ComplexManifold", "HPDMatrices"} or getattr(space, "complex_repr", False))


def shape_of(space: Any) -> Shape:
    """Return the shape of a point of a space."""
    return ComplexShape(space.shape) if is_complex(space) else space.shape


def stacked(count: int, shape: Shape) -> Shape:
    """Return the shape of so many items together."""
    return type(shape)((count, *shape))


def width(shape: Shape) -> int:
    """Return the length of an item's row."""
    return math.prod(shape) * (2 if type(shape) is ComplexShape else 1)


def to_rows(array: Array, shape: Shape) -> Array:
    """Flatten the items of an array, and keep its batch shape."""
    rows = array.reshape(*array.shape[: array.ndim - len(shape)], math.prod(shape))
    return to_pairs(rows) if type(shape) is ComplexShape else rows


def from_rows(rows: Array, shape: Shape) -> Array:
    """Undo `to_rows`."""
    entries = to_complex(rows) if type(shape) is ComplexShape else rows
    return entries.reshape(rows.shape[:-1] + shape)
