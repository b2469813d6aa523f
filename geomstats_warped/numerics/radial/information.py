"""Entropies and Kullback–Leibler divergences of radial laws, by adaptive quadrature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.numerics.divergence import INFINITE, exp_excess
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.gaussian.factor import log_sphere_area
from geomstats_warped.numerics.radial import directions, quadrature
from geomstats_warped.numerics.radial.directions import NOT_CONVERGED, RADIAL_TOLERANCE
from geomstats_warped.numerics.radial.mass import SCAN, USABLE, Mass
from geomstats_warped.numerics.rows import Array, take

#: The rounding of a log density, relative to its size.
NOISE = 1e-14
#: A smaller divergence has lost digits to that rounding, and is integrated again without it.
NEAR = 1e-4
#: Edges of supports are found to this share of their radius; a smaller mass lies beyond.
EDGE = 1e-12
#: Past this y, or below this density, float64 is about to cut a tail off.
LAST_Y, LAST_DENSITY = SCAN[-1] - 10, 1e-100
#: Scores may come from values alone, with this multiple of the noise of those.
SCORE_NOISE = 100.0
#: The exponential of this is still finite.
MAX_EXPONENT = 700.0
UNDERFLOW = (
    "the log density of the second law underflows to −inf where the first has mass; "
    "write it without taking the log of an exponential"
)


#: Takes squared distances and scales; gives −(∂f/∂r)/r, and the derivative of f − log Z by σ.
type Slopes = Callable[[Array, Array], tuple[Array, Array]]


class _Nodes(NamedTuple):
    """A row for each sphere around p: its law and radius; θ, d and x = log(q/p) on it."""

    rows: Array
    r: Array
    angle: Array
    d: Array
    x: Array


class Laws:
    """The laws of one `mass`, at scales with the log normalisers `log_z`."""

    def __init__(self, mass: Mass, sigma: Array, log_z: Array):
        self._mass, self.sigma, self.log_z = mass, sigma, log_z
        self._frames, faults = mass.frames(sigma)
        require(faults == USABLE, NOT_CONVERGED, ConvergenceError)
        law = self._frames.law
        self._outermost = take(self._frames, law.searchsorted(range(len(sigma)), "right") - 1)
        self._noise = NOISE * (mass.dim + np.abs(log_z))

    def _log_pdf(self, rows: Array, r: Array) -> Array:
        values = self._mass.log_density(r, self.sigma[rows, None]) - self.log_z[rows, None]
        return np.fmax(values, -np.inf)

    def _reach(self) -> Array:
        """Return the radii at which the supports end."""
        mass, last, rows = self._mass, self._outermost, np.arange(len(self.sigma))
        y = last.mode + last.width * np.sinh(last.last) - 1
        r = mass.radius(mass.edge(mass.edge(y, self.sigma), self.sigma))
        inside, close, beyond = self._log_pdf(rows, r[:, None] * [1 - 1e-6, 1 - EDGE, 1 + EDGE]).T
        # At a true edge the log density plunges. Where it only underflows, it stays level.
        return np.where((beyond == -np.inf) & (inside > close + 1), r, mass.max_radius)

    def _mean(self, function: Callable[[Array, Array, Array], Array], floor: Array) -> Array:
        """Return means of a function of the laws' rows, a column of radii, and the densities."""
        mass, frames = self._mass, self._frames
        scale = np.exp(frames.peak + log_sphere_area(mass.dim) - self.log_z[frames.law])

        def integrand(frame: Array, t: Array) -> Array:
            own = take(frames, frame)
            y, density = mass.density(own, t)
            density *= scale[frame, None]
            live = np.nonzero(density * np.isfinite(floor[frames.law[frame], None]))
            rows, weights, values = frames.law[frame[live[0]]], density[live], np.zeros(t.shape)
            with rows_of(rows):
                values[live] = weights * function(rows, mass.radii(own, t)[live][:, None], weights)
                is_cut = (y[live] > LAST_Y) | (weights < LAST_DENSITY)
                is_lost = is_cut & (np.abs(values[live]) > RADIAL_TOLERANCE)
                require(~is_lost, NOT_CONVERGED, ConvergenceError)
            return values

        # A log density may grow fast enough to matter where there is hardly any mass.
        ends, last = np.flatnonzero(np.diff(frames.law, append=-1)), self._outermost
        tails = ends, last.last, np.arcsinh((SCAN[-1] - last.mode) / last.width) - last.last
        panels = map(np.concatenate, zip(quadrature.first_panels(frames), tails, strict=True))
        return directions.integral(
            integrand, quadrature.Panels(*panels), frames.law, RADIAL_TOLERANCE, floor
        )

    def entropy(self) -> Array:
        """Return −E log p."""
        return -self._mean(lambda rows, r, _: self._log_pdf(rows, r)[:, 0], self._noise)

    def _slopes(self, slopes: Slopes, rows: Array, r: Array) -> tuple[Array, Array]:
        """Return ∂f/∂r and the score by σ, at a row of radii for each of the laws' `rows`."""
        pull, score = slopes((r * r).ravel(), self.sigma[rows].repeat(r.shape[1]))
        return -pull.reshape(r.shape) * r, score.reshape(r.shape)

    def entropy_slope(self, slopes: Slopes, alpha: Array) -> Array:
        """Return the derivative of the entropy H by σ: −E[(log p + H) score]."""
        entropy = self.entropy()

        def term(rows: Array, r: Array, _: Array) -> Array:
            surprise = self._log_pdf(rows, r)[:, 0] + entropy[rows]
            return surprise * self._slopes(slopes, rows, r)[1][:, 0] / alpha[rows]

        return -alpha * self._mean(term, SCORE_NOISE * self._noise)

    def _mean_against(
        self,
        other: Laws,
        gap: Array,
        function: Callable[[_Nodes], Array],
        floor: Array,
        infinite: Array,
    ) -> Array:
        """Return means under p, and mark as `infinite` the rows where q lacks some of its mass."""
        mass = self._mass
        # Past its last mode, a law whose support has no edge can vanish only by underflow.
        has_edge, underflows = other._reach() < mass.max_radius, np.zeros(len(gap), bool)
        tail = np.where(has_edge, np.inf, mass.radius(other._outermost.mode))

        def on_spheres(rows: Array, r: Array, weights: Array) -> Array:
            own = self._log_pdf(rows, r)

            def at(nodes: Array, angle: Array) -> Array:
                laws, radii = rows[nodes], r[nodes]
                d = directions.distance(mass.curvature, radii, gap[laws, None], angle)
                x = other._log_pdf(laws, d) - own[nodes]
                outside = x == -np.inf
                lacking = outside & (weights[nodes, None] > EDGE) & ~infinite[laws, None]
                underflows[laws[(lacking & (d > tail[laws, None])).any(axis=1)]] = True
                infinite[laws[lacking.any(axis=1)]] = True
                values = function(_Nodes(laws, radii, angle, d, x))
                values[outside | infinite[laws, None]] = 0.0
                return values

            return directions.mean_over_directions(at, mass.dim, floor[rows] / weights)

        floor = np.where(infinite, np.inf, floor)
        means = self._mean(on_spheres, floor) if np.isfinite(floor).any() else np.zeros(len(gap))
        require(~underflows, UNDERFLOW, OutOfRangeError)
        return means

    def kl_divergence(self, other: Laws, gap: Array) -> Array:
        """Return KL(p ‖ q), for `other` laws q whose centres are `gap` away.

        With x = log(q/p) it is −E x. That equals E(eˣ − 1 − x), which does not cancel,
        plus the mass of q outside the support of p.
        """
        mass, noise = self._mass, self._noise + other._noise
        infinite = np.minimum(self._reach() + gap, mass.max_radius) > other._reach() * (1 + EDGE)

        plain = self._mean_against(other, gap, lambda at: -at.x, noise, infinite)
        near = plain < NEAR
        floor = np.where(near, noise * np.sqrt(np.maximum(plain, noise)), np.inf)
        careful = self._mean_against(
            other, gap, lambda at: exp_excess(np.minimum(at.x, MAX_EXPONENT)), floor, infinite
        )
        result = np.where(near & (plain - careful < noise * (EDGE / NOISE)), careful, plain)
        return np.where(infinite, INFINITE, result)

    def kl_slopes(self, other: Laws, gap: Array, slopes: Slopes, rates: Array) -> Array:
        """Return the derivatives of a finite KL(p ‖ q) by the gap, by the σ of p and by that of q.

        The first two are −E[(x + KL) score of p], which is as smooth as x; the last is
        −E[score of q]. `rates` has a row with the Fisher length of a unit change of each.
        """
        kl, units = self.kl_divergence(other, gap), rates[:, :, None]

        def by_gap(at: _Nodes) -> Array:
            score = self._slopes(slopes, at.rows, at.r)[0] * np.cos(at.angle)
            return (at.x + kl[at.rows, None]) * score / units[at.rows, 0]

        def by_own(at: _Nodes) -> Array:
            score = self._slopes(slopes, at.rows, at.r)[1]
            return (at.x + kl[at.rows, None]) * score / units[at.rows, 1]

        def by_other(at: _Nodes) -> Array:
            # The score of p has the mean 0, and cancels the errors for near laws.
            own = self._slopes(slopes, at.rows, at.r)[1] / units[at.rows, 1]
            return other._slopes(slopes, at.rows, at.d)[1] / units[at.rows, 2] - own

        floor = SCORE_NOISE * (self._noise + other._noise) * (1 + kl)
        means = [
            self._mean_against(other, gap, term, floor, kl == INFINITE)
            for term in (by_gap, by_own, by_other)
        ]
        return -rates.T * means
