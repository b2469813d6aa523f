"""The length of the shortest path along one route.

It is the maximum of  c·d + ∫ √(1 − V) dr  over the momenta c that keep V ≤ 1 on the
route. That function is concave, so Newton's method with backtracking finds it.
"""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.matrix import few
from geomstats_warped.numerics.warped import integrals, step
from geomstats_warped.numerics.warped.newton import add_waiting, dot, solve_step
from geomstats_warped.numerics.warped.route import ABOVE, BELOW, find_stops
from geomstats_warped.numerics.warped.solver import Solver, depth_of, end_of

#: Rough quadrature cannot tell whether a step gains, so it gets few.
MAX_ITERATIONS, MAX_ROUGH = 400, 10
#: Where V is flat to rounding, steps wander among momenta that float64 cannot tell apart.
#: That is known once so many full steps left the length level to this share: more than
#: it takes to double the least gap to the size of rounding.
MAX_LEVEL, LEVEL = 80, 1e-12
#: A smaller relative fall of the length may be the error of the quadrature.
NOISE = 1e-9
#: Close to the maximum, a full step may lose a little before the next one gains. So many
#: are allowed to.
PATIENCE = 2
#: Steps that shrink at a steady rate leave more than their square. This weight on that
#: estimate costs quadratic convergence no extra step.
SLOW = 1e-3
#: The part of its lead over a rival that a length may be short by.
MARGIN = 0.1
#: A turning point this near in s to a smooth peak lacks the slope to measure a kink.
STRAIGHT = 0.01


class Aim(NamedTuple):
    """The error at which momenta are good enough, and the tail allowed in a quadrature.

    With `turns`, a turning point past an end keeps V = 1, even if the time waited there
    turns negative. That time then measures smoothly how far the route is from a geodesic,
    and `inexact` times that measure is added to the error allowed. A length above
    `rival` need only be good to a part of the difference, and is then rounded down.
    """

    error: float
    tail: float
    turns: bool
    inexact: float = 0.0
    rival: float = np.inf


@compiled(forceinline=True)
def _assess(solver: Solver, turns: bool) -> float:
    """Find the Newton step from the present momenta, and return their length, or NaN."""
    tables, route, newton = solver.tables, solver.route, solver.newton
    if not find_stops(tables, route):
        return np.nan
    length = integrals.sweep(tables, route, solver.nodes)
    for q in few(tables.n_parts):
        length += math.sqrt(route.squares[q]) * route.dists[q]
    for side in (BELOW, ABOVE):
        end = route.stops[end_of(route, side)]
        if turns and end.is_peak and end.gap == 0 and depth_of(route.path, side) > 0:
            end.give = 0.0 if abs(end.slope) > STRAIGHT * end.bend else end.give
    solve_step(route, newton)
    if tables.n_parts > 1 and add_waiting(tables, route, newton):
        solve_step(route, newton)
    return length


@compiled
def maximize(solver: Solver, aim: Aim) -> bool:
    """Improve the momenta and set the length of the path; tell whether that converged."""
    route, newton, path = solver.route, solver.newton, solver.route.path
    best, best_gap, best_squares = -np.inf, 0.0, solver.spare
    damping, patience, n_level = 1.0, 0, 0
    path.max_tail, noise = aim.tail, max(NOISE, aim.tail**2)
    # With one fibre the Hessian is exact, so even the first step leaves its square.
    square = np.inf if route.dists.rows == 1 else 0.0
    for _ in range(MAX_ROUGH if noise > NOISE else MAX_ITERATIONS):
        length = _assess(solver, aim.turns)
        n_level += damping == 1 and abs(length - best) < LEVEL * length
        if length >= best * (1 - noise):
            damping = damping if best == -np.inf else min(1.0, 4 * damping)
            if length > best * (1 + noise):
                patience = PATIENCE if damping == 1 else 0
            best, best_gap = length, path.gap
            dense.copy(best_squares, route.squares)
        elif patience > 0 and length > 0:
            patience -= 1
        elif best == -np.inf:
            return False
        else:
            # Go back to the best momenta, and take a shorter step from them.
            dense.copy(route.squares, best_squares)
            path.gap, best, damping = best_gap, -np.inf, damping / 4
            continue
        before, square = square, dot(newton.step, newton.step)
        path.error = max(square, step.predict(route, newton, damping))
        path.length = step.take(route, newton, damping, length)
        if path.error < min(MARGIN * (1 - aim.rival / length), MARGIN**2) and damping == 1:
            path.length *= 1 - path.error / 2
            return True
        # The step leaves about its square, unless steps have been shrinking slowly.
        path.error = max(path.error, SLOW * square / math.sqrt(max(before, square) + 1e-300))
        top, allowed = route.stops[path.highest], aim.error
        if top.give == 0 and path.n_peaks == 1:
            allowed += aim.inexact * min(abs(top.wait) / top.time, 1.0)
        if n_level == MAX_LEVEL:
            path.length, path.error = length, 0.0
        if path.error <= allowed and damping == 1:
            return math.isfinite(path.length)
    return False
