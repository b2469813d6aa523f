"""Riemannian Gaussians on spaces of non-positive curvature."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from geomstats.geometry.hpd_matrices import HPDMatrices
from geomstats.geometry.spd_matrices import SPDMatrices

from geomstats_warped._base import foreign
from geomstats_warped._base.arguments import as_real
from geomstats_warped._base.family import require_spread
from geomstats_warped._base.metric import Metric
from geomstats_warped.errors import ConvergenceError
from geomstats_warped.models.base import Law, LocationScaleFamily, location_shape
from geomstats_warped.models.isotropic_normal import fit_isotropic, isotropic_pullback
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.fibers.hpd import HPD
from geomstats_warped.numerics.fibers.hyperbolic import Hyperbolic
from geomstats_warped.numerics.fibers.product import product
from geomstats_warped.numerics.fibers.spd import SPD
from geomstats_warped.numerics.fibers.weighted import Weighted
from geomstats_warped.numerics.gaussian.factor import Factor, FlatFactor
from geomstats_warped.numerics.gaussian.hpd import HPDFactor
from geomstats_warped.numerics.gaussian.hyperbolic import HyperbolicFactor
from geomstats_warped.numerics.gaussian.spd import SPDFactor
from geomstats_warped.numerics.gaussian.warping import GaussianWarping
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.learners import karcher
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.engine import Engine
from geomstats_warped.numerics.warped.half_plane import HalfSpace
from geomstats_warped.storage import recorded

#: The normaliser is tested up to this size of matrix.
MAX_MATRIX_SIZE = 128
#: The mean is sought to this gradient norm, over the RMS distance, in at most so many steps.
MEAN_TOLERANCE, MAX_ITERATIONS = 1e-11, 60


def _factor(geometry: Geometry) -> Factor:
    if not isinstance(geometry, Euclidean | Hyperbolic | SPD | HPD):
        raise ValueError(
            "base_space must be SPDMatrices or HPDMatrices with the affine-invariant metric, "
            "Hyperboloid, PoincareBall or Euclidean with their default metrics, or a product of "
            "those. For a sphere, see LocationScaleDistributions."
        )
    if geometry.dim == 1 or isinstance(geometry, Euclidean):
        return FlatFactor(geometry.dim)
    if isinstance(geometry, Hyperbolic):
        return HyperbolicFactor(geometry.dim)
    if geometry.n > MAX_MATRIX_SIZE:
        raise ValueError(f"base_space: matrices may have up to {MAX_MATRIX_SIZE} rows.")
    return (HPDFactor if isinstance(geometry, HPD) else SPDFactor)(geometry.n)


class RiemannianGaussianDistributions(LocationScaleFamily):
    """Densities ``exp(−d(x, x̄)²/2σ²) / Z(σ)``, under the Fisher–Rao metric.

    A point is ``[x̄.ravel(), σ]``, with σ within `scale_bounds`: about 1e-9 to
    1e3 on a curved base space. Each irreducible factor of that is warped on its
    own, so SPD(n) counts twice: its log-determinant, then its matrices of
    determinant 1. So does HPD(n), the Hermitian positive definite matrices.

    `sample` is exact, except on SPD(n) with n ≥ 7 for a middle range of σ,
    where it runs a Markov chain for each draw.

    `kl_divergence` comes from closed forms and quadrature, except on SPD(n) with n ≥ 3
    for means that are not multiples of each other. There it is a Monte Carlo estimate,
    with fixed seeds, whose standard error is checked to be at most 0.1% of the result.
    Its gradient is estimated from the same draws, with a standard error of at most 1%.

    Parameters
    ----------
    base_space : geomstats manifold, or a list of them
        `SPDMatrices` or `HPDMatrices` (up to 128 × 128, affine-invariant),
        `Hyperboloid`, `PoincareBall`, `Euclidean`, or a `ProductManifold` of those.
        A list stands for a product, with its points flattened side by side.
    equip : bool
        Whether to equip the space with `WarpedMetric`.

    Examples
    --------
    >>> space = RiemannianGaussianDistributions(SPDMatrices(2))
    >>> round(float(space.log_normalizer(1.0)), 9)
    2.926214917
    """

    @recorded
    def __init__(self, base_space: Any, equip: bool = True):
        geometries = list(foreign.factors(base_space, "base_space", split=True))
        self._warping = GaussianWarping([_factor(geometry) for geometry in geometries])
        self._geometries = geometries
        is_flat = all(isinstance(factor, FlatFactor) for factor in self._warping.factors)
        base = product(geometries, split=not is_flat)
        profile = HalfSpace(np.sqrt(2 * base.dim)) if is_flat else Engine(self._warping)
        #: Which coordinates of a location belong to a Euclidean factor.
        self._is_flat = np.concatenate([[isinstance(g, Euclidean)] * g.size for g in geometries])
        self._is_isotropic = all(isinstance(g, Euclidean) and g.is_plain for g in geometries)
        self._set_up(base, location_shape(base_space, base), profile, equip)

    def _log_normalizer(self, sigma: Array) -> Array:
        return self._warping.cumulants(sigma)[0].sum(axis=0)

    def _normalizer_slopes(self, sigma: Array) -> tuple[Array, Array]:
        _, c1, c2, _ = self._warping.cumulants(sigma).sum(axis=1)
        return c1 / sigma, (c2 - 3 * c1) / sigma**2

    def _kernel_slopes(self, squares: Array, sigma: Array) -> tuple[Array, Array]:
        expected = self._warping.cumulants(sigma)[1].sum(axis=0)
        return 1 / sigma**2, (squares / sigma**2 - expected) / sigma

    def _entropy(self, law: Law) -> Array:
        return law[1] + self._warping.cumulants(law[0].sigma)[1].sum(axis=0) / 2

    def _entropy_gradient(self, law: Law) -> Array:
        sigma = law[0].sigma
        return self._by_scale_alone(self._warping.cumulants(sigma)[2].sum(axis=0) / (2 * sigma))

    def _shares(self, a: State, b: State) -> Iterator[tuple[Factor, Geometry, State, State]]:
        """Yield each factor, with its geometry and its share of two locations."""
        factors = self._warping.factors
        means = ([a], [b]) if len(factors) == 1 else (a, b)
        return zip(factors, self._geometries, *means, strict=True)

    def _kl_divergence(self, law_a: Law, law_b: Law) -> Array:
        a, b = law_a[0], law_b[0]
        shares = self._shares(a.location, b.location)
        excess = sum(factor.excess(own, one, other, a.sigma) for factor, own, one, other in shares)
        return self._warping.kl_divergence(a.sigma, b.sigma) + excess / (2 * b.sigma**2)

    def _kl_gradients(self, law_a: Law, law_b: Law) -> tuple[Array, Array]:
        a, b = law_a[0], law_b[0]
        found = [
            factor.excess_gradients(own, one, other, a.sigma)
            for factor, own, one, other in self._shares(a.location, b.location)
        ]
        excesses, by_means, by_others, by_sigmas = zip(*found, strict=True)
        by_a = np.column_stack([*by_means, sum(by_sigmas)]) / (2 * b.sigma[:, None] ** 2)
        by_b = np.column_stack([*by_others, -2 * sum(excesses) / b.sigma]) / (
            2 * b.sigma[:, None] ** 2
        )
        slope_a, slope_b = self._warping.kl_slopes(a.sigma, b.sigma)
        return by_a + self._by_scale_alone(slope_a), by_b + self._by_scale_alone(slope_b)

    def _draw(self, sigma: Array, count: int, rng: np.random.Generator) -> Array:
        return np.hstack(
            [factor.draw(sigma.repeat(count), rng) for factor in self._warping.factors]
        )

    def _fit(self, samples: Array, weights: Array) -> Array:
        if self._is_isotropic:
            return fit_isotropic(self._geometry, samples, weights)
        require_spread(samples, weights)
        # A large offset along a flat factor would leave the mean too few digits to converge.
        origin, offsets = density.center(samples, weights)
        origin, samples = origin * self._is_flat, np.where(self._is_flat, offsets, samples)
        found = karcher.means(
            self._support, *self._grouped(samples, weights), MEAN_TOLERANCE, MAX_ITERATIONS
        )
        require(found.converged, "the mean did not converge", ConvergenceError)
        sigma = self._geometry.checked(self._warping.scale_for(2 * found.value))
        return np.column_stack([found.points + origin, sigma])

    def _fit_pullback(
        self, samples: Array, weights: Array, points: Array, covectors: Array
    ) -> tuple[Array, Array]:
        """σ solves ψ′ = Σ wᵢ dᵢ², which the mean, as its minimum, does not move."""
        if self._is_isotropic:
            return isotropic_pullback(samples, weights, points, covectors)
        means, sigma = points[:, :-1], points[:, -1]
        rate = covectors[:, -1] / (sigma * self._warping.cumulants(sigma)[2].sum(axis=0))
        return karcher.mean_pullback(
            self._support, samples, weights, means, covectors[:, :-1], rate
        )


class GeneralizedMahalanobisMetric(Metric):
    """The metric that Riemannian Gaussians of one scale induce on SPD or Hermitian matrices.

    It is affine-invariant and has the usual geodesics, but it weighs the
    log-determinant by 1/σ, and the rest by a larger factor.

    Parameters
    ----------
    space : geomstats' SPDMatrices or HPDMatrices
    sigma : float

    Examples
    --------
    >>> space = SPDMatrices(2).equip_with_metric(GeneralizedMahalanobisMetric, sigma=0.5)
    >>> round(float(space.metric.dist(np.eye(2), np.e * np.eye(2)) ** 2), 10)
    8.0
    """

    @recorded
    def __init__(self, space: Any, sigma: float = 1.0):
        if not isinstance(space, SPDMatrices | HPDMatrices):
            name = type(space).__name__
            raise ValueError(f"space must be SPDMatrices or HPDMatrices; got {name}.")
        base = (SPD if isinstance(space, SPDMatrices) else HPD)(space.n, split=True)
        warping = GaussianWarping([_factor(base)])
        self.sigma = as_real(sigma, "sigma", *warping.extent)
        super().__init__(space, Weighted(base, warping.scales(np.array([self.sigma]))[1].T))
