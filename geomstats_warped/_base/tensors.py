"""PyTorch's tensors as arguments and as results. PyTorch is never imported first."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.rows import Array


def is_tensor(value: Any) -> bool:
    """Tell whether this is a tensor."""
    return bool(among(value))


def among(*values: Any) -> list[Any]:
    """Return the values that are tensors."""
    kind = getattr(sys.modules.get("torch"), "Tensor", None)
    return [value for value in values if isinstance(value, kind)] if kind else []


def is_compiling() -> bool:
    """Tell whether `torch.compile` is reading the caller. It cannot follow our code."""
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def has_derivative(tensor: Any) -> bool:
    """Tell whether PyTorch is following a tensor, in reverse or in forward mode."""
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def to_array(tensor: Any) -> Array:
    """Return the numbers of a tensor, from any device."""
    is_bfloat = tensor.dtype == sys.modules["torch"].bfloat16
    return (tensor.float() if is_bfloat else tensor).numpy(force=True)


def _is_inexact(tensor: Any) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def like(models: Sequence[Any], result: Any) -> Any:
    """Give the arrays of a result the device of some tensors, and their common precision."""
    torch = sys.modules["torch"]
    if isinstance(result, tuple):
        build: Callable[..., Any] = getattr(result, "_make", tuple)
        return build([like(models, part) for part in result])
    if callable(result):
        return lambda *args, **kwargs: like(models, result(*args, **kwargs))
    if isinstance(result, np.ndarray | np.generic):
        result = torch.from_numpy(np.asarray(result))
    if not is_tensor(result):
        return result
    kinds = [model.dtype.to_real() for model in models if _is_inexact(model)]
    if not (kinds and _is_inexact(result)):
        return result.to(models[0].device)
    kind = functools.reduce(torch.promote_types, kinds)
    cast = result.to(torch.promote_types(kind, torch.complex64) if result.is_complex() else kind)
    if cast is not result and cast.isinf().any() and (cast.isinf() != result.isinf()).any():
        raise OutOfRangeError(f"The result is out of the range of {cast.dtype}; pass float64.")
    return cast.to(models[0].device)


def gradients(function: Callable[[Any], Any], points: Any) -> list[Array]:
    """Return the gradient of a function of PyTorch at each flat point."""
    gradient = sys.modules["torch"].autograd.functional.jacobian
    rows = points.reshape(-1, points.shape[-1])
    return [to_array(gradient(function, row, strict=True)) for row in rows]
