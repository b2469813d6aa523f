"""Warping functions that the user gives as Python functions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.rows import Array, put
from geomstats_warped.numerics.rules.derivatives import UserFunction
from geomstats_warped.numerics.warped.depths import Accuracy
from geomstats_warped.numerics.warped.engine import Engine, Solutions
from geomstats_warped.numerics.warped.search import TOLERANCE
from geomstats_warped.numerics.warped.tables import DEGREE
from geomstats_warped.numerics.warped.warping import Chart, Warping, find_chart, jets_from

#: Scales at which the functions are tried, to find where they are positive.
SCAN = np.geomspace(*Warping.extent, 5001)
#: The table's slope across a piece is good to this share of itself, and of the value.
SLOPE_ERROR, SLOPE_NOISE = 1e-9, 1e-12
#: The floor of a feature is sought at these multiples of its half-width.
AROUND = np.linspace(-4, 4, 257)


class FunctionWarping(Warping):
    """α and β_q as any smooth functions of an array."""

    def __init__(
        self,
        alpha: Callable[[Any], Any],
        betas: Sequence[Callable[[Any], Any]],
        chart: Chart | None,
    ):
        self.functions = [UserFunction(alpha, "alpha")]
        self.functions += [UserFunction(beta, f"betas[{q}]") for q, beta in enumerate(betas)]
        self.n_parts = len(betas)
        chart = chart or find_chart(self._is_valid, self._is_edge, SCAN)
        if chart is None:
            self._refuse(SCAN)
        self.chart = chart
        inside = SCAN[SCAN.clip(*chart) == SCAN]
        inside = np.r_[inside, chart.scale(np.array(chart.span(*self.extent)).mean())]
        if not self._is_valid(inside).any():
            self._refuse(inside)

    def _values(self, sigma: Array) -> Array:
        return np.array([function(sigma) for function in self.functions])

    def _refuse(self, sigma: Array) -> NoReturn:
        values = self._values(sigma)
        never = ~((values > 0) & (values < np.inf)).any(axis=1)
        if never.any():
            name = self.functions[never.argmax()].name
            raise ValueError(f"{name}: there is no σ at which it is finite and positive.")
        raise ValueError("alpha, betas: there is no σ at which all are finite and positive.")

    def _is_valid(self, sigma: Array) -> Array:
        values = self._values(sigma)
        return (values.min(axis=0) > 0) & (values.max(axis=0) < np.inf)

    def _is_edge(self, sigma: Array) -> Array:
        return ~(self._values(sigma).min(axis=0) >= 0)

    def scales(self, sigma: Array) -> tuple[Array, Array]:
        values = self._values(sigma)
        return values[0], values[1:].T

    def _differentiable(self) -> list[UserFunction]:
        return self.functions

    def traced_jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        """Return the jets as autograd has them, unchecked; NaN where it has none."""
        first, second = ([f.traced(sigma, order=order) for f in self.functions] for order in (1, 2))
        return jets_from(self._values(sigma), np.array(first), np.array(second))


class _Unresolved(NamedTuple):
    """Features beyond one end of a table: the σ of the nearest, and the least of each β."""

    place: float
    floor: Array
    #: For each piece of the table, the vertical distance to that end.
    to_end: Array


class FunctionEngine(Engine):
    """An engine whose table vouches for autograd, which is far cheaper than differences.

    It refuses a path that a feature beyond the table might shorten.
    """

    warping: FunctionWarping

    @functools.cached_property
    @np.errstate(all="ignore")
    def _is_traceable(self) -> bool:
        """Whether autograd has the table's slopes on every piece."""
        chart, edges, spline = self.warping.chart, self.pieces.edges, self.pieces.spline()
        s, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)[:, None]
        sigma = chart.scale(s)
        alpha_slope, beta_slopes, _ = self.warping.traced_jets(sigma)
        traced = np.column_stack([alpha_slope, -2 * beta_slopes]) * chart.stretch(sigma)[:, None]
        traced[:, 0] += chart.stretch_slope(sigma)
        allowed = (SLOPE_ERROR * np.abs(traced) + SLOPE_NOISE / widths) * chart.noise(s)[:, None]
        return bool((np.abs(traced - spline(s, 1) / spline(s)) <= allowed).all())

    @functools.cached_property
    @np.errstate(all="ignore")
    def _unresolved(self) -> list[_Unresolved]:
        """The narrow features beyond either end of the table."""
        (places, widths), found = self.warping.narrow_features, []
        edges, _, coefficients = self.pieces
        climbs = np.diff(edges) * (coefficients[:, 0] / np.arange(1, DEGREE + 2)).sum(axis=1)
        for side, bound in zip((-1, 1), self.bounds, strict=True):
            gaps = side * (places - bound)
            if not (beyond := gaps > 0).any():
                continue
            around = places[beyond, None] + widths[beyond, None] * AROUND
            # A β that is negative or NaN has passed through 0.
            floor = np.fmax(self.warping.scales(around.ravel())[1], 0.0).min(axis=0)
            if self.n_parts > 1:
                # The path might run in another fibre on its way, where that is cheaper.
                floor = np.minimum(floor, coefficients[:, 1:, 0].max(axis=0) ** -0.5)
            # Whole pieces between each piece and the end, summed from the end.
            to_end = np.r_[0, climbs[::-side].cumsum()[:-1]][::-side]
            found.append(_Unresolved(places[beyond][gaps[beyond].argmin()], floor, to_end))
        return found

    def _solve(
        self, sigma_a: Array, sigma_b: Array, dists: Array, accuracy: Accuracy
    ) -> tuple[Solutions, Array]:
        found, velocities = super()._solve(sigma_a, sigma_b, dists, accuracy)
        # The solver sees only the table. A path that leaves it for a feature climbs to
        # its end and back, and runs at best on the floor of the feature.
        for place, floor, to_end in self._unresolved:
            levels = self.warping.chart.coordinate(np.array([sigma_a, sigma_b]))
            climb = to_end[self.pieces.edges.searchsorted(levels) - 1].sum(axis=0)
            require(
                found.paths["length"]
                <= np.hypot(climb, np.linalg.norm(floor * dists, axis=1)) * (1 + TOLERANCE),
                f"the shortest path may run through a feature of α or β near σ = {place:.9g}, "
                "which is too narrow or too rough to tabulate; pass a scale_range that "
                "leaves it out",
                OutOfRangeError,
            )
        return found, velocities

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        if not self._is_traceable:
            return self.warping.jets(sigma)
        jets = self.warping.traced_jets(sigma)
        unsure = np.flatnonzero(~(self.is_tabulated(sigma) & np.isfinite(jets[2]).all(axis=1)))
        if unsure.size:
            put(jets, unsure, self.warping.jets(sigma[unsure]))
        return jets
