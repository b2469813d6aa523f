"""Geodesics that turn at most once, by quadrature of their conserved quantities.

Orient s so that β rises, and let the ends be s_a ≤ s_b = s_a + Δ. A geodesic has
a turning point s* = s_a − δ: a real one, or a virtual one that it stays above.
With h_q = log β_q(s) − log β_q(s*), shares m_q that sum to 1, and e ≥ 0,

    R = √(e + Σ m_q (1 − exp(−2h_q))),      length = √(1 + e) ∫ a ds / R,
    θ_q = (√m_q / β_q(s*)) ∫ exp(−2h_q) a ds / R.

The unknowns are z, which sets δ and e smoothly across both cases, and μ, which
sets m. Arrays here have the batch axis last.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.numerics import gauss
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.table import Table

#: Nodes per panel. Rows are grouped by them.
NODE_COUNTS = np.array([6, 10, 16, 24, 36, 54, 80, 120, 180, 270, 400, 600, 900])
#: Below this many nodes in all, one call beats grouping; above the second, the
#: arrays of a call leave the cache.
FEW_NODES, MANY_NODES = 1000, 2**15
#: A rule errs by about the square of its tail.
MAX_TAIL = 1e-7
#: At μ = 0 the shares follow β(s*)·d, a good guess, but only down by this much in
#: log: further, they must stop depending on z, as they do at an apex.
MAX_SHRINK = 2.0
#: Nodes, and nodes per unit of s: to find a root, and to polish it.
ROUGH_NODES, FINE_NODES = (3.0, 2.5), (12.0, 6.0)


class Problem(NamedTuple):
    """s_a, Δ, log(β_q d_q) at s_a, the room below s_a, and a factor on node counts."""

    start: Array
    width: Array
    log_spans: Array
    room: Array
    boost: Array

    def at(self, index: Array | slice) -> "Problem":
        """Select problems."""
        if isinstance(index, slice):
            return self
        return Problem(*[field.take(index, axis=-1) for field in self])


def turn(problem: Problem, z: Array) -> tuple[Array, Array]:
    """Return x, which is negative for a real turning point, and δ."""
    growth = np.exp(z)
    x = 0.5 * (problem.width / (1 + problem.width) / growth - growth)
    square, cap = x * x, np.minimum(problem.room, 1.0)
    return x, np.where(x < 0, np.log1p(square), cap * square / (cap + square))


def depth_to_z(width: Array, depth: Array) -> Array:
    """Return the z of a real turning point at δ = `depth`."""
    square = np.expm1(depth)
    return np.log(np.sqrt(square) + np.sqrt(square + width / (1 + width)))


class Integrals(NamedTuple):
    """∫ a ds/R, ∫ exp(−2h) a ds/R, R and exp(−2h) at s_a and s_b, and the rule's tail."""

    time: Array
    swept: Array
    radial: Array
    decay: Array
    tail: Array


def panels(
    rates: Table, sign: int, start: Array, width: Array, depth: Array, count: int
) -> tuple[Array, Array]:
    """Sample two panels in w = √(s − s*): [0, √δ] and [√δ, √(δ + Δ)].

    Returns −2h at the nodes and then at the end of each, and a ds at the nodes.
    """
    rule, root = gauss.rule(count), np.sqrt(depth)
    widths = np.array([root, width / (np.sqrt(depth + width) + root)])
    w = widths[:, None] * rule.nodes[:, None]
    w[1] += root
    s = w * w
    s += start - depth
    columns = rates(s if sign > 0 else -s)
    w *= 2 * widths[:, None]
    columns[1:] *= w
    exponent = (-2 * sign * rule.integral) @ columns[1:]
    exponent[:, 1] += exponent[:, 0, -1:]
    w *= np.exp(columns[0])
    return exponent, w


def integrate(exponent: Array, steps: Array, shares: Array, excess: Any, turns: Array) -> Integrals:
    """Integrate over sampled panels: the first counts twice, or not at all."""
    rule = gauss.rule(steps.shape[1])
    radial = np.sqrt(excess - np.einsum("q...r,qr->...r", np.expm1(exponent), shares))
    decay = np.exp(exponent)
    integrands = np.empty((1 + len(shares), *steps.shape))
    np.divide(steps, radial[:, :-1], out=integrands[0])
    np.multiply(integrands[0], decay[:, :, :-1], out=integrands[1:])
    sums = np.abs(rule.summary @ integrands)
    sums = sums[:, 1] + np.where(turns, 2 * sums[:, 0], 0.0)
    tail = ((sums[:, 1] + sums[:, 2]) / sums[:, 0]).sum(axis=0)
    return Integrals(sums[0, 0], sums[1:, 0], radial[:, -1], decay[:, :, -1], tail)


def by_node_count(evaluate: Callable[[Array | slice, int], Array], wanted: Array) -> Array:
    """Evaluate groups of rows, each with at least the number of nodes it wants."""
    groups = NODE_COUNTS[:-1].searchsorted(wanted)
    most = NODE_COUNTS[groups.max()]
    if most * len(groups) < FEW_NODES:
        return evaluate(slice(None), most)
    order, results = groups.argsort(kind="stable"), []
    stops = np.bincount(groups).cumsum()
    for count, start, stop in zip(NODE_COUNTS, np.r_[0, stops], stops, strict=False):
        step = MANY_NODES // count
        for first in range(start, stop, step):
            results.append(evaluate(order[first : min(first + step, stop)], count))
    result = np.empty((len(results[0]), len(groups)))
    result[:, order] = np.hstack(results)
    return result


def sweep(rates: Table, sign: int, problem: Problem, unknown: Array, count: int) -> Array:
    """Evaluate the geodesics that the unknowns stand for.

    For r fibres the result stacks: log(θ/d), in r rows; each fibre's share of the
    length, in r rows; the unit velocity at s_a and at s_b, in r + 1 rows each;
    the length; and the tail of the quadrature.
    """
    x, depth = turn(problem, unknown[0])
    exponent, steps = panels(rates, sign, problem.start, problem.width, depth, count)
    below, turns = exponent[:, 0, -1], x < 0
    spans = np.exp(problem.log_spans + 0.5 * below)
    roots = np.ones_like(spans)
    if len(roots) > 1:
        logs = problem.log_spans + MAX_SHRINK * np.tanh(below / (2 * MAX_SHRINK))
        logs[1:] += unknown[1:]
        roots = np.exp(logs - logs.max(axis=0))
        roots /= np.sqrt((roots * roots).sum(axis=0))
    shares = roots * roots
    excess = np.where(turns, 0.0, -((x * depth) ** 2) * (shares * below).sum(axis=0))
    time, swept, radial, decay, tail = integrate(exponent, steps, shares, excess, turns)

    speed = np.sqrt(1 + excess)
    reached, runs = roots * swept / spans, roots / speed
    parts, rises = runs * spans, radial / speed
    length = speed * time + (parts * (1 - reached)).sum(axis=0)
    runs = runs[:, None] * np.sqrt(decay)
    at_a, at_b = [np.copysign(rises[:1], x), runs[:, 0]], [rises[1:], runs[:, 1]]
    return np.concatenate([np.log(reached), parts, *at_a, *at_b, length[None], tail[None]])
