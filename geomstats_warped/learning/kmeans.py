"""k-means."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning

from geomstats_warped._base import foreign
from geomstats_warped._base.arguments import RandomState, as_count, as_generator, as_option, as_real
from geomstats_warped._base.batching import blame
from geomstats_warped._base.items import from_rows, shape_of
from geomstats_warped.learning._data import Data, check_features, load, load_weighted, valid_rows
from geomstats_warped.learning._stored import StoredEstimator
from geomstats_warped.learning.pairwise import pairwise_distances
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.learners import nearest
from geomstats_warped.numerics.learners.lloyd import Lloyd
from geomstats_warped.numerics.rows import Array


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, StoredEstimator):
    """k-means under the metric of a space.

    A centre that loses all its points moves to the point that is served worst.

    Parameters
    ----------
    space : Manifold
        Equipped with a metric.
    n_clusters : int
    n_init : int
        The number of seedings; the run of least inertia is kept.
    random_state : int or NumPy generator, optional
    init : "k-means++", or an array of centres
    tol : float
        As in `KarcherMean`, for each centre.
    max_iter : int

    Attributes
    ----------
    cluster_centers_ : array, shape=[n_clusters, size]
    labels_ : array, shape=[n_samples]
        −1 for an invalid point of weight 0.
    inertia_ : float
        The weighted sum of squared distances to the centres.
    n_iter_ : int
    """

    def __init__(
        self,
        space: Any,
        n_clusters: int = 8,
        n_init: int = 3,
        random_state: RandomState = None,
        *,
        init: Any = "k-means++",
        tol: float = 1e-7,
        max_iter: int = 300,
    ):
        self.space = space
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.random_state = random_state
        self.init = init
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> KMeans:
        """Cluster the points `X`."""
        data, shares, kept = self._load(X, sample_weight)
        count = as_count(self.n_clusters, "n_clusters", 1, len(kept))
        limits = as_real(self.tol, "tol"), as_count(self.max_iter, "max_iter")
        rng, n_init = as_generator(self.random_state), as_count(self.n_init, "n_init")
        with blame("X", (kept[-1] + 1,)), rows_of(kept):
            lloyd = Lloyd(*data, shares)
            if isinstance(self.init, str):
                as_option(self.init, "init", ("k-means++",))
                starts = [lloyd.seed(count, rng) for _ in range(n_init)]
            else:
                starts = [load(self.space, self.init, "init").points]
                if len(starts[0]) != count:
                    raise ValueError(f"init must hold {count} centres; got {len(starts[0])}.")
            best = min((lloyd.run(start, *limits) for start in starts), key=lambda run: run.inertia)

        weights = np.ones(len(kept)) if sample_weight is None else np.asarray(sample_weight, float)
        self.cluster_centers_ = from_rows(best.centers.reshape(count, -1), shape_of(self.space))
        self.inertia_, self.n_iter_ = float(best.inertia * weights.sum()), best.n_iter
        self.labels_ = best.labels
        if len(kept) < len(weights):
            points, valid = valid_rows(data.geometry, shape_of(self.space), X)
            self.labels_ = np.full(len(valid), -1)
            self.labels_[valid] = self._nearest(load(self.space, points), np.flatnonzero(valid))[1]
        if not best.converged:
            message = f"k-means did not settle in {best.n_iter} iterations; raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        if (found := len(np.unique(best.labels))) < count:
            message = f"X has only {found} distinct points, for n_clusters = {count}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _load(
        self, X: ArrayLike, sample_weight: Any, fitted: str | None = None
    ) -> tuple[Data, Array, Array]:
        geometry = foreign.geometry_of(self.space, "space")
        check_features(self, X, fitted)
        return load_weighted(geometry, shape_of(self.space), X, sample_weight, "sample_weight")

    def _nearest(self, data: Data, positions: Array) -> tuple[Array, Array]:
        geometry, centers = data.geometry, load(self.space, self.cluster_centers_)
        with blame("X", (positions[-1] + 1,)), rows_of(positions):
            queries, known = (
                nearest.cloud(geometry, own.state, centers.points[0]) for own in (data, centers)
            )
            dists, labels = nearest.neighbors(geometry, queries, known, 1)
        return dists[:, 0], labels[:, 0]

    def predict(self, X: ArrayLike) -> Array:
        """Return the index of the nearest centre."""
        data, _, kept = self._load(X, None, "cluster_centers_")
        return self._nearest(data, kept)[1]

    def transform(self, X: ArrayLike) -> Array:
        """Return the distances to the centres, of shape (n_samples, n_clusters)."""
        check_features(self, X, "cluster_centers_")
        return pairwise_distances(self.space, X, self.cluster_centers_)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of `X`."""
        data, shares, kept = self._load(X, sample_weight, "cluster_centers_")
        total = len(kept) if sample_weight is None else np.asarray(sample_weight, float).sum()
        return -float(total * shares @ self._nearest(data, kept)[0] ** 2)
