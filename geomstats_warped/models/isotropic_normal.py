"""Normal distributions whose covariance is a multiple of the identity."""

import numpy as np

from geomstats_warped._base.arguments import as_count
from geomstats_warped._base.family import require_spread
from geomstats_warped.models.base import Law, LocationScaleFamily
from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.divergence import exp_excess, log_ratio
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.gaussian.factor import FlatFactor
from geomstats_warped.numerics.normal import density, moments
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.geometry import WarpedGeometry
from geomstats_warped.numerics.warped.half_plane import HalfSpace
from geomstats_warped.storage import recorded


class IsotropicNormalDistributions(LocationScaleFamily):
    """Normals N(mean, σ²I), under ``(2n dσ² + |d mean|²) / σ²``.

    A point is ``[mean, σ]``. The space is hyperbolic, and its geodesics are
    closed forms. For n ≥ 2 they are longer than those among all normals.

    Parameters
    ----------
    sample_dim : int
        The number of variables, n.
    equip : bool
        Whether to equip the space with `WarpedMetric`.
    """

    @recorded
    def __init__(self, sample_dim: int, equip: bool = True):
        self.sample_dim = n = as_count(sample_dim, "sample_dim")
        self._set_up(Euclidean(n), (n,), HalfSpace(np.sqrt(2 * n)), equip)

    def _log_normalizer(self, sigma: Array) -> Array:
        return self.sample_dim * np.log(np.sqrt(2 * np.pi) * sigma)

    def _normalizer_slopes(self, sigma: Array) -> tuple[Array, Array]:
        return self.sample_dim / sigma, -self.sample_dim / sigma**2

    def _kernel_slopes(self, squares: Array, sigma: Array) -> tuple[Array, Array]:
        return 1 / sigma**2, (squares / sigma**2 - self.sample_dim) / sigma

    def _entropy(self, law: Law) -> Array:
        return law[1] + self.sample_dim / 2

    def _entropy_gradient(self, law: Law) -> Array:
        return self._by_scale_alone(self.sample_dim / law[0].sigma)

    def _kl_divergence(self, law_a: Law, law_b: Law) -> Array:
        a, b = law_a[0], law_b[0]
        shift = (a.location - b.location) / b.sigma[:, None]
        spread = self.sample_dim * exp_excess(2 * log_ratio(a.sigma, b.sigma))
        return (spread + dot(shift, shift)) / 2

    def _kl_gradients(self, law_a: Law, law_b: Law) -> tuple[Array, Array]:
        a, b = law_a[0], law_b[0]
        shift = (a.location - b.location) / b.sigma[:, None]
        spread = self.sample_dim * np.expm1(2 * log_ratio(a.sigma, b.sigma))
        return (
            np.column_stack([shift / b.sigma[:, None], spread / a.sigma]),
            np.column_stack([shift, spread + dot(shift, shift)]) / -b.sigma[:, None],
        )

    def _draw(self, sigma: Array, count: int, rng: np.random.Generator) -> Array:
        return FlatFactor(self.sample_dim).draw(sigma.repeat(count), rng)

    def _fit(self, samples: Array, weights: Array) -> Array:
        return fit_isotropic(self._geometry, samples, weights)

    def _fit_pullback(
        self, samples: Array, weights: Array, points: Array, covectors: Array
    ) -> tuple[Array, Array]:
        return isotropic_pullback(samples, weights, points, covectors)


def fit_isotropic(geometry: WarpedGeometry, samples: Array, weights: Array) -> Array:
    """Return the mean and the σ of each set of samples in flat space."""
    require_spread(samples, weights)
    mean, offsets = density.center(samples, weights)
    variance = dot(weights, dot(offsets, offsets)) / mean.shape[1]
    return np.column_stack([mean, geometry.checked(np.sqrt(variance))])


def isotropic_pullback(
    samples: Array, weights: Array, points: Array, covectors: Array
) -> tuple[Array, Array]:
    """Differentiate ``covectors · fit_isotropic`` by the samples and by their weights."""
    n, offsets = samples.shape[2], density.center(samples, weights)[1]
    by_variances = (covectors[:, -1:] / (2 * n * points[:, -1:])).repeat(n, axis=1)
    return moments.pullback(offsets, weights, covectors[:, :-1], by_variances)
