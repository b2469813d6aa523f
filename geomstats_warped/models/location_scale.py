"""Any location-scale model, from its density (Theorem 1 of Said et al.)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geomstats_warped._base import foreign
from geomstats_warped._base.family import require_spread
from geomstats_warped.errors import ConvergenceError
from geomstats_warped.models.base import LocationScaleFamily
from geomstats_warped.numerics import descent, karcher
from geomstats_warped.numerics.fibers.sphere import unit
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.radial import RadialLaw
from geomstats_warped.numerics.rows import Array, require
from geomstats_warped.numerics.warped.engine import Engine
from geomstats_warped.numerics.warped.geometry import Scaled
from geomstats_warped.storage import recorded
from geomstats_warped.warped.space import as_chart

#: The fit stops at this norm of the natural gradient, or of a reweighted step.
TOLERANCE = 1e-9
#: Steps of the quasi-Newton method, and then of reweighting.
MAX_ITERATIONS, MAX_REWEIGHTINGS = 200, 5000
#: Scales tried for a start, over the whole supported range.
N_TRIAL_SCALES = 40
#: Distances are kept above this multiple of 1/β, where ∂f/∂r over r may not exist.
MIN_RADIUS = 1e-14


class LocationScaleDistributions(LocationScaleFamily):
    """Densities ``exp(log_density(d(x, x̄), σ)) / Z(σ)``, under the Fisher–Rao metric.

    A point is ``[x̄, σ]``. The normaliser and the metric come from quadrature,
    over the σ from 1e-9 to 1e9 at which the density integrates and float64
    resolves it; `scale_bounds` tells which those are. `sample` is exact.
    `maximum_likelihood_fit` finds the maximum nearest to the samples' centre.

    Parameters
    ----------
    base_space : geomstats' Euclidean, Hypersphere, Hyperboloid or PoincareBall
    log_density : callable
        Maps arrays of distances and of scales to unnormalised log densities. It
        must be continuous and differentiable by autograd.
    scale_range : (float, float), optional
        The open interval of σ, if it is smaller than where the density integrates.
    equip : bool
        Whether to equip the space with `WarpedMetric`.

    Examples
    --------
    The Cauchy family, whose metric is (dx² + dσ²)/2σ²:

    >>> from geomstats.geometry.euclidean import Euclidean
    >>> cauchy = LocationScaleDistributions(Euclidean(1), lambda r, s: -np.log1p((r / s) ** 2))
    >>> round(float(cauchy.metric.squared_norm([1, 0], [0, 1])), 9)
    0.5
    """

    @recorded
    def __init__(
        self,
        base_space: Any,
        log_density: Callable[[Any, Any], Any],
        scale_range: tuple[float, float] | None = None,
        equip: bool = True,
    ):
        base = foreign.geometry_of(base_space, "base_space")
        if base.constant_curvature is None:
            raise ValueError(
                "base_space must be Euclidean, Hypersphere, Hyperboloid or PoincareBall, "
                f"with its default metric; got {type(base_space).__name__}."
            )
        if not callable(log_density):
            raise ValueError("log_density must be a function of the distance and σ.")
        self._radial = RadialLaw(
            log_density, base.dim, base.constant_curvature, as_chart(scale_range)
        )
        engine = Engine(self._radial)
        # Tabulate now, so that a density without a metric is refused here.
        _ = engine.bounds
        super().__init__(base, (base.size,), engine, equip)

    def _log_normalizer(self, sigma: Array) -> Array:
        return self._radial.log_normalizer(sigma)

    def _log_kernel(self, squares: Array, sigma: Array) -> Array:
        return self._radial.log_density(np.sqrt(squares), sigma)

    def _kernel_slopes(self, squares: Array, sigma: Array) -> tuple[Array, Array]:
        r = np.maximum(np.sqrt(squares), MIN_RADIUS / self._geometry.profile.scales(sigma)[1][:, 0])
        by_r, by_sigma = (self._radial.log_density(r, sigma, by) for by in (0, 1))
        return -by_r / r, by_sigma - self._radial.log_normalizer(sigma, 1)

    def _draw(self, sigma: Array, count: int, rng: np.random.Generator) -> Array:
        radii = self._radial.draw(sigma, count, rng)
        return radii[:, None] * unit(rng.standard_normal((len(radii), self._support.dim)))[0]

    def _fit(self, samples: Array, weights: Array) -> Array:
        require_spread(samples, weights)
        if self._support.constant_curvature:
            return self._maximize(samples, weights)
        # A large offset would leave too few digits for the gradient to vanish.
        mean, offsets = density.center(samples, weights)
        return self._maximize(offsets, weights) + np.pad(mean, ((0, 0), (0, 1)))

    def _maximize(self, samples: Array, weights: Array) -> Array:
        geometry, (state, average, centers) = self._geometry, self._grouped(samples, weights)
        pulls, everyone = karcher.Pulls(self._support, state, average), np.arange(len(samples))

        def assess(laws: Scaled, sets: Array) -> tuple[Array, Array, Array]:
            """Return minus the mean log density, the natural gradient, and a reweighted step."""
            mean, owners, logs, squares = pulls(laws.location, sets)
            sigma, (alpha, beta) = laws.sigma[owners], geometry.profile.scales(laws.sigma)
            pull, by_sigma = self._kernel_slopes(squares, sigma)
            loss = self._log_normalizer(laws.sigma) - mean @ self._log_kernel(squares, sigma)
            force, rescale = mean @ (pull[:, None] * logs), mean @ by_sigma / alpha**2
            damping = np.maximum(beta**2, (mean @ pull)[:, None])
            return (
                loss,
                np.column_stack([force / beta**2, rescale]),
                np.column_stack([force / damping, rescale / 2]),
            )

        def objective(laws: Scaled, sets: Array) -> descent.Slope:
            # The offset keeps the loss, whose zero means nothing, from hiding its rounding.
            loss, downhill, _ = assess(laws, sets)
            return descent.Slope(
                loss - floor[sets], downhill, np.ones(len(sets)), np.ones(len(sets))
            )

        mean, _, _, squares = pulls(self._support.prepare(centers), everyone)
        trials = np.geomspace(*self.scale_bounds, N_TRIAL_SCALES + 2)[1:-1]
        losses = self._log_normalizer(trials) - mean @ self._log_kernel(squares[:, None], trials)
        losses[np.isnan(losses)] = np.inf
        floor = losses.min(axis=1) - 1e3
        start = np.column_stack([centers, trials[losses.argmin(axis=1)]])
        points, _, slope, _ = descent.minimize(
            geometry, objective, start, TOLERANCE, MAX_ITERATIONS
        )

        # At a kink, such as a median, the gradient stays large but these steps vanish.
        for _ in range(MAX_REWEIGHTINGS):
            sets = np.flatnonzero(slope > TOLERANCE)
            if not sets.size:
                break
            laws = geometry.prepare(points[sets])
            step = assess(laws, sets)[2]
            slope[sets] = np.sqrt(geometry.inner(laws, step, step))
            step /= np.maximum(slope[sets], 1.0)[:, None]
            points[sets, :-1] = self._support.exp(laws.location, step[:, :-1])
            points[sets, -1] *= np.exp(step[:, -1] / laws.sigma)
        require(slope <= TOLERANCE, "the fit did not converge", ConvergenceError)
        return points
