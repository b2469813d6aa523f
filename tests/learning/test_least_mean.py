"""Of several local means the learners find the least, and otherwise they do not search."""

import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.product_manifold import ProductManifold
from geomstats.geometry.special_orthogonal import SpecialOrthogonal
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import geomstats_warped as gw
from geomstats_warped import learning
from geomstats_warped.numerics.learners import karcher
from tests.catalog import build, cluster, cosh_neck, gaussian, inverse

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

#: From their centroid, a descent ends at a mean that is not the least.
ANGLES = np.array([0.4, 2.74, -0.71, -2.11, 2.37])


def on_circle(angles):
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def least_angle(angles):
    """Return the mean on a circle. Each local one is a plain mean, after turns by 2π."""
    count = angles.shape[-1]
    options = angles.mean(axis=-1, keepdims=True) + 2 * np.pi * np.arange(count) / count
    costs = (np.angle(np.exp(1j * (angles[..., None, :] - options[..., None]))) ** 2).sum(axis=-1)
    return np.take_along_axis(options, costs.argmin(axis=-1)[..., None], axis=-1)[..., 0]


def cost(space, means, points):
    return space.metric.squared_dist(means[..., None, :], points).mean(axis=-1)


def far_pairs(count):
    """Return pairs of normals, some of which several geodesics join."""
    space = build("normal2")
    center = space.pack([0, 0], np.eye(2))
    velocities = 10 * space.metric.random_unit_tangent_vec(center, 2 * count)
    return space, space.metric.exp(velocities, center).reshape(count, 2, -1)


@pytest.mark.parametrize("count", [5, 40])
@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e20])
def test_a_torus_under_any_multiple_of_its_metric(count, scale, rng):
    torus = ProductManifold([Hypersphere(1)] * 3)
    torus.equip_with_metric(scale * torus.metric)
    angles = rng.uniform(-np.pi, np.pi, (10, 3, count))
    found = learning.karcher_mean(torus, on_circle(angles.mT))
    assert_allclose(found, on_circle(least_angle(angles)), atol=1e-9)


def test_rotations_about_one_axis():
    matrices = Rotation.from_rotvec(np.outer([-2, 0.7, 1.3], [0, 0, 1])).as_matrix()
    found = learning.karcher_mean(SpecialOrthogonal(3), matrices)
    assert_allclose(Rotation.from_matrix(found).as_rotvec(), [0, 0, 0], atol=1e-7)


def test_a_circle_as_the_neck_of_a_warped_space():
    space = gw.WarpedManifold(Hypersphere(1), inverse, cosh_neck)
    found = learning.karcher_mean(space, np.c_[on_circle(ANGLES), np.ones(5)])
    assert_allclose(found, [*on_circle(least_angle(ANGLES)), 1], atol=1e-8)


def test_the_mean_of_two_far_normals_is_half_way_along_the_shortest_geodesic():
    space, pairs = far_pairs(60)
    means = learning.karcher_mean(space, pairs)
    squares = space.metric.squared_dist(pairs[:, 0], pairs[:, 1])
    assert_allclose(cost(space, means, pairs), squares / 4, rtol=1e-9)
    assert_array_equal([learning.karcher_mean(space, pair) for pair in pairs], means)


def test_two_far_clusters_of_many_normals():
    space, pairs = far_pairs(30)
    points = np.array([np.vstack([cluster(space, end, 0.05, 10) for end in own]) for own in pairs])
    half_way = space.metric.geodesic(pairs[:, 0], pairs[:, 1])([0.5])[:, 0]
    assert (
        cost(space, learning.karcher_mean(space, points), points) <= cost(space, half_way, points)
    ).all()


def test_the_centres_of_classes_and_of_clusters():
    space = ProductManifold([Hypersphere(1), Euclidean(1)])
    labels = np.arange(2).repeat(5)
    X = np.c_[on_circle(np.r_[ANGLES, -ANGLES]), 100 * labels]
    expected = np.c_[on_circle(least_angle(ANGLES) * np.array([1, -1])), [0, 100]]
    assert_allclose(
        learning.MinimumDistanceToMean(space).fit(X, labels).means_, expected, atol=1e-9
    )
    clusters = learning.KMeans(space, 2, init=X[[0, 5]]).fit(X)
    assert_allclose(clusters.cluster_centers_, expected, atol=1e-6)
    assert_allclose(clusters.inertia_, -clusters.score(X))


def test_starts_without_geodesics_do_not_spoil_the_mean():
    space = gw.LocationScaleDistributions(Hypersphere(2), gaussian)
    points = np.c_[on_circle(np.array([-1.5, 1.5, 0.0])), np.zeros(3), [0.6, 0.6, 0.3]]
    with pytest.raises(ValueError, match="no geodesic"):
        space.metric.log(points[0], points[1])
    mean = learning.karcher_mean(space, points)
    assert space.metric.norm(space.metric.log(points, mean).mean(axis=0), mean) < 1e-8


@pytest.mark.parametrize("spread", [1e-12, 0.3])
def test_points_in_a_small_ball_take_one_descent(space, spread, monkeypatch):
    calls, descend = [], karcher.means
    points = cluster(space, space.random_point(), spread, 20)
    monkeypatch.setattr(karcher, "means", lambda *a, **k: calls.append(1) or descend(*a, **k))
    learning.karcher_mean(space, points)
    assert len(calls) == 1
