"""A numba type that holds eight floats, so that code for one problem solves eight.

Arithmetic, comparisons and `math` functions act on each lane alone. A comparison
gives a mask, which cannot steer an ``if``: choose with `where`, and skip work with
`any_lane`. Both take plain booleans too, so the same code compiles for floats.
Lanes may also be the nodes of one quadrature, which `total` adds up.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

#: One AVX-512 register. For other processors LLVM splits it into narrower ones.
WIDTH = 8

#: In annotations: lanes or a float, and a mask or a boolean.
type Real = Any
type Mask = Any


class _Pack(types.Type):
    """`WIDTH` values of one kind. A single value of that kind converts to it."""

    def __init__(self, name: str, scalar: Any, machine_type: Any):
        super().__init__(name)
        self.scalar, self.vector = scalar, ir.VectorType(machine_type, WIDTH)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        kinds = types.Boolean if self.scalar == types.boolean else (types.Float, types.Integer)
        return Conversion.safe if isinstance(other, kinds) else None


lanes = _Pack("lanes", types.float64, ir.DoubleType())
mask = _Pack("mask", types.boolean, ir.IntType(1))
POSITIONS = [ir.IntType(32)(lane) for lane in range(WIDTH)]


@register_model(_Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: _Pack):
        super().__init__(manager, pack, pack.vector)


@lower_cast(types.Boolean, _Pack)
@lower_cast(types.Number, _Pack)
def _broadcast(context: Any, builder: Any, source: Any, pack: _Pack, value: Any) -> Any:
    value = context.cast(builder, value, source, pack.scalar)
    first = builder.insert_element(pack.vector(None), value, POSITIONS[0])
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(function: Any, result: _Pack, operands: list[_Pack], emit: Callable[..., Any]) -> None:
    """Teach numba `function`, wherever one of its arguments is a pack."""

    def typer(first: Any, second: Any = None) -> Any:
        given = [first] if second is None else [first, second]
        return result(*operands) if operands[0] in given and len(given) == len(operands) else None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, *operands)(lambda _, builder, __, values: emit(builder, *values))


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*values)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _extreme(sign: str) -> Callable[..., Any]:
    """Like Python's `max` and `min`, keep the first argument if either is NaN."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, b, a), b, a)


def _vector_function(name: str) -> Callable[..., Any]:
    return lambda builder, *values: _call(builder, f"llvm.{name}.v{WIDTH}f64", *values)


def _lane_by_lane(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        for lane in POSITIONS:
            result = _call(builder, name, builder.extract_element(value, lane))
            value = builder.insert_element(value, result, lane)
        return value

    return emit


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), lanes, [lanes, lanes], _instruction(_code))
for _name, _code in {"and_": "and_", "iand": "and_", "or_": "or_", "ior": "or_"}.items():
    _define(getattr(operator, _name), mask, [mask, mask], _instruction(_code))
for _name, _code in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), mask, [lanes, lanes], _comparison(_code))
for _name in ("exp", "expm1", "log", "log1p"):
    _define(getattr(math, _name), lanes, [lanes], _lane_by_lane(_name))
_define(operator.neg, lanes, [lanes], _instruction("fneg"))
_define(operator.invert, mask, [mask], _instruction("not_"))
_define(max, lanes, [lanes, lanes], _extreme(">"))
_define(min, lanes, [lanes, lanes], _extreme("<"))
_define(abs, lanes, [lanes], _vector_function("fabs"))
_define(math.sqrt, lanes, [lanes], _vector_function("sqrt"))
_define(np.ceil, lanes, [lanes], _vector_function("ceil"))
_define(np.floor, lanes, [lanes], _vector_function("floor"))
_define(math.copysign, lanes, [lanes, lanes], _vector_function("copysign"))


@intrinsic
def where(context: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """Return `chosen` in the lanes where `condition` holds, and `other` in the rest."""
    kind = lanes if condition == mask or lanes in (chosen, other) else types.float64
    return kind(condition, kind, kind), lambda _, builder, __, values: builder.select(*values)


@intrinsic
def any_lane(context: Any, condition: Any) -> Any:
    """Tell whether `condition` holds in some lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if condition != mask:
            return values[0]
        return cgutils.is_not_null(builder, builder.bitcast(values[0], ir.IntType(WIDTH)))

    return types.boolean(condition), emit


@intrinsic
def total(context: Any, value: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pack, width = values[0], WIDTH
        while width > 1:
            width //= 2
            index = ir.VectorType(ir.IntType(32), width)
            halves = (index(POSITIONS[first : first + width]) for first in (0, width))
            pack = builder.fadd(*(builder.shuffle_vector(pack, pack, half) for half in halves))
        return builder.extract_element(pack, POSITIONS[0])

    return types.float64(lanes), emit


@intrinsic
def lane(context: Any, value: Any, position: Any) -> Any:
    """Return the number in one lane."""
    signature = types.float64(lanes, types.intp)
    return signature, lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def gather(context: Any, array: Any, index: Any, offset: Any) -> Any:
    """Return entry `index` + `offset` of a contiguous array; `index` is a float or lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, integer = context.make_array(array)(context, builder, values[0]).data, ir.IntType(32)

        def read(position: Any) -> Any:
            return builder.load(builder.gep(builder.gep(data, [position]), [values[2]]))

        if index != lanes:
            return read(builder.fptosi(values[1], integer))
        positions, pack = builder.fptosi(values[1], ir.VectorType(integer, WIDTH)), values[1]
        for own in POSITIONS:
            pack = builder.insert_element(pack, read(builder.extract_element(positions, own)), own)
        return pack

    return index(array, index, types.intp), emit
