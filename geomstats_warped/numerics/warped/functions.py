"""Warping functions that the user gives as Python functions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from geomstats_warped.numerics.rows import Array, put
from geomstats_warped.numerics.rules.derivatives import UserFunction
from geomstats_warped.numerics.warped.engine import Engine
from geomstats_warped.numerics.warped.warping import Chart, Warping, find_chart, jets_from

#: Scales at which the functions are tried, to find where they are positive.
SCAN = np.geomspace(*Warping.extent, 5001)
#: The table's slope across a piece is good to this share of itself, and of the value.
SLOPE_ERROR, SLOPE_NOISE = 1e-9, 1e-12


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


class FunctionEngine(Engine):
    """An engine whose table vouches for autograd, which is far cheaper than differences."""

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

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        if not self._is_traceable:
            return self.warping.jets(sigma)
        jets = self.warping.traced_jets(sigma)
        unsure = np.flatnonzero(~(self.is_tabulated(sigma) & np.isfinite(jets[2]).all(axis=1)))
        if unsure.size:
            put(jets, unsure, self.warping.jets(sigma[unsure]))
        return jets
