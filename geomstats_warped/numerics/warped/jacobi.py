"""Jacobi fields of a warped product over a sphere, which stay smooth through its pole.

The normal to a geodesic within its plane is parallel, and so is every direction across
that plane. Along each a Jacobi field is a scalar with ÿ + K y = 0. In the plane K is the
radial curvature K_r; across it, K = rise² K_r + run² K_t, with K_t the tangential one.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import dot, ratio
from geomstats_warped.numerics.compiled.jit import compiled, kernel
from geomstats_warped.numerics.compiled.lanes import Real, any_lane, total
from geomstats_warped.numerics.compiled.matrix import Matrix, constant, empty, few, store, workspace
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules.piecewise import tabulate
from geomstats_warped.numerics.warped import flow, tables
from geomstats_warped.numerics.warped.engine import SHOT, Engine
from geomstats_warped.numerics.warped.flow import ONCE, WEIGHT
from geomstats_warped.numerics.warped.profile import Link, Shot
from geomstats_warped.numerics.warped.route import FAILED
from geomstats_warped.numerics.warped.tables import RATE, Tables, locate, value
from geomstats_warped.numerics.warped.warping import PolarWarping

#: The columns of the table of curvatures.
TANGENTIAL, RADIAL = np.intp(0), np.intp(1)


class Spread(NamedTuple):
    """Jacobi fields at time 1, with columns for in the plane and across it.

    They start from y = 0 and ẏ = 1, as when the velocity changes, and from y = 1 and ẏ = 0.
    """

    by_velocity: Array
    by_start: Array


class Frame(NamedTuple):
    """The parallel frame of geodesics at one end, in the coordinates of ℝⁿ.

    Their plane has the unit vectors `outward` and `side`, to which the metric gives the
    lengths `radial` and `across`. In both methods, `power` is that of these lengths: 1 to
    split a vector or to merge a covector, and −1 the other way.
    """

    outward: Array
    side: Array
    radial: Array
    across: Array
    rise: Array
    run: Array

    def split(self, vectors: Array, power: int) -> tuple[Array, Array, Array]:
        """Return orthonormal components: along the geodesic, normal to it, and off its plane."""
        a, b, across = dot(vectors, self.outward), dot(vectors, self.side), self.across**power
        rest = vectors - a[:, None] * self.outward - b[:, None] * self.side
        a, b = a * self.radial**power, b * across
        return self.rise * a + self.run * b, self.rise * b - self.run * a, across[:, None] * rest

    def merge(self, parts: tuple[Array, Array, Array], factors: Array, power: int) -> Array:
        """Undo `split`, after multiplying the last two components by the columns of `factors`."""
        along, normal, across = parts[0], parts[1] * factors[:, 0], self.across**power
        a = (self.rise * along - self.run * normal) * self.radial**power
        b = (self.run * along + self.rise * normal) * across
        rest = (across * factors[:, 1])[:, None] * parts[2]
        return a[:, None] * self.outward + b[:, None] * self.side + rest


@compiled(forceinline=True)
def _advance(
    rule: Matrix, fields: Matrix, j: int, span: float, rate: Real, curvature: Real
) -> None:
    """Take the field (y, ẏ) in row j through a step, in which dt = `rate` dτ."""
    y, speed = constant(rule, fields[j, 0]), constant(rule, fields[j, 1])
    for sweep in range(flow.MAX_SWEEPS):
        previous, y = y, fields[j, 0] + span * flow.primitive(rule, ONCE, rate * speed)
        speed = fields[j, 1] - span * flow.primitive(rule, ONCE, rate * curvature * y)
        if sweep and not any_lane(abs(y - previous) > flow.SETTLED * total(rule[WEIGHT] * abs(y))):
            break
    fields[j, 0] += span * total(rule[WEIGHT] * rate * speed)
    fields[j, 1] -= span * total(rule[WEIGHT] * rate * curvature * y)


@kernel
def _spread(
    shots: Array,
    memory: flow.Memory,
    room: Array,
    warping: Tables,
    curvatures: Tables,
    levels: Array,
    lengths: Array,
    rises: Array,
    runs: Array,
    ends: Array,
    all_fields: Array,
) -> None:
    """Follow geodesics to their `ends` (angle, rise, run), with four fields (y, ẏ) each."""
    flight, work, fiber = flow.flight(memory, warping.n_parts), workspace(room), warping.n_parts
    fields, end = empty(work, 4, 2), empty(work, 3, 1)
    for row in range(len(levels)):
        level, time = levels[row], lengths[row]
        momentum = runs[row, 0] / math.sqrt(value(warping, locate(warping, level, 0.0), fiber))
        flight.momenta[0], flight.travel[0] = momentum, 0.0
        for j in few(4):
            fields[j, 0], fields[j, 1] = j // 2, 1 - j // 2
        now = flow.depart(flight, rises[row], time)
        for _ in range(flow.MAX_STEPS):
            now = flow.step(warping, flight, level, time, now, np.False_)
            place, other = locate(warping, level, now.nodes), locate(curvatures, level, now.nodes)
            rate, radial = value(warping, place, RATE), value(curvatures, other, RADIAL)
            share = momentum * (momentum * value(warping, place, fiber))
            across = radial + share * (value(curvatures, other, TANGENTIAL) - radial)
            for j in few(4 if now.span else 0):
                _advance(flight.rule, fields, j, now.span, rate, across if j % 2 else radial)
            if now.status != FAILED:
                break
        shots[row].status, shots[row].change = now.status, now.change
        end[0], end[1] = flight.travel[0], now.rise
        end[2] = momentum * math.sqrt(value(warping, locate(warping, level, now.change), fiber))
        store(ends, row, end)
        store(all_fields, row, fields)


class PolarEngine(Engine):
    """An engine that has a table of curvatures too, once a derivative is asked for."""

    warping: PolarWarping

    @functools.cached_property
    @np.errstate(all="ignore")
    def _curvatures(self) -> Tables:
        def columns(s: Array) -> Array:
            return np.array(self.warping.sectional(self.warping.chart.scale(s)))

        low, high = self.pieces.edges[[0, -1]]
        pieces = tabulate(columns, low, high, tables.DESIGN._replace(least_size=1.0))
        if pieces is None or (pieces.edges[0], pieces.edges[-1]) != (low, high):
            raise ValueError("The curvatures of the warping are not smooth.")
        return tables.pack(pieces)

    def spread(self, sigma: Array, link: Link) -> tuple[Shot, Spread]:
        """Follow geodesics with their Jacobi fields."""
        shots, levels = np.empty(len(sigma), SHOT), self.warping.chart.coordinate(sigma)
        ends, fields = np.empty((len(sigma), 3)), np.empty((len(sigma), 4, 2))
        setup = flow.allocate(self._tables), np.empty(32), self._tables, self._curvatures
        _spread(shots, *setup, levels, *link, ends, fields)
        end = self._shifted(sigma, shots["change"], shots["status"])
        spread = Spread(ratio(fields[:, :2, 0], link.length[:, None], 1.0), fields[:, 2:, 0])
        return Shot(end, ends[:, :1], ends[:, 1], ends[:, 2:]), spread
