"""Matrices of lanes or floats inside a kernel, and their way in and out.

A matrix is a view of the kernel's workspace. It has ``rows``, ``columns``, ``T``
and entries ``A[i, j]``; a vector is a matrix of one column, with entries ``v[i]``.
Unlike NumPy's arrays in numba, they cost nothing to make and little to compile.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from geomstats_warped.numerics.compiled.lanes import POSITIONS, WIDTH, lanes

#: In annotations.
type Matrix = Any
type Workspace = Any

_FIELDS = ("rows", "columns", "row_step", "column_step")
_INDEX, _integer = types.intp, cgutils.intp_t
_CACHE_LINE = 64


class MatrixType(types.Type):
    """The type of a matrix whose entries are lanes, or floats."""

    def __init__(self, entry: Any):
        super().__init__(f"matrix({entry})")
        self.entry = entry


class _WorkspaceType(types.Type):
    """A pointer to two addresses: where free memory starts, and where it ends."""

    def __init__(self, entry: Any):
        super().__init__(f"workspace({entry})")
        self.entry = entry


@register_model(MatrixType)
class _MatrixModel(models.StructModel):
    def __init__(self, manager: Any, kind: MatrixType):
        fields = [("data", types.CPointer(kind.entry)), *((name, _INDEX) for name in _FIELDS)]
        super().__init__(manager, kind, fields)


@register_model(_WorkspaceType)
class _WorkspaceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _WorkspaceType):
        super().__init__(manager, kind, ir.ArrayType(_integer, 2).as_pointer())


def _fields(context: Any, builder: Any, kind: MatrixType, value: Any = None) -> Any:
    return cgutils.create_struct_proxy(kind)(context, builder, value)


def _address(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    offset = builder.add(builder.mul(row, matrix.row_step), builder.mul(column, matrix.column_step))
    return builder.gep(matrix.data, [offset])


# Entries and views

for _name in _FIELDS:
    make_attribute_wrapper(MatrixType, _name, _name)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = MatrixType

    def resolve_T(self, kind: MatrixType) -> MatrixType:
        return kind


@lower_getattr(MatrixType, "T")
def _transpose(context: Any, builder: Any, kind: MatrixType, value: Any) -> Any:
    view = _fields(context, builder, kind, value)
    view.rows, view.columns = view.columns, view.rows
    view.row_step, view.column_step = view.column_step, view.row_step
    return view._getvalue()


def _index_type(index: Any) -> Any:
    return types.UniTuple(_INDEX, 2) if isinstance(index, types.BaseTuple) else _INDEX


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Callable[..., Any]:
    def typer(kind: Any, index: Any) -> Any:
        return kind.entry(kind, _index_type(index)) if isinstance(kind, MatrixType) else None

    return typer


@type_callable(operator.setitem)
def _type_setitem(context: Any) -> Callable[..., Any]:
    def typer(kind: Any, index: Any, value: Any) -> Any:
        is_matrix = isinstance(kind, MatrixType)
        return types.none(kind, _index_type(index), kind.entry) if is_matrix else None

    return typer


def _entry(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    is_pair = signature.args[1] != _INDEX
    index = cgutils.unpack_tuple(builder, values[1]) if is_pair else (values[1], _integer(0))
    return _address(builder, _fields(context, builder, signature.args[0], values[0]), *index)


@lower_builtin(operator.getitem, MatrixType, types.Any)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_entry(context, builder, signature, values))


@lower_builtin(operator.setitem, MatrixType, types.Any, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _entry(context, builder, signature, values))
    return context.get_dummy_value()


def _view(axis: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view, corner = _fields(context, builder, signature.args[0], values[0]), [_integer(0)] * 2
        corner[axis] = values[1]
        view.data = _address(builder, view, *corner)
        setattr(view, _FIELDS[axis], values[2])
        return view._getvalue()

    return intrinsic(lambda context, matrix, first, count: (matrix(matrix, _INDEX, _INDEX), emit))


#: Called with (matrix, first, count), these return a view of some rows, or columns.
rows, columns = _view(0), _view(1)


# Memory


def _cursor(builder: Any, free: Any, end: Any) -> Any:
    return cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [free, end]))


@intrinsic
def workspace(context: Any, memory: Any) -> Any:
    """Return a workspace on an array, or on the free part of the caller's workspace.

    An array with two axes holds lanes. What a function takes from its own
    workspace is free again once it returns.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(memory, _WorkspaceType):
            return _cursor(builder, *cgutils.unpack_tuple(builder, builder.load(values[0]), 2))
        array = context.make_array(memory)(context, builder, values[0])
        start = builder.ptrtoint(array.data, _integer)
        aligned = builder.add(builder.or_(start, _integer(_CACHE_LINE - 1)), _integer(1))
        size = builder.mul(array.nitems, array.itemsize)
        return _cursor(builder, aligned, builder.add(start, size))

    if isinstance(memory, _WorkspaceType):
        return memory(memory), emit
    return _WorkspaceType(lanes if memory.ndim == 2 else types.float64)(memory), emit


def _allocate(context: Any, builder: Any, entry: Any, work: Any, height: Any, width: Any) -> Any:
    # A function that takes memory leaves the long loops to others; see `few`.
    builder.function.attributes.add("optsize")
    free, end = cgutils.unpack_tuple(builder, builder.load(work), 2)
    matrix = _fields(context, builder, MatrixType(entry))
    matrix.data = builder.inttoptr(free, matrix.data.type)
    # An odd step keeps the rows from competing for the same lines of the cache.
    matrix.row_step, matrix.column_step = builder.or_(width, _integer(1)), _integer(1)
    matrix.rows, matrix.columns = height, width
    free = builder.ptrtoint(_address(builder, matrix, height, _integer(0)), _integer)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">", free, end)):
        context.call_conv.return_user_exc(builder, MemoryError, ("the workspace is too small",))
    builder.store(cgutils.pack_array(builder, [free, end]), work)
    return matrix


@intrinsic
def empty(context: Any, work: Any, height: Any, width: Any) -> Any:
    """Take an uninitialised matrix from a workspace."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _allocate(context, builder, work.entry, *values)._getvalue()

    return MatrixType(work.entry)(work, _INDEX, _INDEX), emit


@intrinsic
def few(context: Any, count: Any) -> Any:
    """Return ``range(count)``, and keep the loops of the calling function as they are.

    Unrolling loops of a few steps makes them slow to compile, and no faster to run.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_function(range, signature)(builder, values)

    return types.range_state64_type(_INDEX), emit


@intrinsic
def constant(context: Any, matrix: Any, value: Any) -> Any:
    """Return a number as the kind of entry that `matrix` has."""
    return matrix.entry(matrix, matrix.entry), lambda _, __, ___, values: values[1]


@intrinsic
def pack_size(context: Any, memory: Any) -> Any:
    """Return how many problems a workspace on this array solves at once."""
    return _INDEX(memory), lambda *_: _integer(WIDTH if memory.ndim == 2 else 1)


# Stacks: NumPy arrays of numbers, vectors or matrices, with a row for each problem.
# Lanes past the last row repeat it, so they read and write what that lane does.


class _Stack:
    """The addresses of the rows of a stack that one pack of lanes holds."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any, first: Any, entry: Any):
        array = context.make_array(kind)(context, builder, value)
        shape, steps = (cgutils.unpack_tuple(builder, t) for t in (array.shape, array.strides))
        self.shape = (shape + [_integer(1)] * 2)[1:3]
        self._builder, self._steps, self._starts = builder, steps[1:], []
        last = builder.sub(shape[0], _integer(1))
        for lane in range(WIDTH if entry == lanes else 1):
            row = builder.add(first, _integer(lane))
            row = builder.select(builder.icmp_signed("<", row, last), row, last)
            self._starts.append(
                cgutils.pointer_add(builder, array.data, builder.mul(row, steps[0]))
            )

    def _addresses(self, index: Any) -> list[Any]:
        builder, offset = self._builder, _integer(0)
        for position, step in zip(index, self._steps, strict=False):
            offset = builder.add(offset, builder.mul(position, step))
        return [cgutils.pointer_add(builder, start, offset) for start in self._starts]

    def read(self, index: Any) -> Any:
        numbers = [self._builder.load(address, align=1) for address in self._addresses(index)]
        if len(numbers) == 1:
            return numbers[0]
        pack = lanes.vector(None)
        for number, lane in zip(numbers, POSITIONS, strict=True):
            pack = self._builder.insert_element(pack, number, lane)
        return pack

    def write(self, index: Any, value: Any) -> None:
        for address, lane in zip(self._addresses(index), POSITIONS, strict=False):
            is_pack = value.type == lanes.vector
            number = self._builder.extract_element(value, lane) if is_pack else value
            self._builder.store(number, address)


@intrinsic
def load(context: Any, work: Any, stack: Any, first: Any) -> Any:
    """Return the vectors or matrices of a stack, from row `first` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = _Stack(context, builder, stack, values[1], values[2], work.entry)
        matrix = _allocate(context, builder, work.entry, values[0], *source.shape)
        with cgutils.loop_nest(builder, source.shape, _integer) as index:
            builder.store(source.read(index), _address(builder, matrix, *index))
        return matrix._getvalue()

    return MatrixType(work.entry)(work, stack, _INDEX), emit


@intrinsic
def store(context: Any, stack: Any, first: Any, value: Any) -> Any:
    """Write numbers, vectors or matrices to a stack, from row `first` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_matrix = isinstance(value, MatrixType)
        entry = value.entry if is_matrix else value
        target = _Stack(context, builder, stack, values[0], values[1], entry)
        if is_matrix:
            matrix = _fields(context, builder, value, values[2])
            with cgutils.loop_nest(builder, target.shape, _integer) as index:
                target.write(index, builder.load(_address(builder, matrix, *index)))
        else:
            target.write((), values[2])
        return context.get_dummy_value()

    return types.none(stack, _INDEX, value), emit
