"""Radial laws given by a log density f(r, σ): their warping, normaliser and sampler."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.interpolate import PPoly

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.arithmetic import EPS
from geomstats_warped.numerics.gaussian.factor import log_sphere_area
from geomstats_warped.numerics.radial import mass, quadrature
from geomstats_warped.numerics.radial.mass import FINEST_SCAN, NEGLIGIBLE, SCAN, USABLE, Mass
from geomstats_warped.numerics.radial.quadrature import MAX_TAIL, Cover, Integrals
from geomstats_warped.numerics.rejection import rejection_sample
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.rules.derivatives import Slopes, UserFunction
from geomstats_warped.numerics.rules.landmarks import features, landmarks
from geomstats_warped.numerics.rules.piecewise import SPARSE, tabulate
from geomstats_warped.numerics.warped.warping import Chart, Warping, find_chart

#: The scales that are tabulated. Each further decade costs time at construction.
EXTENT = 1e-15, 1e15
#: The scales at which a law is tried for a finite mass: ten to a decade.
TRIED_SCALES = np.geomspace(*EXTENT, 301)
#: Laws that are integrated in one call, which bounds its memory.
MAX_LAWS = 256
#: The survey integrates at least so many laws, however narrow the range of σ.
MIN_SURVEYED = 16
#: After the survey has compared autograd with the values at every node, the table compares
#: one node in so many: about one to a panel.
CHECK_STRIDE = 17
#: A finer scan may change log Z by this much, through the error of quadrature alone.
MAX_MISSED = 1e-9
#: Two ways to the logarithms of a law's integrals differ by more only if one missed a feature.
MAX_STRAY = 1e-8
#: Features in σ are sought at these multiples of the most likely distance, where there is mass.
TRIED_RADII = np.array([[0.9], [0.7]])
#: They are compared with the table at these multiples of their half-width.
ACROSS = np.array([[-0.5], [0.0], [0.5]])
#: On a resolved panel the density stays below this multiple of its largest sample.
ENVELOPE = 1.3
#: Two log densities are the same if they differ by this share of their size and their slope.
SAME = 64 * EPS
#: A radius that is magnified, and then divided by σ, is off by less than this share.
RADIUS_ROUNDING = 8 * EPS
#: A σ-score whose spread, for each unit of the chart, is below this may be rounding alone.
LEAST_SCORE = 1e-11
#: A smaller relative rise of the log density may be its rounding.
MIN_RISE = 1e-6
#: A bounded support ends within this multiple of the radius that holds nearly all the mass.
BEYOND_MASS = 3.0
#: The levels of `RadialLaw.log_quantiles`. The last is where the mass ends.
LEVELS = np.array([0.1, 0.3, 0.6, 0.9, 0.998, 1.0])

_FAULTS = {
    mass.NO_MASS: "is −inf at every distance tried, which are a factor e apart",
    mass.NOT_A_NUMBER: "is NaN at distances where the law needs a value",
    mass.UNBOUNDED_CORE: "does not integrate over the base space: it has a pole",
    mass.UNBOUNDED_TAIL: (
        "does not integrate over the base space within the range of float64; it must fall "
        "faster with the distance than the volume grows"
    ),
    quadrature.SINGULAR_CORE: (
        "has a cusp at distance 0 whose Fisher information is infinite, or converges too "
        "slowly for float64"
    ),
    quadrature.ROUGH: (
        "has a Fisher information that does not converge near the distance {:.3g}: it is "
        "infinite there, as where a density ends abruptly, or the values are too rough"
    ),
    mass.DISCONTINUOUS: (
        "jumps at some distance, so that its Fisher information is infinite, or has a shell or "
        "a hole there that is too thin for float64"
    ),
    mass.CROWDED: "has more thin shells or holes than can be followed",
}


def _agree(one: Array, other: Array) -> Array:
    """Tell which laws have the same log Z and informations in both arrays, or NaN in both."""
    sizes = np.vstack([1 + np.abs(one[:1]), one[1:]])
    return ((np.abs(one - other) <= MAX_STRAY * sizes) | np.isnan(one) & np.isnan(other)).all(0)


class RadialLaw(Warping):
    """The laws exp f(d(x, x̄), σ) on a space of constant `curvature`: −1, 0 or 1."""

    n_parts, extent, is_costly = 1, EXTENT, True

    def __init__(
        self, log_density: Callable[..., Any], dim: int, curvature: int, chart: Chart | None
    ):
        self.log_density = UserFunction(log_density, "log_density")
        self._mass = Mass(self.log_density, dim, curvature)
        self._scanned = Mass(self.log_density, dim, curvature, seeks_features=False)
        #: Whether autograd agreed with the values, by r and by σ, wherever they were compared.
        self._is_traceable = [True, True]
        with np.errstate(all="ignore"):
            found = chart or find_chart(self._has_mass, np.isfinite, TRIED_SCALES)
            if found is None:
                raise self._refusal(1.0, self._mass.faults(np.ones(1))[0])
            self.chart = found
            self._survey()

    def _has_mass(self, sigma: Array) -> Array:
        return self._mass.faults(sigma) == USABLE

    def _refusal(self, sigma: float, fault: int, radius: float = np.nan) -> ValueError:
        return ValueError(f"log_density {_FAULTS[fault].format(radius)} (at σ = {sigma:.3g}).")

    def _survey(self) -> None:
        """Integrate one law for each unit of the chart, and refuse if none has a metric."""
        low, high = self.chart.span(*EXTENT)
        if not low < high:
            raise ValueError("scale_range must overlap {:g} to {:g}.".format(*EXTENT))
        s = np.linspace(low, high, max(int(high - low) + 2, MIN_SURVEYED))
        sigma, middle = self.chart.scale(s), np.abs(s).argmin()
        found, cover = self._integrate(sigma)
        usable = np.flatnonzero(found.fault == USABLE)
        if not usable.size:
            raise self._refusal(sigma[middle], found.fault[middle], found.trouble[middle])
        spread = np.sqrt(found.scale_information) * self.chart.stretch(sigma)
        if not (spread > LEAST_SCORE).any():
            raise ValueError(
                "log_density gives the same law for every σ, so it has no finite, positive "
                "Fisher information."
            )
        self._surveyed = sigma[usable]
        self._reference = sigma[usable[np.abs(s[usable]).argmin()], None]
        self._require_no_thin_shell()
        # A noisy law fails quadrature at some scales by chance, but may still be rescaled.
        usable = np.union1d(usable, np.flatnonzero(np.isfinite(self._rescaled(sigma)[0])))
        #: The part of the chart that is worth tabulating.
        self._span = s[max(usable[0] - 1, 0)], s[min(usable[-1] + 1, len(s) - 1)]
        #: Scales on narrow features in σ, which the table must not step over.
        special, self._sudden_scales = self._look_along_scales()
        allowed = [self._try_shortcuts(sigma, found, cover)]
        if special.size:
            allowed.append(self._try_shortcuts(special, *self._integrate(special)))
        #: The table takes a shortcut only if that missed no feature of those laws.
        self._may_rescale, scans_suffice = np.all(allowed, axis=0)
        self._table_mass = self._scanned if scans_suffice else self._mass
        # A sample may lie far beyond the mass, and so beyond the nodes of quadrature.
        radii = self._mass.radius(SCAN[SCAN > -NEGLIGIBLE])
        for by in (0, 1):
            self._checked_slope(radii, self._reference.repeat(len(radii)), by, np.ones(len(radii)))

    def _look_along_scales(self) -> tuple[Array, Array]:
        """Return the landmarks that depend on σ alone, and scales on the features at those."""
        grid, radii = self.chart.grid(*EXTENT)[None], self._template[1][0] * TRIED_RADII
        focus = self._reference
        # A shell that only passes by does so at another σ for another distance.
        one, other = (landmarks(self.log_density, grid, focus, r, by=1)[1] for r in radii)
        fixed = np.intersect1d(one, other)
        _, places, widths = (
            features(self.log_density, grid, focus, self.chart, others=radii[0], by=1, is_log=True)
            if fixed.size
            else np.empty((3, 0))
        )
        is_fixed = (np.abs(places[:, None] - fixed) <= widths[:, None]).any(axis=1)
        return fixed, (places + widths * ACROSS)[:, is_fixed].ravel()

    def _try_shortcuts(self, sigma: Array, found: Integrals, cover: Cover) -> tuple[bool, bool]:
        """Tell whether these laws come out right by `_rescaled`, and by the scans alone."""
        known = np.array(found[:3])
        counts = (
            np.bincount(frames.law, minlength=len(sigma))
            for frames in (cover.frames, self._scanned.frames(sigma)[0])
        )
        # Only a law that has frames for features can need them.
        which = np.flatnonzero(np.not_equal(*counts))
        if not which.size:
            return True, True
        sigma, known = sigma[which], known[:, which]
        scanned = np.array(self._integrate(sigma, laws=self._scanned)[0][:3])
        rescaled, is_seen = self._rescaled(sigma), _agree(known, scanned)
        may_rescale = is_seen | np.isnan(rescaled[0]) | _agree(known, rescaled)
        return bool(may_rescale.all()), bool(is_seen.all())

    def _require_no_thin_shell(self) -> None:
        finest = Mass(self.log_density, self._mass.dim, self._mass.curvature, FINEST_SCAN)
        found = quadrature.integrate(finest, self._checked_slope, self._reference)[0]
        if found.log_mass - self._template[0].log_mass > MAX_MISSED:
            raise ValueError(
                "log_density has a shell of mass that is too thin to be found for every σ. If it "
                "is the logarithm of a sum, write it with np.logaddexp, which does not underflow."
            )

    def _differenced(self, r: Array, sigma: Array, by: int, detail: Array | float = 1.0) -> Slopes:
        low, high = self.chart if by else (0.0, self._mass.max_radius)
        return self.log_density.log_slopes(r, sigma, by=by, low=low, high=high, detail=detail)

    def _traced(self, r: Array, sigma: Array, by: int) -> Array:
        slopes = self.log_density.traced(r, sigma, by=by)
        if (missing := ~np.isfinite(slopes)).any():
            slopes[missing] = self._differenced(r[missing], sigma[missing], by).value
        return slopes

    def _checked_slope(
        self, r: Array, sigma: Array, by: int, detail: Array, stride: int = 1
    ) -> Array:
        """Return autograd's slopes if every `stride`-th is right, and otherwise differences."""
        found = self._differenced(r[::stride], sigma[::stride], by, detail[::stride])
        if found.is_traceable:
            return self._traced(r, sigma, by)
        self._is_traceable[by] = False
        return found.value if stride == 1 else self._differenced(r, sigma, by, detail).value

    def _integrate(
        self, sigma: Array, stride: int = 1, laws: Mass | None = None
    ) -> tuple[Integrals, Cover]:
        slope = functools.partial(self._checked_slope, stride=stride)
        return quadrature.integrate(laws or self._mass, slope, sigma)

    @property
    def is_traceable(self) -> bool:
        """Whether autograd had both slopes of f right, wherever they were checked."""
        return all(self._is_traceable)

    def slope(self, r: Array, sigma: Array, by: int) -> Array:
        """Return the derivative of f `by` r (0) or σ (1), at r > 0."""
        r, sigma = np.broadcast_arrays(r, sigma)
        if self._is_traceable[by]:
            return self._traced(r, sigma, by)
        return self._differenced(r, sigma, by).value

    @functools.cached_property
    def _template(self) -> tuple[Integrals, Array, Array]:
        """Return the reference law's integrals, radii that resolve it, and f at those."""
        found, cover = self._integrate(self._reference)
        scanned = self._mass.scan_points(self._mass.log_mass(SCAN, self._reference[:, None]))[0]
        y = np.unique(np.r_[cover.y.ravel(), scanned])
        heights = self._mass.log_mass(y, self._reference)
        # The most likely radius goes first.
        r = np.roll(self._mass.radius(y), -np.nanargmax(heights))
        return found, r, self.log_density(r, self._reference)

    def _rescaled(self, sigma: Array) -> Array:
        """Return log Z and the informations of laws that are the reference, magnified.

        In flat space most are, and need no quadrature. The others get NaN.
        """
        if self._mass.curvature:
            return np.full((3, len(sigma)), np.nan)
        (found, r, known), factor, dim = self._template, sigma / self._reference, self._mass.dim
        values = self.log_density(r * factor[:, None], sigma[:, None])

        def shape(f: Array) -> Array:
            return np.exp(np.fmax(f - f[..., :1], -np.inf) + dim * np.log(r / r[0]))

        shift, gap = values[:, 0] - known[0], np.abs(shape(values) - shape(known))
        # On a thin shell, rounding the magnified radius moves the density visibly.
        gap -= np.abs(
            shape(self.log_density(r * (1 + RADIUS_ROUNDING), self._reference)) - shape(known)
        )
        steepness = np.sqrt(found.location_information) * r[0]
        allowed = SAME * (1 + np.abs(values[:, 0]) + np.abs(known[0]) + steepness + dim)
        columns = [
            found.log_mass + shift + dim * np.log(factor),
            found.scale_information / factor**2,
            found.location_information / factor**2,
        ]
        return np.where(gap.max(axis=1) <= np.minimum(allowed, MAX_TAIL), columns, np.nan)

    def _columns(self, s: Array) -> Array:
        """Return log a, log β and log Z."""
        if len(s) > MAX_LAWS:
            return np.hstack([self._columns(half) for half in np.array_split(s, 2)])
        sigma, dim = self.chart.scale(s), self._mass.dim
        log_mass, scale, location = columns = self._rescaled(sigma)
        if (others := np.isnan(log_mass) | (not self._may_rescale)).any():
            found, _ = self._integrate(sigma[others], CHECK_STRIDE, self._table_mass)
            columns[:, others] = found[:3]
        log_a = np.log(scale * self.chart.stretch(sigma) ** 2) / 2
        return np.array([log_a, np.log(location / dim) / 2, log_mass + log_sphere_area(dim)])

    @functools.cached_property
    def _spline(self) -> PPoly:
        """Return log a, log β and log Z by the chart's s."""
        table = tabulate(self._columns, *self._span, SPARSE, self.chart.noise)
        if table is None:
            raise ValueError(
                "log_density has a Fisher information that is nowhere a smooth, positive "
                "function of σ; it may have a shell or a hole that is too thin to integrate."
            )
        spline, s = table.spline(), self.chart.coordinate(self._sudden_scales)
        s = s[(s > spline.x[0]) & (s < spline.x[-1])]
        if s.size:
            is_met = np.isclose(spline(s).T, self._columns(s), MAX_STRAY, MAX_STRAY).all(axis=0)
            if not is_met.all():
                raise ValueError(
                    f"log_density changes too fast near σ = {self.chart.scale(s[~is_met][0]):.9g} "
                    "to be tabulated; pass a scale_range that leaves this out, or lies close "
                    "around it."
                )
        return spline

    def _lookup(self, sigma: Array, order: int) -> Array:
        return np.moveaxis(self._spline(self.chart.coordinate(sigma), order), -1, 0)

    def scales(self, sigma: Array) -> tuple[Array, Array]:
        rate, beta = np.exp(self._lookup(sigma, 0)[:2])
        return rate / self.chart.stretch(sigma), beta[:, None]

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        (log_a, *_), (a_slope, k, _), (_, k_slope, _) = (self._lookup(sigma, i) for i in range(3))
        stretch = self.chart.stretch(sigma)
        alpha_slope = (a_slope - self.chart.stretch_slope(sigma)) / stretch
        curvature = (k * (a_slope - k) - k_slope) * np.exp(-2 * log_a)
        return alpha_slope, (k / stretch)[:, None], curvature[:, None]

    def log_normalizer(self, sigma: Array, order: int = 0) -> Array:
        """Return log Z, or with `order` 1 or 2 that derivative by σ."""
        found = self._lookup(sigma, order)[2]
        if order == 2:
            found = found - self._lookup(sigma, 1)[2] * self.chart.stretch_slope(sigma)
        return found / self.chart.stretch(sigma) ** order

    @functools.cached_property
    def log_quantiles(self) -> tuple[Array, Array]:
        """Some log σ, rising, and a row for each with the log radii at `LEVELS`."""
        with np.errstate(all="ignore"):
            cover, _ = quadrature.cover(self._mass, self._surveyed)
            y = quadrature.quantiles(cover, LEVELS)
            y[:, -1] = self._mass.edge(y[:, -1], self._surveyed)
        return np.log(self._surveyed), np.log(self._mass.radius(y))

    @functools.cached_property
    def has_shells(self) -> bool:
        """Whether the density anywhere rises with the distance, for a typical σ."""
        with np.errstate(all="ignore"):
            _, r, values = self._template
            values = np.fmax(values[r.argsort()], -np.inf)
            rises = values - np.minimum.accumulate(values)
        return bool((rises > MIN_RISE * np.maximum(np.abs(values), 1)).any())

    @functools.cached_property
    def has_bounded_support(self) -> bool:
        """Whether the density ends just beyond its mass, for some σ."""
        beyond = np.minimum(
            BEYOND_MASS * np.exp(self.log_quantiles[1][:, -2]), self._mass.max_radius
        )
        return not (self.log_density(beyond, self._surveyed) > -np.inf).all()

    def draw(self, sigma: Array, count: int, rng: np.random.Generator) -> Array:
        """Draw `count` radii for each σ, by rejection under a step function."""
        scales, which = np.unique(sigma, return_inverse=True)
        if len(scales) > MAX_LAWS:
            return np.concatenate(
                [self.draw(half, count, rng) for half in np.array_split(sigma, 2)]
            )
        (frames, panels, _, density), is_covered = quadrature.cover(self._mass, scales)
        if not is_covered.all():
            lost = scales[is_covered.argmin()]
            raise ConvergenceError(f"log_density is too rough to sample at σ = {lost:.6g}.")
        owner, ceiling = frames.law[panels.frame], ENVELOPE * density.max(axis=1)
        areas = ceiling * panels.width
        edges = (areas / np.bincount(owner, areas)[owner]).cumsum()
        laws = np.repeat(which, count)

        def propose(rows: Array) -> tuple[Array, Array]:
            at = edges[:-1].searchsorted(laws[rows] + rng.random(len(rows)))
            t = panels.left[at] + panels.width[at] * rng.random(len(rows))
            y, height = self._mass.density(take(frames, panels.frame[at]), t[:, None])
            chance = height[:, 0] / ceiling[at] * (owner[at] == laws[rows])
            return self._mass.radius(y[:, 0]), np.log(chance)

        return rejection_sample(propose, len(laws), rng)
