"""The initial value problem of any warping (Proposition 6 of Said et al.).

With dt = a dτ, the coordinate s moves as a particle in the potential V/2, and fibre q
is run at the speed c_q u_q. In τ a pole is passed smoothly. Each step is a Gauss
collocation, solved by iteration, whose nodes are the eight lanes.
"""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled, inlined
from geomstats_warped.numerics.compiled.lanes import WIDTH, Real, any_lane, lane, total
from geomstats_warped.numerics.compiled.matrix import Matrix, constant, empty, few, load, workspace
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules import legendre
from geomstats_warped.numerics.warped.route import FAILED, OUTSIDE, SOLVED
from geomstats_warped.numerics.warped.tables import RATE, Tables, evaluate, locate, value

#: A step errs by less than the square of its last two Legendre coefficients.
MAX_TAIL = 1e-6
#: A step moves s by at most this share of a stride, and turns a vector by this angle.
MAX_CLIMB, MAX_TURN = 0.25, 0.7
#: The iteration has settled when the nodes move by this share of the step.
SETTLED, MAX_SWEEPS = 3e-14, 16
#: A last step of this share of the time, and of the longest step, is a straight line.
ON_TIME = 1e-9
#: A geodesic that a step this short takes out of the table has left it.
EDGE = 1e-3
#: A step that was refused is tried again with this share of its span.
RETRY = 0.6
#: A geodesic that takes more steps winds too often to follow, and is refused.
MAX_STEPS = 100_000

#: The columns of the rule: its nodes and weights, and those of two integrals.
NODE, WEIGHT, TAIL, OTHER_TAIL, MOMENT, ONCE = range(6)
TWICE = ONCE + WIDTH


def _rule() -> Array:
    rule = legendre.rule(WIDTH)
    once, twice = rule.integral, rule.integral @ rule.integral[:-1]
    return np.column_stack([rule.nodes, rule.summary.T, twice[-1], once[:-1], twice[:-1]])


_RULE = _rule()


class Memory(NamedTuple):
    """What a kernel needs to build a `Flight`."""

    floats: Array
    lanes: Array
    rule: Array


def allocate(tables: Tables) -> Memory:
    """Return the memory of a flight."""
    count = tables.n_parts + 1
    return Memory(np.empty(3 * count + 16), np.empty((3 * count + 32, WIDTH)), _RULE)


class Flight(NamedTuple):
    """Momenta; the distance run in each fibre; a carried vector; and lanes for a step."""

    momenta: Matrix
    travel: Matrix
    carried: Matrix
    rule: Matrix
    speeds: Matrix
    turning: Matrix
    runs: Matrix


@compiled
def flight(memory: Memory, n: int) -> Flight:
    """Lay out a flight in n fibres."""
    work, packs = workspace(memory.floats), workspace(memory.lanes)
    momenta, travel, carried = empty(work, n, 1), empty(work, n, 1), empty(work, n + 1, 1)
    speeds, turning, runs = empty(packs, n, 1), empty(packs, n, 1), empty(packs, n, 1)
    return Flight(momenta, travel, carried, load(packs, memory.rule, 0), speeds, turning, runs)


class Progress(NamedTuple):
    """How far a geodesic has come. Its status is `FAILED` until it ends."""

    status: int
    #: Its change of s, its vertical speed, and the time that is left.
    change: float
    rise: float
    left: float
    #: The longest span of τ to try next.
    longest: float
    #: The span of the last step, which is 0 if that was refused, and `change` at its nodes.
    span: float
    nodes: Real


@compiled(forceinline=True)
def depart(flight: Flight, rise: float, time: float) -> Progress:
    """Return the progress before the first step."""
    return Progress(FAILED, 0.0, rise, time, np.inf, 0.0, constant(flight.rule, 0.0))


@compiled(forceinline=True)
def primitive(rule: Matrix, first: int, values: Real) -> Real:
    """Integrate from 0 to each node, `ONCE` or `TWICE`."""
    even = odd = constant(rule, 0.0)
    for node in range(0, WIDTH, 2):
        even += rule[first + node] * lane(values, node)
        odd += rule[first + node + 1] * lane(values, node + 1)
    return even + odd


@compiled(forceinline=True)
def tail_of(rule: Matrix, values: Real) -> float:
    """Return the size of the last two Legendre coefficients."""
    return abs(total(rule[TAIL] * values)) + abs(total(rule[OTHER_TAIL] * values))


@compiled
def _turn(flight: Flight, span: float) -> None:
    """Solve y₀′ = Σ ρ_q y_q and y_q′ = −ρ_q y₀ over a step, by iteration."""
    rule, carried, rates, runs = flight.rule, flight.carried, flight.turning, flight.runs
    rise, pull, size = constant(rule, carried[0]), constant(rule, 0.0), 0.0
    for q in few(carried.rows):
        size += abs(carried[q])
    for _ in range(MAX_SWEEPS):
        previous, pull = rise, constant(rule, 0.0)
        for q in few(rates.rows):
            runs[q] = carried[q + 1] - span * primitive(rule, ONCE, rates[q] * rise)
            pull += rates[q] * runs[q]
        rise = carried[0] + span * primitive(rule, ONCE, pull)
        if not any_lane(abs(rise - previous) > SETTLED * size):
            break
    carried[0] += span * total(rule[WEIGHT] * pull)
    for q in few(rates.rows):
        carried[q + 1] -= span * total(rule[WEIGHT] * rates[q] * rise)


@compiled(forceinline=True)
def step(
    tables: Tables, flight: Flight, level: float, time: float, before: Progress, carries: bool
) -> Progress:
    """Try one step of a geodesic, adding to its travel and turning the carried vector."""
    rule, momenta = flight.rule, flight.momenta
    change, rise, left, longest = before.change, before.rise, before.left, before.longest
    start, force, turning = locate(tables, level, change), 0.0, 0.0
    for q in few(momenta.rows):
        edge, gain, slope = evaluate(tables, start, q + 1)
        force -= momenta[q] * (momenta[q] * slope) / 2
        turning += (momenta[q] * slope) ** 2 / (4 * (edge + gain))
    edge, gain, slope = evaluate(tables, start, RATE)
    # The span at which the time is up, if a were exponential in τ.
    span = left / (edge + gain)
    growth = span * rise * slope / (edge + gain)
    span *= math.log1p(max(growth, -0.9)) / growth if abs(growth) > ON_TIME else 1.0
    climb = MAX_CLIMB * tables.pieces[int(start.piece)].stride
    limit = 2 * climb / (abs(rise) + math.sqrt(rise**2 + 2 * climb * abs(force)))
    if carries:
        limit = min(limit, MAX_TURN / math.sqrt(turning))
    if abs(span) <= ON_TIME * min(limit, abs(time) / (edge + gain)) or left == 0:
        for q in few(momenta.rows):
            edge, gain, slope = evaluate(tables, start, q + 1)
            flight.travel[q] += left * momenta[q] * (edge + gain)
            flight.turning[q] = -momenta[q] * slope / (2 * math.sqrt(edge + gain))
        if carries:
            _turn(flight, span)
        moved, nodes = span * rise, change + span * rise * rule[NODE]
        return Progress(SOLVED, change + moved, rise + span * force, 0.0, longest, span, nodes)
    span = math.copysign(min(abs(span), limit, longest), left)

    straight = span * rise * rule[NODE]
    offset = straight + force / 2 * span**2 * rule[NODE] * rule[NODE]
    size = abs(span * rise) + abs(force) * span**2
    forces, place, is_settled = offset, locate(tables, level, change + offset), False
    for _ in range(MAX_SWEEPS):
        forces = constant(rule, 0.0)
        for q in few(momenta.rows):
            edges, gains, slopes = evaluate(tables, place, q + 1)
            flight.speeds[q] = momenta[q] * (edges + gains)
            flight.turning[q] = -momenta[q] * slopes / 2
            forces += momenta[q] * flight.turning[q]
        previous, offset = offset, straight + span**2 * primitive(rule, TWICE, forces)
        is_settled = not any_lane(abs(offset - previous) > SETTLED * size)
        if is_settled:
            break
        place = locate(tables, level, change + offset)

    rate = value(tables, place, RATE)
    duration = total(rule[WEIGHT] * rate)
    tail = max(tail_of(rule, forces) * abs(span), tail_of(rule, rate) / duration)
    for q in few(momenta.rows):
        speed = rate * flight.speeds[q]
        tail = max(tail, tail_of(rule, speed) / (total(rule[WEIGHT] * speed) + 1e-300))
    moved = span * (rise + span * total(rule[MOMENT] * forces))
    reached = level + change + offset
    is_inside = tables.low < level + change + moved < tables.high and not any_lane(
        (reached < tables.low) | (reached > tables.high)
    )
    if not is_inside and size < EDGE * climb:
        return Progress(OUTSIDE, change, rise, left, longest, 0.0, offset)
    if not (is_inside and is_settled and tail < MAX_TAIL):
        return Progress(FAILED, change, rise, left, abs(span) * RETRY, 0.0, offset)

    for q in few(momenta.rows):
        flight.travel[q] += span * total(rule[WEIGHT] * rate * flight.speeds[q])
        if carries and momenta[q] > 0:
            flight.turning[q] /= math.sqrt(flight.speeds[q] / momenta[q])
    if carries:
        _turn(flight, span)
    left -= span * duration
    rise += span * total(rule[WEIGHT] * forces)
    # The tail grows as the sixth power of the step.
    longest = abs(span) * min(4.0, 0.85 / np.cbrt(math.sqrt(tail / MAX_TAIL)))
    return Progress(FAILED, change + moved, rise, left, longest, span, change + offset)


@inlined
def follow(
    tables: Tables, flight: Flight, level: float, rise: float, time: float, carries: bool
) -> Progress:
    """Follow a geodesic of unit speed to its end."""
    now = depart(flight, rise, time)
    for _ in range(MAX_STEPS):
        now = step(tables, flight, level, time, now, carries)
        if now.status != FAILED:
            break
    return now
