"""A pair as a function of PyTorch. Only a traced tensor makes us import this."""

from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import torch

from geomstats_warped._base import tensors
from geomstats_warped._base.adapters import ONCE, Pair


def apply(pair: Pair, *arguments: Any) -> Any:
    """Return the result of a pair, as a traced tensor on the CPU."""
    return Exact.apply(SimpleNamespace(pair=pair), *arguments)


class Exact(torch.autograd.Function):
    """The forward half. `call` holds the pair, and then its pullback."""

    @staticmethod
    def forward(call: SimpleNamespace, *arguments: Any) -> Any:
        """Run the pair on arrays."""
        arrays = [tensors.to_array(a) if torch.is_tensor(a) else a for a in arguments]
        result, call.pullback = call.pair(*arrays)
        return torch.from_numpy(np.array(result))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Save the tensors, so that PyTorch notices if they change before the backward pass."""
        ctx.call = inputs[0]
        ctx.save_for_backward(*(a if torch.is_tensor(a) else None for a in inputs[1:]))

    @staticmethod
    def backward(ctx: Any, cotangent: Any) -> tuple[Any, ...]:
        """Return the gradients that are wanted."""
        wanted, saved = ctx.needs_input_grad[1:], ctx.saved_tensors
        ctx.call.positions = [position for position, needed in enumerate(wanted) if needed]
        found = iter(Gradients.apply(ctx.call, cotangent, *saved))
        return None, *(next(found) if needed else None for needed in wanted)


class Gradients(torch.autograd.Function):
    """The backward half. As a function of its own, it can refuse a second derivative."""

    @staticmethod
    def forward(call: SimpleNamespace, cotangent: Any, *arguments: Any) -> tuple[Any, ...]:
        """Run the pullback on arrays."""
        gradients = call.pullback(tensors.to_array(cotangent), call.positions)
        return tuple(
            torch.from_numpy(gradient).to(arguments[position])
            for position, gradient in zip(call.positions, gradients, strict=True)
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Save nothing."""

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> NoReturn:
        """Refuse."""
        raise NotImplementedError(ONCE)
