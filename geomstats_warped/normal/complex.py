"""Circular complex normal distributions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_count
from geomstats_warped._base.autodiff import methods_in_any_framework
from geomstats_warped._base.items import ComplexShape
from geomstats_warped._base.metric import Metric
from geomstats_warped.normal.fitting import ShrinkableFamily
from geomstats_warped.normal.metric import ComplexNormalMetric
from geomstats_warped.normal.space import MultivariateNormalDistributions
from geomstats_warped.normal.submanifolds import NormalSubmanifoldMetric
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.fibers.hpd import HPD
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.matrices.covariance import Factored
from geomstats_warped.numerics.matrices.realification import lower, to_complex, to_pairs
from geomstats_warped.numerics.normal.circular import CircularGeometry
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array
from geomstats_warped.storage import recorded


class CircularFamily(ShrinkableFamily):
    """Densities ``exp(−(z − μ)ᴴ Σ⁻¹ (z − μ)) / det(πΣ)`` on ℂⁿ.

    Each is the real normal of the real and imaginary parts, whose covariance is half
    the lift of Σ. Densities, draws and divergences are those of the real space.
    """

    def __init__(self, geometry: Geometry, n: int, equip: bool):
        self.sample_dim, self._real = n, MultivariateNormalDistributions(2 * n, equip=False)
        self._support, self.support_shape = Euclidean(2 * n), ComplexShape((n,))
        self._cov_shape = ComplexShape((n, n))
        #: The numbers of a point that hold its mean.
        self._n_means = geometry.size - 2 * n * n
        self._variances = slice(self._n_means, None, 2 * (n + 1))
        self._free = slice(self._n_means // 2)
        super().__init__(geometry, equip)

    def _law(self, points: Array) -> Normals:
        state = self._geometry.prepare(points)
        cov, factor, inverse = state.cov if self._n_means else state
        half = Factored(cov / 2, factor / np.sqrt(2), inverse * np.sqrt(2))
        return Normals(to_pairs(self._means(points)), half)

    def _means(self, points: Array) -> Array:
        if self._n_means:
            return to_complex(points[:, : self._n_means])
        return np.zeros((len(points), self.sample_dim), complex)

    def _covariances(self, points: Array) -> Array:
        return points.view(complex)[:, self._n_means // 2 :].reshape(-1, *self._cov_shape)

    def _join(self, mean: Array, cov: Array) -> Array:
        """Return rows from real means, and complex matrices."""
        matrices = to_pairs(cov).reshape(-1, 2 * self.sample_dim**2)
        return np.hstack([mean[:, : self._n_means], matrices])

    def _lowered(self, gradient: Array) -> Array:
        """Turn derivatives by the real normal into derivatives by the point."""
        by_mean, by_cov = self._real._geometry.split(gradient)
        return self._join(by_mean, lower(by_cov))

    def _match(self, mean: Array, cov: Array) -> Array:
        return self._join(mean, 2 * lower(cov if self._n_means else cov + linalg.outer(mean, mean)))

    def _log_pdf(self, law: Normals, x: Array) -> Array:
        return self._real._log_pdf(law, x)

    def _score(self, law: Normals, x: Array) -> Array:
        return self._lowered(self._real._score(law, x))

    def _score_by_x(self, law: Normals, x: Array) -> Array:
        return self._real._score_by_x(law, x)

    def _entropy(self, law: Normals) -> Array:
        return self._real._entropy(law)

    def _entropy_gradient(self, law: Normals) -> Array:
        return self._lowered(self._real._entropy_gradient(law))

    def _kl_divergence(self, law_a: Normals, law_b: Normals) -> Array:
        return self._real._kl_divergence(law_a, law_b)

    def _kl_gradients(self, law_a: Normals, law_b: Normals) -> tuple[Array, Array]:
        by_a, by_b = self._real._kl_gradients(law_a, law_b)
        return self._lowered(by_a), self._lowered(by_b)

    def _sample(self, law: Normals, count: int, rng: np.random.Generator) -> Array:
        return self._real._sample(law, count, rng)


@methods_in_any_framework
class ComplexNormalDistributions(CircularFamily):
    """Circular complex normals, under the Fisher–Rao metric.

    Observations are complex vectors. A point is real, of length 2(n + n²): it holds
    ``[mean, cov.ravel()]``, each entry as its real and then its imaginary part.

    Parameters
    ----------
    sample_dim : int
        The number of complex variables, n.
    equip : bool
        Whether to equip the space with `ComplexNormalMetric`.

    Examples
    --------
    >>> space = ComplexNormalDistributions(2)
    >>> a, b = space.pack([[0, 0], [1j, 0]], np.eye(2))
    >>> round(float(space.metric.dist(a, b)), 10)
    1.3862943611
    """

    @recorded
    def __init__(self, sample_dim: int, equip: bool = True):
        n = as_count(sample_dim, "sample_dim")
        super().__init__(CircularGeometry(n), n, equip)

    @staticmethod
    def default_metric() -> type[Metric]:
        """Return the class of the Fisher–Rao metric."""
        return ComplexNormalMetric

    def pack(self, mean: ArrayLike, cov: ArrayLike) -> Array:
        """Lay out complex means (..., n) and covariances (..., n, n) as points or vectors."""
        return batching.concatenate(mean=(mean, self.support_shape), cov=(cov, self._cov_shape))

    def unpack(self, point: ArrayLike) -> tuple[Any, ...]:
        """Return the complex means (..., n) and covariances (..., n, n) of points or vectors."""
        return self._split(point, self.support_shape, self._cov_shape)


@methods_in_any_framework
class CenteredComplexNormalDistributions(CircularFamily):
    """Circular complex normals of mean zero, such as the laws of Fourier coefficients.

    They are totally geodesic among all complex normals, and their geodesics are closed
    forms: those of geomstats' `HPDMatrices`. A point is ``cov.ravel()``, each entry as its
    real and then its imaginary part.

    Parameters
    ----------
    sample_dim : int
        The number of complex variables, n.
    equip : bool
        Whether to equip the space with its Fisher–Rao metric.
    """

    @recorded
    def __init__(self, sample_dim: int, equip: bool = True):
        n = as_count(sample_dim, "sample_dim")
        super().__init__(HPD(n), n, equip)

    @staticmethod
    def default_metric() -> type[Metric]:
        """Return the class of the induced metric."""
        return NormalSubmanifoldMetric

    def pack(self, cov: ArrayLike) -> Array:
        """Return points from complex covariances (..., n, n)."""
        return batching.concatenate(cov=(cov, self._cov_shape))

    def unpack(self, point: ArrayLike) -> tuple[Any, ...]:
        """Return the complex covariances, in a tuple as on every space."""
        return self._split(point, self._cov_shape)
