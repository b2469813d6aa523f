"""The memory of the boundary solver, and what can be read from its route."""

import math
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.lanes import WIDTH
from geomstats_warped.numerics.compiled.matrix import Matrix, empty, few, load, workspace
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped import integrals
from geomstats_warped.numerics.warped.integrals import Nodes
from geomstats_warped.numerics.warped.newton import Newton
from geomstats_warped.numerics.warped.route import ABOVE, BELOW, STOP, Route
from geomstats_warped.numerics.warped.tables import DEGREE, Tables, locate, value

#: Room for the stops of one route.
MAX_STOPS = 4096
#: Momenta follow a moving turning point in full from this share of V on.
HOLDING = 0.1

_RULES = integrals.rules()
N_PACKS = _RULES.shape[1]


class Memory(NamedTuple):
    """What a kernel needs to build a `Solver`, besides its floats."""

    lanes: Array
    rules: Array
    stops: Array


def allocate(tables: Tables, n_stops: int) -> tuple[Array, Memory]:
    """Return the floats and the rest of a solver's memory."""
    count = tables.n_parts + 1
    floats = np.empty(3 * count * (n_stops + count + 5) + 64)
    return floats, Memory(np.empty((6 * count + 40, WIDTH)), _RULES, np.empty(n_stops, STOP))


class Solver(NamedTuple):
    """A problem, and room to solve it."""

    tables: Tables
    route: Route
    nodes: Nodes
    newton: Newton
    #: Room for a velocity, and for two vectors that outlast no call.
    velocity: Matrix
    spare: Matrix
    other_spare: Matrix


@compiled
def lay_out(room: Array, memory: Memory, tables: Tables) -> Solver:
    """Return a solver that has no path yet."""
    work, packs = workspace(room), workspace(memory.lanes)
    n, n_stops = tables.n_parts, len(memory.stops)
    route = Route(
        path=None,
        stops=memory.stops,
        dists=empty(work, n, 1),
        squares=empty(work, n, 1),
        series=empty(work, DEGREE + 1, 1),
        shares=empty(work, n_stops, n),
        skews=empty(work, n_stops, n),
        swept=empty(work, n, 1),
        hessian=empty(work, n, n),
    )
    nodes = Nodes(
        rule=load(packs, memory.rules, 0),
        distance=empty(packs, N_PACKS, 1),
        time=empty(packs, N_PACKS, 1),
        speed=empty(packs, N_PACKS, 1),
        height=empty(packs, N_PACKS, 1),
        shares=empty(packs, N_PACKS, n),
        drops=empty(packs, N_PACKS, n),
    )
    newton = Newton(
        factor=empty(work, n, n),
        normals=empty(work, n_stops, n),
        residual=empty(work, n, 1),
        rest=empty(work, n, 1),
        step=empty(work, n, 1),
        system=empty(work, n, n),
        pull=empty(work, n, 1),
    )
    return Solver(
        tables, route, nodes, newton, empty(work, n + 1, 1), empty(work, n, 1), empty(work, n, 1)
    )


@compiled(forceinline=True)
def end_of(route: Route, side: float) -> int:
    """Return the number of the stop at one end of the route."""
    return 0 if side == BELOW else route.path.n_stops - 1


@compiled(forceinline=True)
def depth_of(path: Any, side: float) -> float:
    """Return how far the route goes past the end on one side."""
    return path.depth_below if side == BELOW else path.depth_above


@compiled
def speed_at(solver: Solver, side: float, depth: float) -> float:
    """Return the vertical speed at a depth past one end, from the peak of its leg."""
    route, stops = solver.route, solver.route.stops
    j, inward = (0, 1) if side == BELOW else (route.path.n_stops - 1, -1)
    for _ in range(route.path.n_stops - 2):
        other = stops[j + inward]
        if (other.below_start if side == BELOW else other.above_end) <= depth:
            break
        j += inward
    peak, direction = (j, 1.0 * inward) if stops[j].is_peak else (j + inward, -1.0 * inward)
    stop = stops[peak]
    x = abs((stop.below_start if side == BELOW else stop.above_end) - depth)
    if x == 0:
        return math.sqrt(stop.gap)
    leg = integrals.expand(solver.tables, route, peak, direction)
    return integrals.speed_on(solver.tables, route, solver.nodes, leg, x)


@compiled
def move(solver: Solver, below: float, above: float) -> None:
    """Change the depths. A fibre that holds a turning point keeps its share there."""
    tables, route, path = solver.tables, solver.route, solver.route.path
    for side, depth in ((BELOW, below), (ABOVE, above)):
        end, before = path.start if side == BELOW else path.start + path.width, depth_of(path, side)
        if depth != before and path.gap == 0 and tables.n_parts > 1:
            old, new = locate(tables, end, side * before), locate(tables, end, side * depth)
            for q in few(tables.n_parts):
                u, next_u = value(tables, old, q + 1), value(tables, new, q + 1)
                share = route.squares[q] * max(u, next_u)
                if (next_u > u) == (depth > before):
                    route.squares[q] *= (u / next_u) ** min(1.0, share / HOLDING)
    path.depth_below, path.depth_above = below, above
