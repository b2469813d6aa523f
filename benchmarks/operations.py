"""Every public operation, as a function of a batch, for `breadth.py` to time."""

import inspect
import math
from functools import partial
from typing import NamedTuple

import autograd.numpy as anp
import numpy as np
import torch
from autograd import grad
from geomstats.learning.frechet_mean import FrechetMean
from geomstats.learning.geometric_median import GeometricMedian
from geomstats.learning.incremental_frechet_mean import IncrementalFrechetMean
from geomstats.learning.kmeans import RiemannianKMeans
from geomstats.learning.kmedoids import RiemannianKMedoids
from geomstats.learning.knn import KNearestNeighborsClassifier
from geomstats.learning.mdm import RiemannianMinimumDistanceToMean
from geomstats.learning.pca import TangentPCA

import geomstats_warped as gw
from geomstats_warped import learning

#: The functions of `gw.normal` that take only special pairs.
SPECIAL = "common_covariance_dist", "mirrored_dist"
#: Samples in each of many windows.
WINDOW = 80


class Batch(NamedTuple):
    """Points a, vectors u and v there, and b = exp(u); a cloud of points; and samples."""

    a: np.ndarray
    u: np.ndarray
    v: np.ndarray
    b: np.ndarray
    cloud: np.ndarray
    x: np.ndarray

    def head(self, count):
        """Return the first rows."""
        return Batch(*(rows[:count] for rows in self))

    @property
    def few(self):
        """Points of the cloud that make about as many pairs as there are rows."""
        return self.cloud[: math.isqrt(2 * len(self.a)) + 1]

    @property
    def labels(self):
        """Two classes."""
        return np.arange(len(self.a)) % 2


def draw(space, count, reach):
    """Return a batch whose vectors, and the radius of whose cloud, have the length `reach`."""
    metric, a = space.metric, space.random_point(count, 0.5)
    u, v = (reach * metric.random_unit_tangent_vec(a) for _ in range(2))
    cloud = metric.exp(reach * metric.random_unit_tangent_vec(a[0], count), a[0])
    x = space.sample(law_of(space), count) if hasattr(space, "sample") else a
    return Batch(a, u, v, metric.exp(u, a), cloud, x)


def law_of(space):
    """Return one law for all batches, since the cost of a draw depends on it."""
    np.random.seed(0)
    law = space.random_point(bound=0.5)
    law[-1] *= 0.3 if isinstance(space, gw.RiemannianGaussianDistributions) else 1.0
    return law


def in_autograd(function, *arrays):
    """Run both passes, by every argument."""
    return grad(lambda own: anp.sum(function(*own)))(arrays)


def in_torch(function, *arrays):
    """Do the same in PyTorch."""
    tensors = [torch.from_numpy(array).requires_grad_() for array in arrays]
    return torch.autograd.grad(function(*tensors).sum(), tensors)


def with_gradients(calls):
    """Turn calls, given as a function and its arguments, into three operations each."""
    found = {}
    for name, (function, arguments) in calls.items():
        found[name] = lambda z, f=function, of=arguments: f(*of(z))
        for label, run in {"autograd": in_autograd, "torch": in_torch}.items():
            found[f"{name}, {label}"] = lambda z, f=function, of=arguments, run=run: run(f, *of(z))
    return found


def ends(z):
    """Return the two ends."""
    return z.a, z.b


def of_pairs(space):
    """Return the operations whose cost may depend on how far apart points are."""
    metric = space.metric
    traced = {
        "dist": (metric.dist, ends),
        "log": (metric.log, lambda z: (z.b, z.a)),
        "exp": (metric.exp, lambda z: (z.u, z.a)),
        "geodesic": (lambda a, b: metric.geodesic(a, b)(0.3), ends),
        "dist_pairwise": (metric.dist_pairwise, lambda z: (z.few,)),
    }
    plain = {
        "parallel_transport": lambda z: metric.parallel_transport(z.v, z.a, z.u),
        "transport to an end": lambda z: metric.parallel_transport(z.v, z.a, end_point=z.b),
        "diameter": lambda z: metric.diameter(z.few),
        "closest_neighbor_index": lambda z: metric.closest_neighbor_index(z.a[0], z.cloud),
        "pairwise_distances": lambda z: learning.pairwise_distances(space, z.few),
    }
    if isinstance(space, gw.Family):
        traced["kl_divergence"] = space.kl_divergence, ends
    if hasattr(metric, "dist_bounds"):
        traced["approximate_dist"] = metric.approximate_dist, ends
        plain["dist_bounds"] = lambda z: metric.dist_bounds(z.a, z.b)
    if type(space) is gw.MultivariateNormalDistributions:
        for name, function in inspect.getmembers(gw.normal, inspect.isfunction):
            if name not in SPECIAL:
                plain[f"normal.{name}"] = lambda z, f=function: f(z.a, z.b)
    return with_gradients(traced) | plain


def of_points(space):
    """Return the operations at single points."""
    metric = space.metric
    traced = {
        "inner_product": (metric.inner_product, lambda z: (z.u, z.v, z.a)),
        "norm": (metric.norm, lambda z: (z.u, z.a)),
    }
    plain = {
        "belongs": lambda z: space.belongs(z.a),
        "projection": lambda z: space.projection(z.a),
        "is_tangent": lambda z: space.is_tangent(z.u, z.a),
        "to_tangent": lambda z: space.to_tangent(z.u, z.a),
        "random_point": lambda z: space.random_point(len(z.a)),
        "random_tangent_vec": lambda z: space.random_tangent_vec(z.a),
        "unpack": lambda z: space.unpack(z.a),
        "normalize": lambda z: metric.normalize(z.u, z.a),
        "riemannian_gradient": lambda z: metric.riemannian_gradient(z.u, z.a),
        "curvature": lambda z: metric.curvature(z.u, z.v, z.v, z.a),
        "sectional_curvature": lambda z: metric.sectional_curvature(z.u, z.v, z.a),
    }
    if space.shape[0] < 100:
        plain["metric_matrix"] = lambda z: metric.metric_matrix(z.a)
        plain["cometric_matrix"] = lambda z: metric.cometric_matrix(z.a)
    if isinstance(metric, gw.WarpedMetric):
        plain["warping"] = lambda z: metric.warping(np.abs(z.a[:, -1]))
        plain["vertical_distance"] = lambda z: metric.vertical_distance(np.abs(z.a[:, -1]))
    if isinstance(space, gw.Family):
        law = law_of(space)
        plain["sample"] = lambda z: space.sample(law, len(z.a))
        traced["entropy"] = space.entropy, lambda z: (z.a,)
        traced["log_pdf"] = space.log_pdf, lambda z: (law, z.x)
    return with_gradients(traced) | plain


def of_samples(space):
    """Return the fits to samples, which need a hundred or more."""
    if not isinstance(space, gw.Family):
        return {}

    def windows(z):
        count = len(z.x) // WINDOW
        return z.x[: count * WINDOW].reshape(count, WINDOW, *z.x.shape[1:])

    mixture = learning.Mixture(space, 2, n_init=1, max_iter=5, random_state=0)
    return with_gradients({"fit": (space.maximum_likelihood_fit, lambda z: (z.x,))}) | {
        "WindowsToPoints": lambda z: learning.WindowsToPoints(space).fit_transform(windows(z)),
        "Mixture, 5 iterations": lambda z: mixture.fit(z.x).predict(z.x),
        "OnlineNaturalGradient": lambda z: learning.OnlineNaturalGradient(space).fit(z.x),
    }


def of_clouds(space):
    """Return the learners on points, ours and geomstats', which need a hundred or more."""

    def fitted(learner):
        return lambda z: learner.fit(z.cloud)

    def classify(learner, count):
        return lambda z: learner.fit(z.cloud, z.labels).predict(z.cloud[:count])

    mean = partial(learning.karcher_mean, space), lambda z: (z.cloud,)
    return with_gradients({"karcher_mean": mean}) | {
        "KarcherMean": fitted(learning.KarcherMean(space)),
        "KMeans, 2 iterations": fitted(learning.KMeans(space, 4, 1, max_iter=2)),
        "KNeighborsClassifier, 10 queries": classify(learning.KNeighborsClassifier(space), 10),
        "MinimumDistanceToMean": classify(learning.MinimumDistanceToMean(space), None),
        "TangentCoordinates": lambda z: learning.TangentCoordinates(space).fit_transform(z.cloud),
        "stock FrechetMean": fitted(FrechetMean(space)),
        "stock IncrementalFrechetMean": fitted(IncrementalFrechetMean(space)),
        "stock GeometricMedian, 5 iterations": fitted(GeometricMedian(space, max_iter=5)),
        "stock k-means, 2 iterations": fitted(RiemannianKMeans(space, 4, max_iter=2)),
        "stock k-medoids, by pair": lambda z: RiemannianKMedoids(space, 2).fit(z.few),
        "stock neighbours, 1 query": classify(KNearestNeighborsClassifier(space), 1),
        "stock minimum distance": classify(RiemannianMinimumDistanceToMean(space), None),
        "stock TangentPCA": fitted(TangentPCA(space)),
    }
