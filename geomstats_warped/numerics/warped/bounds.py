"""What the shape of a warping proves about its routes.

The manual's page on mathematics derives each bound. Primes are derivatives by r.
"""

from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics.compiled.jit import compiled, record
from geomstats_warped.numerics.compiled.matrix import few
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules.piecewise import Pieces
from geomstats_warped.numerics.warped import depths
from geomstats_warped.numerics.warped.route import BELOW, next_turn, past
from geomstats_warped.numerics.warped.solver import Solver
from geomstats_warped.numerics.warped.tables import DEGREE, Tables, locate, piece_at, value

#: Extremes are sampled at these shares of a piece, on which they vary by a few percent.
#: Second derivatives are then widened by the margin.
SHARES, MARGIN = np.linspace(0, 1, 5), 1.05
#: A second derivative across a piece has this rounding, relative to the value.
CURVATURE_NOISE = 2e-11
#: The energy of paths is convex while Σ β²d² · u″/u is below 8. With this margin a
#: small kink also means a small error in length.
MAX_SPREAD = 6.0
#: Momenta that exceed V = 1 by this much lose as little in length.
ALLOWED = 1 + 1e-11
#: Solving a route with more new turns than this costs more than halving it.
MAX_TURNS = 8
#: What `survey` can find.
FREE, BLOCKED, CROWDED = range(3)

#: On one piece: the range of dr/ds, and whether every β is convex.
RATES = record(least=float, most=float, is_convex=bool)
#: On one piece, for one fibre: the range of β, and the most of (β²)″/2β and of u″/u.
BETAS = record(least=float, most=float, bend=float, spread=float)


class Extremes(NamedTuple):
    """`RATES` for each piece, and `BETAS` for each piece and fibre."""

    rates: Array
    betas: Array


def measure(fitted: Pieces) -> Extremes:
    """Return the extremes of a warping on its pieces."""
    basis = np.polynomial.polynomial.polyvander(SHARES, DEGREE).T
    derive = np.diag(np.arange(1.0, DEGREE + 1), -1)
    values, first, second = (
        fitted.coefficients @ np.linalg.matrix_power(derive, k) @ basis for k in range(3)
    )
    first, second = first / values, second / values
    # β′/β and β″/β, with the rate of a piece as the unit of r.
    slope = -first[:, 1:] / 2
    convexity = 3 * slope**2 - second[:, 1:] / 2 - slope * first[:, :1]
    rate, beta = values[:, :1], values[:, 1:] ** -0.5
    unit = rate * np.diff(fitted.edges)[:, None, None]

    rates, betas = np.zeros(len(values), RATES), np.zeros(beta.shape[:2], BETAS)
    rates["least"], rates["most"] = rate.min(axis=(1, 2)), rate.max(axis=(1, 2))
    rates["is_convex"] = (convexity > -CURVATURE_NOISE).all(axis=(1, 2))
    betas["least"], betas["most"] = beta.min(axis=2), beta.max(axis=2)
    with np.errstate(over="ignore"):
        betas["bend"] = MARGIN * (beta * (slope**2 + convexity) / unit / unit).max(axis=2)
        betas["spread"] = MARGIN * ((6 * slope**2 - 2 * convexity) / unit / unit).max(axis=2)
    return Extremes(rates, betas)


@compiled(forceinline=True)
def _end(path: Any, side: float) -> float:
    return path.start if side == BELOW else path.start + path.width


@compiled(forceinline=True)
def _depths_of(tables: Tables, index: int, end: float, side: float) -> tuple[float, float]:
    """Return the near and the far edge of a piece, as depths past an end."""
    left, right = tables.pieces[index].left - end, tables.pieces[index + 1].left - end
    return (-right, -left) if side == BELOW else (left, right)


@compiled
def furthest(solver: Solver, extremes: Extremes, side: float, length: float) -> float:
    """Return the greatest depth that a path of this length can reach on one side."""
    tables, path = solver.tables, solver.route.path
    for index in range(
        piece_at(tables, path.start, 0.0), piece_at(tables, path.start, path.width) + 1
    ):
        near, far = _depths_of(tables, index, path.start, -BELOW)
        length -= max(0.0, min(far, path.width) - max(near, 0.0)) * extremes.rates[index].least
    end, most = _end(path, side), depths.room(solver, side)
    index, depth, left = piece_at(tables, end, 0.0), 0.0, max(length, 0.0) / 2
    while depth < most:
        far, rate = _depths_of(tables, index, end, side)[1], extremes.rates[index].least
        if (far - depth) * rate >= left:
            return min(depth + left / rate, most)
        index, depth, left = index + int(side), far, left - (far - depth) * rate
    return most


@compiled
def is_unique(solver: Solver, extremes: Extremes, below: float, above: float) -> bool:
    """Tell whether only one geodesic stays within these depths."""
    tables, path = solver.tables, solver.route.path
    first, last = (
        piece_at(tables, path.start, -below),
        piece_at(tables, path.start, path.width + above),
    )
    piece, spread = tables.pieces[first], 0.0
    is_convex = tables.n_parts == 1 or max(piece.rises_until, piece.falls_until) > last
    for q in few(tables.n_parts):
        widest = steepest = 0.0
        for index in range(first, last + 1):
            beta = extremes.betas[index, q]
            widest, steepest = max(widest, beta.most), max(steepest, beta.spread)
            is_convex &= extremes.rates[index].is_convex
        spread += (widest * solver.route.dists[q]) ** 2 * steepest
    return is_convex or spread < MAX_SPREAD


@compiled
def survey(solver: Solver, side: float, near: float, far: float) -> int:
    """Tell whether the solver's momenta keep V ≤ 1 between two depths."""
    tables, route, end = solver.tables, solver.route, _end(solver.route.path, side)
    low, high = (end - far, end - near) if side == BELOW else (end + near, end + far)
    level, sign, count, top = low, 1.0, 0, 0.0
    while near < far:
        level = min(next_turn(tables, route, level, high, sign), high)
        if sign > 0 or level == high:
            place, height = locate(tables, level, 0.0), 0.0
            for q in few(tables.n_parts):
                height += route.squares[q] * value(tables, place, q + 1)
            top = max(top, height)
        if count > MAX_TURNS and top > ALLOWED:
            return CROWDED
        if level == high:
            break
        level, sign, count = min(past(tables, level), high), -sign, count + 1
    return FREE if top <= ALLOWED else BLOCKED


@compiled
def slack(
    solver: Solver, extremes: Extremes, side: float, near: float, far: float, length: float
) -> tuple[float, float]:
    """Return how far lengths can sag below their chord between two depths, and can fall.

    Stretching the last h of a path's depth bends its length by at most
    2/h + Σ d_q max (β_q²)″/2β_q. The best h is searched piece by piece.
    """
    tables, dists, end = solver.tables, solver.route.dists, _end(solver.route.path, side)
    least, bend = solver.spare, solver.other_spare
    for q in few(tables.n_parts):
        least[q], bend[q] = np.inf, 0.0
    index, inner, climb, h, best = piece_at(tables, end, side * far), far, 0.0, 0.0, np.inf
    while inner > 0:
        outer, inner = inner, max(0.0, min(inner, _depths_of(tables, index, end, side)[0]))
        climb += max(0.0, outer - max(inner, near)) * extremes.rates[index].most
        h += max(0.0, min(outer, near) - inner) * extremes.rates[index].least
        across = 0.0
        for q in few(tables.n_parts):
            beta = extremes.betas[index, q]
            least[q], bend[q] = min(least[q], beta.least), max(bend[q], beta.bend)
            across += min(dists[q], length / least[q]) * bend[q]
        if inner < near:
            best = min(best, 2 / h + across)
            if across >= 0.9 * best:
                break
        index -= int(side)
    return best * climb**2 / 8, 2 * climb
