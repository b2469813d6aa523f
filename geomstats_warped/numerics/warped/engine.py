"""The profile of any warping, solved numerically."""

import functools
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.compiled.jit import record
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.rows import Array, put, take
from geomstats_warped.numerics.rules.piecewise import Pieces
from geomstats_warped.numerics.warped import (
    bounds,
    flow,
    kernels,
    search,
    solver,
    tables,
    variations,
)
from geomstats_warped.numerics.warped.depths import FOR_LENGTH, FOR_VELOCITY, Accuracy
from geomstats_warped.numerics.warped.itinerary import WALK
from geomstats_warped.numerics.warped.profile import (
    Carry,
    Gradients,
    Link,
    Profile,
    Shot,
    Stations,
    Variation,
    rotate,
)
from geomstats_warped.numerics.warped.route import ABOVE, APEX, BELOW, FAILED, OUTSIDE, PATH, SOLVED
from geomstats_warped.numerics.warped.warping import Warping

#: Supported scales stop this far inside the table, to leave the solvers room.
MARGIN = 1 / 32
#: A function that is further than this from its table has a feature that the table missed.
MISMATCH = 1e-8
#: Pairs searched between two chances to see Ctrl-C, with one fibre and with more.
SEARCHED_AT_ONCE = 128, 8
#: A geodesic that is followed again must meet its end this closely, in s and in shares of
#: the fibre distances. The derivatives of log err up to 100 times as much as it misses.
MAX_MISS = 1e-8
#: The solver keeps the square of a fibre's momentum, which underflows for a distance below this.
LEAST_DIST = 1e-100
SHOT = record(change=float, status=int)


class Solutions(NamedTuple):
    """The records of pairs, their fibre distances, and their squared momenta."""

    paths: Array
    dists: Array
    squares: Array


class Engine(Profile):
    """Tabulates a warping when it is first needed, and solves for its geodesics."""

    def __init__(self, warping: Warping):
        self.warping, self.n_parts = warping, warping.n_parts
        self.is_hadamard = warping.is_hadamard
        self.footprint = 16 + 4 * warping.n_parts

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.warping,)

    @functools.cached_property
    def pieces(self) -> Pieces:
        """The tabulated warping."""
        return tables.fit(self.warping)

    @functools.cached_property
    def _tables(self) -> tables.Tables:
        return tables.pack(self.pieces)

    @functools.cached_property
    def _n_stops(self) -> int:
        """The most stops that a route may have."""
        pieces = self._tables.pieces
        until = np.maximum(pieces["rises_until"], pieces["falls_until"])
        return min(2 * len(np.unique(until)) + 4, solver.MAX_STOPS)

    @functools.cached_property
    def _extremes(self) -> bounds.Extremes | None:
        """What the search needs, or None if every geodesic is the only one."""
        if self.is_hadamard:
            return None
        extremes, first = bounds.measure(self.pieces), self._tables.pieces[0]
        is_monotone = max(first["rises_until"], first["falls_until"]) == len(extremes.rates)
        is_unique = extremes.rates["is_convex"].all() and (is_monotone or self.n_parts == 1)
        return None if is_unique else extremes

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        least, most = self.warping.chart.scale(self.pieces.edges[[0, -1]] + [MARGIN, -MARGIN])
        return float(least), float(most)

    def random(self, count: int, bound: float) -> Array:
        low, high = self.pieces.edges[[0, -1]]
        half = min(bound / 2, (high - low) / 4)
        middle = np.clip(0, low + 2 * half + MARGIN, high - 2 * half - MARGIN)
        return self.warping.chart.scale(middle + np.random.uniform(-half, half, count))

    def _look_up(self, levels: Array) -> Array:
        columns = np.empty((1 + self.n_parts, len(levels)))
        kernels.look_up(columns, self._tables, levels)
        return columns

    def scales(self, sigma: Array) -> tuple[Array, Array]:
        if not self.warping.is_costly:
            return self.warping.scales(sigma)
        columns = self._look_up(self.warping.chart.coordinate(sigma))
        return columns[0] / self.warping.chart.stretch(sigma), 1 / np.sqrt(columns[1:].T)

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        return self.warping.jets(sigma)

    def is_tabulated(self, sigma: Array) -> Array:
        """Tell at which scales the table agrees with the warping's functions."""
        levels = self.warping.chart.coordinate(sigma)
        mismatch = np.abs(self._look_up(levels) / tables.columns_of(self.warping, sigma) - 1)
        return mismatch.max(axis=0) < MISMATCH * self.warping.chart.noise(levels)

    def _require_tabulated(self, *scales: Array) -> None:
        if not self.warping.is_costly:
            require(
                self.is_tabulated(np.concatenate(scales)).reshape(len(scales), -1).T,
                "α or β has a feature at this σ that is too narrow for their table; "
                "pass a scale_range close around it",
            )

    def _solve(
        self, sigma_a: Array, sigma_b: Array, dists: Array, accuracy: Accuracy
    ) -> tuple[Solutions, Array]:
        """Return the shortest paths, and their velocities at the lower and the upper end."""
        self._require_tabulated(sigma_a, sigma_b)
        paths = np.zeros(len(dists), PATH)
        paths["start"] = self.warping.chart.coordinate(np.minimum(sigma_a, sigma_b))
        paths["width"] = np.abs(self.warping.chart.difference(sigma_a, sigma_b))
        found = Solutions(paths, dists, np.zeros(dists.shape))
        velocities = np.zeros((2 * (accuracy is FOR_VELOCITY), len(dists), 1 + self.n_parts))
        setup = *solver.allocate(self._tables, self._n_stops), self._tables
        kernels.connect(*setup, *found, velocities, accuracy, True)
        if self._extremes is not None:
            memory = search.allocate(self.n_parts)
            size = SEARCHED_AT_ONCE[self.n_parts > 1]
            for first in range(0, len(paths), size):
                some = take(found, slice(first, first + size))
                kernels.prove(*setup, *some, *memory, self._extremes)
            rows = np.flatnonzero(paths["is_new"])
            if rows.size:
                again, own = take(found, rows), velocities[:, rows]
                kernels.connect(*setup, *again, own, accuracy, False)
                put(found, rows, again)
                velocities[:, rows] = own
        if paths["status"].any():
            self._explain(paths, accuracy)
        return found, velocities

    def _explain(self, paths: Array, accuracy: Accuracy) -> None:
        """Raise for the first path that is not what was asked for."""
        status = paths["status"]
        require(
            status != OUTSIDE,
            "the shortest path leaves the manifold or its supported scales, "
            "σ from {:.3g} to {:.3g}".format(*self.bounds),
            OutOfRangeError,
        )
        path = paths[(status == FAILED).argmax()]
        require(
            status != FAILED,
            f"the geodesic solver did not converge in {path['n_sweeps']} quadratures over "
            f"{max(path['n_routes'], 1)} routes; its last residual was {path['error']:.1g}",
            ConvergenceError,
        )
        require(
            (status != APEX) | (accuracy is FOR_LENGTH),
            "the shortest path leaves the manifold through a point where a fibre "
            "shrinks to nothing, so it has a length but no geodesic",
            OutOfRangeError,
        )

    def length(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Array:
        return self._solve(sigma_a, sigma_b, dists, FOR_LENGTH)[0].paths["length"]

    def _links(self, sigma_a: Array, sigma_b: Array, dists: Array) -> tuple[Solutions, Link, Link]:
        """Return the shortest geodesics, as they leave the start and as they leave the end."""
        found, (lower, upper) = self._solve(sigma_a, sigma_b, dists, FOR_VELOCITY)
        rising, length = (sigma_a <= sigma_b)[:, None], found.paths["length"]
        forth, back = np.where(rising, lower, upper), np.where(rising, upper, lower)
        return found, Link(length, forth[:, 0], forth[:, 1:]), Link(length, back[:, 0], back[:, 1:])

    def connect(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Link:
        return self._links(sigma_a, sigma_b, dists)[1]

    def links(self, sigma_a: Array, sigma_b: Array, dists: Array) -> tuple[Link, Link]:
        """Return the shortest geodesics, as they leave the start and as they leave the end."""
        return self._links(sigma_a, sigma_b, dists)[1:]

    def gradients(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Gradients:
        """Apply the first variation: ∂L/∂d_q = β_q run_q, and ∂L/∂r = −rise at either end."""
        (length, rise, run), back = self.links(sigma_a, sigma_b, dists)
        (alpha, betas), end_alpha = self.scales(sigma_a), self.scales(sigma_b)[0]
        by_a, by_b = -2 * length * rise * alpha, -2 * length * back.rise * end_alpha
        return Gradients(length**2, by_a, by_b, ratio(length[:, None] * run * betas, dists))

    def _shifted(self, sigma: Array, change: Array, status: Array) -> Array:
        """Return the scales at which geodesics end, if they do."""
        end = self.warping.chart.shifted(sigma, change)
        require(
            status != FAILED,
            "the geodesic winds too often to follow; shorten the tangent vector",
            ConvergenceError,
        )
        require(
            (status != OUTSIDE) & (end >= self.bounds[0]) & (end <= self.bounds[1]),
            "the geodesic leaves the manifold or its supported scales before time 1; "
            "shorten the tangent vector",
            OutOfRangeError,
        )
        return end

    def shoot(self, sigma: Array, link: Link, carry: Carry | None) -> Shot:
        shots, travel = np.empty(len(sigma), SHOT), np.empty(link.run.shape)
        vectors = np.column_stack(carry or link[1:])
        # With one fibre, a vector turns as the velocity does.
        carries = carry is not None and self.n_parts > 1
        self._require_tabulated(sigma)
        memory, levels = flow.allocate(self._tables), self.warping.chart.coordinate(sigma)
        kernels.shoot(shots, memory, self._tables, levels, *link, travel, vectors, carries)
        end = self._shifted(sigma, shots["change"], shots["status"])
        shot = Shot(end, travel, vectors[:, 0], vectors[:, 1:])
        return shot if carry is None or carries else rotate(link, shot, carry)

    def _vary(self, sigma: Array, link: Link) -> tuple[Array, Array, Array, Array]:
        """Return records of shots, and the rest of their `Variation`."""
        self._require_tabulated(sigma)
        rows, n = link.run.shape
        shots, levels = np.empty(rows, SHOT), self.warping.chart.coordinate(sigma)
        results = np.empty((rows, n)), np.empty((rows, n)), np.empty((rows, 1 + n, 2 + n))
        memory = flow.allocate(self._tables), *variations.allocate(n)
        variations.vary(shots, *memory, self._tables, levels, *link, *results)
        return shots, *results

    def vary(self, sigma: Array, link: Link) -> Variation:
        shots, *rest = self._vary(sigma, link)
        return Variation(self._shifted(sigma, shots["change"], shots["status"]), *rest)

    def retrace(self, sigma_a: Array, sigma_b: Array, dists: Array, link: Link) -> Variation:
        shots, weights, *rest = self._vary(sigma_a, link)
        inverse_betas = np.sqrt(self._look_up(self.warping.chart.coordinate(sigma_a))[1:].T)
        travel = weights * link.length[:, None] * link.run * inverse_betas
        miss = np.abs(shots["change"] - self.warping.chart.difference(sigma_a, sigma_b))
        is_met = np.abs(travel - dists) <= MAX_MISS * dists + LEAST_DIST
        require(
            (shots["status"] == SOLVED) & (miss <= MAX_MISS) & is_met.all(axis=1),
            "the geodesic lingers too long in a valley of β to be followed from its start, "
            "so log has no accurate derivative here; dist has one",
            ConvergenceError,
        )
        return Variation(sigma_b, weights, *rest)

    def _walk(
        self,
        found: Solutions,
        sigma: Array,
        side: Array,
        rise: Array,
        shares: Array,
        vectors: Array,
    ) -> Stations:
        """Walk from the ends on `side` to rising shares of the length, or carry vectors."""
        walks = np.zeros(len(sigma), WALK)
        walks["side"], walks["rise"] = side, rise
        changes = np.zeros((len(sigma), len(shares)))
        travels = np.zeros((*changes.shape, self.n_parts))
        setup = *solver.allocate(self._tables, self._n_stops), self._tables
        memory = flow.allocate(self._tables)
        # A walk rescales its path, and the walk from the other end must share time alike.
        found = found._replace(paths=found.paths.copy())
        kernels.walk(*setup, *found, memory, walks, shares, changes, travels, vectors)
        return Stations(self._shifted(sigma[:, None], changes, walks["status"][:, None]), travels)

    def between(self, sigma_a: Array, sigma_b: Array, dists: Array, times: Array) -> Stations:
        found, forth, back = self._links(sigma_a, sigma_b, dists)
        side, nothing = np.where(sigma_a <= sigma_b, BELOW, ABOVE), np.empty((0, 0))
        shape, order = (len(dists), len(times)), times.argsort()
        result = Stations(np.empty(shape), np.empty((*shape, self.n_parts)))
        early, late = order[times[order] <= 0.5], order[times[order] > 0.5][::-1]
        if early.size:
            first = self._walk(found, sigma_a, side, forth.rise, times[early], nothing)
            put(result, np.s_[:, early], first)
        if late.size:
            second = self._walk(found, sigma_b, -side, back.rise, 1 - times[late], nothing)
            put(result, np.s_[:, late], second)
        return result

    def carry(self, sigma_a: Array, sigma_b: Array, dists: Array, carry: Carry) -> Shot:
        pairs = sigma_a, sigma_b, dists
        if self._extremes is None or len(dists) == 1:
            found, forth, back = self._links(*pairs)
        else:
            # Many vectors often share a geodesic, and a search is costly.
            problems = np.column_stack(pairs)
            _, first, again = np.unique(problems, return_index=True, return_inverse=True, axis=0)
            with rows_of(first):
                found, forth, back = take(self._links(*take(pairs, first)), again)
        if self.n_parts == 1:
            return rotate(forth, Shot(sigma_b, dists, -back.rise, back.run), carry)
        side, vectors = np.where(sigma_a <= sigma_b, BELOW, ABOVE), np.column_stack(carry)
        self._walk(found, sigma_a, side, forth.rise, np.empty(0), vectors)
        return Shot(sigma_b, dists, vectors[:, 0], vectors[:, 1:])
