"""The space of multivariate normal distributions."""

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_count
from geomstats_warped._base.autodiff import methods_in_any_framework
from geomstats_warped.normal.fitting import ShrinkableFamily
from geomstats_warped.normal.metric import MultivariateNormalMetric
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.normal import density, divergences
from geomstats_warped.numerics.normal.geometry import NormalGeometry
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array
from geomstats_warped.storage import recorded


@methods_in_any_framework
class MultivariateNormalDistributions(ShrinkableFamily):
    """Normal distributions with full covariance, under the Fisher–Rao metric.

    A point is ``[mean, cov.ravel()]``, of length n + n².

    Parameters
    ----------
    sample_dim : int
        The number of variables, n.
    equip : bool
        Whether to equip the space with `MultivariateNormalMetric`.

    Examples
    --------
    >>> space = MultivariateNormalDistributions(2)
    >>> a, b = space.pack([[0, 0], [1, 0]], np.eye(2))
    >>> round(float(space.metric.dist(a, b)), 10)
    0.9802581435
    """

    _geometry: NormalGeometry

    @recorded
    def __init__(self, sample_dim: int, equip: bool = True):
        self.sample_dim = n = as_count(sample_dim, "sample_dim")
        self._support, self.support_shape = Euclidean(n), (n,)
        self._variances = slice(n, None, n + 1)
        super().__init__(NormalGeometry(n), equip)

    @staticmethod
    def default_metric() -> type[MultivariateNormalMetric]:
        """Return the class of the Fisher–Rao metric."""
        return MultivariateNormalMetric

    def pack(self, mean: ArrayLike, cov: ArrayLike) -> Array:
        """Lay out means (..., n) and covariances (..., n, n) as points, or as tangent vectors."""
        n = self.sample_dim
        return batching.concatenate(mean=(mean, (n,)), cov=(cov, (n, n)))

    def unpack(self, point: ArrayLike) -> tuple[Array, ...]:
        """Return the means (..., n) and covariances (..., n, n) of points or vectors."""
        return self._split(point, self.support_shape, 2 * self.support_shape)

    def _match(self, mean: Array, cov: Array) -> Array:
        return self._geometry.join(mean, cov)

    def _log_pdf(self, law: Normals, x: Array) -> Array:
        return density.log_pdf(law.mean, law.cov.inverse, x)

    def _score(self, law: Normals, x: Array) -> Array:
        return self._geometry.join(*density.score(law, x))

    def _total_score(self, law: Normals, x: Array, weights: Array) -> Array:
        return self._geometry.join(*density.total_score(law, x, weights))[0]

    def _score_by_x(self, law: Normals, x: Array) -> Array:
        return -density.pull(law, x)

    def _entropy(self, law: Normals) -> Array:
        return density.entropy(linalg.diagonal(law.cov.factor))

    def _entropy_gradient(self, law: Normals) -> Array:
        return self._geometry.join(np.zeros(law.mean.shape), density.precision(law) / 2)

    def _kl_divergence(self, law_a: Normals, law_b: Normals) -> Array:
        return divergences.kl(law_a, law_b)

    def _kl_gradients(self, law_a: Normals, law_b: Normals) -> tuple[Array, Array]:
        return divergences.kl_gradients(law_a, law_b)

    def _sample(self, law: Normals, count: int, rng: np.random.Generator) -> Array:
        return density.draw(law, count, rng)
