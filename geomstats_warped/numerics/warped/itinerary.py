"""Points and transport along a geodesic whose two ends are given.

Following a geodesic from its start magnifies rounding, without bound where it lingers
near a peak. So the route is cut into short hops, whose times come from quadrature, and
each hop is followed from its own exact start. Peaks get the time that is left.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled, inlined, record
from geomstats_warped.numerics.compiled.matrix import few, store
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped import integrals
from geomstats_warped.numerics.warped.depths import FOR_VELOCITY
from geomstats_warped.numerics.warped.flow import Flight, follow
from geomstats_warped.numerics.warped.integrals import Leg
from geomstats_warped.numerics.warped.newton import LONG_WAIT, solve_step
from geomstats_warped.numerics.warped.route import BELOW, find_stops
from geomstats_warped.numerics.warped.solver import Solver
from geomstats_warped.numerics.warped.tables import RATE, evaluate, locate, stride_at, value

#: A hop changes the distance from its peak by at most this factor, and magnifies
#: rounding about as much.
HOP = 8.0
#: The speed at a smooth peak is nearly exponential in its time, so few steps find it.
MAX_RETIMINGS = 5
#: The first allotment of time may start from gaps that are rounding. After the second, the
#: times stand, or equal valleys would trade them without end.
ALLOTMENTS = 2
#: Waiting at a peak bends the path by its speed there. This angle is the solver's own kink.
MAX_JUMP = FOR_VELOCITY.kink

#: The end that a walk starts from and its rise there; the time so far; the next share
#: to visit; and how following its hops ended.
WALK = record(side=float, rise=float, time=float, next=int, status=int)


class Itinerary(NamedTuple):
    """A walk from one end, which notes where it is at rising shares of the length."""

    solver: Solver
    flight: Flight
    walk: Any
    shares: Array
    #: For each share: the change of s, and the distance run in each fibre.
    changes: Array
    travels: Array
    carries: bool


@compiled(forceinline=True)
def _turn_at_peak(plan: Itinerary, level: float, time: float) -> None:
    """Turn the carried vector while the geodesic waits, which is at a constant rate."""
    tables, carried, rates = plan.solver.tables, plan.flight.carried, plan.solver.spare
    place, square, along = locate(tables, level, 0.0), 1e-300, 0.0
    for q in few(rates.rows):
        edge, change, slope = evaluate(tables, place, q + 1)
        rates[q] = -plan.flight.momenta[q] * slope / (2 * math.sqrt(edge + change))
        square += rates[q] ** 2
        along += rates[q] * carried[q + 1]
    rate, rise = math.sqrt(square), carried[0]
    angle, along = rate * time / value(tables, place, RATE), along / rate
    carried[0] = math.cos(angle) * rise + math.sin(angle) * along
    gain = (math.cos(angle) - 1) * along - math.sin(angle) * rise
    for q in few(rates.rows):
        carried[q + 1] += gain * rates[q] / rate


@compiled
def _hop(plan: Itinerary, offset: float, rise: float, time: float, waits: bool) -> None:
    """Pass a time from `offset` past the start, in which the route's sweeps are run."""
    solver, flight, walk = plan.solver, plan.flight, plan.walk
    path, run = solver.route.path, solver.other_spare
    level = (path.start if walk.side == BELOW else path.start + path.width) + offset
    while walk.next < len(plan.shares) and plan.shares[walk.next] * path.length <= walk.time + time:
        part, change = plan.shares[walk.next] * path.length - walk.time, offset
        for q in few(run.rows):
            speed = flight.momenta[q] * value(
                solver.tables, locate(solver.tables, level, 0.0), q + 1
            )
            flight.travel[q] = run[q] + (part * speed if waits else 0.0)
        if not waits:
            landing = follow(solver.tables, flight, level, rise, part, plan.carries)
            walk.status, change = max(walk.status, landing.status), change + landing.change
        store(plan.changes, walk.next, change)
        store(plan.travels, walk.next, flight.travel)
        walk.next += 1
    if plan.carries and waits:
        _turn_at_peak(plan, level, time)
    elif plan.carries:
        walk.status = max(
            walk.status, follow(solver.tables, flight, level, rise, time, plan.carries).status
        )
    walk.time += time
    for q in few(run.rows):
        run[q] += solver.route.swept[q] / (flight.momenta[q] + 1e-300)


@compiled(forceinline=True)
def _is_over(plan: Itinerary) -> bool:
    return plan.walk.next == len(plan.shares) and not plan.carries


@compiled(forceinline=True)
def _offset(plan: Itinerary, peak: int) -> float:
    stop = plan.solver.route.stops[peak]
    return -stop.below_start if plan.walk.side == BELOW else stop.above_end


@inlined
def _walk_leg(plan: Itinerary, leg: Leg, x: float, end: float) -> None:
    """Hop along a leg from the distance `x` to the distance `end` from its peak."""
    tables, route, nodes = plan.solver.tables, plan.solver.route, plan.solver.nodes
    stop = route.stops[leg.peak]
    while x != end and not _is_over(plan):
        stride = stride_at(tables, stop.level, leg.direction * x) / 2
        if end > x:
            target = min(end, x + stride, HOP * x + leg.scale)
        else:
            target = max(end, x - stride, (x - leg.scale) / HOP)
        speed = integrals.speed_on(tables, route, nodes, leg, x)
        stop.time = 0.0
        for q in few(tables.n_parts):
            route.swept[q] = 0.0
        integrals.integrate(tables, route, nodes, leg, min(x, target), max(x, target), 1.0)
        rise = speed * leg.direction * math.copysign(1.0, target - x)
        _hop(plan, _offset(plan, leg.peak) + leg.direction * x, rise, stop.time, np.False_)
        x = target


@compiled(forceinline=True)
def _wait(plan: Itinerary, peak: int) -> None:
    route = plan.solver.route
    time = route.stops[peak].extra_time
    for q in few(route.swept.rows):
        route.swept[q] = route.shares[peak, q] * time
    _hop(plan, _offset(plan, peak), 0.0, time, np.True_)


@inlined
def _pass(plan: Itinerary, heading: float, side: float) -> None:
    """Walk up or down the part of the route that is past the end on `side`, or all for 0."""
    tables, route = plan.solver.tables, plan.solver.route
    count = route.path.n_stops
    for step in range(count - 1):
        here = step if heading > 0 else count - 1 - step
        outward = route.stops[here].is_peak
        peak, direction = (here, heading) if outward else (here + int(heading), -heading)
        near, far = 0.0, integrals.leg_length(route, peak, direction)
        if side:
            first, last = integrals.single_pass(route.stops[peak], direction, far)
            near, far = (last, far) if direction == side else (near, first)
        elif outward:
            _wait(plan, peak)
        if near < far and not _is_over(plan):
            leg = integrals.start_leg(tables, route, peak, direction)
            _walk_leg(plan, leg, near if outward else far, far if outward else near)
    last_stop = count - 1 if heading > 0 else 0
    if not side and route.stops[last_stop].is_peak:
        _wait(plan, last_stop)


@inlined
def _share_time(solver: Solver) -> None:
    """Give each peak the time that is left for it.

    A smooth peak is passed more slowly or faster, until the wait that is left is harmless.
    """
    route = solver.route
    route.path.max_tail = integrals.VELOCITY_TAIL
    find_stops(solver.tables, route)
    for done in range(MAX_RETIMINGS + 1):
        integrals.sweep(solver.tables, route, solver.nodes)
        if done < ALLOTMENTS:
            solve_step(route, solver.newton)
        is_retimed = False
        for j in few(route.path.n_stops):
            stop = route.stops[j]
            if done < ALLOTMENTS:
                stop.total_time = stop.time + stop.extra_time
            else:
                stop.extra_time = stop.total_time - stop.time
            exponent = -stop.decay * stop.extra_time
            is_off = exponent > LONG_WAIT or math.sqrt(stop.gap) * abs(exponent) > MAX_JUMP
            if is_off and done < MAX_RETIMINGS:
                stop.gap, is_retimed = stop.gap * math.exp(2 * exponent), True
        if not is_retimed:
            break


@inlined
def walk(plan: Itinerary) -> None:
    """Walk the solver's geodesic from one end."""
    solver, route, side = plan.solver, plan.solver.route, plan.walk.side
    _share_time(solver)
    for q in few(solver.tables.n_parts):
        plan.flight.momenta[q] = math.sqrt(route.squares[q])
        solver.other_spare[q] = route.swept[q] = 0.0
    # Times before the start belong to no hop.
    _hop(plan, 0.0, plan.walk.rise, 0.0, np.False_)
    for heading, part in ((side, side), (-side, 0.0), (side, -side)):
        _pass(plan, heading, part)
