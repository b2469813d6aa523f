"""Submanifolds of the multivariate normals whose geodesics are closed forms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_count, as_finite
from geomstats_warped._base.autodiff import detached, differentiable, methods_in_any_framework
from geomstats_warped._base.family import Family
from geomstats_warped._base.metric import Metric
from geomstats_warped.normal.fitting import ShrinkableFamily
from geomstats_warped.normal.space import MultivariateNormalDistributions
from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.divergence import log_ratio
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.fibers.spd import SPD
from geomstats_warped.numerics.fibers.weighted import Weighted
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.matrices import covariance, linalg
from geomstats_warped.numerics.normal import density, divergences
from geomstats_warped.numerics.normal.diagonal import Diagonal, DiagonalGeometry
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.storage import recorded


class NormalSubmanifoldMetric(Metric):
    """The Fisher–Rao metric, with geodesics confined to a submanifold of the normals."""

    @recorded
    def __init__(self, space: Any):
        super().__init__(space)


@methods_in_any_framework
class NormalSubmanifold(Family):
    """Normals of which some entries of ``[mean, cov.ravel()]`` are fixed.

    A point holds the other entries.
    """

    #: Whether its geodesics are geodesics among all normals too.
    is_totally_geodesic: bool

    def __init__(self, geometry: Geometry, fixed: Array, positions: Array, n: int, equip: bool):
        self.sample_dim, self._fixed, self._positions = n, fixed, positions
        #: The space of all normals in as many variables.
        self.full_space = MultivariateNormalDistributions(n)
        self._support, self.support_shape = Euclidean(n), (n,)
        super().__init__(geometry, equip)

    @staticmethod
    def default_metric() -> type[NormalSubmanifoldMetric]:
        """Return the class of the induced metric."""
        return NormalSubmanifoldMetric

    def _embedded(self, value: ArrayLike, fixed: Array) -> Array:
        def forward(value: ArrayLike) -> Array:
            own = as_finite(value, "vector", self.shape)
            whole = np.zeros(own.shape[:-1] + self.full_space.shape)
            whole[..., : len(fixed)] = fixed
            whole[..., self._positions] = own
            return whole

        return differentiable(forward, lambda whole, *_: [whole[..., self._positions]], value)

    def embed_tangent(self, vector: ArrayLike) -> Array:
        """Return tangent vectors as vectors of `full_space`."""
        return self._embedded(vector, np.zeros(0))

    def embed(self, point: ArrayLike) -> Array:
        """Return points as points of `full_space`."""
        batching.validate([batching.points(self._geometry, detached(point), "point")])
        return self._embedded(point, self._fixed)

    def _log_pdf(self, law: Any, x: Array) -> Array:
        return density.log_pdf(law.mean, law.cov.inverse, x)

    def _score(self, law: Any, x: Array) -> Array:
        return self.full_space._score(law, x)[:, self._positions]

    def _score_by_x(self, law: Any, x: Array) -> Array:
        return -density.pull(law, x)

    def _entropy(self, law: Any) -> Array:
        return self.full_space._entropy(law)

    def _entropy_gradient(self, law: Any) -> Array:
        return self.full_space._entropy_gradient(law)[:, self._positions]

    def _kl_divergence(self, law_a: Any, law_b: Any) -> Array:
        return self.full_space._kl_divergence(law_a, law_b)

    def _kl_gradients(self, law_a: Any, law_b: Any) -> tuple[Array, Array]:
        by_a, by_b = self.full_space._kl_gradients(law_a, law_b)
        return by_a[:, self._positions], by_b[:, self._positions]

    def _sample(self, law: Any, count: int, rng: np.random.Generator) -> Array:
        return density.draw(law, count, rng)


@methods_in_any_framework
class FixedCovarianceNormalDistributions(NormalSubmanifold):
    """Normals with the covariance `cov`. A point is the mean.

    The distance is Mahalanobis', which is longer than that among all normals.
    """

    is_totally_geodesic = False

    @recorded
    def __init__(self, cov: ArrayLike, equip: bool = True):
        cov = as_finite(cov, "cov")
        if cov.ndim != 2 or not 0 < len(cov) == cov.shape[1]:
            raise ValueError(f"cov must be one square matrix; got shape {cov.shape}.")
        with batching.blame("cov", ()):
            self._cov = covariance.factor(cov[None].copy())
        n, self.cov = len(cov), self._cov.cov[0]
        fixed = np.r_[np.zeros(n), self.cov.ravel()]
        super().__init__(Euclidean(n, self._cov.factor[0]), fixed, np.arange(n), n, equip)

    def pack(self, mean: ArrayLike) -> Array:
        """Return points from means."""
        return batching.concatenate(mean=(mean, self.shape))

    def unpack(self, point: ArrayLike) -> tuple[Array, ...]:
        """Return the means, in a tuple as on every space."""
        return self._split(point, self.shape)

    def _law(self, points: Array) -> Normals:
        return Normals(points, take(self._cov, np.zeros(len(points), int)))

    def _compared(self, points: Array) -> Array:
        return points

    def _kl_divergence(self, law_a: Array, law_b: Array) -> Array:
        return self._geometry.squared_dist(law_a, law_b) / 2

    def _kl_gradients(self, law_a: Array, law_b: Array) -> tuple[Array, Array]:
        by_b = self._geometry.flat(law_b, law_b - law_a)
        return -by_b, by_b

    def _fit(self, samples: Array, weights: Array) -> Array:
        return density.center(samples, weights)[0]

    def _fit_pullback(
        self, samples: Array, weights: Array, points: Array, covectors: Array
    ) -> tuple[Array, Array]:
        return linalg.outer(weights, covectors), dot(samples - points[:, None], covectors[:, None])


@methods_in_any_framework
class FixedMeanNormalDistributions(NormalSubmanifold, ShrinkableFamily):
    """Normals with the mean `mean`. A point is ``cov.ravel()``. Totally geodesic."""

    is_totally_geodesic = True
    _free = slice(0)

    @recorded
    def __init__(self, mean: ArrayLike, equip: bool = True):
        self.mean = as_finite(mean, "mean").copy()
        if self.mean.ndim != 1 or not self.mean.size:
            raise ValueError(f"mean must be one vector; got shape {self.mean.shape}.")
        n = len(self.mean)
        self._variances = slice(0, None, n + 1)
        super().__init__(Weighted(SPD(n), np.sqrt(0.5)), self.mean, n + np.arange(n * n), n, equip)

    def pack(self, cov: ArrayLike) -> Array:
        """Return points from covariances (..., n, n)."""
        return batching.concatenate(cov=(cov, 2 * self.support_shape))

    def unpack(self, point: ArrayLike) -> tuple[Array, ...]:
        """Return the covariances, in a tuple as on every space."""
        return self._split(point, 2 * self.support_shape)

    def _law(self, points: Array) -> Normals:
        return Normals(np.tile(self.mean, (len(points), 1)), self._geometry.prepare(points))

    def _means(self, points: Array) -> Array:
        return self.mean[None]

    def _match(self, mean: Array, cov: Array) -> Array:
        offset = mean - self.mean
        return (cov + linalg.outer(offset, offset)).reshape(-1, *self.shape)


@methods_in_any_framework
class DiagonalNormalDistributions(NormalSubmanifold, ShrinkableFamily):
    """Normals with diagonal covariance. A point is ``[means, variances]``.

    Unlike in geomstats' class of this name, tangent vectors are derivatives of
    these coordinates. It is totally geodesic only for one variable.
    """

    _geometry: DiagonalGeometry
    _density_footprint = 1

    @recorded
    def __init__(self, sample_dim: int, equip: bool = True):
        n = as_count(sample_dim, "sample_dim")
        means = np.arange(n)[self._free]
        self.is_totally_geodesic, self._variances = len(means) == 1, slice(-n, None)
        positions = np.r_[means, n + (n + 1) * np.arange(n)]
        super().__init__(DiagonalGeometry(n, self._free), np.zeros(0), positions, n, equip)

    def pack(self, mean: ArrayLike, variance: ArrayLike) -> Array:
        """Return points from the free means and the variances (..., n)."""
        free = (self.dim - self.sample_dim,)
        return batching.concatenate(mean=(mean, free), variance=(variance, self.support_shape))

    def unpack(self, point: ArrayLike) -> tuple[Array, ...]:
        """Return the free means and the variances."""
        return self._split(point, (self.dim - self.sample_dim,), self.support_shape)

    def _log_pdf(self, law: Diagonal, x: Array) -> Array:
        return density.log_pdf(law.mean, 1 / law.std, x)

    def _score(self, law: Diagonal, x: Array) -> Array:
        pull = (x - law.mean) / law.variance
        return self._geometry.join(pull, 0.5 * (pull**2 - 1 / law.variance))

    def _score_by_x(self, law: Diagonal, x: Array) -> Array:
        return (law.mean - x) / law.variance

    def _entropy(self, law: Diagonal) -> Array:
        return density.entropy(law.std)

    def _entropy_gradient(self, law: Diagonal) -> Array:
        return self._geometry.join(np.zeros(law.mean.shape), 0.5 / law.variance)

    def _kl_divergence(self, law_a: Diagonal, law_b: Diagonal) -> Array:
        shift = (law_a.mean - law_b.mean) / law_b.std
        return divergences.diagonal_kl(shift, log_ratio(law_a.variance, law_b.variance))

    def _kl_gradients(self, law_a: Diagonal, law_b: Diagonal) -> tuple[Array, Array]:
        pull = (law_a.mean - law_b.mean) / law_b.variance
        excess = (law_a.variance - law_b.variance) / law_b.variance
        return (
            self._geometry.join(pull, 0.5 * excess / law_a.variance),
            self._geometry.join(-pull, -0.5 * (excess / law_b.variance + pull**2)),
        )

    def _sample(self, law: Diagonal, count: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(law.mean), count, self.sample_dim))
        return law.mean[:, None] + law.std[:, None] * noise

    def _means(self, points: Array) -> Array:
        return self._geometry.split(points)[0]

    def _match(self, mean: Array, cov: Array) -> Array:
        points = self._geometry.join(mean, cov if cov.ndim == 2 else linalg.diagonal(cov))
        points[:, self._variances] += (mean - self._means(points)) ** 2
        return points

    def _estimate(self, samples: Array, weights: Array, shrinkage: float | str) -> Array:
        mean, offsets = density.center(samples, weights)
        return self._match(mean, (weights[:, None] @ offsets**2)[:, 0])


class AxisNormalDistributions(DiagonalNormalDistributions):
    """Diagonal normals whose mean lies on one axis. Totally geodesic.

    A point is ``[mean along the axis, variances]``, of length n + 1.
    """

    @recorded
    def __init__(self, sample_dim: int, axis: int = 0, equip: bool = True):
        self.axis = as_count(axis, "axis", 0, as_count(sample_dim, "sample_dim") - 1)
        self._free = slice(self.axis, self.axis + 1)
        super().__init__(sample_dim, equip)
