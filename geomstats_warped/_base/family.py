"""Spaces whose points are probability distributions."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.tracer import isbox
from geomstats.information_geometry.base import InformationManifoldMixin
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import (
    RandomState,
    as_array,
    as_count,
    as_finite,
    as_generator,
    as_weights,
    broadcast,
)
from geomstats_warped._base.autodiff import differentiable
from geomstats_warped._base.metric import Metric
from geomstats_warped._base.space import Space
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, n_rows, require


class Family(Space, InformationManifoldMixin):
    """The methods that every statistical model of this package has.

    An observation has the shape `support_shape`.
    """

    #: The geometry of observations, and their shape.
    _support: Geometry
    support_shape: tuple[int, ...]

    @abstractmethod
    def _log_pdf(self, state: State, x: State) -> Array:
        """Return log densities, row by row."""

    @abstractmethod
    def _score(self, state: State, x: State) -> tuple[Array, Array]:
        """Return the derivatives of `_log_pdf` by the point and by the observation."""

    @abstractmethod
    def _sample(self, state: State, count: int, rng: np.random.Generator) -> Array:
        """Return flat observations, of shape (rows, count, support size)."""

    @abstractmethod
    def _fit(self, samples: Array, weights: Array) -> Array:
        """Fit valid samples (rows, n, support size), with weights that sum to 1."""

    def _observations(self, value: Any, name: str) -> batching.Operand:
        return batching.points(self._support, value, name, self.support_shape)

    def _table(
        self, kernel: Callable[..., Array], tail: tuple[int, ...], point: Any, x: Any
    ) -> Array:
        """Apply a kernel to every point with every observation."""
        own, seen = (
            batching.points(self._geometry, point, "point"),
            self._observations(x, "x"),
        )
        return batching.apply(
            kernel,
            [own._replace(trailing=len(seen.shape)), seen],
            tail,
            self.shape[0],
            allow_infinity=True,
        )

    def log_pdf(self, point: ArrayLike, x: ArrayLike) -> Array:
        """Return the log density of every point at every observation.

        Parameters
        ----------
        point : array-like, shape=[..., size]
        x : array-like, shape=[n_samples, *support_shape]
            Any other batch shape may stand for `n_samples`, or none.

        Returns
        -------
        log_pdf : array, shape=[..., n_samples]
        """
        size = self.shape[0]

        def backward(scale: Array, point: Array, x: Array) -> list[Any]:
            width = size + self._support.size
            both = self._table(
                lambda *rows: np.hstack(self._score(*rows)), (width,), point, x
            )
            both = both * scale[..., None]
            observations = tuple(range(np.ndim(point) - 1, scale.ndim))
            return [
                lambda: both[..., :size].sum(axis=observations),
                lambda: both[..., size:].reshape(scale.shape + self.support_shape),
            ]

        return differentiable(self._log_pdf_table, backward, point, x)

    def _log_pdf_table(self, point: Any, x: Any) -> Array:
        return self._table(self._log_pdf, (), point, x)

    def point_to_pdf(self, point: ArrayLike) -> Callable[[ArrayLike], Array]:
        """Return the density: a function of x, with the shapes of `log_pdf`."""
        if not isbox(point):
            batching.points(self._geometry, point, "point").load_all()
        return lambda x: anp.exp(self.log_pdf(point, x))

    def sample(
        self, point: ArrayLike, n_samples: int = 1, random_state: RandomState = None
    ) -> Array:
        """Draw observations, of shape (..., n_samples, *support_shape).

        `random_state` is a seed or a NumPy generator; None follows NumPy's
        global seed.
        """
        operand = batching.points(self._geometry, point, "point")
        count = as_count(n_samples, "n_samples", 0)
        shape = (*operand.shape, count, *self.support_shape)
        state = operand.load_all()
        if not math.prod(shape):
            return np.empty(shape)
        with batching.blame("point", operand.shape):
            return self._sample(state, count, as_generator(random_state)).reshape(shape)

    def maximum_likelihood_fit(self, samples: ArrayLike, weights: Any = None) -> Array:
        """Return the point under which each set of samples is most likely.

        Parameters
        ----------
        samples : array-like, shape=[..., n_samples, *support_shape]
        weights : array-like, shape=[..., n_samples], optional
            Non-negative; only their ratios matter.

        Returns
        -------
        point : array, shape=[..., size]
        """
        return self._fit_sets(self._fit, samples, weights)

    def _fit_sets(
        self, fit: Callable[[Array, Array], Array], samples: Any, weights: Any
    ) -> Array:
        samples = as_array(samples, "samples", self.support_shape)
        if samples.ndim == len(self.support_shape):
            raise ValueError(
                f"samples must have shape (..., n_samples, {str(self.support_shape)[1:-1]}); "
                f"got one observation of shape {samples.shape}."
            )
        tail = samples.shape[-1 - len(self.support_shape) :]
        count, size = tail[0], self._support.size
        weights = as_weights(weights, "weights", count)
        seen = self._observations(samples, "samples")
        batching.apply(lambda state: np.zeros(n_rows(state)), [seen], (), size)
        operands = [batching.plain(samples, "samples", tail)]
        if weights.ndim > 1:
            operands.append(batching.plain(weights, "weights", (count,)))

        def kernel(rows: Array, own: Array = weights) -> Array:
            own = np.broadcast_to(own, (len(rows), count))
            return fit(rows.reshape(len(rows), count, size), own)

        return batching.apply(
            kernel, operands, self.shape, count * size // 4 + self.shape[0]
        )

    def natural_gradient(
        self, function: Callable[[Any], Any], point: ArrayLike
    ) -> Array:
        """Return the gradient of `function` under the Fisher information.

        Parameters
        ----------
        function : callable
            Maps one point to a number, using `autograd.numpy` and the
            differentiable methods of this package. For a gradient that you have
            already, use ``metric.riemannian_gradient``.
        point : array-like, shape=[..., size]
        """
        points = as_finite(point, "point", self.shape)
        gradients = [grad(function)(row) for row in points.reshape(-1, *self.shape)]
        return Metric(self, self._geometry).riemannian_gradient(
            np.reshape(gradients, points.shape), points
        )

    def cramer_rao_bound(self, point: ArrayLike, n_samples: int = 1) -> Array:
        """Return the least covariance of an unbiased estimate from `n_samples`.

        It is the inverse Fisher information over `n_samples`, in the coordinates
        of a point: of shape (..., size, size), and singular where those are
        redundant. The matching mean squared distance is ``dim / n_samples``.
        """
        count = as_count(n_samples, "n_samples")
        return Metric(self, self._geometry).cometric_matrix(point) / count


def require_spread(samples: Array, weights: Array) -> None:
    """Refuse sets whose weighted samples are all the same."""
    heaviest = samples[np.arange(len(samples)), weights.argmax(axis=1)]
    differs = (samples != heaviest[:, None]).any(axis=2) & (weights > 0)
    require(
        differs.any(axis=1),
        "the samples are identical, so the scale cannot be estimated; pass at "
        "least two different ones",
    )
