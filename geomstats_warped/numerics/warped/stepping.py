"""The initial value problem of any warping, step by step (Proposition 6).

With dt = a dτ, the coordinate s moves as a particle in a potential:

    s″ = Σ k_q v_q²,    v_q = c_q / β_q(s),

where the momenta c_q are conserved and the fibre q is run at v_q / β_q. In τ a
pole is passed smoothly. Each step is a Gauss collocation, solved by iteration.
Arrays have the batch axis last.
"""

from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.numerics import gauss
from geomstats_warped.numerics.rows import TINY, Array, require, rows_of
from geomstats_warped.numerics.warped.profile import Link, Shot
from geomstats_warped.numerics.warped.tables import Tables

#: With these nodes, a step of this size over k leaves a rounding error where β
#: is exponential in s, which it is near every pole and in every tail.
NODES, MAX_TURN = 12, 1.3
#: The most that s may move in a step.
MAX_CLIMB = 2.5
#: A step errs by about the square of its last Legendre coefficients.
MAX_TAIL = 2e-7
MAX_SWEEPS, SETTLED = 24, 1e-13
MAX_STEPS = 3000
#: A geodesic this close to the end of the table, and heading there, has left it.
EDGE = 1e-2

LEAVES = (
    "the geodesic leaves the manifold or its supported scales before time 1; "
    "shorten the tangent vector"
)


class Flight(NamedTuple):
    """Geodesics under way: s and its change, s′, log c, θ, and a carried vector."""

    s: Array
    change: Array
    rise: Array
    log_momenta: Array
    travel: Array
    carry: Array
    time_left: Array
    stride: Array


def _step(tables: Tables, flight: Flight) -> tuple[Flight, Array, Array]:
    """Try one step of at most `stride`, cut short so as to end on time.

    Returns the new flight, the error of the step against its limit, and
    whether it stayed in the table.
    """
    rule = gauss.rule(NODES)
    nodes, twice = rule.nodes[:, None], rule.integral @ rule.integral[:-1]
    log_a, k, log_betas = tables.at(flight.s)
    squares = np.exp(2 * (flight.log_momenta - log_betas))
    force, rise, time_left = (k * squares).sum(axis=0), flight.rise, flight.time_left
    steepness = (np.abs(k) * (squares > TINY)).max(axis=0)
    longest = np.minimum(flight.stride, MAX_TURN / steepness)
    longest = np.minimum(longest, MAX_CLIMB / np.abs(rise))
    span = np.minimum(longest, time_left / np.exp(log_a))

    # The start is exact where the potential is exponential.
    rate = force / (squares.sum(axis=0) + TINY) + TINY
    growth = np.expm1(rate * span * nodes)
    offset = np.log1p(growth * (growth + rise * (growth + 2)) / (2 * growth + 2)) / rate
    for _ in range(MAX_SWEEPS):
        s = flight.s + offset
        log_a, k, log_betas = tables.at(s)
        runs = np.exp(flight.log_momenta[:, None] - log_betas)
        force, a = (k * runs * runs).sum(axis=0), np.exp(log_a)
        time = span * (rule.weights @ a)
        used, previous = span, offset
        span = np.clip(span + (time_left - time) / a[-1], 0.5 * span, longest)
        # The forces were sampled for the old span: shift the nodes along the path.
        offset = used * (rise * nodes + used * (twice[:-1] @ force))
        drift = (span - used) * nodes
        offset += drift * (rise + used * (rule.integral[:-1] @ force) + 0.5 * drift * force)
        unsettled = np.abs(offset - previous).max(axis=0) + np.abs(span / used - 1) * np.minimum(
            used, 1
        )
        if not np.count_nonzero(unsettled > SETTLED * np.minimum(used, 1)):
            break

    change = span * (rise + span * (twice[-1] @ force))
    speeds = a * runs * np.exp(-log_betas)
    tail = np.abs(rule.tail @ force).sum(axis=0) * span
    for positive in (a[None], speeds):
        tails = np.abs(rule.tail @ positive).sum(axis=1) / (rule.weights @ positive + TINY**2)
        tail += tails.max(axis=0)
    error = np.maximum(tail / MAX_TAIL, unsettled / (10 * SETTLED))
    ends_now = span < longest
    after = Flight(
        flight.s + change,
        flight.change + change,
        rise + span * (rule.weights @ force),
        flight.log_momenta,
        flight.travel + span * (rule.weights @ speeds),
        _turned(flight.carry, span * k * runs),
        np.where(ends_now, 0.0, time_left - time),
        span,
    )
    path = np.vstack([s, after.s])
    return after, error, (path.min(axis=0) > tables.low) & (path.max(axis=0) < tables.high)


def _turned(carry: Array, rates: Array) -> Array:
    """Solve y₀′ = Σ ρ_q y_q and y_q′ = −ρ_q y₀ over a step, by iteration."""
    if not len(carry):
        return carry
    integral = gauss.rule(NODES).integral
    rise = carry[:1]
    for _ in range(MAX_SWEEPS // 2 + len(rates)):
        runs = carry[1:, None] - integral @ (rates * rise[:NODES])
        rise = carry[0] + integral @ (rates * runs[:, :-1]).sum(axis=0)
    return np.vstack([rise[-1], runs[:, -1]])


def shoot(tables: Tables, s: Array, link: Link, carried: tuple[Array, Array] | None) -> Shot:
    """Follow geodesics from `s`. The result holds the change of s in place of σ."""
    length, rise, run = link.length, link.rise, link.run.T
    carry = np.empty((0, len(s))) if carried is None else np.vstack([carried[0], carried[1].T])
    log_momenta = np.log(run) + tables.at(s)[2]
    start = s, 0 * s, rise, log_momenta, 0 * run, carry, length, np.full_like(s, np.inf)
    flight = Flight(*(field.copy() for field in start))
    rows = np.flatnonzero(length > 0)
    for _ in range(MAX_STEPS):
        if not rows.size:
            break
        before = Flight(*[field.take(rows, axis=-1) for field in flight])
        after, error, inside = _step(tables, before)
        at_edge = np.minimum(before.s - tables.low, tables.high - before.s) < EDGE
        with rows_of(rows):
            require(inside | ~at_edge | (after.stride > EDGE), LEAVES, OutOfRangeError)
        accepted = inside & (error <= 1)
        kept = rows[accepted]
        for field, new in zip(flight, after, strict=True):
            field[..., kept] = new[..., accepted]
        # The tail grows as the step to the power of the number of nodes.
        factor = np.clip(0.9 * error ** (-1 / NODES), 0.3, 2.0)
        flight.stride[rows] = np.fmin(after.stride, before.stride) * np.where(
            inside & (error < np.inf), factor, 0.3
        )
        rows = rows[flight.time_left[rows] > 0]
    require(
        ~(flight.time_left > 0),
        "the geodesic winds too often to follow; shorten the tangent vector",
        ConvergenceError,
    )
    if carried is not None:
        return Shot(flight.change, flight.travel.T, flight.carry[0], flight.carry[1:].T)
    run = np.exp(log_momenta - tables.at(flight.s)[2])
    return Shot(flight.change, flight.travel.T, flight.rise, run.T)
