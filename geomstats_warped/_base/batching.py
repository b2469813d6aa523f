"""Applying a kernel on rows to arguments of any batch shape."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import items
from geomstats_warped._base.arguments import as_array, broadcast, label
from geomstats_warped._base.autodiff import differentiable, times
from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.failures import RowError, require
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array, n_rows, take

#: Relative violation of a constraint that float16 arithmetic can explain: ten roundings.
HALF_ROUNDING = 1e-2
OUT_OF_RANGE = "the result is out of the range of float64"


class Operand(NamedTuple):
    """An argument as rows, with the check that makes it what the kernel takes.

    `prepare` sees the rows alone. `attach` sees the first operand, and the rows.
    For broadcasting, `trailing` axes of length 1 follow the batch shape.
    """

    name: str
    rows: Array
    shape: tuple[int, ...]
    prepare: Callable[[Array], State] | None = None
    attach: Callable[[State, Array], Array] | None = None
    trailing: int = 0

    @property
    def padded(self) -> tuple[int, ...]:
        """The batch shape that is broadcast."""
        return self.shape + (1,) * self.trailing

    def array(self, tail: tuple[int, ...]) -> Array:
        """Return the rows in their batch shape, as items of shape `tail`."""
        return items.from_rows(self.rows.reshape(*self.shape, self.rows.shape[1]), tail)

    def load(self, selection: slice = slice(None)) -> State:
        """Validate and prepare some rows."""
        rows = self.rows[selection].astype(float, copy=False)
        try:
            require(np.isfinite(rows), "contains NaN or infinity; drop or fill them")
            return rows if self.prepare is None else self.prepare(rows)
        except RowError as error:
            raise _named(error, self.name, self.shape, selection.start or 0) from None

    def load_all(self) -> State:
        """Validate and prepare every row, outside of any kernel."""
        with np.errstate(all="ignore"):
            return self.load() if len(self.rows) else None

    def positions(self, selection: slice, shape: tuple[int, ...]) -> Array:
        """Return its own row for each selected row of the broadcast batch."""
        own = np.arange(len(self.rows)).reshape(self.padded)
        return np.broadcast_to(own, shape).flat[selection]


def _rows(value: ArrayLike, name: str, tail: tuple[int, ...]) -> tuple[Array, tuple[int, ...]]:
    """Return the items of shape `tail` as rows, and their batch shape."""
    array = as_array(value, name, tail)
    shape = array.shape[: array.ndim - len(tail)]
    rows = items.to_rows(array, tail)
    return rows.reshape(math.prod(shape), rows.shape[-1]), shape


def plain(value: ArrayLike, name: str, tail: tuple[int, ...] = ()) -> Operand:
    """Wrap an argument that only has to be finite, with items of shape `tail`."""
    return Operand(name, *_rows(value, name, tail))


def points(
    geometry: Geometry, value: ArrayLike, name: str, tail: tuple[int, ...] | None = None
) -> Operand:
    """Wrap points."""
    rows, shape = _rows(value, name, tail or (geometry.size,))
    if rows.dtype.type is np.float16:
        rows = _restored(geometry, rows.astype(float))
    return Operand(name, rows, shape, geometry.prepare)


def _restored(geometry: Geometry, rows: Array) -> Array:
    """Project the rows that miss a constraint by no more than float16 does."""
    chosen = np.flatnonzero(np.isfinite(rows).all(axis=1))
    with np.errstate(all="ignore"):
        for tolerance, wanted in (ROUNDING, False), (HALF_ROUNDING, True):
            if chosen.size:
                chosen = chosen[geometry.contains(rows[chosen], tolerance) == wanted]
        if chosen.size:
            rows[chosen] = geometry.project(rows[chosen])
    return rows


def vectors(
    geometry: Geometry, value: ArrayLike, name: str, tail: tuple[int, ...] | None = None
) -> Operand:
    """Wrap vectors that are tangent at the first operand."""
    return Operand(name, *_rows(value, name, tail or (geometry.size,)), None, geometry.tangent)


def _named(error: RowError, name: str, shape: tuple[int, ...], offset: int = 0) -> Exception:
    index = np.unravel_index(offset + error.row, shape)
    return error.kind(f"{label(name, index)}: {error.cause}.")


@contextmanager
def blame(name: str, shape: tuple[int, ...]) -> Iterator[None]:
    """Report a failed row as an index of the argument `name`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except RowError as error:
        raise _named(error, name, shape) from None


def apply(
    kernel: Callable[..., Array],
    operands: Sequence[Operand],
    tail: tuple[int, ...],
    footprint: int,
    *,
    costly: bool = False,
) -> Any:
    """Broadcast operands, and gather the kernel's rows into items of shape `tail`."""
    return apply_all(lambda *rows: [kernel(*rows)], operands, [tail], footprint, costly=costly)[0]


def apply_all(
    kernel: Callable[..., Sequence[Array]],
    operands: Sequence[Operand],
    tails: Sequence[tuple[int, ...]],
    footprint: int,
    *,
    costly: bool = False,
) -> list[Any]:
    """Do as `apply`, for a kernel with an output for each of `tails`.

    An operand that is broadcast is prepared once. The others are converted and
    prepared a chunk at a time, so working memory does not grow with the batch.
    """
    shape = broadcast(**{operand.name: operand.padded for operand in operands})
    count = math.prod(shape)
    results = [np.empty((count, items.width(tail))) for tail in tails]
    shared = [o.load_all() if len(o.rows) != count else None for o in operands]

    def task(selection: slice) -> None:
        inputs: list[State] = []
        for operand, state in zip(operands, shared, strict=True):
            if state is None:
                rows = operand.load(selection)
            else:
                rows = take(state, operand.positions(selection, shape))
            if operand.attach is not None:
                try:
                    rows = operand.attach(inputs[0], rows)
                except RowError as error:
                    error.row = operand.positions(selection, shape)[error.row]
                    raise _named(error, operand.name, operand.shape) from None
            inputs.append(rows)
        for result, output in zip(results, kernel(*inputs), strict=True):
            require(np.isfinite(output), OUT_OF_RANGE, OutOfRangeError)
            result[selection] = output.reshape(len(output), -1)

    try:
        chunks.run(task, count, footprint, costly=costly)
    except RowError as error:
        names = ", ".join(operand.name for operand in operands)
        raise _named(error, f"({names})" if len(operands) > 1 else names, shape) from None
    return [
        items.from_rows(rows.reshape(*shape, rows.shape[1]), tail)[()]
        for rows, tail in zip(results, tails, strict=True)
    ]


def validate(operands: Sequence[Operand]) -> None:
    """Raise for the first invalid row, if there is one."""
    apply(lambda state, *_: np.zeros(n_rows(state)), operands, (), operands[0].rows.shape[1])


def concatenate(**parts: tuple[ArrayLike, tuple[int, ...]]) -> Array:
    """Broadcast named arrays with items of the given shapes, and flatten them side by side."""
    values, tails = zip(*parts.values(), strict=True)
    ends = np.cumsum([items.width(tail) for tail in tails]).tolist()

    def forward(*arrays: ArrayLike) -> Array:
        operands = list(map(plain, arrays, parts, tails, strict=True))
        return apply(lambda *rows: np.hstack(rows), operands, (ends[-1],), ends[-1])

    def backward(cotangent: Array, *_: Array) -> list[Array]:
        shares = zip(np.split(cotangent, ends[:-1], axis=-1), tails, strict=True)
        return [items.from_rows(share, tail) for share, tail in shares]

    return differentiable(forward, backward, *values)


def scalar_function(
    kernel: Callable[..., Array],
    gradients: Callable[..., Sequence[Array]],
    wrap: Callable[..., Sequence[Operand]],
    arguments: Sequence[Any],
    footprint: int,
    *,
    costly: bool = False,
) -> Any:
    """Apply a kernel that gives a number for each row, with a derivative.

    `wrap` turns the arguments into operands. `gradients` takes what the kernel does,
    and returns its derivative by each argument.
    """

    def backward(scale: Array, _: Array, *arrays: Array) -> list[Array]:
        operands = wrap(*arrays)
        tails = [np.shape(a)[len(o.shape) :] for a, o in zip(arrays, operands, strict=True)]
        found = apply_all(gradients, operands, tails, footprint, costly=costly)
        return [times(scale, gradient) for gradient in found]

    return differentiable(
        lambda *arrays: apply(kernel, wrap(*arrays), (), footprint, costly=costly),
        backward,
        *arguments,
    )
