"""geomstats' own learners run unchanged on every space."""

import geomstats.backend as gs
import numpy as np
import pytest
from geomstats.learning.agglomerative_hierarchical_clustering import (
    AgglomerativeHierarchicalClustering,
)
from geomstats.learning.frechet_mean import FrechetMean
from geomstats.learning.geodesic_regression import GeodesicRegression
from geomstats.learning.geometric_median import GeometricMedian
from geomstats.learning.incremental_frechet_mean import IncrementalFrechetMean
from geomstats.learning.kernel_density_estimation_classifier import (
    KernelDensityEstimationClassifier,
)
from geomstats.learning.kmeans import RiemannianKMeans
from geomstats.learning.kmedoids import RiemannianKMedoids
from geomstats.learning.knn import KNearestNeighborsClassifier
from geomstats.learning.mdm import RiemannianMinimumDistanceToMean
from geomstats.learning.online_kmeans import OnlineKMeans
from geomstats.learning.pca import TangentPCA
from geomstats.learning.preprocessing import ToTangentSpace
from geomstats.learning.riemannian_mean_shift import RiemannianMeanShift
from geomstats.learning.wrapped_gaussian_process import WrappedGaussianProcess
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from tests.catalog import cluster, separated

not_in_pytorch = pytest.mark.skipif(
    gs.__name__.endswith("pytorch"), reason="it fails under PyTorch on geomstats' own spaces too"
)


def test_means_find_the_centre_of_a_symmetric_sample(space):
    center, dist = space.random_point(), space.metric.dist
    offsets = 0.2 * space.random_tangent_vec(center, 3)
    points = space.metric.exp(gs.vstack([offsets, -offsets]), center)
    assert dist(FrechetMean(space).fit(points).estimate_, center) < 0.02
    assert dist(FrechetMean(space, method="adaptive").fit(points).estimate_, center) < 1e-3
    batch = FrechetMean(space, method="batch").fit(points[:, None]).estimate_
    assert dist(batch[0], center) < 0.02
    assert dist(IncrementalFrechetMean(space).fit(points).estimate_, center) < 0.02


def test_the_median_ignores_how_far_its_points_are(space):
    """Two geodesics cross at the median of their four ends, however unequal the arms."""
    metric, center = space.metric, space.random_point()
    u, v = metric.random_unit_tangent_vec(center, 2)
    v = metric.normalize(v - metric.inner_product(u, v, center) * u, center)
    points = metric.exp(gs.stack([0.2 * u, -0.6 * u, 0.2 * v, -0.6 * v]), center)
    # It starts at the last point, 0.6 away, and stops when a step is shorter than epsilon.
    median = GeometricMedian(space, epsilon=1e-6).fit(points)
    assert metric.dist(median.estimate_, center) < 1e-5


def test_clusterers(space):
    points, labels = separated(space, 2, 5)
    for learner in (
        RiemannianKMeans(space, 2, init=points[[0, -1]]),
        AgglomerativeHierarchicalClustering(space, 2),
    ):
        assert adjusted_rand_score(learner.fit(points).labels_, labels) == 1
    # These two start at random, so one of a few runs must succeed.
    for learner in (RiemannianKMedoids(space, 2), OnlineKMeans(space, 2, max_iter=12)):
        runs = (learner.fit(points).labels_ for _ in range(8))
        assert any(adjusted_rand_score(run, labels) == 1 for run in runs)
    mode = RiemannianMeanShift(space, bandwidth=0.5).fit(points).cluster_centers_
    assert np.sort(space.metric.dist(mode, points))[4] < 0.2


@pytest.mark.parametrize(
    "learner",
    [
        RiemannianMinimumDistanceToMean,
        lambda space: KNearestNeighborsClassifier(space, n_neighbors=3),
        KernelDensityEstimationClassifier,
    ],
)
def test_classifiers(space, learner):
    points, labels = separated(space, 2, 6)
    model = learner(space).fit(points[::2], labels[::2])
    assert_array_equal(model.predict(points[1::2]), labels[1::2])


@pytest.mark.parametrize("kind", [pytest.param(TangentPCA, marks=not_in_pytorch), ToTangentSpace])
def test_tangent_transformers(space, kind):
    points = cluster(space, space.random_point(), 0.3, 6)
    model = kind(space).fit(points)
    back = model.inverse_transform(model.transform(points))
    assert space.metric.dist(back, points).max() < 1e-8


def test_wrapped_gaussian_process(space):
    start, times = space.random_point(), gs.linspace(0, 1, 6)[:, None]
    points = space.metric.exp(times * space.random_tangent_vec(start), start)
    model = WrappedGaussianProcess(space, lambda t: gs.tile(start, (len(t), 1)))
    assert space.metric.dist(model.fit(times, points).predict(times), points).max() < 1e-2


@not_in_pytorch
def test_extrinsic_geodesic_regression(space):
    start, times = space.random_point(bound=0.3), gs.linspace(-1, 1, 5)
    points = space.metric.exp(0.2 * times[:, None] * space.random_tangent_vec(start), start)
    model = GeodesicRegression(space, initialization="frechet")
    model.optimizer.options["maxiter"] = 4
    assert model.fit(times, points).score(times, points) > 0.9


@pytest.mark.skipif(not gs.has_autodiff(), reason="needs a backend with derivatives")
def test_riemannian_geodesic_regression(space):
    start, times = space.random_point(bound=0.3), gs.linspace(-1, 1, 5)
    velocity = 0.3 * space.metric.random_unit_tangent_vec(start)
    points = space.metric.exp(times[:, None] * velocity, start)
    model = GeodesicRegression(space, method="riemannian", initialization="frechet")
    model.set(tol=1e-8).fit(times, points)
    assert space.metric.dist(model.intercept_, start) < 1e-2
    assert space.metric.dist(model.predict(times), points).max() < 1e-2
