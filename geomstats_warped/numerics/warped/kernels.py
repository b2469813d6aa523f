"""The entries to the compiled solvers, which loop over pairs.

A pair's solution is its record in `paths`, with its squared momenta in `squares`.
"""

import math
from typing import Any

from geomstats_warped.numerics.compiled.jit import inlined, kernel
from geomstats_warped.numerics.compiled.matrix import few, store
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped import depths, flow, itinerary, search
from geomstats_warped.numerics.warped.bounds import Extremes
from geomstats_warped.numerics.warped.itinerary import Itinerary
from geomstats_warped.numerics.warped.route import ABOVE, BELOW, FAILED, Route
from geomstats_warped.numerics.warped.solver import Memory, Solver, lay_out
from geomstats_warped.numerics.warped.tables import Tables, locate, value

#: A geodesic that is this much longer than the route it started from is another one.
ASTRAY = 1 + 1e-9


@inlined
def _load(solver: Solver, path: Any, dists: Array, squares: Array, row: int) -> Solver:
    old = solver.route
    for q in few(solver.tables.n_parts):
        old.dists[q], old.squares[q] = dists[row, q], squares[row, q]
    route = Route(path, *old[1:])
    return Solver(solver.tables, route, *solver[2:])


@kernel
def look_up(columns: Array, tables: Tables, levels: Array) -> None:
    """Write the columns of the table at levels of s."""
    for row in range(len(levels)):
        place = locate(tables, levels[row], 0.0)
        for column in range(tables.n_parts + 1):
            store(columns[column], row, value(tables, place, column))


@kernel
def connect(
    room: Array,
    memory: Memory,
    tables: Tables,
    paths: Array,
    dists: Array,
    squares: Array,
    velocities: Array,
    accuracy: depths.Accuracy,
    is_first: bool,
) -> None:
    """Find a geodesic for each pair, from a guess or from the route that its path holds.

    `velocities`, of shape (2 or 0, rows, 1 + fibres), gets those at the lower and the
    upper end, each towards the other.
    """
    blank = lay_out(room, memory, tables)
    for row in range(len(paths)):
        solver, path = _load(blank, paths[row], dists, squares, row), paths[row]
        known = math.inf if is_first else path.length
        if is_first:
            depths.guess(solver)
        path.status = depths.straighten(solver, accuracy, is_first)
        if not path.length <= known * ASTRAY:
            path.status = FAILED
        store(squares, row, solver.route.squares)
        for end in range(len(velocities) if path.status != FAILED else 0):
            depths.heading(solver, ABOVE if end else BELOW, solver.velocity)
            store(velocities[end], row, solver.velocity)


@kernel
def prove(
    room: Array,
    memory: Memory,
    tables: Tables,
    paths: Array,
    dists: Array,
    squares: Array,
    search_room: Array,
    records: search.Search,
    extremes: Extremes,
) -> None:
    """Check that each path is the shortest, or else give it a shorter route to start from."""
    blank = lay_out(room, memory, tables)
    for row in range(len(paths)):
        solver, path = _load(blank, paths[row], dists, squares, row), paths[row]
        known = path.depth_below, path.depth_above, path.length
        gaps = path.gap, path.inner_gap, path.first_gap, path.last_gap
        path.is_new = search.improve(search_room, records, solver, extremes)
        if path.is_new:
            store(squares, row, solver.route.squares)
        else:
            path.depth_below, path.depth_above, path.length = known
            path.gap, path.inner_gap, path.first_gap, path.last_gap = gaps


@kernel
def shoot(
    shots: Array,
    memory: flow.Memory,
    tables: Tables,
    levels: Array,
    lengths: Array,
    rises: Array,
    runs: Array,
    travels: Array,
    vectors: Array,
    carries: bool,
) -> None:
    """Follow geodesics. `vectors` are carried along, or else get the final velocities."""
    flight = flow.flight(memory, tables.n_parts)
    for row in range(len(levels)):
        place, carried = locate(tables, levels[row], 0.0), flight.carried
        for q in few(tables.n_parts):
            flight.momenta[q] = runs[row, q] / math.sqrt(value(tables, place, q + 1))
            flight.travel[q] = 0.0
        for q in few(carried.rows):
            carried[q] = vectors[row, q]
        landing = flow.follow(tables, flight, levels[row], rises[row], lengths[row], carries)
        if not carries:
            place, carried[0] = locate(tables, levels[row], landing.change), landing.rise
            for q in few(tables.n_parts):
                carried[q + 1] = flight.momenta[q] * math.sqrt(value(tables, place, q + 1))
        shots[row].status, shots[row].change = landing.status, landing.change
        store(travels, row, flight.travel)
        store(vectors, row, carried)


@kernel
def walk(
    room: Array,
    memory: Memory,
    tables: Tables,
    paths: Array,
    dists: Array,
    squares: Array,
    flight_memory: flow.Memory,
    walks: Array,
    shares: Array,
    changes: Array,
    travels: Array,
    vectors: Array,
) -> None:
    """Walk solved geodesics to rising `shares` of their length, or carry `vectors` along."""
    blank = lay_out(room, memory, tables)
    flight, carries = flow.flight(flight_memory, tables.n_parts), len(vectors) > 0
    for row in range(len(paths)):
        solver = _load(blank, paths[row], dists, squares, row)
        for q in few(flight.carried.rows if carries else 0):
            flight.carried[q] = vectors[row, q]
        itinerary.walk(
            Itinerary(solver, flight, walks[row], shares, changes[row], travels[row], carries)
        )
        if carries:
            store(vectors, row, flight.carried)
