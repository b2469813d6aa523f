"""Means and the learners on them: any units, masked points, saddles and batches."""

import pickle

import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.pre_shape import PreShapeSpace
from geomstats.geometry.spd_matrices import SPDBuresWassersteinMetric, SPDMatrices
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import sqrtm
from scipy.special import softmax
from scipy.stats import special_ortho_group
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestCentroid

import geomstats_warped as gw
from geomstats_warped import learning
from tests.catalog import build, separated

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("unit", [1e-30, 1e-6, 1, 1e12])
def test_kmeans_is_scikit_learns_in_any_units(unit, rng):
    X = rng.normal(size=(300, 2))
    expected = KMeans(5, init=X[:5], tol=0).fit(X)
    found = learning.KMeans(Euclidean(2), 5, init=unit * X[:5]).fit(unit * X)
    assert_array_equal(found.labels_, expected.labels_)
    assert_allclose(found.cluster_centers_ / unit, expected.cluster_centers_, atol=1e-12)
    assert_allclose(found.inertia_ / unit**2, expected.inertia_)


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_the_bures_wasserstein_mean_in_any_units(unit):
    space = SPDMatrices(3).equip_with_metric(SPDBuresWassersteinMetric)
    X = space.random_point(12)
    mean = learning.KarcherMean(space).fit(unit * X).estimate_ / unit
    root = sqrtm(mean)
    assert_allclose(np.mean([sqrtm(root @ x @ root) for x in X], axis=0), mean, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-24, 1e24])
def test_a_multiple_of_the_metric_has_the_same_clusters(scale):
    plain, scaled = (gw.MultivariateNormalDistributions(2) for _ in range(2))
    scaled.equip_with_metric(scale * scaled.metric)
    X = plain.random_point(60, 2)
    one, other = (learning.KMeans(space, 3, random_state=0).fit(X) for space in (plain, scaled))
    assert_array_equal(one.labels_, other.labels_)
    assert_allclose(one.cluster_centers_, other.cluster_centers_, atol=1e-6)


@pytest.mark.parametrize("spread", [1e-15, 1e-12, 1e-7])
def test_a_mean_of_points_that_nearly_coincide(space, spread):
    center = space.random_point()
    offsets = spread * space.random_tangent_vec(center, 3)
    mean = learning.karcher_mean(space, space.metric.exp(np.vstack([offsets, -offsets]), center))
    assert_allclose(mean, center, atol=1e-13)


def test_a_mean_far_from_the_origin_keeps_the_digits_of_its_points():
    space = build("normal2")
    shift = space.pack([1e8, -1e8], np.zeros((2, 2)))
    X = space.random_point(20) + shift
    near = learning.karcher_mean(space, X - shift)
    assert_allclose(learning.karcher_mean(space, X) - shift, near, atol=3e-8)


@pytest.mark.parametrize("count", [3, 4, 6])
def test_the_mean_of_an_equator_is_a_pole(count):
    angles = 2 * np.pi * np.arange(count) / count
    equator = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    for rotation in [np.eye(3), *special_ortho_group.rvs(3, 5, random_state=0)]:
        mean = learning.KarcherMean(Hypersphere(2)).fit(equator @ rotation).estimate_
        assert_allclose(abs(mean @ rotation[2]), 1)


def test_tangent_coordinates_on_a_quotient():
    total = PreShapeSpace(4, 2).equip_with_group_action("rotations")
    total.equip_with_quotient()
    space, X = total.quotient, total.projection(np.eye(4, 2) + np.random.normal(0, 0.1, (9, 4, 2)))
    model = learning.TangentCoordinates(space)
    coordinates = model.fit_transform(X)
    assert coordinates.shape == (9, len(model.get_feature_names_out())) == (9, 4)
    assert_allclose(coordinates.mean(axis=0), 0, atol=1e-9)
    assert_allclose(np.linalg.norm(coordinates, axis=1), space.metric.dist(X, model.base_point_))


def test_batched_means_are_stationary_and_stand_alone(space, rng):
    points = space.random_point(24).reshape(2, 3, 4, -1)
    weights = rng.uniform(0.1, 1, (3, 4))
    means = learning.karcher_mean(space, points, weights)
    pulls = np.einsum("jm,ijmk->ijk", weights, space.metric.log(points, means[:, :, None]))
    assert space.metric.norm(pulls, means).max() < 1e-9
    assert_allclose(learning.karcher_mean(space, points[1, 2], weights[2]), means[1, 2], atol=1e-13)


def test_batched_means_of_commuting_matrices_in_several_chunks(rng):
    diagonals = rng.lognormal(size=(700, 27, 3))
    points, weights = diagonals[..., None] * np.eye(3), np.ones((700, 27))
    points[650, 5] = np.nan
    with pytest.raises(ValueError, match=r"points\[650, 5\]: contains NaN"):
        learning.karcher_mean(SPDMatrices(3), points)
    weights[650, 5] = 0
    expected = np.exp(np.average(np.log(diagonals), 1, weights[..., None] + 0 * diagonals))
    found = learning.karcher_mean(SPDMatrices(3), points, weights)
    assert_allclose(found, expected[..., None] * np.eye(3), atol=1e-12)
    assert learning.karcher_mean(SPDMatrices(3), points[:0]).shape == (0, 3, 3)


def test_a_batched_mean_that_stops_short_raises():
    space = build("normal2")
    points = space.random_point(10, 2).reshape(2, 5, -1)
    points[0] = points[0, 0]
    with pytest.raises(gw.ConvergenceError, match=r"points\[1\]: the mean did not reach"):
        learning.karcher_mean(space, points, max_iter=1)


@pytest.mark.parametrize("invalid", [np.nan, 0.0])
@pytest.mark.parametrize(
    ("make", "result"),
    [
        (learning.KarcherMean, "estimate_"),
        (learning.TangentCoordinates, "base_point_"),
        (learning.MinimumDistanceToMean, "means_"),
        (lambda space: learning.KMeans(space, 2, random_state=0), "cluster_centers_"),
    ],
)
def test_an_invalid_point_of_no_weight_is_ignored(make, result, invalid):
    space = build("normal2")
    X, y = separated(space, 2, 5)
    weights = np.arange(10) % 3
    expected = make(space).fit(X[weights > 0], y[weights > 0], sample_weight=weights[weights > 0])
    X[3] = invalid
    model = make(space).fit(X, y, sample_weight=weights)
    assert_allclose(getattr(model, result), getattr(expected, result))
    if hasattr(model, "labels_"):
        assert_array_equal(model.labels_ == -1, np.arange(10) == 3)
    with pytest.raises(ValueError, match=r"X\[3\]"):
        model.fit(X, y, sample_weight=np.arange(10))


def test_minimum_distance_in_flat_space_is_the_nearest_centroid(rng):
    X, y = rng.normal(size=(60, 3)), rng.choice(list("abc"), 60)
    model, peer = (
        learning.MinimumDistanceToMean(Euclidean(3)).fit(X, y),
        NearestCentroid().fit(X, y),
    )
    dists = np.linalg.norm(X[:, None] - peer.centroids_, axis=2)
    assert_array_equal(model.predict(X), peer.predict(X))
    assert_allclose(model.transform(X), dists)
    assert_allclose(model.predict_proba(X), softmax(-(dists**2), axis=1))


def test_minimum_distance_survives_a_grid_search():
    space = build("normal2")
    X, y = separated(space, 3, 6)
    search = GridSearchCV(clone(learning.MinimumDistanceToMean(space)), {"tol": [1e-10]}, cv=2)
    model = pickle.loads(pickle.dumps(search.fit(X, y).best_estimator_))
    assert search.best_score_ == model.score(X, y) == 1
    pulls = space.metric.log(X.reshape(3, 6, -1), model.means_[:, None]).mean(axis=1)
    assert space.metric.norm(pulls, model.means_).max() < 1e-10


def test_scattered_points_on_a_circle_get_the_least_of_their_local_means(rng):
    angles = np.vstack([[0.4, 2.74, -0.71, -2.11, 2.37], rng.uniform(-np.pi, np.pi, (200, 5))])

    def cost(centers):
        return np.mean(np.angle(np.exp(1j * (angles[:, None] - centers[:, :, None]))) ** 2, axis=2)

    # Every local minimum is the plain mean of the angles, with some turned by 2π.
    least = cost(angles.mean(axis=1, keepdims=True) + 2 * np.pi * np.arange(5) / 5).min(axis=1)
    points = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    means = learning.karcher_mean(Hypersphere(1), points)
    assert_allclose(cost(np.arctan2(means[:, 1:], means[:, :1]))[:, 0], least, rtol=1e-12)
    assert_allclose(learning.KarcherMean(Hypersphere(1)).fit(points[0]).estimate_, means[0])
