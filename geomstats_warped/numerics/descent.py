"""Limited-memory BFGS on a geometry, for many independent problems at once.

Orthonormal coordinates at nearby points stand in for parallel transport. The
error of that is of the order of the gradient, so it fades at a minimum.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, dot, norm, put, ratio, rows_of, take

#: Steps remembered.
HISTORY = 10
#: A rise of the objective by this fraction may be rounding, so it rejects no step.
NOISE = 1e-11
#: A problem has stalled once so many steps in a row were rejected.
MAX_REJECTIONS = 25


class Slope(NamedTuple):
    """An objective's values and minus its gradients, as tangent vectors.

    A first step is `compliance` times that vector, and none is longer than `reach`.
    """

    value: Array
    downhill: Array
    compliance: Array
    reach: Array


class Descent(NamedTuple):
    """Where each problem ended, with its value, gradient norm and number of steps."""

    points: Array
    value: Array
    gradient_norm: Array
    n_iter: Array


#: Takes the state of some problems' points, and the numbers of those problems.
Objective: TypeAlias = Callable[[State, Array], Slope]


def _direction(
    downhill: Array, compliance: Array, steps: list[Array], changes: list[Array]
) -> Array:
    """Apply the two-loop recursion. A pair of zeros has no effect."""
    result, loops = downhill.copy(), []
    for step, change in zip(steps[::-1], changes[::-1], strict=True):
        inverse = ratio(np.ones(len(step)), dot(step, change))
        loops.append((step, change, inverse, inverse * dot(step, result)))
        result -= loops[-1][3][:, None] * change
    result *= compliance[:, None]
    for step, change, inverse, alpha in loops[::-1]:
        result += (alpha - inverse * dot(change, result))[:, None] * step
    return result


def minimize(
    geometry: Geometry, objective: Objective, start: Array, tol: float, max_iter: int
) -> Descent:
    """Descend until each gradient norm is at most `tol`; the caller checks that."""
    points, rows = start.copy(), np.arange(len(start))
    state = geometry.prepare(points)
    value, downhill, compliance, reach = objective(state, rows)
    downhill = geometry.whiten(state, downhill)
    result = Descent(points, value.copy(), norm(downhill), np.zeros(len(rows), int))
    rejections = np.zeros(len(rows), int)
    steps: list[Array] = []
    changes: list[Array] = []
    for _ in range(max_iter):
        going = np.flatnonzero((norm(downhill) > tol) & (rejections < MAX_REJECTIONS))
        if len(going) < len(rows):
            if not going.size:
                break
            rows, value, downhill, compliance, reach, rejections = take(
                (rows, value, downhill, compliance, reach, rejections), going
            )
            steps, changes = [s[going] for s in steps], [c[going] for c in changes]
        step = _direction(downhill, compliance, steps, changes)
        step *= (np.minimum(1.0, reach / norm(step)) * 0.25**rejections)[:, None]
        with rows_of(rows):
            state = geometry.prepare(points[rows])
            trial = geometry.exp(state, geometry.unwhiten(state, step))
            state = geometry.prepare(trial)
        slope = objective(state, rows)
        found = geometry.whiten(state, slope.downhill)

        better = slope.value <= value + NOISE * np.abs(value)
        change = downhill - found
        convex = better & (dot(step, change) > 0)
        steps = [*steps[1 - HISTORY :], step * convex[:, None]]
        changes = [*changes[1 - HISTORY :], np.where(convex[:, None], change, 0.0)]
        compliance = np.where(
            convex, dot(step, change) / dot(change, change), compliance * (1 + better)
        )
        rejections = np.where(better, 0, rejections + 1)
        value, downhill = (
            np.where(better, slope.value, value),
            np.where(better[:, None], found, downhill),
        )
        reach = np.where(better, slope.reach, reach)
        points[rows[better]] = trial[better]
        put(result[1:], rows, (value, norm(downhill), result.n_iter[rows] + 1))
    return result
