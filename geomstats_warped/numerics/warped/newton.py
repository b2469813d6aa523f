"""One Newton step for the momenta of a route, with the constraints V ≤ 1.

The step multiplies c_q² by 1 + ε_q. Near peak j the path may spend an extra time Λ_j.
That lowers its vertical speed y_j at the peak by give_j·Λ_j, until it is zero; the rest
of Λ_j is waiting. At a smooth peak the speed decays exponentially instead. With the
shares m_j at the peak, the step solves

    H ε + Σ Λ_j m_j = c·d − swept,        m_j·ε = y_j² − y_j(Λ_j)².

These are the equations of a convex function of Λ. Vectors here are whitened by H.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.matrix import Matrix, few, rows
from geomstats_warped.numerics.warped.route import Route
from geomstats_warped.numerics.warped.tables import Tables, evaluate, locate

#: Peaks that wait share their time by Newton's method, which this ridge keeps regular.
RIDGE = 1e-8
#: The times are found when a pass moves them by this share of the length.
SETTLED = 1e-14
#: Below the first exponent, an exponential is linear to rounding. Above the second, a
#: speed has grown from the least to 1, or has vanished.
LINEAR, MAX_EXPONENT = 1e-8, 50.0
#: A shorter wait, in units of the decay, adds nothing that matters to the Hessian.
LONG_WAIT = 0.1
#: These reach Lambert's function to rounding.
LAMBERT_STEPS = 5
#: A line search ends at this share of its first slope.
LINE_SHARE = 1e-3
#: Bisection alone reaches rounding in so many steps.
MAX_LINE_STEPS = 80
#: Times take up to so many passes for each fibre to settle. Peaks that are alike trade time
#: without end, in long steps that unsettle the rest, so the closing passes take plain steps.
PASSES, CLOSING_PASSES = 20, 4


class Newton(NamedTuple):
    """The factor of H, the shares of each stop, and vectors; all whitened but `step`."""

    factor: Matrix
    normals: Matrix
    residual: Matrix
    rest: Matrix
    step: Matrix
    #: Room for the joint step of several peaks.
    system: Matrix
    pull: Matrix


@compiled(forceinline=True)
def _forward(factor: Matrix, vector: Matrix) -> None:
    """Multiply by the inverse of a lower triangle."""
    for q in few(factor.rows):
        for k in few(q):
            vector[q] -= factor[q, k] * vector[k]
        vector[q] /= factor[q, q]


@compiled(forceinline=True)
def _backward(factor: Matrix, vector: Matrix) -> None:
    """Multiply by the inverse of the transpose of a lower triangle."""
    for q in range(factor.rows - 1, -1, -1):
        for k in range(q + 1, factor.rows):
            vector[q] -= factor[k, q] * vector[k]
        vector[q] /= factor[q, q]


@compiled(forceinline=True)
def dot(left: Matrix, right: Matrix) -> float:
    """Return the product of two vectors."""
    result = 0.0
    for q in few(left.rows):
        result += left[q] * right[q]
    return result


@compiled(forceinline=True)
def row(matrix: Matrix, j: int) -> Matrix:
    """Return a row as a vector."""
    return rows(matrix, j, 1).T


@compiled
def speed_after(stop: Any, extra_time: float) -> tuple[float, float]:
    """Return by how much an extra time lowers the speed at a stop, and the rate of that."""
    before = math.sqrt(stop.gap)
    fall = min(stop.give * extra_time, before)
    rate = stop.give if fall < before else 0.0
    if stop.decay > 0:
        slow_fall = -before * math.expm1(min(-stop.decay * extra_time, MAX_EXPONENT))
        if slow_fall < fall:
            return slow_fall, stop.decay * (before - slow_fall)
    return fall, rate


@compiled(forceinline=True)
def _closing(stop: Any, extra_time: float) -> tuple[float, float]:
    """Return by how much an extra time lowers the gap of a stop, and the rate of that."""
    before, (fall, rate) = math.sqrt(stop.gap), speed_after(stop, extra_time)
    return fall * (2 * before - fall), 2 * rate * (before - fall)


@compiled(forceinline=True)
def _smooth_time(stop: Any, push: float, coupling: float) -> float:
    """Solve gap·(1 − exp(−2·decay·Λ)) + coupling·Λ = push, by Lambert's function."""
    closed, rate = (push - stop.gap) / coupling, 2 * stop.decay
    scale = math.log(rate * stop.gap / coupling)
    x = scale - rate * closed
    if x < -MAX_EXPONENT:
        return closed
    w = x if x > 1 else math.exp(x) / 2
    for _ in range(LAMBERT_STEPS):
        w = w / (1 + w) * (1 + x - math.log(w))
    return closed + w / rate if w < 1 else (scale - math.log(w)) / rate


@compiled(forceinline=True)
def _spend(route: Route, newton: Newton, j: int, change: float) -> None:
    route.stops[j].extra_time += change
    for q in few(newton.rest.rows):
        newton.rest[q] -= change * newton.normals[j, q]


@compiled(forceinline=True)
def _settle(route: Route, newton: Newton, j: int) -> float:
    """Solve the equation of one stop, which is a quadratic; return the change of its time."""
    stop, coupling = route.stops[j], dot(row(newton.normals, j), row(newton.normals, j))
    speed, push = math.sqrt(stop.gap), dot(row(newton.normals, j), newton.rest)
    push += coupling * stop.extra_time
    if (push - stop.gap) * stop.give >= coupling * speed and coupling > 0:
        time = (push - stop.gap) / coupling
    else:
        linear = 2 * speed * stop.give + coupling + 1e-300
        time = 2 * push / (linear + math.sqrt(max(0.0, linear**2 - 4 * stop.give**2 * push)))
    if stop.decay > 0 and coupling > 0 and abs(stop.decay * time) > LINEAR:
        time = max(time, _smooth_time(stop, push, coupling))
    change = time - stop.extra_time
    _spend(route, newton, j, change)
    return abs(change)


@compiled
def _joint_step(route: Route, newton: Newton, most: float) -> None:
    """Move all times by at most `most` Newton steps, towards the minimum on that line."""
    stops, normals, system, pull = route.stops, newton.normals, newton.system, newton.pull
    count = pull.rows
    for q in few(count):
        pull[q] = 0.0
        for k in few(q + 1):
            system[q, k] = 1.0 if k == q else 0.0
    for j in few(route.path.n_stops):
        stop = stops[j]
        if stop.is_limit:
            closing, slope = _closing(stop, stop.extra_time)
            stop.weight = 1 / (slope + RIDGE * dot(row(normals, j), row(normals, j)) + 1e-300)
            stop.change = (dot(row(normals, j), newton.rest) - closing) * stop.weight
            for q in few(count):
                pull[q] += stop.change * normals[j, q]
                for k in few(q + 1):
                    system[q, k] += stop.weight * normals[j, q] * normals[j, k]
    dense.cholesky_by_loops(system)
    _forward(system, pull)
    _backward(system, pull)
    for j in few(route.path.n_stops):
        if stops[j].is_limit:
            stops[j].change -= stops[j].weight * dot(row(normals, j), pull)

    t = min(_line_minimum(route, newton, dot(pull, pull)), most)
    for j in few(route.path.n_stops):
        if stops[j].is_limit and t > 0:
            _spend(route, newton, j, t * stops[j].change)


@compiled
def _line_minimum(route: Route, newton: Newton, curvature: float) -> float:
    """Return the best multiple of the changes. Bisection backs up Newton's method."""
    stops, normals = route.stops, newton.normals
    t, low, high, start = 0.0, 0.0, np.inf, 0.0
    for count in range(MAX_LINE_STEPS):
        first, second = t * curvature, curvature + 1e-300
        for j in few(route.path.n_stops):
            stop = stops[j]
            if stop.is_limit:
                closing, slope = _closing(stop, stop.extra_time + t * stop.change)
                first += stop.change * (closing - dot(row(normals, j), newton.rest))
                second += stop.change**2 * slope
        start = first if t == 0 else start
        if not abs(first) > -LINE_SHARE * start or not start < 0:
            break
        low, high = (t, high) if first < 0 else (low, t)
        t = min(t - first / second, 1 + t / LINE_SHARE)
        if not low < t < high or (count % 2 == 0 and high < np.inf):
            t = (low + high) / 2
    return t


@compiled
def solve_step(route: Route, newton: Newton) -> None:
    """Find the step and the extra times."""
    path, stops, count = route.path, route.stops, newton.step.rows
    length = swept = 0.0
    for q in few(count):
        length += math.sqrt(route.squares[q]) * route.dists[q]
        swept += route.swept[q]
    # A turning point that is held takes back what the route runs too far.
    kept = length / swept if stops[path.highest].give == 0 and swept > length else 1.0
    for q in few(count):
        wanted = math.sqrt(route.squares[q]) * route.dists[q]
        newton.residual[q] = wanted - route.swept[q]
        for k in few(q + 1):
            newton.factor[q, k] = route.hessian[q, k] / 2
        # The larger term keeps ε above −1 where a fibre runs much too far.
        own = max(wanted / 2, kept * route.swept[q] - wanted / 2)
        newton.factor[q, q] = max(newton.factor[q, q], 0.0) + own + 1e-300
    dense.cholesky_by_loops(newton.factor)
    _forward(newton.factor, newton.residual)
    for q in few(count):
        newton.rest[q] = newton.residual[q]
    for j in few(path.n_stops):
        stop = stops[j]
        # With several fibres, the step may tilt a route that only rises or only falls.
        stop.is_limit = stop.is_peak or (count > 1 and path.n_stops == 2)
        stop.extra_time = stop.decay = 0.0
        if stop.is_peak and stop.is_smooth:
            stop.decay = stop.give / math.sqrt(stop.gap)
        if stop.is_limit:
            for q in few(count):
                newton.normals[j, q] = route.shares[j, q] + stop.compliance * route.skews[j, q]
            _forward(newton.factor, row(newton.normals, j))

    for done in range(PASSES * count):
        if done:
            _joint_step(route, newton, np.inf if done < PASSES * count - CLOSING_PASSES else 1.0)
        _settle(route, newton, path.highest)
        moved = 0.0
        for j in few(path.n_stops):
            if stops[j].is_limit and j != path.highest:
                moved += _settle(route, newton, j)
        if not moved > SETTLED * length:
            break
    for q in few(count):
        newton.step[q] = newton.rest[q]
    _backward(newton.factor, newton.step)


@compiled
def add_waiting(tables: Tables, route: Route, newton: Newton) -> bool:
    """Correct the equations for the waiting that their solution has; tell if there was any.

    A path waits at the peak itself, and not near it; and a smooth peak moves with the momenta.
    """
    found, tilt = False, newton.pull
    for j in few(route.path.n_stops):
        stop, is_inner = route.stops[j], 0 < j < route.path.n_stops - 1
        if (
            stop.compliance > 0
            and not is_inner
            and stop.give * stop.extra_time > math.sqrt(stop.gap)
        ):
            found, stop.compliance = True, 0.0
        elif is_inner and stop.decay * stop.extra_time > LONG_WAIT:
            found, place = True, locate(tables, stop.level, 0.0)
            for q in few(tilt.rows):
                tilt[q] = route.squares[q] * evaluate(tables, place, q + 1)[2]
                for k in few(q + 1):
                    route.hessian[q, k] += stop.extra_time * tilt[q] * tilt[k] / stop.bend
    return found
