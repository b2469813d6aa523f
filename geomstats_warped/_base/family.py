"""Spaces whose points are probability distributions."""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from autograd import grad
from geomstats.information_geometry.base import InformationManifoldMixin
from numpy.typing import ArrayLike

from geomstats_warped._base import batching, items, pairwise, tensors
from geomstats_warped._base import samples as sets
from geomstats_warped._base.arguments import (
    RandomState,
    as_array,
    as_count,
    as_finite,
    as_generator,
    as_weights,
    check,
)
from geomstats_warped._base.autodiff import (
    any_framework,
    detached,
    differentiable,
    methods_in_any_framework,
)
from geomstats_warped._base.metric import Metric
from geomstats_warped._base.space import Space
from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.divergence import INFINITE
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array, take

#: A table of densities keeps a few rows in each chunk, for its matrix products.
MAX_TABLE_FOOTPRINT = 2**14
#: Numbers that one generator draws. Changing this changes the draws of a seed.
DRAW_NUMBERS = 2**16

IDENTICAL = (
    "the samples are identical, so the scale cannot be estimated; pass at least two different ones"
)


@methods_in_any_framework
class Family(Space, InformationManifoldMixin):
    """The methods that every statistical model of this package has.

    An observation has the shape `support_shape`.
    """

    #: The geometry of observations, and their shape.
    _support: Geometry
    support_shape: tuple[int, ...]

    @property
    def _has_bounded_support(self) -> bool:
        """Whether a sample of any weight, however small, must lie within a fitted law."""
        return False

    @property
    def _density_footprint(self) -> int:
        """Numbers in a working array of `_log_pdf`, for each law and observation."""
        return self._support.size

    def _law(self, points: Array) -> State:
        """Validate points, and return what their densities and samplers need."""
        return self._geometry.prepare(points)

    @abstractmethod
    def _log_pdf(self, law: State, x: State) -> Array:
        """Return the log density of every law at every observation."""

    @abstractmethod
    def _score(self, law: State, x: State) -> Array:
        """Return the derivative of the log density by the point, row by row."""

    def _total_score(self, law: State, x: State, weights: Array) -> Array:
        """Return the weighted sum of the `_score` of one law over the observations."""
        return weights @ self._score(take(law, np.zeros(len(weights), int)), x)

    @abstractmethod
    def _score_by_x(self, law: State, x: State) -> Array:
        """Return the derivative of the log density by the observation, row by row."""

    @abstractmethod
    def _sample(self, law: State, count: int, rng: np.random.Generator) -> Array:
        """Return flat observations, `count` for each law in turn."""

    @abstractmethod
    def _fit(self, samples: Array, weights: Array) -> Array:
        """Fit valid samples (rows, n, support size), with weights that sum to 1."""

    def _entropy(self, law: State) -> Array:
        """Return the entropy of each law."""
        raise NotImplementedError(f"{type(self).__name__} does not define _entropy.")

    def _compared(self, points: Array) -> State:
        """Validate points, and return what `_kl_divergence` needs."""
        return self._law(points)

    def _kl_divergence(self, law_a: State, law_b: State) -> Array:
        """Return KL(a ‖ b) row by row, or `INFINITE`."""
        raise NotImplementedError(f"{type(self).__name__} does not define _kl_divergence.")

    def _entropy_gradient(self, law: State) -> Array:
        """Return the derivative of the entropy by the point."""
        raise NotImplementedError(f"entropy has no derivative on {type(self).__name__}.")

    def _kl_gradients(self, law_a: State, law_b: State) -> tuple[Array, Array]:
        """Return the derivatives of `_kl_divergence` by both points."""
        raise NotImplementedError(f"kl_divergence has no derivative on {type(self).__name__}.")

    def _fit_pullback(
        self, samples: Array, weights: Array, points: Array, covectors: Array
    ) -> tuple[Array, Array]:
        """Return the derivatives of ``covectors · _fit`` by the samples and the weights.

        `points` is the fit. Any constant may be added to the derivatives by a set's weights.
        """
        name = type(self).__name__
        raise NotImplementedError(f"maximum_likelihood_fit has no derivative on {name}.")

    def _observations(self, value: Any, name: str) -> batching.Operand:
        return batching.points(self._support, value, name, self.support_shape)

    def _laws(self, point: Any) -> batching.Operand:
        return batching.plain(point, "point", self.shape)._replace(prepare=self._law)

    def _log_pdf_table(self, point: Any, x: Any) -> Array:
        own, seen = self._laws(point), self._observations(x, "x")
        count, size = len(seen.rows), self._support.size
        table = np.empty((len(own.rows), count))
        # The longer side is prepared a chunk at a time, and the other one once.
        by_law = len(table) > count
        whole = (seen if by_law else own).load_all()

        def task(rows: slice) -> None:
            if by_law:
                table[rows] = self._log_pdf(own.load(rows), whole)
            else:
                table[:, rows] = self._log_pdf(whole, seen.load(rows))

        if table.size:
            footprint = max(min(table.shape) * self._density_footprint, size)
            footprint += self.shape[0] if by_law else 0
            chunks.run(
                task,
                max(table.shape),
                min(footprint, MAX_TABLE_FOOTPRINT),
                costly=self._support.is_costly,
            )
        table = table.reshape(own.shape + seen.shape)
        check(~np.isnan(table), "(point, x)", "the log density is out of the range of float64")
        return table[()]

    def log_pdf(self, point: ArrayLike, x: ArrayLike) -> Array:
        """Return the log density of every point at every observation.

        Parameters
        ----------
        point : array-like, shape=[..., size]
        x : array-like, shape=[n_samples] + support_shape
            Any other batch shape may stand for `n_samples`, or none.

        Returns
        -------
        log_pdf : array, shape=[..., n_samples]
        """

        def backward(scale: Array, _: Array, point: Array, x: Array) -> list[Any]:
            own, seen = self._laws(point), self._observations(x, "x")
            operands = [own._replace(trailing=len(seen.shape)), seen]

            def pulled(score: Callable[[State, State], Array], size: int) -> Array:
                return batching.apply(score, operands, (size,), self.shape[0]) * scale[..., None]

            observations = tuple(range(np.ndim(point) - 1, scale.ndim))
            return [
                lambda: pulled(self._score, self.shape[0]).sum(axis=observations),
                lambda: items.from_rows(
                    pulled(self._score_by_x, self._support.size), self.support_shape
                ),
            ]

        return differentiable(self._log_pdf_table, backward, point, x)

    def point_to_pdf(self, point: ArrayLike) -> Callable[[ArrayLike], Array]:
        """Return the density: a function of x, with the shapes of `log_pdf`."""
        batching.validate([batching.points(self._geometry, detached(point), "point")])

        @any_framework
        def pdf(x: ArrayLike) -> Array:
            return differentiable(
                lambda values: np.exp(detached(values), dtype=float),
                lambda scale, density, _: [scale * density],
                self.log_pdf(point, x),
            )

        return pdf

    def entropy(self, point: ArrayLike) -> Array:
        """Return the differential entropy −E `log_pdf`, in nats."""
        return batching.scalar_function(
            self._entropy,
            lambda law: [self._entropy_gradient(law)],
            lambda point: [self._laws(point)],
            [point],
            self._geometry.footprint,
        )

    def kl_divergence(self, point_a: ArrayLike, point_b: ArrayLike) -> Array:
        """Return the Kullback–Leibler divergence KL(a ‖ b), in nats. Batch shapes broadcast.

        It is 0 for equal points, never negative, and infinite where the support of a
        exceeds that of b. Without a closed form it comes from quadrature, which raises
        `ConvergenceError` if it fails. For Riemannian Gaussians on SPD(n ≥ 3) it is a
        seeded Monte Carlo estimate, with a standard error of at most 0.1%.
        """

        def wrap(*points: Any) -> list[batching.Operand]:
            return [
                batching.plain(point, name, self.shape)._replace(prepare=self._compared)
                for name, point in zip(("point_a", "point_b"), points, strict=True)
            ]

        def backward(scale: Array, result: Array, _: Array) -> list[Array]:
            check(
                result < np.inf, "(point_a, point_b)", "an infinite kl_divergence has no derivative"
            )
            return [scale]

        result = batching.scalar_function(
            self._kl_divergence,
            self._kl_gradients,
            wrap,
            [point_a, point_b],
            self._geometry.footprint,
            costly=self._geometry.is_costly,
        )
        return differentiable(lambda kl: np.where(kl == INFINITE, np.inf, kl)[()], backward, result)

    def sample(
        self, point: ArrayLike, n_samples: int = 1, random_state: RandomState = None
    ) -> Array:
        """Draw observations, of shape (..., n_samples) + support_shape.

        `random_state` is a seed or a NumPy generator; None follows NumPy's
        global seed.
        """
        operand = self._laws(point)
        count = as_count(n_samples, "n_samples", 0)
        shape = (*operand.shape, count, self._support.size)
        if not math.prod(shape):
            return items.from_rows(np.empty(shape), self.support_shape)
        result = np.empty((len(operand.rows), count, self._support.size))
        blocks = list(
            pairwise.tiles(*result.shape[:2], False, max(1, DRAW_NUMBERS // result.shape[2]))
        )
        # A seed for each block makes the draws the same on any number of threads.
        seeds = as_generator(random_state).integers(2**63, size=len(blocks))

        def task(selection: slice) -> None:
            for (laws, draws), seed in zip(blocks[selection], seeds[selection], strict=True):
                block, rng = result[laws, draws], np.random.Generator(np.random.SFC64(seed))
                with batching.blame("point", operand.shape), rows_of(range(laws.start, laws.stop)):
                    block[:] = self._sample(operand.load(laws), block.shape[1], rng).reshape(
                        block.shape
                    )

        chunks.run(task, len(blocks), DRAW_NUMBERS)
        return items.from_rows(result.reshape(shape), self.support_shape)

    def maximum_likelihood_fit(self, samples: ArrayLike, weights: Any = None) -> Array:
        """Return the point under which each set of samples is most likely.

        Parameters
        ----------
        samples : array-like, shape=[..., n_samples] + support_shape
        weights : array-like, shape=[..., n_samples], optional
            Non-negative; only their ratios matter. A sample of weight 0 may be invalid.

        Returns
        -------
        point : array, shape=[..., size]
        """
        return self._fit_sets(self._fit, self._fit_pullback, samples, weights)

    def _fit_sets(
        self, fit: Callable[[Array, Array], Array], pull: sets.Pullback, samples: Any, weights: Any
    ) -> Array:
        """Apply a function like `_fit`, whose derivative is one like `_fit_pullback`."""
        return differentiable(
            functools.partial(self._fit_arrays, fit),
            functools.partial(sets.backward, pull, self._support, self.support_shape, self.shape),
            samples,
            weights,
        )

    def _fit_arrays(
        self, fit: Callable[[Array, Array], Array], samples: Any, weights: Any
    ) -> Array:
        samples = as_array(samples, "samples", self.support_shape)
        if samples.dtype == np.float16:
            samples = self._observations(samples, "samples").array(self.support_shape)
        if samples.ndim == len(self.support_shape):
            raise ValueError(
                f"samples must have shape (..., n_samples, {str(self.support_shape)[1:-1]}); "
                f"got one observation of shape {samples.shape}."
            )
        shape, size = samples.shape[: -len(self.support_shape)], self._support.size
        samples, count = items.to_rows(samples, self.support_shape), shape[-1]
        weights = as_weights(weights, "weights", count)
        counts = np.broadcast_to(True, shape) if weights.all() else sets.which_count(weights, shape)
        is_flat = self._support.constant_curvature == 0
        if not is_flat:
            sets.validate(self._support, samples, counts)
        clean = samples if weights.all() else sets.without_idle(samples, counts)
        operands = [batching.Operand("samples", clean.reshape(-1, count, size), shape[:-1])]
        if weights.ndim > 1:
            operands.append(batching.plain(weights, "weights", (count,)))

        def kernel(rows: Array, own: Array = weights) -> Array:
            return fit(rows, np.broadcast_to(own, (len(rows), count)))

        try:
            return batching.apply(kernel, operands, self.shape, count * size // 4 + self.shape[0])
        except ValueError as error:
            failure = error
        # In flat space every finite row is valid, so a sample is sought only after a failure.
        if is_flat:
            sets.validate(self._support, samples, counts)
        raise failure

    def natural_gradient(self, function: Callable[[Any], Any], point: ArrayLike) -> Array:
        """Return the gradient of `function` under the Fisher information.

        Parameters
        ----------
        function : callable
            Maps one point to a number, using the differentiable methods of this
            package and `autograd.numpy`, or PyTorch if `point` is a tensor. For a
            gradient that you have already, use ``metric.riemannian_gradient``.
        point : array-like, shape=[..., size]
        """
        points = as_finite(point, "point", self.shape)
        if tensors.is_tensor(point):
            gradients = tensors.gradients(function, tensors.like([point], points))
        else:
            gradients = [grad(function)(row) for row in points.reshape(-1, *self.shape)]
        return Metric(self).riemannian_gradient(np.reshape(gradients, points.shape), points)

    def cramer_rao_bound(self, point: ArrayLike, n_samples: int = 1) -> Array:
        """Return the least covariance of an unbiased estimate from `n_samples`.

        It is the inverse Fisher information over `n_samples`, in the coordinates
        of a point: of shape (..., size, size), and singular where those are
        redundant. The matching mean squared distance is ``dim / n_samples``.
        """
        count = as_count(n_samples, "n_samples")
        return Metric(self).cometric_matrix(point) / count


def require_spread(samples: Array, weights: Array) -> None:
    """Refuse sets whose weighted samples are all the same."""
    heaviest = samples[np.arange(len(samples)), weights.argmax(axis=1)]
    if ((samples[:, -1] != heaviest).any(axis=1) & (weights[:, -1] > 0)).all():
        return
    differs = (samples != heaviest[:, None]).any(axis=2) & (weights > 0)
    require(differs.any(axis=1), IDENTICAL)
