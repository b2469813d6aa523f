"""Riemannian Gaussians on spaces of non-positive curvature."""

from typing import Any

import numpy as np
from geomstats.geometry.spd_matrices import SPDMatrices

from geomstats_warped._base import foreign
from geomstats_warped._base.arguments import as_real
from geomstats_warped._base.family import require_spread
from geomstats_warped._base.metric import Metric
from geomstats_warped.errors import ConvergenceError
from geomstats_warped.models.base import Law, LocationScaleFamily
from geomstats_warped.models.isotropic_normal import fit_isotropic
from geomstats_warped.numerics import karcher
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.fibers.hyperbolic import Hyperbolic
from geomstats_warped.numerics.fibers.product import product
from geomstats_warped.numerics.fibers.spd import SPD
from geomstats_warped.numerics.fibers.weighted import Weighted
from geomstats_warped.numerics.gaussian.factor import Factor, FlatFactor
from geomstats_warped.numerics.gaussian.hyperbolic import HyperbolicFactor
from geomstats_warped.numerics.gaussian.spd import SPDFactor
from geomstats_warped.numerics.gaussian.warping import GaussianWarping
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.rows import Array, require
from geomstats_warped.numerics.warped.engine import Engine
from geomstats_warped.numerics.warped.half_plane import HalfSpace
from geomstats_warped.storage import recorded

#: The normaliser is tested up to this size of matrix.
MAX_MATRIX_SIZE = 128
#: The mean is sought to this gradient norm, over the RMS distance, in at most so many steps.
MEAN_TOLERANCE, MAX_ITERATIONS = 1e-11, 60


def _factor(geometry: Geometry) -> Factor:
    if not isinstance(geometry, Euclidean | Hyperbolic | SPD):
        raise ValueError(
            "base_space must be SPDMatrices with the affine-invariant metric, Hyperboloid, "
            "PoincareBall or Euclidean with their default metrics, or a product of those. "
            "For a sphere, see LocationScaleDistributions."
        )
    if geometry.dim == 1 or isinstance(geometry, Euclidean):
        return FlatFactor(geometry.dim)
    if isinstance(geometry, Hyperbolic):
        return HyperbolicFactor(geometry.dim)
    if geometry.n > MAX_MATRIX_SIZE:
        raise ValueError(f"base_space: matrices may have up to {MAX_MATRIX_SIZE} rows.")
    return SPDFactor(geometry.n)


class RiemannianGaussianDistributions(LocationScaleFamily):
    """Densities ``exp(−d(x, x̄)²/2σ²) / Z(σ)``, under the Fisher–Rao metric.

    A point is ``[x̄.ravel(), σ]``, with σ within `scale_bounds`: about 1e-9 to
    1e3 on a curved base space. Each irreducible factor of that is warped on its
    own, so SPD(n) counts twice: its log-determinant, then its matrices of
    determinant 1.

    `sample` is exact, except on SPD(n) with n ≥ 7 for a middle range of σ,
    where it runs a Markov chain for each draw.

    `kl_divergence` comes from closed forms and quadrature, except on SPD(n) with n ≥ 3
    for means that are not multiples of each other. There it is a Monte Carlo estimate,
    with fixed seeds, whose standard error is checked to be at most 0.1% of the result.

    Parameters
    ----------
    base_space : geomstats manifold, or a list of them
        `SPDMatrices` (up to 128 × 128, affine-invariant), `Hyperboloid`,
        `PoincareBall`, `Euclidean`, or a `ProductManifold` of those. A list
        stands for a product, with its points flattened side by side.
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
        self._set_up(base, getattr(base_space, "shape", (base.size,)), profile, equip)

    def _log_normalizer(self, sigma: Array) -> Array:
        return self._warping.cumulants(sigma)[0].sum(axis=0)

    def _kernel_slopes(self, squares: Array, sigma: Array) -> tuple[Array, Array]:
        expected = self._warping.cumulants(sigma)[1].sum(axis=0)
        return 1 / sigma**2, (squares / sigma**2 - expected) / sigma

    def _entropy(self, law: Law) -> Array:
        return law[1] + self._warping.cumulants(law[0].sigma)[1].sum(axis=0) / 2

    def _kl_divergence(self, law_a: Law, law_b: Law) -> Array:
        a, b, factors = law_a[0], law_b[0], self._warping.factors
        means = ([law.location] if len(factors) == 1 else law.location for law in (a, b))
        shares = zip(factors, self._geometries, *means, strict=True)
        excess = sum(factor.excess(own, one, other, a.sigma) for factor, own, one, other in shares)
        return self._warping.kl_divergence(a.sigma, b.sigma) + excess / (2 * b.sigma**2)

    def _draw(self, sigma: Array, count: int, rng: np.random.Generator) -> Array:
        return np.hstack(
            [factor.draw(sigma.repeat(count), rng) for factor in self._warping.factors]
        )

    def _fit(self, samples: Array, weights: Array) -> Array:
        if self._is_flat.all():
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


class GeneralizedMahalanobisMetric(Metric):
    """The metric that Riemannian Gaussians of one scale induce on SPD matrices.

    It is affine-invariant and has the usual geodesics, but it weighs the
    log-determinant by 1/σ, and the rest by a larger factor.

    Parameters
    ----------
    space : geomstats' SPDMatrices
    sigma : float

    Examples
    --------
    >>> space = SPDMatrices(2).equip_with_metric(GeneralizedMahalanobisMetric, sigma=0.5)
    >>> round(float(space.metric.dist(np.eye(2), np.e * np.eye(2)) ** 2), 10)
    8.0
    """

    @recorded
    def __init__(self, space: Any, sigma: float = 1.0):
        if not isinstance(space, SPDMatrices):
            raise ValueError(f"space must be SPDMatrices; got {type(space).__name__}.")
        base = SPD(space.n, split=True)
        warping = GaussianWarping([_factor(base)])
        self.sigma = as_real(sigma, "sigma", *warping.extent)
        super().__init__(space, Weighted(base, warping.scales(np.array([self.sigma]))[1].T))
