"""Newton's method on the integrals of `clairaut`: the fast way to a geodesic.

A few nodes find the root, and many polish it. Arrays have the batch axis last.
"""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.rows import EPS, TINY, Array
from geomstats_warped.numerics.warped.clairaut import (
    FINE_NODES,
    MAX_TAIL,
    ROUGH_NODES,
    Problem,
    by_node_count,
    depth_to_z,
    sweep,
    turn,
)
from geomstats_warped.numerics.warped.tables import (
    APEX,
    FAILED,
    OUTSIDE,
    SOLVED,
    Ends,
    Paths,
    Tables,
)

#: Stands in for a fibre distance of zero, so that logarithms stay finite.
MIN_DIST = 1e-100
#: Nodes are doubled until the rule is exact, up to this factor.
MAX_BOOST = 32
#: Residuals at which to stop. One more Newton step follows for free, and the
#: length is stationary, so its error is near the cube of the residual.
FOR_LENGTH, FOR_VELOCITY = 1e-5, 2e-10
MAX_STEP, MAX_ITERATIONS, MAX_POLISHES = 3.0, 60, 3
#: The derivatives from the rough phase hold for steps up to this.
MAX_POLISH_STEP = 0.02
#: Step of a difference quotient. Near an apex it grows, as θ responds ever less.
DIFFERENCE, MAX_DIFFERENCE = 1e-6, 0.05
#: A shorter secant than this tells more of rounding than of the slope.
MIN_SECANT = 1e-9
#: Turning points in a scan, and halvings of each bracket that it finds.
SCAN_LEVELS, SCAN_BISECTIONS = 40, 6
#: A start at a given level gets more nodes, lest a rough rule send it to another root.
LEVEL_BOOST = 2.0
#: Below this slope in z, θ is close to its limit at an apex.
SATURATED = 0.1


class _Phase(NamedTuple):
    """Nodes, nodes per unit of s, and the residual and the tail to reach."""

    nodes: float
    density: float
    residual: float
    tail: float


ROUGH = _Phase(*ROUGH_NODES, 2e-3, np.inf)
FINE = _Phase(*FINE_NODES, FOR_LENGTH, MAX_TAIL)


def _solve_linear(matrix: Array, target: Array) -> Array:
    """Solve systems of shapes (r, r, rows) and (r, rows); NaN marks a singular one."""
    if len(target) == 1:
        return target / matrix[0]
    if len(target) == 2:
        (a, b), (c, d) = matrix
        return (np.array([d, -c]) * target[0] + np.array([-b, a]) * target[1]) / (a * d - b * c)
    stack = matrix.transpose(2, 0, 1)
    regular = np.abs(np.linalg.det(stack)) > 0
    solution = np.full_like(target, np.nan)
    solution[:, regular] = np.linalg.solve(stack[regular], target.T[regular, :, None])[..., 0].T
    return solution


def _finish(values: Array, jacobian: Array, step: Array) -> Array:
    """Take a last step on the linear model; the length gains a second-order term."""
    parts = len(step)
    change = (jacobian * step).sum(axis=1)
    final = values + change
    overshoot, share_change = np.expm1(values[:parts]), change[parts : 2 * parts]
    final[-2] = values[-2] - 0.5 * (overshoot * share_change).sum(axis=0)
    return final


class _Solver:
    """Solves problems on the side of a table that `sign` makes the lower one."""

    def __init__(self, tables: Tables, sign: int):
        self._rates, self._sign = tables.rates, sign
        self._floor_status = APEX if tables.collapses(sign) else OUTSIDE

    def evaluate(self, problem: Problem, unknown: Array, phase: _Phase, depth: Array) -> Array:
        """Sweep each row with as many nodes as its range of s calls for."""
        extent = np.fmax(depth, problem.width)
        wanted = (phase.nodes + phase.density * extent) * problem.boost
        return by_node_count(
            lambda at, count: sweep(self._rates, self._sign, problem.at(at), unknown[:, at], count),
            wanted,
        )

    def _linearize(self, problem: Problem, unknown: Array, phase: _Phase) -> tuple[Array, Array]:
        """Return a sweep, and its derivatives of shape (outputs, unknowns, rows)."""
        parts, count = unknown.shape
        depth = turn(problem, unknown[0])[1]
        steps = np.full_like(unknown, DIFFERENCE)
        steps[0] = np.minimum(DIFFERENCE * np.exp(0.5 * depth), MAX_DIFFERENCE)
        # Differences look back from z, which keeps them inside the table.
        stacked = unknown[:, None] - np.eye(parts, parts + 1, 1)[:, :, None] * steps[:, None]
        copies = np.arange((parts + 1) * count) % count
        values = self.evaluate(
            problem.at(copies), stacked.reshape(parts, -1), phase, depth[copies]
        ).reshape(-1, parts + 1, count)
        return values[:, 0], (values[:, :1] - values[:, 1:]) / steps

    def newton(self, problem: Problem, unknown: Array, phase: _Phase) -> tuple[Array, ...]:
        """Return the roots, the last derivatives, the finished sweeps, and statuses."""
        parts, count = unknown.shape
        roots, status = unknown.copy(), np.full(count, FAILED)
        finals = np.zeros((4 * parts + 4, count))
        jacobians = np.zeros((len(finals), parts, count))
        rows, step, best = np.arange(count), np.zeros_like(unknown), np.full(count, np.inf)
        floor = depth_to_z(problem.width, problem.room)
        for _ in range(MAX_ITERATIONS):
            trial = unknown + step
            trial[0] = np.minimum(trial[0], floor)
            values, jacobian = self._linearize(problem, trial, phase)
            residual, system = values[:parts], jacobian[:parts]
            shortfall = -residual.min(axis=0)
            pinned = (trial[0] >= floor) & (shortfall > -phase.residual)
            if pinned.any():
                # The fibre that falls short stays so, and z stays at the floor.
                at = np.flatnonzero(pinned)
                short = residual[:, at].argmin(axis=0)
                residual, system = residual.copy(), system.copy()
                residual[short, at], system[short, :, at] = 0, np.eye(parts)[0]
            size = np.abs(residual).max(axis=0)
            newton = _solve_linear(system, -residual)
            close = size <= phase.residual
            coarse = close & (values[-1] > phase.tail)
            done = close & ~coarse & np.isfinite(newton).all(axis=0)
            # Towards an apex the residual levels off, and that is no setback.
            better = size < best + 0.5 * phase.residual
            stride = self._stride(newton, jacobian, values)
            unknown, step = np.where(better, trial, unknown), np.where(better, stride, 0.5 * step)
            best = np.where(better, size, best)
            if coarse.any():
                problem = problem._replace(boost=problem.boost * (1 + coarse))
                best[coarse] = np.inf
            going = (
                ~done & (coarse | (np.abs(step).max(axis=0) > EPS)) & (problem.boost <= MAX_BOOST)
            )
            if not going.all():
                at = np.flatnonzero(done)
                roots[:, rows[at]] = (unknown + step)[:, at]
                jacobians[..., rows[at]] = jacobian[..., at]
                finals[:, rows[at]] = _finish(values, jacobian, newton)[:, at]
                status[rows[at]] = np.where(
                    shortfall[at] > phase.residual, self._floor_status, SOLVED
                )
                if not going.any():
                    break
                at = np.flatnonzero(going)
                problem, unknown, step = problem.at(at), unknown[:, at], step[:, at]
                rows, best, floor = rows[at], best[at], floor[at]
        return roots, jacobians, finals, status

    @staticmethod
    def _stride(newton: Array, jacobian: Array, values: Array) -> Array:
        """Turn Newton's step into one that is safe to take."""
        if len(newton) == 1 and np.count_nonzero(jacobian[0, 0] < SATURATED):
            # Near an apex θ is linear in the momentum, which is exponential in z.
            rate = jacobian[1, 0] / values[1]
            linear = np.log(np.maximum(1 + rate * newton, TINY)) / rate
            # Where θ falls with z there is no minimum, so head for a change of sign.
            linear = np.where(jacobian[0, 0] > 0, linear, -np.sign(values[0]))
            newton = np.where(jacobian[0, 0] < SATURATED, linear, newton)
        return newton / np.maximum(np.abs(newton).max(axis=0) / MAX_STEP, 1.0)

    def solve(
        self, problem: Problem, unknown: Array, residual: float
    ) -> tuple[Array, Array, Array]:
        """Return the roots, the finished sweeps, and statuses."""
        fine, parts = FINE._replace(residual=residual), len(unknown)
        roots, jacobian, finals, status = self.newton(problem, unknown, ROUGH)
        floor = depth_to_z(problem.width, problem.room)
        pending = np.ones(len(status), bool)
        rows = np.flatnonzero((status == SOLVED) & (roots[0] < floor - 1))
        last_step, last_values = np.zeros_like(roots), np.zeros_like(finals)
        for polish in range(MAX_POLISHES):
            if not rows.size:
                break
            own, unknown, slopes = problem.at(rows), roots[:, rows], jacobian[..., rows]
            values = self.evaluate(own, unknown, fine, turn(own, unknown[0])[1])
            if polish:
                # Broyden's update, from the last two sweeps.
                moved = last_step[:, rows]
                missed = values - last_values[:, rows] - (slopes * moved).sum(axis=1)
                square = (moved * moved).sum(axis=0)
                slopes += missed[:, None] * np.where(square > MIN_SECANT**2, moved / square, 0.0)
            step = _solve_linear(slopes[:parts], -values[:parts])
            last_step[:, rows], last_values[:, rows], jacobian[..., rows] = step, values, slopes
            small = np.abs(step).max(axis=0) < MAX_POLISH_STEP
            resolved = values[-1] <= MAX_TAIL
            done = small & resolved & (np.abs(values[:parts]).max(axis=0) <= residual)
            finals[:, rows], pending[rows] = _finish(values, slopes, step), ~done
            roots[:, rows] += np.where(small, step, 0.0)
            problem.boost[rows] *= np.where(resolved, 1.0, 1.5)
            last_step[:, rows] *= resolved
            rows = rows[small & ~done]
        if pending.any():
            rows = np.flatnonzero(pending)
            roots[:, rows], _, finals[:, rows], status[rows] = self.newton(
                problem.at(rows), roots[:, rows], fine
            )
        return roots, finals, status


def _pose(tables: Tables, sign: int, ends: Ends) -> tuple[Problem, Array, Array]:
    """Order the ends; return the problems, with log a and k at their lower ends."""
    change = sign * ends.change
    start = sign * ends.start + np.minimum(change, 0.0)
    log_a, k, log_betas = tables.at(sign * start)
    log_spans = log_betas + np.log(np.maximum(ends.dists.T, MIN_DIST))
    room = start - (tables.low if sign > 0 else -tables.high)
    return Problem(start, np.abs(change), log_spans, room, np.ones_like(start)), log_a, k


def crossings(tables: Tables, sign: int, ends: Ends, furthest: Array) -> tuple[Array, Array]:
    """Scan turning points as far as s = `furthest`, with one fibre.

    Returns the rows and the levels at which θ rises through d. Each is a locally
    shortest geodesic.
    """
    problem, solver = _pose(tables, sign, ends)[0], _Solver(tables, sign)

    def falls_short(rows: Array, depth: Array) -> Array:
        own = problem.at(rows)
        return solver.evaluate(own, depth_to_z(own.width, depth)[None], FINE, depth)[0] < 0

    # Equal steps in √δ, in which θ is smooth.
    depths = np.outer(problem.start - sign * furthest, np.linspace(0, 1, SCAN_LEVELS + 1)[1:] ** 2)
    short = falls_short(np.arange(len(depths)).repeat(SCAN_LEVELS), depths.ravel()).reshape(
        depths.shape
    )
    rows, index = np.nonzero(short[:, :-1] & ~short[:, 1:])
    low, high = depths[rows, index], depths[rows, index + 1]
    for _ in range(SCAN_BISECTIONS if rows.size else 0):
        middle = (low + high) / 2
        deeper = falls_short(rows, middle)
        low, high = np.where(deeper, middle, low), np.where(deeper, high, middle)
    return rows, sign * (problem.start[rows] - low)


def solve(
    tables: Tables,
    sign: int,
    ends: Ends,
    residual: float,
    memory: Array | None = None,
    level: Array | None = None,
) -> Paths:
    """Find geodesics that stray, if at all, towards the side −`sign` of their ends.

    They start from `memory`, or from a turning point at s = `level`, or from
    the local shape of β.
    """
    problem, log_a, k = _pose(tables, sign, ends)
    log_spans = problem.log_spans
    unknown = np.zeros_like(log_spans)
    if level is None:
        square = 0.5 * (np.abs(k) * np.exp(2 * (log_spans - log_a))).sum(axis=0)
        unknown[0] = 0.5 * np.log(square) - 0.25 * np.log1p(square)
    else:
        unknown[0] = depth_to_z(problem.width, np.maximum(problem.start - sign * level, 0.0))
        problem.boost[:] = LEVEL_BOOST
    if memory is not None:
        unknown = np.where(np.isnan(memory.T), unknown, memory.T)
    roots, finals, status = _Solver(tables, sign).solve(problem, unknown, residual)
    if memory is not None:
        memory[:] = roots.T

    at_a, at_b = finals[2 * len(k) : -2].reshape(2, len(k) + 1, -1)
    at_b[0] *= -1
    velocity = np.where(sign * ends.change < 0, at_b, at_a)
    length = np.where(status == FAILED, np.inf, finals[-2])
    return Paths(length, sign * velocity[0], velocity[1:].T, status)
