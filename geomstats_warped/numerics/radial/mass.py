"""Where the mass of a radial law lies.

The radius is written r = r(y), with y the logarithm of r, or its logit on a
sphere. A scan of y finds the modes of the law, and gives each a *frame*: the
part of the axis nearest to it, with y = mode + width·sinh t. In t the density
has a peak of unit width and tails that fall fast, however heavy they are in r.
A narrow shell or hole, which the formula of the density betrays, gets a frame too.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.rules.derivatives import UserFunction
from geomstats_warped.numerics.rules.landmarks import MAX_FEATURES, features

#: The y at which the mass is looked for. Squares of these radii are still finite.
SCAN = np.arange(-340.0, 341.0)
#: Further modes are looked for at these y around the first: 3% apart in r, out to a factor 2e4.
FINE_SCAN = np.arange(-10, 10, 1 / 32) + 1 / 64
#: One law of a model is scanned this finely too, to see that no thin shell was missed.
FINEST_SCAN = np.arange(-12, 12, 2.0**-13) + 2.0**-14
#: Mass this far below the peak, in log, is negligible.
NEGLIGIBLE = 45.0
#: Where float64 cuts a tail off, it must be this far down, so that it loses about 1e-12.
LOST = 30.0
#: A density that ends above this y has overflowed; no support is that wide.
OVERFLOW = 50.0
#: The highest so many local maxima of a scan are followed up.
MAX_MODES = 16
#: Each zoom narrows the search for a mode eightfold.
ZOOMS, ZOOM_OFFSETS = 10, np.linspace(-1, 1, 17)
#: The widths in y that a mode may be given.
WIDTHS = 2.0 ** np.arange(-30, 2)
#: A feature narrower than this can hide from the fine scan.
HIDDEN = 1 / 128
#: One that is narrower than any mode may be is a jump, for float64.
THINNEST = WIDTHS[0]
#: The share of the peak by which a density may jump, as where it is cut off far out.
MAX_JUMP = 1e-8

#: Why a law cannot be used, if it cannot.
USABLE, NO_MASS, NOT_A_NUMBER, UNBOUNDED_CORE, UNBOUNDED_TAIL, DISCONTINUOUS, CROWDED = range(7)


class _Centers(NamedTuple):
    """For each mode or feature: its law's row, its y, its log mass and its width in y."""

    law: Array
    place: Array
    height: Array
    width: Array


class Frames(NamedTuple):
    """For each mode: its law's row, σ and greatest log mass; its place and width in y.

    The mass lies at t from `first` to `last`. Towards r = 0 the Fisher information
    may reach further, to `innermost`.
    """

    law: Array
    sigma: Array
    peak: Array
    mode: Array
    width: Array
    innermost: Array
    first: Array
    last: Array


class Mass:
    """The unnormalised laws of y, on a space of constant `curvature`: −1, 0 or 1.

    Without `seeks_features`, only the scans look for mass, which is faster.
    """

    def __init__(
        self,
        log_density: UserFunction,
        dim: int,
        curvature: int,
        fine: Array = FINE_SCAN,
        seeks_features: bool = True,
    ):
        self._seeks_features = seeks_features
        self.log_density, self.dim, self.curvature = log_density, dim, curvature
        self.max_radius, self._fine = np.pi if curvature > 0 else np.inf, fine

    def radius(self, y: Array) -> Array:
        """Return r."""
        return np.pi * expit(y) if self.curvature > 0 else np.exp(y)

    def _log_volume(self, y: Array, r: Array) -> Array:
        if self.curvature > 0:
            rest = np.pi * expit(-y)
            return (self.dim - 1) * np.log(np.sin(np.minimum(r, rest))) + np.log(r * rest / np.pi)
        shell = r + np.log(-np.expm1(-2 * r) / 2) if self.curvature else y
        return (self.dim - 1) * shell + y

    def log_mass(self, y: Array, sigma: Array) -> Array:
        """Return the log of the density of y."""
        r = self.radius(y)
        return self.log_density(r, sigma) + self._log_volume(y, r)

    def log_mass_slope(self, y: Array, by_r: Array) -> Array:
        """Return the derivative of `log_mass` by y, given ∂f/∂r."""
        r = self.radius(y)
        if self.curvature > 0:
            rest = np.pi * expit(-y)
            cotangent = np.cos(r) / np.sin(np.minimum(r, rest))
            return ((by_r + (self.dim - 1) * cotangent) * r * rest + rest - r) / np.pi
        return by_r * r + (self.dim - 1) * (r / np.tanh(r) if self.curvature else 1) + 1

    def radii(self, frames: Frames, t: Array) -> Array:
        """Return r, a row for each frame, without the rounding of y that blurs a thin shell."""
        growth = np.exp(frames.mode[:, None]) * np.exp(frames.width[:, None] * np.sinh(t))
        return np.pi / (1 + 1 / growth) if self.curvature > 0 else growth

    def density(self, frames: Frames, t: Array) -> tuple[Array, Array]:
        """Return y, and the density of t over the peak; a row for each frame."""
        y = frames.mode[:, None] + frames.width[:, None] * np.sinh(t)
        r = self.radii(frames, t)
        log_mass = self.log_density(r, frames.sigma[:, None]) + self._log_volume(y, r)
        height = np.exp(np.fmax(log_mass, -np.inf) - frames.peak[:, None])
        return y, height * frames.width[:, None] * np.cosh(t)

    def _scan(self, y: Array, sigma: Array) -> Array:
        """Return `log_mass` with a row for each σ. NaN, as in log(1 − r²), is no mass."""
        return np.fmax(self.log_mass(y, sigma[:, None]), -np.inf)

    def edge(self, y: Array, sigma: Array) -> Array:
        """Return the y at which each support ends, if that is within 1 of the given y inside it."""
        for step in 0.5 ** np.arange(1, np.finfo(float).nmant):
            y = y + step * (self.log_mass(y + step, sigma) > -np.inf)
        return y

    def faults(self, sigma: Array) -> Array:
        """Tell for each σ whether the law has a finite mass that float64 can hold."""
        return self._faults(self.log_mass(SCAN, sigma[:, None]))

    def _faults(self, scan: Array) -> Array:
        has_mass, rows = scan > -np.inf, np.arange(len(scan))
        top = np.fmax.reduce(scan, axis=1)
        first, last = has_mass.argmax(axis=1), len(SCAN) - 1 - has_mass[:, ::-1].argmax(axis=1)
        # Overflow far out, or underflow near 0, must not pass for the end of the mass.
        in_core, in_tail = (
            (np.abs(SCAN[end]) > OVERFLOW)
            & (side * SCAN[end] > 0)
            & ~(scan[rows, end] < top - LOST)
            for side, end in ((-1, first), (1, last))
        )
        is_heavy = scan > top[:, None] - NEGLIGIBLE
        after_mass, before_mass = is_heavy.cumsum(axis=1) > 0, is_heavy[:, ::-1].cumsum(axis=1) > 0
        has_hole = (np.isnan(scan) & after_mass & before_mass[:, ::-1]).any(axis=1)
        is_tail = in_tail | (top == np.inf) & (scan.argmax(axis=1) > first)
        return np.select(
            [np.isnan(top) | has_hole, top == -np.inf, is_tail, in_core | (top == np.inf)],
            [NOT_A_NUMBER, NO_MASS, UNBOUNDED_TAIL, UNBOUNDED_CORE],
            USABLE,
        )

    def scan_points(self, coarse: Array) -> Array:
        """Return all the y at which laws are scanned, from their values at `SCAN`."""
        fine = SCAN[np.fmax(coarse, -np.inf).argmax(axis=1), None] + self._fine
        return np.hstack([np.broadcast_to(SCAN, coarse.shape), fine])

    def _modes(self, y: Array, scan: Array, sigma: Array) -> _Centers:
        """Return the local maxima of scans."""
        law, index = np.nonzero((scan[:, 1:-1] > scan[:, :-2]) & (scan[:, 1:-1] >= scan[:, 2:]))
        order = np.lexsort((-scan[law, index + 1], law))
        kept = np.sort(order[np.arange(len(law)) - law.searchsorted(law) < MAX_MODES])
        law, index = law[kept], index[kept] + 1
        mode = y[law, index]
        reach = np.minimum(mode - y[law, index - 1], y[law, index + 1] - mode)
        for zoom in range(ZOOMS):
            trials = mode[:, None] + reach[:, None] * ZOOM_OFFSETS / 8**zoom
            mode = trials[np.arange(len(law)), self._scan(trials, sigma[law]).argmax(axis=1)]
        height = self._scan(mode[:, None], sigma[law])[:, 0]
        sides = (self._scan(mode[:, None] + side * WIDTHS, sigma[law]) for side in (-1, 1))
        # One standard deviation from its mode, a normal density has dropped by ½ in log.
        is_near = height[:, None] - np.minimum(*sides) < 0.5
        width = WIDTHS[np.maximum(is_near.cumprod(axis=1).sum(axis=1) - 1, 0)]
        return _Centers(law, mode, height, width)

    def _features(self, y: Array, scan: Array, sigma: Array) -> tuple[_Centers, Array]:
        """Return the narrow features between scanned points, and the least log mass on each."""
        focus = self.radius(y[np.arange(len(y)), scan.argmax(axis=1)])
        law, r, width = features(
            self.log_density, self.radius(y), focus, (0, self.max_radius), others=sigma, is_log=True
        )
        # On a sphere, y is the logarithm of r/(π − r).
        place = np.log(r / (self.max_radius - r if self.curvature > 0 else 1.0))
        # Rounding y would blur the thinnest.
        across = r[:, None] + 2 * width[:, None] * ZOOM_OFFSETS
        heights = self.log_density(across, sigma[law, None]) + self._log_volume(place, r)[:, None]
        heights, width = np.fmax(heights, -np.inf), width / r + width / (self.max_radius - r)
        return _Centers(law, place, heights.max(axis=1), width), heights.min(axis=1)

    def _centers(
        self, y: Array, scan: Array, sigma: Array, faults: Array
    ) -> tuple[_Centers, Array]:
        """Return the modes and features that have mass, in order, and the peak of each law.

        A law with features that quadrature cannot follow gets its entry of `faults`.
        """
        centers, peak = self._modes(y, scan, sigma), np.full(len(sigma), -np.inf)
        np.maximum.at(peak, centers.law, centers.height)
        if self._seeks_features:
            narrow, lowest = self._features(y, scan, sigma)
            np.maximum.at(peak, narrow.law, narrow.height)
            top, bottom = np.exp([narrow.height, lowest] - peak[narrow.law])
            is_thin, is_usable = narrow.width < THINNEST, faults == USABLE
            is_hidden = (narrow.width < HIDDEN) & (top > np.exp(-NEGLIGIBLE))
            faults[np.bincount(narrow.law, is_hidden, len(sigma)) * is_usable > MAX_FEATURES] = (
                CROWDED
            )
            faults[narrow.law[is_thin & (top - bottom > MAX_JUMP) & is_usable[narrow.law]]] = (
                DISCONTINUOUS
            )
            centers = _Centers(
                *map(np.concatenate, zip(centers, take(narrow, ~is_thin), strict=True))
            )
        is_kept = (faults == USABLE)[centers.law] & (
            centers.height > peak[centers.law] - NEGLIGIBLE
        )
        order = np.lexsort((centers.place, centers.law))
        return take(centers, order[is_kept[order]]), peak

    def frames(self, sigma: Array) -> tuple[Frames, Array]:
        """Return the frames of the usable laws, in order, and the `faults` of all."""
        coarse = self.log_mass(SCAN, sigma[:, None])
        faults, y = self._faults(coarse), self.scan_points(coarse)
        scan = np.hstack([np.fmax(coarse, -np.inf), self._scan(y[:, len(SCAN) :], sigma)])
        order = y.argsort(axis=1, kind="stable")
        y, scan = np.take_along_axis(y, order, 1), np.take_along_axis(scan, order, 1)
        scan[faults != USABLE] = -np.inf

        (law, mode, _, width), peak = self._centers(y, scan, sigma, faults)
        heavy = np.where(scan > peak[:, None] - NEGLIGIBLE, y, np.nan)
        first = np.fmax(np.fmin(np.fmin.reduce(heavy, axis=1)[law], mode) - 1, SCAN[0])
        last = np.fmin(np.fmax(np.fmax.reduce(heavy, axis=1)[law], mode) + 1, SCAN[-1])
        innermost = y[np.arange(len(y)), (scan > -np.inf).argmax(axis=1)][law]
        innermost = np.minimum(innermost, first)
        shared = np.flatnonzero(law[1:] == law[:-1])
        last[shared] = (mode[shared] + mode[shared + 1]) / 2
        innermost[shared + 1] = first[shared + 1] = last[shared]
        ends = (np.arcsinh((end - mode) / width) for end in (innermost, first, last))
        return Frames(law, sigma[law], peak[law], mode, width, *ends), faults
