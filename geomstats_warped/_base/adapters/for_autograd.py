"""A pair as a primitive of autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from autograd.extend import defvjp_argnums, primitive
from autograd.tracer import isbox

from geomstats_warped._base.adapters import ONCE, Pair, Pullback
from geomstats_warped.numerics.rows import Array


def apply(pair: Pair, *arguments: Any) -> Any:
    """Return the result of a pair, traced."""
    return _exact(pair, [], *arguments)


@primitive
def _exact(pair: Pair, kept: list[Pullback], *arguments: Any) -> Any:
    result, pullback = pair(*arguments)
    kept.append(pullback)
    return result


def _backward(
    positions: Sequence[int], result: Any, inputs: tuple[Any, ...], keywords: Any
) -> Callable[[Array], list[Array]]:
    def pull(cotangent: Array) -> list[Array]:
        if any(map(isbox, (cotangent, *inputs))):
            raise NotImplementedError(ONCE)
        # autograd's complex gradients are the conjugates of ours and of PyTorch's.
        found = inputs[1][0](np.asarray(cotangent).conj(), [position - 2 for position in positions])
        return [gradient.conj() for gradient in found]

    return pull


defvjp_argnums(_exact, _backward)
