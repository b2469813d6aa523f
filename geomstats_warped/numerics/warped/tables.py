"""A warping, tabulated for the solvers, with what its shape guarantees."""

import functools
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.table import FINE, Table, tabulate
from geomstats_warped.numerics.warped.warping import Warping

#: A slope of log β, or a change in one, that may be the noise of a table.
FLAT = 1e-8
#: At an apex the table ends within a rounding of r, and β falls as a power of r.
NEAR_EDGE, MIN_POWER = 1e-11, 1e-2

#: How a solver ended: at a geodesic; at a path through a point where a fibre
#: shrinks to nothing; outside the table; or nowhere.
SOLVED, APEX, OUTSIDE, FAILED = range(4)


class Ends(NamedTuple):
    """Boundary problems: s at the start, its change to the end, and fibre distances."""

    start: Array
    change: Array
    dists: Array


class Paths(NamedTuple):
    """Their solutions, with unit velocities at the start, and how each solver ended."""

    length: Array
    rise: Array
    run: Array
    status: Array


class Tables:
    """log a, k_q and log β_q as functions of s, with a = dr/ds and k = d log β/ds."""

    def __init__(self, warping: Warping):
        chart, count = warping.chart, warping.n_parts

        def columns(s: Array) -> Array:
            sigma = chart.scale(s)
            log_alpha, log_betas, slopes = warping.logs(sigma)
            stretch = chart.stretch(sigma)
            # Near a finite end, rounding σ moves s visibly; undo that to first order.
            k, drift = slopes * stretch, s - chart.coordinate(sigma)
            log_a = log_alpha + np.log(stretch) + drift * chart.stretch_slope(sigma)
            return np.vstack([log_a, k, log_betas + drift * k])

        table = tabulate(columns, *chart.span(*warping.extent), FINE, chart.noise)
        if table is None:
            raise ValueError("alpha, betas: the functions are nowhere smooth and positive.")
        self._whole, self.low, self.high = table, table.low, table.high
        self.rates = table.columns(slice(1 + count))

        self.grid = table.grid()
        log_a, self.k, log_betas = self.at(self.grid)
        self._a = np.exp(log_a)
        #: +1 or −1 if every β rises or falls with s, and 0 otherwise.
        self.trend = int(self.k.min() > -FLAT) - int(self.k.max() < FLAT)
        # β is convex in r where dβ/dr = βk/a never falls.
        turns = np.diff(self.k) - self.k[:, :-1] * np.expm1(np.diff(log_a - log_betas))
        is_convex = (turns > -FLAT * (np.abs(self.k[:, 1:]) + np.diff(self.grid))).all()
        #: Whether each boundary problem has one geodesic only.
        self.is_unique = bool(self.trend or count == 1) and (warping.is_hadamard or is_convex)

    def collapses(self, sign: int) -> bool:
        """Tell whether a fibre shrinks to nothing at a finite distance, towards −`sign`."""
        edge = 0 if sign > 0 else -1
        is_near = self._a[edge] < NEAR_EDGE * self._a[np.abs(self.grid).argmin()]
        return bool(is_near and (sign * self.k[:, edge]).max() > MIN_POWER)

    def at(self, s: Array) -> tuple[Array, Array, Array]:
        """Return log a, k and log β at `s`."""
        columns = self._whole(s)
        middle = (len(columns) + 1) // 2
        return columns[0], columns[1:middle], columns[middle:]

    @functools.cached_property
    def heights(self) -> Array:
        """The vertical distance r on the grid, roughly, from where it is smallest."""
        steps = np.diff(self.grid) * np.sqrt(self._a[1:]) * np.sqrt(self._a[:-1])
        anchor = np.abs(self.grid).argmin() if steps[0] > FLAT * steps.mean() else 0
        return np.r_[-steps[:anchor][::-1].cumsum()[::-1], 0, steps[anchor:].cumsum()]

    @functools.cached_property
    def derivatives(self) -> Table:
        """The derivatives of log a and of k."""
        return self.rates.derivative()

    @functools.cached_property
    def second_derivatives(self) -> Table:
        """The second derivative of log a."""
        return self.derivatives.columns(slice(1)).derivative()
