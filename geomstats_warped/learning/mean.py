"""The Karcher mean, of one set of points or of many."""

import functools
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

from geomstats_warped._base import batching, foreign, samples, tensors
from geomstats_warped._base.arguments import as_count, as_real, as_weights, broadcast
from geomstats_warped._base.autodiff import any_framework, differentiable
from geomstats_warped._base.items import from_rows, shape_of
from geomstats_warped.errors import ConvergenceError
from geomstats_warped.learning._data import (
    Data,
    check_features,
    either_weights,
    load_one,
    load_selection,
    load_weighted,
)
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.learners import karcher, least_mean
from geomstats_warped.numerics.learners.descent import Descent
from geomstats_warped.numerics.rows import Array

TOLERANCE, MAX_ITERATIONS = 1e-10, 200


def converged_means(data: Data, average: csr_array, tol: float, max_iter: int) -> Descent:
    """Find the mean of each group that `average` weighs, or raise `RowError` for it."""
    geometry, points, state = data
    start = karcher.centers(geometry, points, average)
    found = least_mean.means(geometry, points, state, average, start, tol, max_iter)
    cause = f"the mean did not reach tol = {tol:g} in {max_iter} steps; raise max_iter or tol"
    require(found.converged, cause, ConvergenceError)
    return found


@any_framework
def karcher_mean(
    space: Any,
    points: ArrayLike,
    weights: Any = None,
    *,
    tol: float = TOLERANCE,
    max_iter: int = MAX_ITERATIONS,
) -> Array:
    """Return the Karcher mean of each set of points.

    Parameters
    ----------
    space : Manifold
        Equipped with a metric.
    points : array-like, shape=[..., m, size]
        In general, ``(..., m) + space.shape``.
    weights : array-like, shape=[..., m], optional
        Non-negative. A point of weight 0 is ignored, and may be invalid.
    tol, max_iter
        As in `KarcherMean`. A mean that does not converge raises `ConvergenceError`.

    Returns
    -------
    mean : array, shape=[..., size]

    Examples
    --------
    >>> from geomstats.geometry.spd_matrices import SPDMatrices
    >>> karcher_mean(SPDMatrices(1), [[[[1]], [[4]]], [[[1]], [[9]]]]).round(9).ravel()
    array([2., 3.])
    """
    limits = as_real(tol, "tol"), as_count(max_iter, "max_iter")
    geometry = foreign.geometry_of(space, "space")
    pull, shape = functools.partial(karcher.mean_pullback, geometry), shape_of(space)
    return differentiable(
        functools.partial(_means_of_sets, geometry, shape, limits),
        functools.partial(samples.backward, pull, geometry, shape, shape),
        points,
        weights,
    )


def _means_of_sets(
    geometry: Geometry, tail: tuple[int, ...], limits: tuple[float, int], points: Any, weights: Any
) -> Array:
    operand = batching.points(geometry, points, "points", tail)
    if not operand.shape:
        raise ValueError("points must hold a set of points, along an axis before those of one.")
    count = operand.shape[-1]
    shares = as_weights(weights, "weights", count)
    shape = broadcast(points=operand.shape[:-1], weights=shares.shape[:-1])
    shares = np.broadcast_to(shares, (*shape, count))
    result = np.empty((math.prod(shape), geometry.size))

    def task(sets: slice) -> None:
        entries = slice(sets.start * count, sets.stop * count)
        own = shares.flat[entries]
        kept = np.flatnonzero(own)
        data = load_selection(geometry, operand, operand.positions(entries, shares.shape)[kept])
        average = karcher.averaging(kept // count, own[kept], sets.stop - sets.start)
        result[sets] = converged_means(data, average, *limits).points

    with batching.blame("points", shape):
        chunks.run(task, len(result), count * geometry.footprint)
    return from_rows(result.reshape(*shape, geometry.size), tail)


class KarcherMean(StoredEstimator):
    """The point that minimises the weighted mean squared distance.

    It can be the `mean_estimator` of geomstats' learners.

    Where geodesics can meet again, points that lie far apart can have several local means.
    It tests for that, and then returns the best from up to 17 starts. The result is proved to be
    the global minimum on a Hadamard space, and on a sphere if all points are within a
    right angle of it. Elsewhere it is the best that this deterministic search finds.

    Parameters
    ----------
    space : Manifold
        Equipped with a metric.
    tol : float
        The norm of the mean logarithm at which to stop, over the RMS distance to
        the points. It also stops where the rounding of the mean allows no better.
    max_iter : int
        After this many steps, a ConvergenceWarning gives the norm reached.
    init_point : array-like, optional
        The only start, with no search. By default the first start is a closed-form centroid.

    Attributes
    ----------
    estimate_ : array
    gradient_norm_ : float
    n_iter_ : int
    """

    def __init__(
        self,
        space: Any,
        *,
        tol: float = TOLERANCE,
        max_iter: int = MAX_ITERATIONS,
        init_point: Any = None,
    ):
        self.space = space
        self.tol = tol
        self.max_iter = max_iter
        self.init_point = init_point

    def fit(
        self, X: ArrayLike, y: Any = None, weights: Any = None, sample_weight: Any = None
    ) -> KarcherMean:
        """Find the mean of the points `X`. Weights may come under either name."""
        tol, max_iter = as_real(self.tol, "tol"), as_count(self.max_iter, "max_iter")
        geometry = foreign.geometry_of(self.space, "space")
        check_features(self, X)
        (_, points, state), shares, _ = load_weighted(
            geometry, shape_of(self.space), X, *either_weights(weights, sample_weight)
        )
        average = karcher.one_group(shares)
        with batching.blame("X", ()):
            if self.init_point is None:
                start = karcher.centers(geometry, points, average)
                found = least_mean.means(geometry, points, state, average, start, tol, max_iter)
            else:
                start = load_one(self.space, self.init_point, "init_point")
                found = karcher.means(geometry, state, average, start, tol, max_iter)
        self.estimate_ = from_rows(found.points[0], shape_of(self.space))
        # geomstats' learners go on to compute with the estimate, in the type of their points.
        if tensors.is_tensor(X):
            self.estimate_ = tensors.like([X], self.estimate_)
        self.gradient_norm_, self.n_iter_ = float(found.gradient_norm[0]), int(found.n_iter[0])
        if not found.converged[0]:
            warnings.warn(
                f"The mean stopped after {self.n_iter_} steps at a gradient norm of "
                f"{self.gradient_norm_:.3g}, above tol = {tol:g} times the RMS distance "
                f"{np.sqrt(2 * found.value[0]):.3g}; raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self
