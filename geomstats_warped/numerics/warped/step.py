"""Taking a Newton step: the new momenta, the new gaps, and the error that is left."""

import math
from typing import Any

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.matrix import few
from geomstats_warped.numerics.warped.newton import Newton, dot, row, speed_after
from geomstats_warped.numerics.warped.route import GAP_NOISE, Route, outer_peaks

#: A step changes a momentum by at most this factor.
MAX_FACTOR = 1e3
#: Steps below this are taken linearly, which meets the constraints exactly.
LINEAR = 0.1


@compiled(forceinline=True)
def _predict_stop(stop: Any, skew: float, damping: float) -> float:
    """Set the gap and the wait of a stop after the step; return the error left in its speed.

    `skew` is the step's product with the skews of the stop.
    """
    before, fall = math.sqrt(stop.gap), speed_after(stop, stop.extra_time)[0]
    after, moving, error = before - fall, fall / stop.give if stop.give > 0 else 0.0, 0.0
    if stop.decay > 0:
        if fall > before / 2:
            # The difference would lose a speed that decays by many digits.
            after = before * math.exp(-stop.decay * stop.extra_time)
        moving, stop.wait = stop.extra_time, stop.extra_time if stop.gap <= GAP_NOISE else 0.0
    elif after == 0:
        stop.wait = stop.extra_time - moving
    if stop.compliance == 0:
        # At a turning point, other shares change the time that the legs take.
        stop.wait -= skew / 2 if after == 0 else 0.0
        error = stop.give * abs(skew) if stop.is_peak and stop.wait <= 0 else 0.0
    gap = max(0.0, after**2 + stop.compliance * skew) if after > 0 else 0.0
    stop.next_gap = stop.gap + damping * (gap - stop.gap) if damping < 1 else gap
    if -moving > stop.time / 4 + 1e-50:
        # A speed that is far too low may grow by little at a time.
        return 1.0
    return max(error, abs(fall * moving) / (stop.time + abs(moving) + 1e-300))


@compiled(forceinline=True)
def predict(route: Route, newton: Newton, damping: float) -> float:
    """Predict every stop, and return the largest error that the step leaves."""
    error = 0.0
    for j in few(route.path.n_stops):
        stop = route.stops[j]
        stop.next_gap, stop.wait = stop.gap, 0.0
        if stop.is_limit:
            own = _predict_stop(stop, dot(row(route.skews, j), newton.step), damping)
            if stop.is_peak and (stop.is_resolved or abs(stop.next_gap - stop.gap) > 4 * GAP_NOISE):
                error = max(error, own)
    return error


@compiled(forceinline=True)
def _factor(route: Route, q: int, step: float, length: float) -> float:
    """Return the factor on c_q² for a step.

    A fibre that hardly moves the times needs c = d/T, however far off it is. It may grow
    until the room that it takes from a stop costs a part of what it gains.
    """
    wanted = math.sqrt(route.squares[q]) * route.dists[q]
    if abs(step) < LINEAR or route.hessian[q, q] > max(wanted, route.swept[q]):
        return max(1 + step, 1 / 4)
    if step < 0:
        swept = route.swept[q]
        for j in few(route.path.n_stops):
            swept += route.stops[j].extra_time * route.shares[j, q]
        least = max(min(wanted / swept, 1 / 2), 1 / MAX_FACTOR) if swept > 0 else 1 / 2
        return max((2 + 2 * step) / max(2 + step, 1.0), least) ** 2
    factor = 1 / max(1 - step / 2, 1 / MAX_FACTOR) ** 2
    for j in few(route.path.n_stops):
        if route.stops[j].is_limit:
            spare = route.stops[j].next_gap / 4 + LINEAR * wanted / length
            factor = min(factor, 1 + step + spare / route.shares[j, q])
    return factor


@compiled(forceinline=True)
def take(route: Route, newton: Newton, damping: float, length: float) -> float:
    """Move the momenta and the gaps, and return the length that they then give."""
    gain, path = 0.0, route.path
    for q in few(newton.step.rows):
        factor = _factor(route, q, damping * newton.step[q], length)
        route.squares[q] = max(route.squares[q] * factor, 1e-300 if route.dists[q] else 0.0)
        gain += newton.residual[q] * newton.rest[q] / 4
    path.gap = np.inf
    for j in few(path.n_stops):
        stop = route.stops[j]
        gain += stop.wait * stop.gap / 4
        stop.gap = stop.next_gap
        path.gap = min(path.gap, stop.gap) if stop.is_limit else path.gap
    if path.n_peaks > 1:
        first, last = outer_peaks(route)
        path.first_gap, path.last_gap = first.gap, last.gap
    if 0 < path.highest < path.n_stops - 1:
        # An inner peak moves with the step, and so may stay highest by its square.
        path.inner_gap = min(
            route.stops[path.highest].gap - path.gap, dot(newton.step, newton.step)
        )
    return length + gain
