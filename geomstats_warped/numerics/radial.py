"""Radial laws given by a log density f(r, σ): quadrature, warping and sampling.

The radius is written r = r(y), with y the logarithm of r, or its logit on a
sphere, and then y = mode + width·sinh t. In t every integrand decays fast,
even for heavy tails, and adaptive Gauss–Legendre panels integrate it.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from geomstats_warped.numerics import gauss
from geomstats_warped.numerics.gaussian.hyperbolic import log_sphere_area
from geomstats_warped.numerics.rejection import rejection_sample
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.table import SPARSE, Table, tabulate
from geomstats_warped.numerics.warped.functions import derivative
from geomstats_warped.numerics.warped.warping import Chart, Warping, find_chart

#: The y at which the mass is looked for. Squares of these radii are still finite.
SCAN = np.linspace(-200, 200, 401)
#: Mass this far below the peak, in log, is negligible; the scan must end below it.
NEGLIGIBLE = 45.0
#: Each zoom narrows the search for the mode eightfold.
ZOOMS = 10
#: Nodes of a panel; panels at the start; and how often one may be halved.
NODES, FIRST_PANELS, MAX_HALVINGS = 16, 12, 30
#: A panel is done when its last Legendre coefficients are this share of the integral.
MAX_TAIL = 1e-11
#: A law that needs more panels at once than this is too rough to integrate.
MAX_PANELS = 24
#: On a resolved panel the density stays below this multiple of its largest sample.
ENVELOPE = 1.3
#: Laws that are integrated in one call when drawing, which bounds its memory.
MAX_LAWS = 1024
EXTENT = 1e-9, 1e9


class _Panels(NamedTuple):
    """Intervals of t, with the row of their law."""

    law: Array
    left: Array
    width: Array


class _Frame(NamedTuple):
    """For each law: σ, the mode and width in y, the peak log mass, and the range of t."""

    sigma: Array
    mode: Array
    width: Array
    peak: Array
    first: Array
    last: Array


class RadialLaw(Warping):
    """The laws exp f(d(x, x̄), σ) on a space of constant `curvature`: −1, 0 or 1."""

    n_parts, extent = 1, EXTENT

    def __init__(
        self, log_density: Callable[..., Any], dim: int, curvature: int, chart: Chart | None
    ):
        self._function, self._dim, self._curvature = log_density, dim, curvature
        found = chart or find_chart(self._integrates, np.isfinite, np.geomspace(*EXTENT, 181))
        if found is None:
            raise ValueError(
                "log_density does not integrate over the base space for any σ; it must "
                "fall faster with the distance than the volume grows."
            )
        self.chart = found

    def log_density(self, r: Array, sigma: Array, by: int | None = None) -> Array:
        """Return f, or its derivative `by` r (0) or σ (1)."""
        function = self._function if by is None else derivative(self._function, by)
        r, sigma = (np.array(a) for a in np.broadcast_arrays(r, sigma))
        try:
            return np.broadcast_to(function(r, sigma), r.shape)
        except (TypeError, ValueError) as error:
            raise ValueError(
                "log_density must map arrays of distances and scales to an array, in a way "
                f"that autograd can differentiate; write it with autograd.numpy. ({error})"
            ) from error

    def _log_mass(self, y: Array, sigma: Array) -> tuple[Array, Array]:
        """Return the radius, and the log of the unnormalised density of y."""
        if self._curvature > 0:
            r, rest = np.pi * expit(y), np.pi * expit(-y)
            jacobian, shell = np.log(r * rest / np.pi), np.log(np.sin(np.minimum(r, rest)))
        else:
            r, jacobian = np.exp(y), y
            shell = r + np.log(-np.expm1(-2 * r) / 2) if self._curvature else y
        return r, self.log_density(r, sigma) + (self._dim - 1) * shell + jacobian

    def _frame(self, sigma: Array) -> _Frame:
        """Locate the mass of each law. The peak is NaN if there is no end to it."""
        column = sigma[:, None]

        def scan(y: Array) -> Array:
            return np.nan_to_num(
                self._log_mass(y, column)[1], nan=-np.inf, posinf=np.inf, neginf=-np.inf
            )

        coarse = scan(SCAN[None])
        mode, offsets = SCAN[coarse.argmax(axis=1)], np.linspace(-1, 1, 17)
        for zoom in range(ZOOMS):
            y = mode[:, None] + offsets / 8**zoom
            mode = np.take_along_axis(y, scan(y).argmax(axis=1)[:, None], axis=1)[:, 0]
        peak = scan(mode[:, None])
        gaps = 2.0 ** np.arange(-30, 2)
        drop = peak - np.minimum(scan(mode[:, None] - gaps), scan(mode[:, None] + gaps))
        width = gaps[np.maximum((drop < 0.5).sum(axis=1) - 1, 0)]

        heavy = coarse > peak - NEGLIGIBLE
        ends = []
        for side in (-1, 1):
            furthest = np.where(heavy, side * (SCAN - mode[:, None]), 0.0).max(axis=1)
            ends.append(side * np.arcsinh((furthest + 1) / width))
        at_ends = np.maximum(coarse[:, 0], coarse[:, -1])
        bounded = (coarse.max(axis=1) - at_ends > NEGLIGIBLE) & np.isfinite(peak[:, 0])
        return _Frame(sigma, mode, width, np.where(bounded, peak[:, 0], np.nan), *ends)

    def _integrates(self, sigma: Array) -> Array:
        return np.isfinite(self._frame(sigma).peak)

    def _density(self, frame: _Frame, t: Array) -> tuple[Array, Array]:
        """Return the radius, and the density of t over the peak; a row for each frame."""
        sigma, mode, width, peak = (field[:, None] for field in frame[:4])
        r, log_mass = self._log_mass(mode + width * np.sinh(t), sigma)
        return r, np.exp(log_mass - peak) * width * np.cosh(t)

    def _integrate(self, sigma: Array) -> tuple[_Frame, _Panels, Array, Array]:
        """Return resolved panels, their densities at the nodes, and four integrals.

        These are of 1, of the σ-score less its value at the mode, of the square
        of that, and of the squared r-score. They are NaN for an unresolved law.
        """
        frame, rule, count = self._frame(sigma), gauss.rule(NODES), len(sigma)
        center = self.log_density(self._density(frame, np.zeros((count, 1)))[0][:, 0], sigma, 1)
        law, place = np.divmod(np.arange(count * FIRST_PANELS), FIRST_PANELS)
        width = ((frame.last - frame.first) / FIRST_PANELS)[law]
        panels = _Panels(law, frame.first[law] + place * width, width)
        totals, kept = np.zeros((4, count)), []
        for halving in range(MAX_HALVINGS + 1):
            law, left, width = panels
            own = take(frame, law)
            r, density = self._density(own, left[:, None] + width[:, None] * rule.nodes)
            by_r, by_sigma = (self.log_density(r, own.sigma[:, None], by) for by in (0, 1))
            by_sigma = by_sigma - center[law, None]
            scores = np.array([np.ones_like(r), by_sigma, by_sigma**2, by_r**2])
            sums = np.where(density == 0, 0.0, density * scores) @ rule.summary.T * width[:, None]
            sizes = totals + [np.bincount(law, part, count) for part in sums[:, :, 0]]
            sizes[1] = np.sqrt(sizes[0] * sizes[2])
            # Rounding in a large log density is noise that no halving removes.
            allowed = MAX_TAIL * sizes * np.maximum(1, np.abs(frame.peak) / 100)
            rough = (np.abs(sums[:, :, 1:]).sum(axis=2) > allowed[:, law]).any(axis=0)
            hopeless = np.bincount(law, rough, count) > MAX_PANELS * (halving < MAX_HALVINGS)
            totals += [np.bincount(law, part * ~rough, count) for part in sums[:, :, 0]]
            totals[:, hopeless] = np.nan
            kept.append((*take(panels, np.flatnonzero(~rough)), density[~rough]))
            law, left, width = take(panels, np.flatnonzero(rough & ~hopeless[law]))
            if not law.size:
                break
            panels = _Panels(np.tile(law, 2), np.r_[left, left + width / 2], np.tile(width / 2, 2))
        *fields, densities = map(np.concatenate, zip(*kept, strict=True))
        return frame, _Panels(*fields), densities, totals

    @functools.cached_property
    def _tables(self) -> tuple[Table, Table, Table]:
        """Return log a, log β and log Z by the chart's s, with two derivatives."""

        def columns(s: Array) -> Array:
            sigma = self.chart.scale(s)
            frame, _, _, (mass, *moments) = self._integrate(sigma)
            mean, square, location = moments / mass
            a_square = (square - mean**2) * self.chart.stretch(sigma) ** 2
            log_z = log_sphere_area(self._dim) + frame.peak + np.log(mass)
            return np.array([np.log(a_square) / 2, np.log(location / self._dim) / 2, log_z])

        table = tabulate(columns, *self.chart.span(*EXTENT), SPARSE, self.chart.noise)
        if table is None:
            raise ValueError(
                "log_density has no finite, positive Fisher information; it must be "
                "continuous and finite, and depend on both the distance and σ."
            )
        return table, table.derivative(), table.derivative().derivative()

    def _lookup(self, sigma: Array, order: int) -> Array:
        table, s = self._tables[order], self.chart.coordinate(sigma)
        return np.where((s >= table.low) & (s <= table.high), table(s), np.nan)

    def logs(self, sigma: Array) -> tuple[Array, Array, Array]:
        values, stretch = self._lookup(sigma, 0), self.chart.stretch(sigma)
        return values[0] - np.log(stretch), values[1:2], self._lookup(sigma, 1)[1:2] / stretch

    def bends(self, sigma: Array) -> tuple[Array, Array]:
        (log_a, *_), (a_slope, k, _), (_, k_slope, _) = (self._lookup(sigma, i) for i in range(3))
        alpha_slope = (a_slope - self.chart.stretch_slope(sigma)) / self.chart.stretch(sigma)
        return alpha_slope, ((k * (a_slope - k) - k_slope) * np.exp(-2 * log_a))[None]

    def log_normalizer(self, sigma: Array, order: int = 0) -> Array:
        """Return log Z, or with `order` 1 its derivative by σ."""
        return self._lookup(sigma, order)[2] / self.chart.stretch(sigma) ** order

    def draw(self, sigma: Array, count: int, rng: np.random.Generator) -> Array:
        """Draw `count` radii for each σ, by rejection under a step function."""
        scales, which = np.unique(sigma, return_inverse=True)
        if len(scales) > MAX_LAWS:
            return np.concatenate(
                [self.draw(half, count, rng) for half in np.array_split(sigma, 2)]
            )
        frame, panels, densities, _ = self._integrate(scales)
        panels, ceiling = take((panels, ENVELOPE * densities.max(axis=1)), panels.law.argsort())
        areas = ceiling * panels.width
        edges = (areas / np.bincount(panels.law, areas)[panels.law]).cumsum()
        laws = np.repeat(which, count)

        def propose(rows: Array) -> tuple[Array, Array]:
            at = edges[:-1].searchsorted(laws[rows] + rng.random(len(rows)))
            t = panels.left[at] + panels.width[at] * rng.random(len(rows))
            r, density = self._density(take(frame, panels.law[at]), t[:, None])
            return r[:, 0], np.log(density[:, 0] / ceiling[at] * (panels.law[at] == laws[rows]))

        return rejection_sample(propose, len(laws), rng)
