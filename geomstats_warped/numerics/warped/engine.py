"""The profile of any warping, solved numerically."""

import functools
from typing import Any

import numpy as np

from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.numerics.rows import Array, put, require, rows_of, take
from geomstats_warped.numerics.warped import search, stepping, timing, turning
from geomstats_warped.numerics.warped.profile import Link, Profile, Shot, rotate
from geomstats_warped.numerics.warped.tables import APEX, FAILED, OUTSIDE, Ends, Paths, Tables
from geomstats_warped.numerics.warped.warping import Warping

#: Supported scales stop this far inside the table, to leave the solvers room.
MARGIN = 1 / 32


class Engine(Profile):
    """Tabulates a warping when it is first needed, and solves for its geodesics."""

    def __init__(self, warping: Warping):
        self.warping, self.n_parts = warping, warping.n_parts
        self.is_hadamard = warping.is_hadamard
        self.footprint = 8 + 4 * warping.n_parts

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.warping,)

    @functools.cached_property
    def tables(self) -> Tables:
        """The tabulated warping."""
        return Tables(self.warping)

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        ends = np.array([self.tables.low + MARGIN, self.tables.high - MARGIN])
        least, most = self.warping.chart.scale(ends)
        return float(least), float(most)

    def random(self, count: int, bound: float) -> Array:
        low, high = self.tables.low, self.tables.high
        half = min(bound / 2, (high - low) / 4)
        middle = np.clip(0, low + 2 * half + MARGIN, high - 2 * half - MARGIN)
        return self.warping.chart.scale(middle + np.random.uniform(-half, half, count))

    def scales(self, sigma: Array) -> tuple[Array, Array]:
        chart = self.warping.chart
        log_a, _, log_betas = self.tables.at(chart.coordinate(sigma))
        return np.exp(log_a) / chart.stretch(sigma), np.exp(log_betas.T)

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        slope, curvatures = self.warping.bends(sigma)
        return slope, self.warping.logs(sigma)[2].T, curvatures.T

    def _solve(
        self, sigma_a: Array, sigma_b: Array, dists: Array, residual: float, memory: Array | None
    ) -> Paths:
        chart = self.warping.chart
        ends = Ends(chart.coordinate(sigma_a), chart.difference(sigma_a, sigma_b), dists)
        moving = (ends.change != 0) | dists.any(axis=1)
        if moving.all():
            paths = search.shortest(self.tables, ends, residual, memory)
        else:
            paths = Paths(0 * sigma_a, 0 * sigma_a, 0 * dists, np.zeros(len(dists), int))
            if moving.any():
                rows = np.flatnonzero(moving)
                put(paths, rows, search.shortest(self.tables, take(ends, rows), residual, None))
        if paths.status.any():
            require(
                paths.status != OUTSIDE,
                "the shortest path leaves the manifold or its supported scales, "
                "σ from {:.3g} to {:.3g}".format(*self.bounds),
                OutOfRangeError,
            )
            require(
                paths.status != FAILED, "the geodesic solver did not converge", ConvergenceError
            )
        return paths

    def length(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Array:
        return self._solve(sigma_a, sigma_b, dists, turning.FOR_LENGTH, None).length

    def connect(self, sigma_a: Array, sigma_b: Array, dists: Array, memory: Array | None) -> Link:
        paths = self._solve(sigma_a, sigma_b, dists, turning.FOR_VELOCITY, memory)
        require(
            paths.status != APEX,
            "the shortest path leaves the manifold through a point where a fibre "
            "shrinks to nothing, so it has a length but no geodesic",
            OutOfRangeError,
        )
        return Link(*paths[:3])

    def shoot(self, sigma: Array, link: Link, carry: tuple[Array, Array] | None) -> Shot:
        chart, tables = self.warping.chart, self.tables
        s, must_step = chart.coordinate(sigma), carry is not None and self.n_parts > 1
        if tables.trend and not must_step:
            shot, timed = timing.shoot(tables, s, link)
        else:
            shot, timed = Shot(0 * s, 0 * link.run, 0 * s, 0 * link.run), np.zeros(len(s), bool)
        if not timed.all():
            rows = np.flatnonzero(~timed)
            with rows_of(rows):
                own = take(carry, rows) if must_step else None
                put(shot, rows, stepping.shoot(tables, s[rows], take(link, rows), own))
        end = chart.shifted(sigma, shot.sigma)
        require((end >= self.bounds[0]) & (end <= self.bounds[1]), stepping.LEAVES, OutOfRangeError)
        shot = shot._replace(sigma=end)
        return shot if carry is None or must_step else rotate(link, shot, carry)
