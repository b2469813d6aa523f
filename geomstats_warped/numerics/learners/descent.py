"""Limited-memory BFGS on a geometry, for many independent problems at once.

Orthonormal coordinates at nearby points stand in for parallel transport. The
error of that is of the order of the gradient, so it fades at a minimum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import dot, generic_direction, norm
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, put, take

#: Steps remembered.
HISTORY = 10
#: A rise of the objective by this fraction may be rounding, so it rejects no step.
NOISE = 1e-11
#: A problem has stalled once so many steps in a row were rejected.
MAX_REJECTIONS = 25
#: A first step may go astray by this share of its reach, to break a symmetry that would
#: lead to a saddle. That is far above any tolerance, and below the error of a start.
JOLT = 1e-4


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
    converged: Array


#: Takes the state of some problems' points, and the numbers of those problems.
type Objective = Callable[[State, Array], Slope]


class _Secant(NamedTuple):
    """Steps, the changes of the gradient over them, and 1 / (step · change); or all zeros."""

    step: Array
    change: Array
    inverse: Array


def _direction(downhill: Array, compliance: Array, history: list[_Secant]) -> Array:
    """Apply the two-loop recursion. A secant of zeros has no effect."""
    result, alphas = downhill.copy(), []
    for step, change, inverse in reversed(history):
        alphas.append(inverse * dot(step, result))
        result -= alphas[-1][:, None] * change
    result *= compliance[:, None]
    for step, change, inverse in history:
        result += (alphas.pop() - inverse * dot(change, result))[:, None] * step
    return result


def minimize(
    geometry: Geometry,
    objective: Objective,
    start: Array,
    tol: float,
    max_iter: int,
    *,
    relative: bool = False,
    noise: Array | None = None,
    jolt: bool = False,
) -> Descent:
    """Descend until each gradient norm is within `tol`; the caller checks `converged`.

    If `relative`, `tol` is a share of the reach.
    A gradient norm below a problem's `noise` has converged too, once it stops falling.
    """
    points, rows = start.copy(), np.arange(len(start))
    noise = np.zeros(len(rows)) if noise is None else noise
    state = geometry.prepare(points)
    here = objective(state, rows)
    here = here._replace(downhill=geometry.whiten(state, here.downhill))
    slopes, rejections = norm(here.downhill), np.zeros(len(rows), int)
    converged = slopes <= tol * (here.reach if relative else 1.0)
    result = Descent(points, here.value.copy(), slopes, rejections.copy(), converged)
    unshaken = jolt & (here.reach > noise)
    history: list[_Secant] = []
    is_prepared = True
    for _ in range(max_iter):
        going = (unshaken | ~result.converged[rows]) & (rejections < MAX_REJECTIONS)
        if not going.all():
            if not going.any():
                break
            rows, here, rejections, unshaken = take((rows, here, rejections, unshaken), going)
            history, is_prepared = [take(secant, going) for secant in history], False
        step = _direction(here.downhill, here.compliance, history)
        step *= (np.fmin(1.0, here.reach / norm(step)) * 0.25**rejections)[:, None]
        if unshaken.any():
            step += np.outer(JOLT * unshaken * here.reach, generic_direction(step.shape[1]))
        with rows_of(rows):
            if not is_prepared:
                state = geometry.prepare(points[rows])
            trial = geometry.exp(state, geometry.unwhiten(state, step))
            state = geometry.prepare(trial)
        there = objective(state, rows)
        found = geometry.whiten(state, there.downhill)

        better = there.value <= here.value + (NOISE + JOLT * unshaken) * np.abs(here.value)
        change = here.downhill - found
        bend = dot(step, change)
        convex = better & (bend > 0)
        change, inverse = np.where(convex[:, None], change, 0.0), np.where(convex, 1 / bend, 0.0)
        history = [*history[1 - HISTORY :], _Secant(step * convex[:, None], change, inverse)]
        compliance = np.where(convex, bend / dot(change, change), here.compliance * (1 + better))
        rejections, unshaken = np.where(better, 0, rejections + 1), unshaken & ~better
        if is_prepared := bool(better.all()):
            here, points[rows] = Slope(there.value, found, compliance, there.reach), trial
        else:
            put(here, better, take(there._replace(downhill=found), better))
            here, points[rows[better]] = here._replace(compliance=compliance), trial[better]

        slopes = norm(here.downhill)
        is_noise = (slopes <= noise[rows]) & (slopes >= result.gradient_norm[rows] / 2)
        converged = is_noise | (slopes <= tol * (here.reach if relative else 1.0))
        put(result[1:], rows, (here.value, slopes, result.n_iter[rows] + 1, converged))
    return result
