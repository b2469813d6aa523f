"""Conjugate gradients, for a positive definite system in each row."""

from collections.abc import Callable

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.rows import Array

#: The relative residual at which a row stops, and the steps that suffice for a condition of 200.
TOLERANCE, MAX_STEPS = 1e-12, 200


def solve(
    operator: Callable[[Array], Array], inner: Callable[[Array, Array], Array], target: Array
) -> Array:
    """Return x with ``operator(x) = target``; the operator is symmetric under `inner`."""
    solution, residual, direction = np.zeros(target.shape), target, target
    square = inner(target, target)
    goal = TOLERANCE**2 * square
    for _ in range(MAX_STEPS):
        active = square > goal
        if not active.any():
            break
        image = operator(direction)
        bend = inner(direction, image)
        require(~active | (bend > 0), "the minimum is not strict, so it has no derivative")
        step = (active * ratio(square, bend))[:, None]
        solution, residual = solution + step * direction, residual - step * image
        square, previous = inner(residual, residual), square
        direction = residual + (active * ratio(square, previous))[:, None] * direction
    require(square <= goal, "the solve for the derivative did not converge", ConvergenceError)
    return solution
