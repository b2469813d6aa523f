"""The shortest of all routes, by branch and bound on their two depths.

The manual's page on mathematics proves the bounds. A box of depths is dropped once its
lower bound is within `TOLERANCE` of the shortest path that is known.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled, inlined, record
from geomstats_warped.numerics.compiled.matrix import Matrix, empty, few, workspace
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped import bounds, momenta
from geomstats_warped.numerics.warped.bounds import Extremes
from geomstats_warped.numerics.warped.integrals import LENGTH_TAIL
from geomstats_warped.numerics.warped.route import ABOVE, BELOW, FAILED, SOLVED
from geomstats_warped.numerics.warped.solver import Solver, move

#: No path is shorter than the result by more than this share of it.
TOLERANCE = 1e-10
#: Where a whole family of geodesics nearly ties, as between antipodes, so many routes
#: do not prove that. They must then prove `LOOSEST`.
MAX_ROUTES, LOOSEST = 2**14, 1e-3
#: With this error of the momenta, a length is exact.
ERROR = 1e-8

#: A route that was solved. `owner` tells for which problem, so slots need no clearing.
ROUTE = record(below=float, above=float, length=float, gap=float, owner=int, row=int)
#: A range of each depth, a lower bound on its lengths, and the side to split next.
BOX = record(
    near_below=float, far_below=float, near_above=float, far_above=float, bound=float, side=float
)
#: The shortest length so far, its route if it is in the table, and counts.
PROGRESS = record(
    best=float, slot=int, owner=int, n_routes=int, n_boxes=int, n_cuts=int, has_failed=bool
)


class Search(NamedTuple):
    """A hash table of routes, a heap of boxes, and a `PROGRESS`."""

    routes: Array
    boxes: Array
    progress: Array


def allocate(n_parts: int) -> tuple[Array, Search]:
    """Return the floats and the records of a search."""
    routes, boxes = np.zeros(2 * MAX_ROUTES, ROUTE), np.empty(4 * MAX_ROUTES, BOX)
    return np.empty((MAX_ROUTES + 16) * (n_parts + 1)), Search(routes, boxes, np.zeros(1, PROGRESS))


class State(NamedTuple):
    """A search under way; `squares` holds the momenta of its routes."""

    solver: Solver
    extremes: Extremes
    routes: Array
    boxes: Array
    progress: Any
    squares: Matrix
    #: The lengths at the corners of the box in hand.
    lengths: Matrix


@compiled(forceinline=True)
def _recall(state: State, entry: Any) -> None:
    """Put a solved route, with its momenta, in the solver."""
    route = state.solver.route
    route.path.depth_below, route.path.depth_above = entry.below, entry.above
    route.path.gap, route.path.length = entry.gap, entry.length
    for q in few(route.squares.rows):
        route.squares[q] = state.squares[entry.row, q]


@compiled(forceinline=True)
def _slot(state: State, below: float, above: float) -> int:
    """Return the place of a route in the hash table, or the free place for it."""
    routes = state.routes
    slot = int(math.sqrt(below) * 1234567891.0 + math.sqrt(above) * 3456789123.0) % len(routes)
    while routes[slot].owner == state.progress.owner and (
        routes[slot].below != below or routes[slot].above != above
    ):
        slot = (slot + 1) % len(routes)
    return slot


@inlined
def _solve(state: State, below: float, above: float) -> None:
    """Put a route in the solver, solving it from the last one if it is new."""
    route, progress, slot = state.solver.route, state.progress, _slot(state, below, above)
    entry = state.routes[slot]
    if entry.owner != progress.owner:
        move(state.solver, below, above)
        aim = momenta.Aim(ERROR, LENGTH_TAIL, False, 0.0, progress.best)
        progress.has_failed |= not momenta.maximize(state.solver, aim)
        entry.below, entry.above, entry.gap = below, above, route.path.gap
        entry.length, entry.owner, entry.row = route.path.length, progress.owner, progress.n_routes
        progress.n_routes += 1
        for q in few(route.squares.rows):
            state.squares[entry.row, q] = route.squares[q]
        if entry.length < progress.best * (1 - TOLERANCE / 10):
            progress.best, progress.slot = entry.length, slot
    _recall(state, entry)


@compiled(forceinline=True)
def _between(near: float, far: float, sag: float, climb: float) -> float:
    """Return a lower bound between two lengths, which may sag or fall by `climb`."""
    rise = abs(far - near)
    dip = (4 * sag - rise) ** 2 / (16 * sag) if rise < 4 * sag else 0.0
    return max(min(near, far) - (dip if sag < np.inf else sag), far - climb)


@compiled(forceinline=True)
def _range(box: Any, side: float) -> tuple[float, float]:
    return (box.near_below, box.far_below) if side == BELOW else (box.near_above, box.far_above)


@inlined
def _assess(state: State, box: Any) -> None:
    """Raise the bound of a box, and choose the side on which it is loosest.

    A side is free while the momenta at its near corners allow its whole range, and its
    far corners are then not needed. Bit 1 of a corner is the far depth below, and bit 2
    that above.
    """
    solver, lengths, blocked, known, corner = state.solver, state.lengths, 0, 0, 0
    while corner < 4:
        if corner & ~blocked or known >> corner & 1:
            corner += 1
            continue
        below = box.far_below if corner & 1 else box.near_below
        _solve(state, below, box.far_above if corner & 2 else box.near_above)
        lengths[corner], known, corner = solver.route.path.length, known | 1 << corner, 0
        for bit, side in ((1, BELOW), (2, ABOVE)):
            found = (
                bounds.FREE if blocked & bit else bounds.survey(solver, side, *_range(box, side))
            )
            if found == bounds.CROWDED:
                box.side = side
                return
            blocked |= bit * (found == bounds.BLOCKED)
    _bound(state, box, blocked)


@compiled
def _bound(state: State, box: Any, blocked: int) -> None:
    solver, lengths, best = state.solver, state.lengths, state.progress.best
    down = up = 0.0, 0.0
    if blocked & 1:
        down = bounds.slack(solver, state.extremes, BELOW, box.near_below, box.far_below, best)
    if blocked & 2:
        up = bounds.slack(solver, state.extremes, ABOVE, box.near_above, box.far_above, best)
    near = _between(lengths[0], lengths[1 & blocked], *down)
    far = _between(lengths[2 & blocked], lengths[blocked], *down)
    box.bound = max(box.bound, _between(near, far, *up))
    box.side = BELOW if min(down[0], down[1]) > min(up[0], up[1]) else ABOVE


@compiled(forceinline=True)
def _copy(out: Any, box: Any) -> None:
    out.near_below, out.far_below, out.bound = box.near_below, box.far_below, box.bound
    out.near_above, out.far_above, out.side = box.near_above, box.far_above, box.side


@compiled
def _push(state: State, box: Any) -> None:
    """Put a box on the heap if it may hold a shorter route."""
    if box.bound < state.progress.best * (1 - TOLERANCE):
        boxes, at = state.boxes, state.progress.n_boxes
        state.progress.n_boxes += 1
        while at > 0 and boxes[(at - 1) // 2].bound > box.bound:
            _copy(boxes[at], boxes[(at - 1) // 2])
            at = (at - 1) // 2
        _copy(boxes[at], box)


@compiled(forceinline=True)
def _pop(state: State, out: Any) -> None:
    """Move the box with the least bound from the heap to `out`."""
    state.progress.n_boxes -= 1
    boxes, count, at = state.boxes, state.progress.n_boxes, 0
    _copy(out, boxes[0])
    while 2 * at + 1 < count:
        child = 2 * at + 1
        child += child + 1 < count and boxes[child + 1].bound < boxes[child].bound
        if boxes[child].bound >= boxes[count].bound:
            break
        _copy(boxes[at], boxes[child])
        at = child
    _copy(boxes[at], boxes[count])


@compiled(forceinline=True)
def _middle(near: float, far: float) -> float:
    """Halve a range of depths, in logarithm where it is long."""
    return math.expm1((math.log1p(near) + math.log1p(far)) / 2)


@compiled
def _open(state: State) -> bool:
    """Start a search with two boxes in hand, unless the known geodesic is the only one."""
    solver, progress, path = state.solver, state.progress, state.solver.route.path
    progress.best, progress.slot = np.inf if path.status == FAILED else path.length, -1
    progress.owner += 1
    progress.n_routes, progress.n_boxes, progress.n_cuts, progress.has_failed = 0, 0, 0, False
    below = bounds.furthest(solver, state.extremes, BELOW, progress.best)
    above = bounds.furthest(solver, state.extremes, ABOVE, progress.best)
    if path.status == SOLVED and bounds.is_unique(solver, state.extremes, below, above):
        return False
    box, half = state.boxes[-1], state.boxes[-2]
    box.near_below = box.near_above = box.far_above = box.bound = 0.0
    box.far_below = below
    _copy(half, box)
    half.far_above = above
    # With one fibre, a shortest route leaves the ends on one side only.
    half.far_below = below if solver.tables.n_parts > 1 else 0.0
    box.far_below = below - half.far_below
    return True


@compiled
def _branch(state: State) -> bool:
    """Take the halves of the lowest box in hand, unless the search is over."""
    progress, boxes = state.progress, state.boxes
    slack = 1 - boxes[0].bound / progress.best if progress.n_boxes else 0.0
    state.solver.route.path.slack = slack
    # Each cut adds at most one box to the heap.
    progress.n_cuts += 1
    is_full = progress.n_routes >= MAX_ROUTES or progress.n_cuts + 4 > len(boxes)
    if slack <= TOLERANCE or is_full or progress.has_failed:
        return False
    box, half = boxes[-1], boxes[-2]
    _pop(state, box)
    _copy(half, box)
    if box.side == BELOW:
        box.far_below = half.near_below = _middle(box.near_below, box.far_below)
    else:
        box.far_above = half.near_above = _middle(box.near_above, box.far_above)
    return True


@inlined
def improve(room: Array, search: Search, solver: Solver, extremes: Extremes) -> bool:
    """Prove that the solver's path is the shortest, or else return True and a shorter route.

    If neither can be done, the status of the path becomes `FAILED`.
    """
    path, progress, work = solver.route.path, search.progress[0], workspace(room)
    squares, lengths = empty(work, MAX_ROUTES + 8, solver.tables.n_parts), empty(work, 4, 1)
    state = State(solver, extremes, search.routes, search.boxes, progress, squares, lengths)
    goes_on = _open(state)
    while goes_on:
        # The last two places of the heap hold the boxes in hand.
        for place in range(-2, 0):
            _assess(state, search.boxes[place])
            _push(state, search.boxes[place])
        goes_on = _branch(state)
    path.n_routes = progress.n_routes
    if progress.has_failed or not path.slack <= LOOSEST:
        path.status, progress.slot = FAILED, -1
    if progress.slot >= 0:
        _recall(state, search.routes[progress.slot])
    return progress.slot >= 0
