"""Integrals along a route, from each peak of the potential down to its neighbours.

With R² = 1 − V and the time dt = a ds/R, they are the action ∫R² dt, the sweeps
∫c_q²u_q dt, and the derivatives of those by the momenta. At a distance x from a peak,
R² = gap + V(peak) − V is formed without cancellation. The variable w = √(x + e), with
e about where the gap doubles, removes the singularity of a turning point; panels grow
geometrically from there. The eight lanes are nodes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.lanes import WIDTH, Real, any_lane, lane, total, where
from geomstats_warped.numerics.compiled.matrix import Matrix, constant, few
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules import legendre
from geomstats_warped.numerics.warped.route import Route, combine
from geomstats_warped.numerics.warped.tables import (
    DEGREE,
    RATE,
    Place,
    Tables,
    evaluate,
    locate,
    stride_at,
    value,
)

#: A path never quite reaches a smooth peak. At this gap its vertical speed is rounding,
#: so it is taken to wait there.
MIN_GAP = 1e-28
#: A turn of V that is lost in rounding can make a drop negative, or zero. Its size then
#: stands in for it, down to this R², which no true node has.
LEAST_SQUARE = 1e-40
#: A path can turn at a peak if V falls this many least gaps before its slope changes.
SHARP = 1e4
#: Within this share of a stride, the series about a peak is exact to rounding.
NEAR = 1e-3
#: Below this R², a node is too stiff to be added to the Hessian.
STIFF = 1e-13
#: A panel ends at most this many times as far from the singularity as it starts.
GROWTH = 20.0
#: A rule errs by about the square of its last two Legendre coefficients. Lengths have
#: smoother integrands than velocities, and first steps need few digits.
ROUGH_TAIL, LENGTH_TAIL, VELOCITY_TAIL = 1e-2, 2e-6, 4e-7
#: The short rule is tried on a panel this much shorter than the longest.
SHORT = 0.08
#: The variable w bends most next to the peak, so an exact panel there is this much shorter.
OPENING = 0.6
#: Past so many halvings of a panel, its tail is the rounding of the table.
MAX_HALVINGS = 8

#: The columns of a rule.
NODE, WEIGHT, TAIL, OTHER_TAIL = range(4)


def rules() -> Array:
    """Return a stack for `load`: one pack with the short rule, then two with the long."""
    columns = [np.vstack([rule.nodes, rule.summary]) for rule in map(legendre.rule, (8, 16))]
    return np.hstack(columns).reshape(4, -1, WIDTH).T.copy()


class Nodes(NamedTuple):
    """Lanes: the rules, and for each pack x, dt, R², V, and each fibre's share and drop."""

    rule: Matrix
    distance: Matrix
    time: Matrix
    speed: Matrix
    height: Matrix
    shares: Matrix
    drops: Matrix


class Leg(NamedTuple):
    """The way from a peak in one direction. `scale` is where R² changes its form."""

    peak: int
    direction: float
    place: Place
    stride: float
    scale: float


@compiled(forceinline=True)
def expand(tables: Tables, route: Route, peak: int, direction: float) -> Leg:
    """Set the series to V(peak) − V, in powers of the distance from the peak."""
    place, series = locate(tables, route.stops[peak].level, 0.0), route.series
    combine(tables, route, place)
    factor = -1.0
    for done in range(DEGREE + 1):
        for power in range(DEGREE - 1, done - 1, -1):
            series[power] += place.x * series[power + 1]
        series[done] *= factor
        factor *= direction * place.stretch
    return Leg(peak, direction, place, tables.pieces[int(place.piece)].stride, 0.0)


@compiled(forceinline=True)
def leg_length(route: Route, peak: int, direction: float) -> float:
    """Return the distance from a peak to the next stop, or −1 if there is none."""
    other = peak + int(direction)
    if not 0 <= other < route.path.n_stops:
        return -1.0
    if direction > 0:
        return abs(route.stops[peak].below_start - route.stops[other].below_start)
    return abs(route.stops[peak].above_end - route.stops[other].above_end)


@compiled
def start_leg(tables: Tables, route: Route, peak: int, direction: float) -> Leg:
    """Expand V about a peak, and raise its gap to the least that its shape allows."""
    leg, stop, series = expand(tables, route, peak, direction), route.stops[peak], route.series
    is_end = peak == 0 or peak == route.path.n_stops - 1
    series[1] = max(series[1], 0.0) if is_end else 0.0
    slope, stop.bend = series[1], series[2]
    straight = slope / stop.bend if stop.bend > 0 else np.inf
    if stop.gap <= MIN_GAP:
        stop.gap = 0.0 if slope * min(straight, 1.0) > SHARP * MIN_GAP else MIN_GAP
    stop.is_smooth = slope**2 < stop.gap * stop.bend
    scale = straight
    if stop.gap > 0:
        scale = 2 * stop.gap / (slope + math.sqrt(slope**2 + 4 * abs(stop.bend) * stop.gap))
    return Leg(peak, direction, leg.place, leg.stride, min(scale, 1 / NEAR))


@compiled(forceinline=True)
def _near_drop(series: Matrix, x: Real) -> Real:
    drop = series[DEGREE] * x
    for power in range(DEGREE - 1, 0, -1):
        drop = (drop + series[power]) * x
    return drop


@compiled(forceinline=True)
def sample(tables: Tables, route: Route, nodes: Nodes, leg: Leg, x: Real, pack: int) -> Real:
    """Fill one pack of nodes, all but their times, and return the rate a."""
    stop = route.stops[leg.peak]
    place = locate(tables, stop.level, leg.direction * x)
    height = drop = constant(nodes.rule, 0.0)
    for q in few(tables.n_parts):
        edge, change, _ = evaluate(tables, place, q + 1)
        peak_edge, peak_change, _ = evaluate(tables, leg.place, q + 1)
        nodes.shares[pack, q] = route.squares[q] * (edge + change)
        nodes.drops[pack, q] = route.squares[q] * ((peak_edge - edge) + (peak_change - change))
        height += nodes.shares[pack, q]
        drop += nodes.drops[pack, q]
    if any_lane(x < NEAR * leg.stride):
        drop = where(x < NEAR * leg.stride, _near_drop(route.series, x), drop)
    nodes.speed[pack], nodes.height[pack] = max(stop.gap + abs(drop), LEAST_SQUARE), height
    nodes.distance[pack] = x
    return value(tables, place, RATE)


@compiled(forceinline=True)
def speed_on(tables: Tables, route: Route, nodes: Nodes, leg: Leg, x: float) -> float:
    """Return the vertical speed at a distance from the peak of a leg."""
    # A plain integer would compile `sample` a second time.
    sample(tables, route, nodes, leg, constant(nodes.rule, x), np.intp(0))
    return math.sqrt(lane(nodes.speed[0], 0) if x > 0 else route.stops[leg.peak].gap)


@compiled(forceinline=True)
def _tail(nodes: Nodes, first: int, last: int) -> float:
    """Return the last two Legendre coefficients of dt or of V dt, over the first."""
    time = swept = tail = other = swept_tail = swept_other = constant(nodes.rule, 0.0)
    for pack in range(first, last):
        density = nodes.time[pack]
        time += nodes.rule[pack, WEIGHT] * density
        tail += nodes.rule[pack, TAIL] * density
        other += nodes.rule[pack, OTHER_TAIL] * density
        density *= nodes.height[pack]
        swept += nodes.rule[pack, WEIGHT] * density
        swept_tail += nodes.rule[pack, TAIL] * density
        swept_other += nodes.rule[pack, OTHER_TAIL] * density
    return max(
        (abs(total(tail)) + abs(total(other))) / total(time),
        (abs(total(swept_tail)) + abs(total(swept_other))) / total(swept),
    )


@compiled(forceinline=True)
def _add(route: Route, nodes: Nodes, leg: Leg, pack: int, passes: float) -> Real:
    """Add one pack of nodes to the integrals of a peak, and return its action.

    The derivative of the sweeps is ∫ m mᵀ dt/R², for the shares m. It may be huge along
    the shares of the peak, so near it that part, the stiffness, is kept apart.
    """
    peak, count = leg.peak, route.dists.rows
    stop = route.stops[peak]
    time = nodes.time[pack] * nodes.rule[pack, WEIGHT] * passes
    inverse = 1 / (stop.height + 1e-300)
    weight, fraction = time / nodes.speed[pack], nodes.height[pack] * inverse
    if count > 1:
        is_own = (nodes.distance[pack] < leg.stride) | (nodes.speed[pack] < STIFF)
        fraction = where(is_own, fraction, 0.0)
    stop.time += total(time)
    stop.stiffness += total(weight * fraction * fraction)
    drop = constant(nodes.rule, 0.0)
    for q in few(count):
        route.swept[q] += total(time * nodes.shares[pack, q])
        drop += nodes.drops[pack, q]
    for q in few(count if count > 1 else 0):
        own = route.shares[peak, q]
        across = where(
            fraction > 0.5,
            own * inverse * drop - nodes.drops[pack, q],
            nodes.shares[pack, q] - own * fraction,
        )
        nodes.drops[pack, q] = across
        route.skews[peak, q] += total(weight * fraction * across)
        for k in few(q + 1):
            route.hessian[q, k] += total(weight * across * nodes.drops[pack, k])
    return time * nodes.speed[pack]


@compiled
def integrate(
    tables: Tables, route: Route, nodes: Nodes, leg: Leg, x: float, end: float, passes: float
) -> float:
    """Add the integrals of a leg from `x` to `end`, `passes` times; return the action."""
    stop, action = route.stops[leg.peak], constant(nodes.rule, 0.0)
    path, shift, share = route.path, leg.scale if stop.gap > 0 else 0.0, 1.0
    short, opening = (SHORT, OPENING) if path.max_tail < ROUGH_TAIL else (np.inf, 1.0)
    while x < end:
        stride = stride_at(tables, stop.level, leg.direction * x) if x > 0 else leg.stride * opening
        longest, width = min(stride, GROWTH * (x + leg.scale)) * share, end - x
        if width > longest:
            width /= np.ceil(width / longest)
        first, last = (0, 1) if width < short * longest else (1, 3)
        root = math.sqrt(x + shift)
        span = width / (root + math.sqrt(x + shift + width))
        for pack in range(first, last):
            step = span * nodes.rule[pack, NODE]
            rate = sample(tables, route, nodes, leg, x + step * (2 * root + step), pack)
            nodes.time[pack] = 2 * span * (root + step) * rate / math.sqrt(nodes.speed[pack])
        tail = _tail(nodes, first, last)
        if share < 0.5**MAX_HALVINGS or not tail > path.max_tail:
            path.tail = max(path.tail, tail)
            for pack in range(first, last):
                action += _add(route, nodes, leg, pack, passes)
            x = end if width == end - x else x + width
            share = min(1.0, 1.5 * share)
        elif first == 0:
            short = 0.0
        else:
            share *= 0.5 * width / longest
    return total(action)


@compiled(forceinline=True)
def single_pass(stop: Any, direction: float, length: float) -> tuple[float, float]:
    """Return the part of a leg that lies between the two ends, and so is passed once."""
    to_start, to_end = direction * stop.below_start, -direction * stop.above_end
    near, far = min(to_start, to_end), max(to_start, to_end)
    return min(max(near, 0.0), length), min(max(far, 0.0), length)


@compiled
def sweep(tables: Tables, route: Route, nodes: Nodes) -> float:
    """Fill the integrals of a route whose stops are listed, and return its action."""
    count, action = tables.n_parts, 0.0
    route.path.n_sweeps, route.path.tail = route.path.n_sweeps + 1, 0.0
    for q in few(count):
        route.swept[q] = 0.0
        for k in few(q + 1):
            route.hessian[q, k] = 0.0
    for j in few(route.path.n_stops):
        stop, sharp_time = route.stops[j], 0.0
        stop.time = stop.stiffness = 0.0
        for q in few(count):
            route.skews[j, q] = 0.0
        for direction in (-1.0, 1.0):
            length = leg_length(route, j, direction)
            if stop.is_peak and length >= 0:
                leg = start_leg(tables, route, j, direction)
                near, far = single_pass(stop, direction, length)
                for x, end, passes in ((0.0, near, 2.0), (near, far, 1.0), (far, length, 2.0)):
                    if x < end:
                        action += integrate(tables, route, nodes, leg, x, end, passes)
                if stop.gap == 0:
                    passes = 1.0 if near == 0 and far > 0 else 2.0
                    sharp_time = 2 * passes * value(tables, leg.place, RATE) / route.series[1]

        # The vertical speed at a peak falls by `give` for each unit of time spent there.
        stop.give = 1 / (sharp_time + stop.stiffness * math.sqrt(stop.gap) + 1e-100)
        stop.compliance = 1 / stop.stiffness if stop.gap > 0 and stop.stiffness > 0 else 0.0
        for q in few(count):
            for k in few(q + 1):
                route.hessian[q, k] -= route.skews[j, q] * stop.compliance * route.skews[j, k]
    return action
