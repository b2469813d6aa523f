"""Attaching derivatives to NumPy code, so that autograd never looks inside it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from autograd.extend import defvjp_argnums, primitive
from autograd.tracer import isbox

from geomstats_warped.numerics.rows import Array

#: Takes the cotangent, then the arguments; returns a lazy gradient for each.
Backward = Callable[..., Sequence[Callable[[], Array]]]


def differentiable(forward: Callable[..., Any], backward: Backward, *arguments: Any) -> Any:
    """Return ``forward(*arguments)``, with `backward` as its derivative."""
    if any(map(isbox, arguments)):
        return _traced(forward, backward, *arguments)
    return forward(*arguments)


@primitive
def _traced(forward: Callable[..., Any], backward: Backward, *arguments: Any) -> Any:
    return forward(*arguments)


def _sum_to(gradient: Array, shape: tuple[int, ...]) -> Array:
    """Undo broadcasting."""
    gradient = gradient.sum(axis=tuple(range(gradient.ndim - len(shape))))
    ones = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return gradient.sum(axis=ones, keepdims=True)


def _pullback(
    positions: Sequence[int], result: Any, inputs: tuple[Any, ...], keywords: Any
) -> Callable[[Array], list[Array]]:
    _, backward, *arguments = inputs

    def pull(cotangent: Array) -> list[Array]:
        gradients = backward(cotangent, *arguments)
        return [_sum_to(gradients[i - 2](), np.shape(inputs[i])) for i in positions]

    return pull


defvjp_argnums(_traced, _pullback)
