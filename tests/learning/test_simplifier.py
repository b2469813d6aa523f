import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.datasets import load_sample_image
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import geomstats_warped as gw
from geomstats_warped.learning import MixtureSimplifier

KINDS = ["full", "tied", "diag", "spherical"]
PIXELS = load_sample_image("flower.jpg").reshape(-1, 3)[::97] / 255
PLANE = gw.MultivariateNormalDistributions(2)


def colours(kind, size=12):
    return GaussianMixture(size, covariance_type=kind, random_state=0).fit(PIXELS)


def divergence(original, simple):
    x = original.sample(30_000)[0]
    return original.score(x) - simple.score(x)


@pytest.mark.parametrize("kind", KINDS)
def test_default_beats_the_other_methods(kind):
    original = colours(kind)
    model = MixtureSimplifier(4, random_state=0).fit(original)
    simple, best = model.mixture_, divergence(original, model.mixture_)
    assert (simple.covariance_type, simple.n_components) == (kind, 4)
    assert_allclose(model.kl_divergence_, best, atol=0.03)
    assert_allclose(np.average(simple.means_, 0, simple.weights_), PIXELS.mean(axis=0), atol=1e-3)
    assert_allclose(
        simple.sample(20_000)[0].std(axis=0).mean(), PIXELS.std(axis=0).mean(), rtol=0.03
    )
    assert np.mean(simple.predict(original.means_) == model.labels_) > 0.8
    for method, centroid in itertools.product(["runnalls", "complete"], ["bregman", "karcher"]):
        other = MixtureSimplifier(4, method=method, centroid=centroid).fit(original)
        assert best <= divergence(original, other.mixture_)


@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_linkage_and_galperin_centroid_follow_the_paper(method):
    original = colours("diag")
    model = MixtureSimplifier(4, method=method, centroid="galperin").fit(original)
    x, std = original.means_ / np.sqrt(2), np.sqrt(original.covariances_)
    lifted = (
        np.stack([(x**2 + std**2 + 1) / 2, (x**2 + std**2 - 1) / 2, x], axis=-1) / std[..., None]
    )
    signs = np.array([1, -1, -1])

    def dist(i, j):
        return np.sqrt(2 * (np.arccosh((lifted[int(i[0])] * lifted[int(j[0])]) @ signs) ** 2).sum())

    expected = hierarchy.linkage(pdist(np.arange(12.0)[:, None], dist), method)
    assert_allclose(model.linkage_, expected)
    for size in (4, 7):
        assert (
            adjusted_rand_score(
                model.simplify(size)[1], hierarchy.fcluster(expected, size, "maxclust")
            )
            == 1
        )
    total = np.tensordot(original.weights_ * (model.labels_ == 0), lifted, 1)
    center = total / np.sqrt(total**2 @ signs)[:, None]
    std = 1 / (center[:, 0] - center[:, 1])
    assert_allclose(model.mixture_.covariances_[0], std**2)
    assert_allclose(model.mixture_.means_[0], np.sqrt(2) * center[:, 2] * std)


def test_runnalls_against_a_naive_search(rng):
    points, weights = PLANE.random_point(9, 2), rng.dirichlet(np.ones(9))
    model = MixtureSimplifier(method="runnalls").fit(points, weights=weights)
    (means, covs), groups = PLANE.unpack(points), [[i] for i in range(9)]

    def entropy(group):
        cov = np.cov(means[group].T, aweights=weights[group], bias=True) + np.average(
            covs[group], 0, weights[group]
        )
        return weights[group].sum() * np.linalg.slogdet(cov)[1]

    while len(groups) > 1:
        a, b = min(
            itertools.combinations(groups, 2),
            key=lambda p: entropy(p[0] + p[1]) - sum(map(entropy, p)),
        )
        groups = [group for group in groups if group not in (a, b)] + [a + b]
        labels = model.simplify(len(groups))[1]
        assert all(len(set(labels[group])) == 1 for group in groups)
    assert hierarchy.is_valid_linkage(model.linkage_)


@pytest.mark.parametrize("method", ["average", "refined"])
def test_smallest_size_within_a_divergence(method):
    original = colours("diag", 8)
    model = MixtureSimplifier(method=method, max_kl=0.3, random_state=0).fit(original)
    smaller = (
        clone(model).set_params(max_kl=None, n_components=model.n_components_ - 1).fit(original)
    )
    assert model.kl_divergence_ <= 0.3 < smaller.kl_divergence_
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).simplify(smaller.n_components_)[0].means_,
        smaller.mixture_.means_,
    )
    assert clone(model).set_params(max_kl=0, method="single").fit(original).n_components_ == 8


@pytest.mark.parametrize("method", ["refined", "runnalls", "complete"])
def test_degenerate_mixtures(method):
    model, points = MixtureSimplifier(2, method=method, random_state=0), PLANE.random_point(3, 3)
    model.fit(points[[0, 0, 1, 1, 2, 1]], weights=[1, 1, 2, 4, 0, 0])
    assert_array_equal(model.labels_[[0, 1, 2, 3, 5]], [0, 0, 1, 1, 1])
    assert_allclose(model.mixture_.weights_, [0.25, 0.75])
    assert abs(model.kl_divergence_) < 1e-12
    assert_allclose(model.fit(points[:1]).mixture_.means_, points[:1, :2])
    model.fit([[0, 1e-4], [0, 1.1e-4], [0, 1e4], [0, 1.1e4]])
    assert_allclose(np.sort(model.mixture_.covariances_.ravel()), [1.05e-4, 1.05e4], rtol=0.01)


def test_refusals():
    points = PLANE.random_point(3)
    with pytest.raises(ValueError, match="pass the weights"):
        MixtureSimplifier().fit(points, [1, 2, 3])
    with pytest.raises(ValueError, match="needs diagonal"):
        MixtureSimplifier(centroid="galperin").fit(points)
    points[1, 2:] = 1
    with pytest.raises(ValueError, match=r"X\[1\]: the covariance is singular"):
        MixtureSimplifier().fit(points)


def test_weights_keep_their_sum_and_masked_points_are_ignored():
    points = [[0, 1], [0.1, 1], [np.nan, 1], [9, 1], [0, -1]]
    model = MixtureSimplifier(2, method="runnalls")
    model.fit(points, sample_weight=[0.9, 0.8, 0, 0.5, 0])
    assert_allclose(model.weights_, [1.7, 0.5])
    assert_allclose(model.mixture_.means_[:, 0], [0.08 / 1.7, 9])
    assert model.labels_.tolist() == [0, 0, -1, 1, -1]
    with pytest.raises(ValueError, match="pass only one"):
        model.fit(points[:2], weights=[1, 1], sample_weight=[1, 1])
