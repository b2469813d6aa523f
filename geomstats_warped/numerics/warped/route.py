"""The route of the scale between two points, and the stops of the potential on it.

Let the ends be s_a ≤ s_b. A route goes down from s_a by one depth, up past s_b by
another, and back. For momenta c, the vertical speed at a level is √(1 − V), where
V = Σ c_q² u_q. The *stops* are the two ends of the route and the extremes of V between
them. A *peak* is a stop from which V falls, and 1 − V there is its *gap*.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.compiled.jit import compiled, record
from geomstats_warped.numerics.compiled.lanes import gather
from geomstats_warped.numerics.compiled.matrix import Matrix, few
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.tables import (
    DEGREE,
    FLAT,
    Place,
    Tables,
    evaluate,
    locate,
    piece_at,
    stride_at,
)

#: The sides of a route, which are also the signs of going outwards.
BELOW, ABOVE = -1.0, 1.0
#: Two turns of V this close, as a share of a piece, differ by less than rounding.
MIN_STEP = 1e-5
#: The search for the next turn resumes this share of a stride past the last one.
HOP = 1e-10
#: The gap of any peak but the highest is a difference of heights, with this rounding.
GAP_NOISE = 2e-15
#: A gap that Newton's method predicted stands, if the heights agree with it this closely.
AGREEMENT = 16 * GAP_NOISE

PATH = record(
    # The problem, from s = start to start + width, and its route.
    start=float,
    width=float,
    depth_below=float,
    depth_above=float,
    # The gap that the highest peak is to have, and how much more if it is not an end.
    gap=float,
    inner_gap=float,
    # The gaps that the first and the last peak are to have.
    first_gap=float,
    last_gap=float,
    n_stops=int,
    n_peaks=int,
    highest=int,
    # The tail of the last quadrature, and the most that it was allowed.
    tail=float,
    max_tail=float,
    # Results: the error of the momenta, the share of the length that the search left
    # unproved, the work done, and whether the search found a shorter route.
    length=float,
    status=int,
    error=float,
    slack=float,
    n_routes=int,
    n_sweeps=int,
    is_new=bool,
)
#: A geodesic; a path through a point where a fibre shrinks to nothing; a path along
#: the end of the table; or none.
SOLVED, APEX, OUTSIDE, FAILED = range(4)

STOP = record(
    # Its s, and how far that is below s_a and above s_b.
    level=float,
    below_start=float,
    above_end=float,
    is_peak=bool,
    # Whether its gap is known below the rounding of V.
    is_resolved=bool,
    # V, dV/ds, −½d²V/ds², 1 − V, and whether V is a parabola at the scale of the gap.
    height=float,
    slope=float,
    bend=float,
    gap=float,
    is_smooth=bool,
    # The time on its legs; twice its derivative by V, and the inverse of that; and the fall
    # of the vertical speed for each unit of extra time.
    time=float,
    stiffness=float,
    compliance=float,
    give=float,
    # In a Newton step: whether it constrains that, the rate of decay if it is smooth, the
    # extra time, and its weight and change in a joint step.
    is_limit=bool,
    decay=float,
    extra_time=float,
    weight=float,
    change=float,
    # After the step: the gap, and the time spent waiting.
    next_gap=float,
    wait=float,
    # In a walk: its time and its extra time together.
    total_time=float,
)


class Route(NamedTuple):
    """One boundary problem, with the solver's memory. Vectors have an entry per fibre."""

    path: Any
    stops: Array
    dists: Matrix
    #: The squared momenta c².
    squares: Matrix
    #: The coefficients of V about one level.
    series: Matrix
    #: For each stop, the shares c²u there; and the integral of how they differ nearby.
    shares: Matrix
    skews: Matrix
    #: c_q times the distance run in each fibre, and the part of its derivative that
    #: no stop accounts for.
    swept: Matrix
    hessian: Matrix


@compiled(forceinline=True)
def combine(tables: Tables, route: Route, place: Place) -> None:
    """Set the series to the polynomial of V on a piece."""
    for power in range(DEGREE + 1):
        term = 0.0
        for q in few(tables.n_parts):
            offset = (q + 1) * (DEGREE + 1) + power
            term += route.squares[q] * gather(tables.coefficients, place.address, offset)
        route.series[power] = term


@compiled(forceinline=True)
def _derivatives(series: Matrix, x: float) -> tuple[float, float]:
    first = second = 0.0
    for power in range(DEGREE, 0, -1):
        second = second * x + first
        first = first * x + power * series[power]
    return first, second


@compiled
def _turn_in_piece(series: Matrix, start: float, end: float, sign: float) -> float:
    """Return the first x at which sign·V starts to fall, or infinity.

    Each step ends where a parabola below the slope meets zero, so no turn is skipped.
    """
    if series[0] < TINY:
        # Such a V is nothing beside 1, and its steps would underflow.
        return np.inf
    noise, third, x = FLAT * series[0], 1e-300, start
    for power in range(3, DEGREE + 1):
        third += power * (power - 1) * (power - 2) * abs(series[power])
    while True:
        first, second = _derivatives(series, x)
        room, rate = sign * first + noise, sign * second
        if room < 0:
            break
        if not x < end:
            return np.inf
        root = math.sqrt(rate * rate + 2 * third * room)
        step = (root + rate) / third if rate >= 0 else 2 * room / (root - rate)
        x = min(end, x + step + MIN_STEP)
    past = x
    for _ in range(3):
        if sign * second < 0 and past > start:
            x = min(past, max(start, x - first / second))
            first, second = _derivatives(series, x)
    # Among wiggles of rounding, Newton's method may go back to the last turn, for ever.
    return x if sign * second < 0 and sign * first <= noise else past


@compiled(forceinline=True)
def _keeps_on(tables: Tables, route: Route, index: int, sign: float) -> bool:
    """Tell whether sign·V plainly rises on a piece where the fibres disagree."""
    slope, first = 0.0, 2.0 * index * tables.n_parts + (1 - sign) / 2
    for q in few(tables.n_parts):
        slope += route.squares[q] * gather(tables.slopes, first, 2 * q)
    return sign * slope > 0


@compiled
def next_turn(tables: Tables, route: Route, level: float, end: float, sign: float) -> float:
    """Return the first level up to `end` at which sign·V starts to fall, or infinity."""
    index = piece_at(tables, level, 0.0)
    while True:
        piece = tables.pieces[index]
        along = piece.rises_until if sign > 0 else piece.falls_until
        if along > index:
            index = along
        elif max(piece.rises_until, piece.falls_until) > index:
            return level
        elif _keeps_on(tables, route, index, sign):
            index += 1
        else:
            combine(tables, route, locate(tables, piece.left, 0.0))
            first, last = (level - piece.left) / piece.width, (end - piece.left) / piece.width
            x = _turn_in_piece(route.series, first, min(last, 1.0), sign)
            if x < np.inf:
                return level + (x - first) * piece.width
            index += 1
        level = tables.pieces[index].left
        if not level < min(end, tables.high):
            return np.inf


@compiled(forceinline=True)
def past(tables: Tables, turn: float) -> float:
    """Return a level just above a turn, where rounding cannot hide that V has turned."""
    return turn + HOP * stride_at(tables, turn, 0.0) + abs(turn) * 1e-15


@compiled(forceinline=True)
def _place(stop: Any, level: float, below_start: float, above_end: float, is_peak: bool) -> None:
    stop.level, stop.below_start, stop.above_end = level, below_start, above_end
    stop.is_peak = is_peak


@compiled(forceinline=True)
def outer_peaks(route: Route) -> tuple[Any, Any]:
    """Return the first and the last peak. Peaks and troughs alternate."""
    stops, last = route.stops, route.path.n_stops - 1
    return stops[0 if stops[0].is_peak else 1], stops[last if stops[last].is_peak else last - 1]


@compiled
def _resolve_gaps(route: Route) -> None:
    """Give the outer peaks their predicted gaps, and the others no less than the noise.

    A speed is the root of a gap, so heights give it to half of the digits, whereas the
    time spent near the peak gives it in full. That matters only where the route turns or
    ends: it passes the other peaks on both sides, and the two errors cancel.
    """
    path = route.path
    first, last = outer_peaks(route)
    for j in few(path.n_stops):
        route.stops[j].is_resolved = j == path.highest
    for stop, predicted in ((first, path.first_gap), (last, path.last_gap)):
        stop.is_resolved = True
        if abs(stop.gap - predicted) < AGREEMENT:
            stop.gap = predicted
    for j in few(path.n_stops):
        stop = route.stops[j]
        if stop.is_peak and not stop.is_resolved:
            stop.gap = max(stop.gap, GAP_NOISE)


@compiled
def find_stops(tables: Tables, route: Route) -> bool:
    """List the stops, and scale the momenta so that V + gap is 1 at the highest.

    Tell whether there was room for them all.
    """
    path, stops = route.path, route.stops
    below, above = path.depth_below, path.depth_above
    low, high = path.start - below, path.start + (path.width + above)
    _place(stops[0], low, below, -(path.width + below), np.False_)
    count, sign, level = 1, 1.0, low
    while level <= high:
        turn = next_turn(tables, route, level, high, sign)
        if turn == low and sign > 0:
            stops[0].is_peak = True
        elif not turn < high:
            break
        elif count + 1 == len(stops):
            return False
        else:
            offset = turn - path.start
            _place(stops[count], turn, -offset, offset - path.width, sign > 0)
            count += 1
        sign, level = -sign, past(tables, turn)
    _place(stops[count], high, -(path.width + above), above, sign > 0)
    path.n_stops, path.n_peaks, path.highest = count + 1, 0, -1

    for j in few(path.n_stops):
        stop, place = stops[j], locate(tables, stops[j].level, 0.0)
        stop.height = stop.slope = 0.0
        for q in few(tables.n_parts):
            edge, change, slope = evaluate(tables, place, q + 1)
            route.shares[j, q] = route.squares[q] * (edge + change)
            stop.height += route.shares[j, q]
            stop.slope += route.squares[q] * slope
        path.n_peaks += stop.is_peak
        if stop.is_peak and (path.highest < 0 or stop.height > stops[path.highest].height):
            path.highest = j

    if 0 < path.highest < count:
        path.gap += path.inner_gap
    top, path.inner_gap = stops[path.highest].height, 0.0
    scale = 1 / (top + path.gap)
    for j in few(path.n_stops):
        stop = stops[j]
        stop.gap = (path.gap + max(top - stop.height, 0.0)) * scale
        stop.height, stop.slope = stop.height * scale, stop.slope * scale
        for q in few(tables.n_parts):
            route.shares[j, q] *= scale
    for q in few(tables.n_parts):
        route.squares[q] *= scale
    path.gap *= scale
    stops[path.highest].is_resolved = True
    if path.n_peaks > 1:
        _resolve_gaps(route)
    return True
