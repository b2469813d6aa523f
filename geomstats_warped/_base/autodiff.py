"""Attaching derivatives to NumPy code, so that neither autograd nor PyTorch looks inside it."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from autograd.builtins import SequenceBox
from autograd.tracer import getval, isbox

from geomstats_warped._base import tensors
from geomstats_warped._base.adapters import Pullback, for_autograd
from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.rows import Array

#: Takes the cotangent, the result and the arguments. It returns a gradient for each argument,
#: in any shape to which that broadcasts, or a function that computes the gradient if asked.
type Backward = Callable[..., Sequence[Array | Callable[[], Array]]]


class NoDerivativeError(NotImplementedError):
    """A traced value has reached code that has no derivative by it."""

    def __init__(self, argument: str, call: str = ""):
        super().__init__(argument, call)
        self.argument, self.call = argument, call

    def __str__(self) -> str:
        return (
            f"{self.call or 'This call'} has no derivative by {self.argument}; "
            "pass a value that is detached from the gradient."
        )


def is_traced(value: Any) -> bool:
    """Tell whether a framework wants the derivative by a value."""
    if type(value) is np.ndarray:
        return False
    return isbox(value) or (tensors.is_tensor(value) and tensors.has_derivative(value))


def detached(value: Any) -> Any:
    """Return a value that no framework follows."""
    return tensors.to_array(value) if tensors.is_tensor(value) else getval(value)


def differentiable(
    forward: Callable[..., Any],
    backward: Backward,
    *arguments: Any,
    keeping: Callable[..., tuple[Any, Any]] | None = None,
) -> Any:
    """Return ``forward(*arguments)``, with `backward` as its derivative.

    Under a trace, `keeping` stands in for `forward`. It gives the result, and what
    `backward` gets in place of the result.
    """
    if not any(map(is_traced, arguments)):
        return forward(*arguments)

    def pair(*arrays: Any) -> tuple[Any, Pullback]:
        result, kept = keeping(*arrays) if keeping else 2 * (forward(*arrays),)

        def pullback(cotangent: Array, positions: Sequence[int]) -> list[Array]:
            with np.errstate(all="ignore"):
                gradients = backward(np.asarray(cotangent), kept, *arrays)
                return [_sum_to(gradients[i], arrays[i]) for i in positions]

        return result, pullback

    if any(map(isbox, arguments)):
        return for_autograd.apply(pair, *arguments)
    from geomstats_warped._base.adapters import for_torch

    return for_torch.apply(pair, *arguments)


def _sum_to(gradient: Array | Callable[[], Array], argument: Any) -> Array:
    """Undo broadcasting, and the widening of a real argument to a complex one."""
    total, shape = np.asarray(gradient() if callable(gradient) else gradient), np.shape(argument)
    if total.dtype.kind == "c" and not np.iscomplexobj(argument):
        total = total.real
    if total.shape != shape:
        total = total.sum(axis=tuple(range(total.ndim - len(shape))))
        ones = tuple(axis for axis, length in enumerate(shape) if length == 1)
        total = np.asarray(total.sum(axis=ones, keepdims=True))
    # PyTorch adds to a gradient in place, so it must not be a view of the cotangent.
    return total if total.flags.owndata else total.copy()


def times(scalars: Array, gradients: Array) -> Array:
    """Multiply each item of a batch of gradients by its scalar."""
    return gradients * scalars.reshape(scalars.shape + (1,) * (gradients.ndim - scalars.ndim))


def root(squares: Any) -> Array:
    """Return square roots, with the derivative 0 at 0."""
    if isinstance(squares, (np.ndarray, float)):
        return np.sqrt(squares)
    return differentiable(
        lambda x: np.sqrt(detached(x), dtype=float),
        lambda cotangent, roots, _: [ratio(cotangent, 2 * roots)],
        squares,
    )


def _gathered(value: Any) -> Any:
    """Stack a nested list that holds traced values or tensors; leave all else as it is."""
    if type(value) is np.ndarray:
        if not (value.dtype.hasobject and value.ndim):
            return value
    elif not isinstance(value, (list, tuple, SequenceBox)):
        return value
    items = list(value)
    if set(map(type, items)) <= {float, int}:
        return value
    items = list(map(_gathered, items))
    models = tensors.among(*items)
    if not (models or any(map(isbox, items))):
        return value
    if len(shapes := {np.shape(detached(item)) for item in items}) > 1:
        raise ValueError(f"A list must hold items of one shape; got {shapes}.")
    stack = differentiable(
        lambda *own: np.array(list(map(detached, own))) * np.float64(1),
        lambda cotangent, *_: list(cotangent),
        *items,
    )
    return tensors.like(models, stack) if models else stack


def any_framework[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function answer tensors with tensors, and take lists of traced values."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if tensors.is_compiling():
            return sys.modules["torch"].compiler.disable(call)(*args, **kwargs)
        args = tuple(map(_gathered, args))
        kwargs = kwargs and {name: _gathered(value) for name, value in kwargs.items()}
        try:
            result = function(*args, **kwargs)
        except NoDerivativeError as error:
            error.call = function.__name__
            raise
        models = tensors.among(*args, *kwargs.values())
        return tensors.like(models, result) if models else result

    return call  # type: ignore[return-value]


def methods_in_any_framework[Class: type](cls: Class) -> Class:
    """Apply `any_framework` to the public methods that a class defines."""
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(cls, name, any_framework(method))
    return cls
