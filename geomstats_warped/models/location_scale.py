"""Any location-scale model, from its density (Theorem 1 of Said et al.)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geomstats_warped._base import foreign
from geomstats_warped._base.family import require_spread
from geomstats_warped.models.base import LocationScaleFamily
from geomstats_warped.numerics.fibers.sphere import unit
from geomstats_warped.numerics.fitting.kernel import Kernel
from geomstats_warped.numerics.fitting.likelihood import MIN_RADIUS, Likelihood
from geomstats_warped.numerics.fitting.search import fit
from geomstats_warped.numerics.radial.law import RadialLaw
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.engine import Engine
from geomstats_warped.storage import recorded
from geomstats_warped.warped.space import as_chart


class LocationScaleDistributions(LocationScaleFamily):
    """Densities ``exp(log_density(d(x, x̄), σ)) / Z(σ)``, under the Fisher–Rao metric.

    A point is ``[x̄, σ]``. The normaliser and the metric come from quadrature,
    over the σ from 1e-15 to 1e15 at which the density integrates and float64
    resolves it; `scale_bounds` tells which those are. `sample` is exact.
    `maximum_likelihood_fit` climbs from several starts and returns the highest
    maximum; it raises if the likelihood has none.

    Parameters
    ----------
    base_space : geomstats' Euclidean, Hypersphere, Hyperboloid or PoincareBall
    log_density : callable
        Maps arrays of distances and of scales to unnormalised log densities. Any
        vectorised function will do. The density must be continuous, and may be
        zero (−inf or NaN) beyond some distance.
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
        self._radial = RadialLaw(
            log_density, base.dim, base.constant_curvature, as_chart(scale_range)
        )
        self._log_density, engine = log_density, Engine(self._radial)
        # Tabulate now, so that a density without a metric is refused here.
        _ = engine.bounds
        self._set_up(base, (base.size,), engine, equip)

    @property
    def _has_bounded_support(self) -> bool:
        return self._radial.has_bounded_support

    def _log_normalizer(self, sigma: Array) -> Array:
        return self._radial.log_normalizer(sigma)

    def _normalizer_slopes(self, sigma: Array) -> tuple[Array, Array]:
        return self._radial.log_normalizer(sigma, 1), self._radial.log_normalizer(sigma, 2)

    def _log_kernel(self, squares: Array, sigma: Array) -> Array:
        values = self._radial.log_density(np.sqrt(squares), sigma)
        is_lost = np.isnan(values) & np.isfinite(squares)
        # Beyond a bounded support NaN stands for no density, as in log(1 − r²).
        if is_lost.any() and self._has_bounded_support:
            values[is_lost] = -np.inf
        return values

    def _kernel_slopes(self, squares: Array, sigma: Array) -> tuple[Array, Array]:
        r = np.maximum(np.sqrt(squares), MIN_RADIUS / self._geometry.profile.scales(sigma)[1][:, 0])
        by_r, by_sigma = (self._radial.slope(r, sigma, by) for by in (0, 1))
        return -by_r / r, by_sigma - self._radial.log_normalizer(sigma, 1)

    def _kernel(self) -> Kernel:
        law = self._radial
        return Kernel(self._log_density, law.chart, self._normalizer_slopes, law.is_traceable)

    def _draw(self, sigma: Array, count: int, rng: np.random.Generator) -> Array:
        radii = self._radial.draw(sigma, count, rng)
        return radii[:, None] * unit(rng.standard_normal((len(radii), self._support.dim)))[0]

    def _fit(self, samples: Array, weights: Array) -> Array:
        require_spread(samples, weights)
        return fit(Likelihood(self._radial, self._geometry), samples, weights)
