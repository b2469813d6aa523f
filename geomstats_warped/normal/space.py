"""The space of multivariate normal distributions."""

import functools
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_count, as_real
from geomstats_warped._base.family import Family, require_spread
from geomstats_warped.normal.metric import MultivariateNormalMetric
from geomstats_warped.numerics import covariance
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.normal.geometry import NormalGeometry
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array
from geomstats_warped.storage import recorded


class ShrinkableFamily(Family):
    """Normals whose fit offers shrinkage."""

    def maximum_likelihood_fit(
        self, samples: ArrayLike, weights: Any = None, shrinkage: float = 0.0
    ) -> Array:
        """Return the mean and covariance of each set of samples, as a point.

        Parameters
        ----------
        samples : array-like, shape=[..., n_samples, n]
        weights : array-like, shape=[..., n_samples], optional
            Non-negative; only their ratios matter.
        shrinkage : float from 0 to 1
            Correlations are multiplied by ``1 - shrinkage``, which makes a
            singular covariance valid whatever the units. A constant variable
            gets `shrinkage` times the mean variance.

        Returns
        -------
        point : array, shape=[..., size]
        """
        shrinkage = as_real(shrinkage, "shrinkage", 0, 1)
        fit = functools.partial(self._fit, shrinkage=shrinkage)
        return self._fit_sets(fit, samples, weights)

    @abstractmethod
    def _fit(self, samples: Array, weights: Array, shrinkage: float = 0.0) -> Array:
        """Fit valid samples."""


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
        super().__init__(NormalGeometry(n), equip)

    @staticmethod
    def default_metric() -> type[MultivariateNormalMetric]:
        """Return the class of the Fisher–Rao metric."""
        return MultivariateNormalMetric

    def pack(self, mean: ArrayLike, cov: ArrayLike) -> Array:
        """Lay out means (..., n) and covariances (..., n, n) as points, or as tangent vectors."""
        n = self.sample_dim
        return batching.concatenate(mean=(mean, (n,)), cov=(cov, (n, n)))

    def unpack(self, point: ArrayLike) -> tuple[Array, Array]:
        """Return the means (..., n) and covariances (..., n, n) of points or vectors."""
        rows, n = self._copy(point), self.sample_dim
        return rows[..., :n], rows[..., n:].reshape(*rows.shape[:-1], n, n)

    def _fit(self, samples: Array, weights: Array, shrinkage: float = 0.0) -> Array:
        mean, offsets = density.center(samples, weights)
        cov = density.scatter(offsets, weights, shrinkage)
        if not cov.any(axis=(1, 2)).all():
            require_spread(samples, weights)
        return self._geometry.join(mean, covariance.factor(cov).cov)

    def _log_pdf(self, law: Normals, x: Array) -> Array:
        return density.log_pdf(law, x)

    def _score(self, law: Normals, x: Array) -> tuple[Array, Array]:
        by_mean, by_cov = density.score(law, x)
        return self._geometry.join(by_mean, by_cov), -by_mean

    def _sample(self, law: Normals, count: int, rng: np.random.Generator) -> Array:
        return density.draw(law, count, rng)
