"""The initial value problem of a monotone warping, by quadrature (Remark 13).

The velocity tells the turning point s*. In the signed variable w = ±√(s − s*),
time is a smooth rising function, so Newton's method finds the w at which it is
up. Rows that this does not suit are left to `stepping`. Arrays have the batch
axis last, and s is oriented so that β rises.
"""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.rows import TINY, Array
from geomstats_warped.numerics.warped import clairaut
from geomstats_warped.numerics.warped.profile import Link, Shot
from geomstats_warped.numerics.warped.tables import Tables

MAX_ITERATIONS = 12
#: Over a shorter stretch, the trapezoid rule tells h better than log β does.
SHORT_DEPTH = 2e-5
#: A turning point further down than this costs more nodes than stepping does.
MAX_DEPTH = 60.0
#: Time left, in units of a, at which to add nodes; and at which one step of
#: Heun's method ends the geodesic, with an error of its cube.
ROUGHLY, CLOSE = 3e-3, 4e-5
#: Below this advance of w, a straight line guesses it better than a cone does.
SHORT_ADVANCE = 0.05
#: The quadrature must give back the initial velocity to this much.
CONSISTENT = 2e-12


class _Course(NamedTuple):
    """Geodesics: s_a, its w, the shares m, log β(s*), exp(−2h) and the rise at s_a, and lengths."""

    start: Array
    origin: Array
    shares: Array
    log_betas: Array
    decay: Array
    rise: Array
    length: Array


def _course(tables: Tables, s: Array, link: Link) -> tuple[_Course, Array]:
    """Find the turning points, and guess how far w moves; NaN where there is none."""
    sign = tables.trend
    squares, rise = link.run.T**2, sign * link.rise
    log_a, k_start, log_start = tables.at(s)
    k, h, depth, grown = k_start, 0 * k_start, 0 * s, squares
    for _ in range(MAX_ITERATIONS):
        total = grown.sum(axis=0)
        near = (squares * np.expm1(2 * h)).sum(axis=0) - rise**2
        excess = np.where(np.abs(near) < 0.5, np.log1p(near), np.log(total))
        step = -excess * total / (2 * sign * (k * grown).sum(axis=0))
        depth = np.minimum(depth + step, MAX_DEPTH)
        log_turn, k, log_betas = tables.at(s - sign * depth)
        h = np.where(depth < SHORT_DEPTH, sign * depth * (k + k_start) / 2, log_start - log_betas)
        grown = squares * np.exp(2 * h)
        if not np.count_nonzero((np.abs(step) > 1e-8 * depth) & (depth < MAX_DEPTH)):
            break
    turning = s - sign * depth
    found = (
        (np.abs(grown.sum(axis=0) - 1) < CONSISTENT)
        & (turning > tables.low)
        & (turning < tables.high)
    )
    origin, shares = np.copysign(np.sqrt(depth), rise), grown / grown.sum(axis=0)

    # In a flat cone, time from the turn is √(y² + 2yρ) at the height y above it.
    radius = np.exp(log_turn) / (sign * (k * shares).sum(axis=0))
    here, there = np.interp([s, turning], tables.grid, tables.heights)
    height = np.abs(here - there)
    time = np.copysign(np.sqrt(height * (height + 2 * radius)), rise) + link.length
    height = time**2 / (np.hypot(time, radius) + radius)
    end = np.interp(there + sign * height, tables.heights, tables.grid)
    far = np.copysign(np.sqrt(np.abs(end - turning)), time) - origin
    near = link.length * np.exp(-log_a) * (np.abs(rise) + TINY) / (2 * np.abs(origin) + TINY)
    advance = np.where((near < SHORT_ADVANCE) | ~(far > 0), np.minimum(near, 1.0), far)
    course = _Course(sign * s, origin, shares, log_betas, np.exp(-2 * h), rise, link.length)
    return course, np.where(found, advance, np.nan)


def _reach(tables: Tables, course: _Course, advance: Array, count: int) -> Array:
    """Return the time, R at the start, the tail, the rise at the end, and θ."""
    start, origin, shares, log_betas = course[:4]
    end, change = origin + advance, advance * (2 * origin + advance)
    depth, lower = np.minimum(origin**2, end**2), start + np.minimum(change, 0.0)
    sampled = clairaut.panels(tables.rates, tables.trend, lower, np.abs(change), depth, count)
    time, swept, radial, decay, tail = clairaut.integrate(
        *sampled, shares, 0.0, (origin < 0) & (end > 0)
    )
    first, last = np.where(change < 0, radial[::-1], radial)
    # The first panel may add nothing to the time, but it must still get h right.
    missed = np.abs(np.where(change < 0, decay[:, 1], decay[:, 0]) / course.decay - 1).max(axis=0)
    tail[missed > CONSISTENT] = np.inf
    travel = np.sqrt(shares) * np.exp(-log_betas) * swept
    return np.concatenate([[time, first, tail, np.copysign(last, end)], travel])


def _rates(tables: Tables, course: _Course, change: Array, rise: Array) -> tuple[Array, ...]:
    """Return the derivatives by time of s, the rise and θ, with the run and a."""
    log_a, k, log_betas = tables.at(tables.trend * (course.start + change))
    run, a = np.sqrt(course.shares) * np.exp(course.log_betas - log_betas), np.exp(log_a)
    force = tables.trend * (k * run * run).sum(axis=0)
    return rise / a, force / a, run * np.exp(-log_betas), run, a


def shoot(tables: Tables, s: Array, link: Link) -> tuple[Shot, Array]:
    """Follow geodesics from `s`, and tell which were timed.

    The result holds the change of s in place of σ.
    """
    course, advance = _course(tables, s, link)
    sign, timed = tables.trend, link.length == 0
    shot = Shot(0 * s, 0 * link.run, link.rise.copy(), link.run.copy())
    rows = np.flatnonzero(advance > 0)
    advance, boost = advance[rows], np.zeros(len(rows))
    for _ in range(MAX_ITERATIONS):
        if not rows.size:
            break
        own = _Course(*[field.take(rows, axis=-1) for field in course])
        end, change = own.origin + advance, advance * (2 * own.origin + advance)
        extent = np.maximum(np.minimum(own.origin**2, end**2), np.abs(change))
        rough, fine = (a + b * extent for a, b in (clairaut.ROUGH_NODES, clairaut.FINE_NODES))

        def evaluate(
            at: Array | slice, count: int, own: _Course = own, advance: Array = advance
        ) -> Array:
            return _reach(tables, _Course(*[field[..., at] for field in own]), advance[at], count)

        values = clairaut.by_node_count(evaluate, np.where(boost > 0, boost * fine, rough))
        (time, first, tail, rise), travel = values[:4], values[4:]
        climb, bend, speeds, _, a = _rates(tables, own, change, rise)
        left = own.length - time
        resolved = tail < clairaut.MAX_TAIL
        done = resolved & (np.abs(left) * (1 / a + np.abs(bend)) < CLOSE)
        if done.any():
            climb2, bend2, speeds2, _, _ = _rates(
                tables, own, change + left * climb, rise + left * bend
            )
            change, rise = change + left * (climb + climb2) / 2, rise + left * (bend + bend2) / 2
            travel = travel + left * (speeds + speeds2) / 2
            run = _rates(tables, own, change, rise)[3]
            at = np.flatnonzero(done & (np.abs(first - np.abs(own.rise)) < CONSISTENT))
            timed[rows[at]] = True
            for field, value in zip(shot, (sign * change, travel, sign * rise, run), strict=True):
                field[rows[at]] = value[..., at].T
        close = np.abs(left) < ROUGHLY * a
        boost = np.where(boost > 0, boost * np.where(resolved, 1.0, 1.5), close)
        slope = advance * 2 * end / (climb * time)
        advance = advance * np.exp(np.clip(np.log(own.length / time) / slope, -1, 1))
        reached = sign * (own.start + change)
        going = ~done & (advance > 0) & (reached > tables.low) & (reached < tables.high)
        rows, advance, boost = rows[going], advance[going], boost[going]
    return shot, timed
