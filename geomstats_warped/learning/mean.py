"""The Karcher mean."""

import warnings
from typing import Any

from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from geomstats_warped._base.arguments import as_count, as_real
from geomstats_warped._base.batching import blame
from geomstats_warped.learning._data import load, load_one
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.numerics import karcher


class KarcherMean(StoredEstimator):
    """The point that minimises the weighted mean squared distance.

    It can be the `mean_estimator` of geomstats' learners. Where the space has
    positive curvature and the points lie far apart, the minimum may be local.

    Parameters
    ----------
    space : Manifold
        Equipped with a metric.
    tol : float
        The norm of the mean logarithm at which to stop.
    max_iter : int
        After this many steps, a ConvergenceWarning gives the norm reached.
    init_point : array-like, optional
        Where to start; by default at a closed-form centroid.

    Attributes
    ----------
    estimate_ : array
    gradient_norm_ : float
    n_iter_ : int
    """

    def __init__(
        self, space: Any, *, tol: float = 1e-9, max_iter: int = 200, init_point: Any = None
    ):
        self.space = space
        self.tol = tol
        self.max_iter = max_iter
        self.init_point = init_point

    def fit(self, X: ArrayLike, y: Any = None, weights: Any = None) -> "KarcherMean":
        """Find the mean of the points `X`, with optional non-negative `weights`."""
        tol, max_iter = as_real(self.tol, "tol"), as_count(self.max_iter, "max_iter")
        (geometry, points, state), shares, _ = load(self.space, X).weighted(weights, "weights")
        average = karcher.one_group(shares)
        with blame("X", ()):
            if self.init_point is not None:
                start = load_one(self.space, self.init_point, "init_point")
            else:
                start = (
                    points[:1]
                    if (points == points[0]).all()
                    else geometry.centroid(points, average)
                )
            found = karcher.means(geometry, state, average, start, tol, max_iter)
        self.estimate_ = found.points.reshape(self.space.shape)
        self.gradient_norm_, self.n_iter_ = float(found.gradient_norm[0]), int(found.n_iter[0])
        if not self.gradient_norm_ <= tol:
            warnings.warn(
                f"The mean stopped after {self.n_iter_} steps at a gradient norm of "
                f"{self.gradient_norm_:.3g}, above tol = {tol:g}; raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self
