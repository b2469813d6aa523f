"""From a route to the nearest geodesic.

The derivative of a route's length by its depth in r is the *kink*: the angle by which
the path bends at its turning point. It is negative while going deeper helps. A secant
method with a bracket finds where it rises through zero, for each side in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled, inlined
from geomstats_warped.numerics.compiled.matrix import Matrix, few
from geomstats_warped.numerics.warped import momenta
from geomstats_warped.numerics.warped.integrals import LENGTH_TAIL, ROUGH_TAIL, VELOCITY_TAIL
from geomstats_warped.numerics.warped.momenta import Aim
from geomstats_warped.numerics.warped.route import ABOVE, APEX, BELOW, FAILED, OUTSIDE, SOLVED
from geomstats_warped.numerics.warped.solver import Solver, depth_of, end_of, move, speed_at
from geomstats_warped.numerics.warped.tables import RATE, evaluate, locate, stride_at, value

#: Routes end this far inside the table.
EDGE = 1 / 128
#: Before there is a bracket, a step grows by this factor at most, or to a part of a stride.
#: Below a small kink that part shrinks, or a slope made of rounding could leave the valley.
MAX_GROWTH, SMALL_KINK = 3.0, 1e-3
#: Next to a pole, kinks fade into the rounding of the table. A small one is followed
#: in short steps, so that its root is met first; at the last depth it counts as zero.
FINE_KINK, MAX_FINE_STEP = 1e-5, 3.0
#: A bracket this narrow, relative to its depth, is rounding.
NARROW = 1e-15
#: At an apex, the time waited and the rate dr/ds are below this share of the length.
VANISHING = 1e-11
#: A guess takes β to fall at least this fast, since a slow fall seldom lasts.
MIN_FALL = 0.25
#: Each trial on one side reopens the bracket of the other, so their counts multiply.
MAX_ITERATIONS = 2000


class Accuracy(NamedTuple):
    """Where a solver stops: at a kink, or when a share `gain` of the length is left."""

    kink: float
    gain: float
    aim: Aim


#: The length is stationary, so it errs by the square of what the velocity does, and the
#: last gain can be predicted to a few percent.
FOR_LENGTH = Accuracy(2e-7, 2e-12, Aim(1e-9, LENGTH_TAIL, True))
FOR_VELOCITY = Accuracy(2e-13, 0.0, Aim(1e-13, VELOCITY_TAIL, True))
#: Iterations are rough until the next kink should be this small, or so many are spent.
ROUGH_KINK, MAX_ROUGH = 2e-5, 10
ROUGH = Aim(2e-5, ROUGH_TAIL, True, 0.03)


class Bracket(NamedTuple):
    """The next depth to try, and its bounds; the last trial; and the last two steps."""

    depth: float
    shallow: float
    deep: float
    last_angle: float
    last_kink: float
    step: float
    step_before: float
    #: The kink that the secant method should find next.
    forecast: float
    #: Whether the last step is the secant method's own.
    is_secant: bool


@compiled(forceinline=True)
def _open(depth: float) -> Bracket:
    return Bracket(depth, -1.0, np.inf, 0.0, 0.0, np.inf, np.inf, np.inf, False)


@compiled(forceinline=True)
def _reopen(bracket: Bracket) -> Bracket:
    """Forget the bounds, which rough kinks may have got wrong."""
    return Bracket(bracket.depth, -1.0, np.inf, *bracket[3:])


@compiled(forceinline=True)
def room(solver: Solver, side: float) -> float:
    """Return the greatest depth on one side."""
    tables, path = solver.tables, solver.route.path
    if side == BELOW:
        return path.start - tables.low - EDGE
    return tables.high - path.start - path.width - EDGE


@compiled(forceinline=True)
def _angle(depth: float) -> float:
    """Return tan(ψ/2), where sin ψ = exp(−depth). Kinks are nearly linear in it."""
    fall = -math.expm1(-depth)
    sine = 1 - fall if depth < 1 else math.exp(-depth)
    return sine / (1 + math.sqrt(fall * (1 + sine)))


@compiled(forceinline=True)
def _depth(angle: float) -> float:
    """Undo `_angle`."""
    return math.log1p(max(1 - angle, 0.0) ** 2 / (2 * angle)) if angle > 0 else np.inf


@compiled
def _advance(bracket: Bracket, kink: float, most: float, stride: float, pace: float) -> Bracket:
    """Take in the kink at the depth that was tried. At the end, that depth stays.

    `pace` is a first guess at how fast the kink grows with the angle ψ.
    """
    depth, shallow, deep = bracket.depth, bracket.shallow, bracket.deep
    shallow, deep = (depth, deep) if kink < 0 else (shallow, depth)
    angle, longest = _angle(depth), stride / 4
    slope, forecast = -(2 * pace + abs(kink) / angle) / (1 + angle**2), abs(kink) / 10
    if bracket.step < np.inf:
        slope = (kink - bracket.last_kink) / (angle - bracket.last_angle)
        longest = max(longest * min(1.0, abs(kink) / SMALL_KINK), MAX_GROWTH * bracket.step)
        forecast = abs(kink * bracket.last_kink)
    target = secant = _depth(angle - kink / slope) if slope < 0 else math.copysign(np.inf, -kink)
    if shallow < 0 or deep == np.inf:
        longest = min(longest, MAX_FINE_STEP) if abs(kink) < SMALL_KINK else longest
        least = 4 * NARROW * depth + 1e-32
        if not least < abs(target - depth) < longest:
            target = depth - math.copysign(min(max(abs(target - depth), least), longest), kink)
        target = min(max(target, 0.0), most)
    elif deep - shallow <= NARROW * deep:
        target = depth
    elif not (shallow < target < deep and abs(target - depth) < bracket.step_before / 2):
        target = (math.sqrt(shallow) + math.sqrt(deep)) ** 2 / 4
    step, is_secant = abs(target - depth), target == secant and bracket.step < np.inf
    return Bracket(target, shallow, deep, angle, kink, step, bracket.step, forecast, is_secant)


@compiled
def _kink(solver: Solver, side: float) -> float:
    """Return the kink on one side."""
    end, depth = solver.route.stops[end_of(solver.route, side)], depth_of(solver.route.path, side)
    if not end.is_peak:
        return 2 * speed_at(solver, side, depth)
    rate = value(solver.tables, locate(solver.tables, end.level, 0.0), RATE)
    return 2 * math.sqrt(end.gap) - side * end.slope * end.wait / (2 * rate)


@compiled(forceinline=True)
def _next(solver: Solver, bracket: Bracket, side: float, accuracy: Accuracy) -> Bracket:
    """Return the bracket of the next depth on one side, which is this one if it is good."""
    end, tables, depth = (
        solver.route.stops[end_of(solver.route, side)],
        solver.tables,
        bracket.depth,
    )
    if depth == 0 and not (end.is_peak and end.wait != 0):
        return bracket
    kink = _kink(solver, side)
    if abs(kink) <= accuracy.kink or (kink > 0 and depth == 0):
        return bracket
    stride = stride_at(tables, end.level, 0.0)
    # Each of the two legs turns the more, the more nearly level it leaves its end.
    legs = 1 + math.sqrt((depth + 1e-300) / (depth + solver.route.path.width + 1e-300))
    pace = legs * math.sqrt(max(abs(end.slope) / 2, MIN_FALL))
    after = _advance(bracket, kink, room(solver, side), stride, pace)
    if abs(kink) < FINE_KINK and after.is_secant:
        path, rate = solver.route.path, value(tables, locate(tables, end.level, 0.0), RATE)
        gain = abs(kink) * after.step * rate / 2
        if gain < accuracy.gain * path.length:
            path.length -= gain
            return bracket
    return after


@compiled
def _is_at_edge(solver: Solver, level: float) -> bool:
    """Tell whether a level is within rounding of a finite end of r.

    There β is flat to rounding whatever its slope in r, which looks like a valley.
    """
    tables, path = solver.tables, solver.route.path
    rate = value(tables, locate(tables, level, 0.0), RATE)
    lower = value(tables, locate(tables, path.start, 0.0), RATE)
    upper = value(tables, locate(tables, path.start, path.width), RATE)
    return rate < min(VANISHING * path.length, FINE_KINK * max(lower, upper))


@compiled
def _status(solver: Solver, tolerance: float) -> int:
    """Tell a geodesic from a path that the end of the table holds back."""
    tables, path, status = solver.tables, solver.route.path, SOLVED
    for side in (BELOW, ABOVE):
        kink = _kink(solver, side) if depth_of(path, side) == room(solver, side) else 0.0
        if kink < -tolerance:
            end = solver.route.stops[end_of(solver.route, side)]
            rate = value(tables, locate(tables, end.level, 0.0), RATE)
            if end.wait + rate > VANISHING * path.length:
                return OUTSIDE
            status = APEX if kink < -FINE_KINK else status
    for j in few(path.n_stops):
        stop = solver.route.stops[j]
        if stop.wait > FINE_KINK * path.length and _is_at_edge(solver, stop.level):
            return OUTSIDE
    return status


@inlined
def straighten(solver: Solver, accuracy: Accuracy, is_rough: bool) -> int:
    """Move the route downhill until its path is a geodesic, and return a status."""
    path = solver.route.path
    below, above = _open(path.depth_below), _open(path.depth_above)
    for iteration in range(MAX_ITERATIONS):
        if not momenta.maximize(solver, ROUGH if is_rough else accuracy.aim):
            if not (is_rough and path.length > 0):
                break
            below, above, is_rough = _reopen(below), _reopen(above), False
            continue
        moved = above = _next(solver, above, ABOVE, accuracy)
        if above.depth == path.depth_above:
            moved = below = _next(solver, below, BELOW, accuracy)
            above = _open(above.depth)
        has_moved = below.depth != path.depth_below or above.depth != path.depth_above
        is_exact = path.error <= accuracy.aim.error and path.tail <= accuracy.aim.tail
        if not has_moved and (is_exact or not is_rough):
            return _status(solver, accuracy.kink)
        if is_rough and (not has_moved or moved.forecast < ROUGH_KINK or iteration == MAX_ROUGH):
            below, above, is_rough = _reopen(below), _reopen(above), False
        if has_moved:
            move(solver, below.depth, above.depth)
            path.gap = 0.0 if below.depth + above.depth > 0 else path.gap
    return FAILED


@compiled
def guess(solver: Solver) -> None:
    """Start from the geodesic of a hyperbolic plane that fits the cheaper end."""
    tables, route, path = solver.tables, solver.route, solver.route.path
    ends = locate(tables, path.start, 0.0), locate(tables, path.start, path.width)
    below = above = 0.0
    for q in few(tables.n_parts):
        below += route.dists[q] ** 2 / value(tables, ends[0], q + 1)
        above += route.dists[q] ** 2 / value(tables, ends[1], q + 1)
    side, place, across = (BELOW, ends[0], below) if below <= above else (ABOVE, ends[1], above)
    rates = value(tables, ends[0], RATE), value(tables, ends[1], RATE)
    climb = path.width * math.sqrt(rates[0]) * math.sqrt(rates[1])
    if abs(rates[1] / rates[0] - 1) > 0.5:
        climb = path.width * (rates[1] - rates[0]) / math.log(rates[1] / rates[0])
    # The rate at which log β falls outwards, by s.
    fall = 0.0
    for q in few(tables.n_parts):
        edge, change, slope = evaluate(tables, place, q + 1)
        share = route.dists[q] ** 2 / (edge + change) / (across + 1e-300)
        route.squares[q] = max(share / (edge + change), 1e-300 if route.dists[q] else 0.0)
        fall += side * share * slope / (2 * (edge + change))
    path.depth_below, path.depth_above, path.gap = 0.0, 0.0, 1.0
    if across == 0:
        return
    tangent = -climb / math.sqrt(across)
    if fall > 0:
        curving = fall / value(tables, place, RATE)
        shift = curving * math.sqrt(across)
        tangent = (shift + math.expm1(-2 * curving * climb) / shift) / 2
    path.gap = min(min(tangent, 0.0) ** 2, 1e250)
    if tangent > 0:
        depth = min(math.log1p(tangent**2) / (2 * max(fall, MIN_FALL)), room(solver, side))
        path.depth_below, path.depth_above = (depth, 0.0) if side == BELOW else (0.0, depth)


@compiled
def heading(solver: Solver, side: float, out: Matrix) -> None:
    """Set `out` to the unit velocity at one end, towards the other: rise, then runs."""
    tables, route, path = solver.tables, solver.route, solver.route.path
    place = locate(tables, path.start, 0.0 if side == BELOW else path.width)
    out[0] = speed_at(solver, side, 0.0) * (side if depth_of(path, side) > 0 else -side)
    square = out[0] ** 2
    for q in few(tables.n_parts):
        out[q + 1] = math.sqrt(route.squares[q]) * math.sqrt(value(tables, place, q + 1))
        square += out[q + 1] ** 2
    for q in few(out.rows):
        out[q] /= math.sqrt(square)
