"""Warping functions, and the coordinate in which they are tabulated."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules.derivatives import UserFunction
from geomstats_warped.numerics.rules.landmarks import features

#: A chart stops this close to a finite end, where σ has three digits of the gap.
END_MARGIN = 1e-13
#: A grid has this step of s, which parts the turns of sin σ up to σ = 800.
GRID_STEP = 1 / 256


class Chart(NamedTuple):
    """The coordinate s = log(σ − low) − log(1 − σ/high), which sends both ends away."""

    low: float = 0.0
    high: float = np.inf

    def _room(self, sigma: Array) -> Array | float:
        return 1.0 if self.high == np.inf else (self.high - sigma) / self.high

    def coordinate(self, sigma: Array) -> Array:
        """Return s."""
        return np.log((sigma - self.low) / self._room(sigma))

    def scale(self, s: Array) -> Array:
        """Return σ."""
        growth = np.exp(s)
        return (self.low + growth) / (1 + growth / self.high)

    def stretch(self, sigma: Array) -> Array:
        """Return dσ/ds."""
        return (sigma - self.low) * self._room(sigma) / (1 - self.low / self.high)

    def stretch_slope(self, sigma: Array) -> Array:
        """Return d log(dσ/ds)/ds."""
        return 1 - 2 * (sigma - self.low) / (self.high - self.low)

    def difference(self, sigma_a: Array, sigma_b: Array) -> Array:
        """Return s_b − s_a, to relative accuracy."""
        lower, upper = np.minimum(sigma_a, sigma_b), np.maximum(sigma_a, sigma_b)
        gap = upper - lower
        size = np.log1p(gap / (lower - self.low)) + np.log1p(gap / (self.high - upper))
        return np.copysign(size, sigma_b - sigma_a)

    def shifted(self, sigma: Array, change: Array | float) -> Array:
        """Return the σ whose s is greater by `change`."""
        growth = (sigma - self.low) / self._room(sigma) * np.exp(change)
        return (self.low + growth) / (1 + growth / self.high)

    def noise(self, s: Array) -> Array:
        """Return the change of s for a relative change of σ."""
        sigma = self.scale(s)
        return sigma / self.stretch(sigma)

    def span(self, least: float, most: float) -> tuple[float, float]:
        """Return the range of s for the scales from `least` to `most`, within the ends."""
        least = max(least, self.low * (1 + END_MARGIN))
        most = min(most, self.high * (1 - END_MARGIN))
        low, high = self.coordinate(np.array([least, most]))
        return low, high

    def grid(self, least: float, most: float) -> Array:
        """Return the scales of that range between which narrow features are sought."""
        low, high = self.span(least, most)
        return self.scale(np.linspace(low, high, int(abs(high - low) / GRID_STEP) + 2))


def find_chart(
    is_valid: Callable[[Array], Array], is_edge: Callable[[Array], Array], grid: Array
) -> Chart | None:
    """Return the chart of the run of valid scales that is nearest to σ = 1.

    An invalid scale ends the chart if `is_edge`; otherwise, as with overflow,
    it only ends the table. The result is None if no scale is valid.
    """
    with np.errstate(all="ignore"):
        valid = is_valid(grid)
        if not valid.any():
            return None
        anchor = np.where(valid, np.abs(np.log(grid)), np.inf).argmin()
        ends = [0.0, np.inf]
        for side, step in enumerate((-1, 1)):
            outside = np.flatnonzero(~valid[anchor::step])
            if outside.size:
                index = anchor + step * outside[0]
                good, bad = grid[index - step], grid[index]
                while (middle := (good + bad) / 2) not in (good, bad):
                    good, bad = (middle, bad) if is_valid(np.array([middle])) else (good, middle)
                if is_edge(np.array([bad + (bad - good) * 1e6])):
                    ends[side] = float(bad)
    return Chart(*ends)


class Warping(ABC):
    """The functions α and β_q of a warped metric ``α(σ)² dσ² + Σ β_q(σ)² Q_q``.

    A subclass defines `scales`, and sets `n_parts` if there are several fibres.
    """

    #: The number of fibres.
    n_parts = 1
    chart = Chart()
    #: The least and the greatest σ to support, where the functions are smooth.
    extent: tuple[float, float] = 1e-35, 1e35
    #: Whether every β is known to be convex in the vertical distance, all of
    #: them rising or all falling, on a complete manifold.
    is_hadamard = False
    #: Whether `scales` is slow, and has no narrow features. It is then called only to
    #: build a table, which stands in for it.
    is_costly = False

    @abstractmethod
    def scales(self, sigma: Array) -> tuple[Array, Array]:
        """Return α, of shape (rows,), and β, of shape (rows, n_parts)."""

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        """Return α′/α, β′/β, and the curvature of the plane of σ and each fibre.

        By default they come from `scales`. Closed forms are faster.
        """
        found = [function.jet(sigma, *self.chart) for function in self._differentiable()]
        return jets_from(*np.swapaxes(found, 0, 1))

    @functools.cached_property
    def narrow_features(self) -> tuple[Array, Array]:
        """The scales and the half-widths of features that a table might step over."""
        grid, focus = self.chart.grid(*self.extent), self.chart.scale(np.zeros(1))
        functions = [] if self.is_costly else self._differentiable()
        found = [features(function, grid[None], focus, self.chart) for function in functions]
        places, widths = np.hstack([np.empty((2, 0)), *(own[1:] for own in found)])
        return places, widths

    def _differentiable(self) -> list[UserFunction]:
        """Return α and each β as a function of its own."""

        def beta(q: int) -> UserFunction:
            return UserFunction(lambda sigma: self.scales(sigma)[1][:, q], f"β[{q}]")

        alpha = UserFunction(lambda sigma: self.scales(sigma)[0], "α")
        return [alpha, *map(beta, range(self.n_parts))]


class PolarWarping(Warping):
    """A warping over the unit sphere with β(σ) ≈ α(0) σ near 0."""

    #: The greatest supported radius.
    most: float

    @abstractmethod
    def sectional(self, sigma: Array) -> tuple[Array, Array]:
        """Return the curvatures of tangential and of radial planes, down to σ = 0."""

    @abstractmethod
    def gradient_terms(self, sigma: Array) -> tuple[Array, Array, Array]:
        """Return (α²)′, T′ and (α² − T)/σ, where T = β²/σ², down to σ = 0."""


def jets_from(values: Array, first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Return what `Warping.jets` does, from rows for α and each β and their derivatives."""
    slopes = first / values
    curvatures = (slopes[1:] * slopes[0] - second[1:] / values[1:]) / values[0] ** 2
    return slopes[0], slopes[1:].T, curvatures.T
