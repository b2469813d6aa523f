"""Mixtures: the floor, the steps, the search, and directions."""

import numpy as np
import pytest
from geomstats.geometry.spd_matrices import SPDMatrices
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from scipy.linalg import expm
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import geomstats_warped as gw
from geomstats_warped.learning import Mixture
from geomstats_warped.learning._em import normal, steps
from tests.catalog import build, separated

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def by_weight(model):
    order = model.weights_.argsort()
    return model.weights_[order], model.components_[order], model.floored_[order]


@pytest.mark.parametrize("units", [[1, 1], [1e-9, 1e-9], [1e7, 1e-5]])
def test_repeated_samples_are_a_cluster_in_any_units(units, rng):
    space, X = build("normal2"), np.r_[rng.normal(size=(100, 2)), np.full((30, 2), 9)]
    model = Mixture(space, 2, random_state=0).fit(X * units)
    weights, components, floored = by_weight(model)
    assert_allclose(weights, [30 / 130, 100 / 130])
    assert_array_equal(floored, [True, False])
    assert_allclose(space.unpack(components[1])[1], np.cov((X[:100] * units).T, bias=True))
    plain = Mixture(space, 2, random_state=0).fit(X).score(X)
    assert_allclose(model.score(X * units), plain - np.log(units).sum())


def test_every_model_keeps_a_cluster_of_copies(family):
    near, far = separated(family, 2, 1, spread=0, gap=3)[0]
    X = family.sample(near, 100, 0)
    copy = family.sample(far, 20, 1)
    copy = copy[[family.log_pdf(near, copy).argmin()]]
    model = Mixture(family, 2, n_init=2, random_state=0).fit(np.r_[X, copy.repeat(40, axis=0)])
    if isinstance(family, gw.FixedCovarianceNormalDistributions):
        assert not model.floored_.any()
    else:
        assert_allclose(by_weight(model)[0], [40 / 140, 100 / 140], atol=0.01)


def test_one_component_is_the_fit(family, rng):
    X, weights = family.sample(family.random_point(), 60, 0), rng.integers(0, 3, 60)
    X[weights == 0] = np.nan
    model = Mixture(family).fit(X, sample_weight=weights)
    fit = family.maximum_likelihood_fit(X, weights)
    assert family.metric.dist(model.components_[0], fit) < 1e-7
    expected = np.average(family.log_pdf(fit, X[weights > 0]), weights=weights[weights > 0])
    assert_allclose(model.score(X, sample_weight=weights), expected)


@pytest.mark.parametrize("gap", [30, 900, 1e5, 1e9])
@pytest.mark.parametrize("name", ["normal2", "diagonal", "gaussian_flat"])
def test_the_floor_leaves_narrow_clusters_alone(name, gap, rng):
    space = build(name)
    clusters = 1e-3 * rng.normal(size=(40, 2)) + gap, rng.normal(size=(160, 2))
    _, components, floored = by_weight(Mixture(space, 2, random_state=0).fit(np.vstack(clusters)))
    assert not floored.any()
    fits = [space.maximum_likelihood_fit(x) for x in clusters]
    assert space.metric.dist(components, fits).max() < 1e-8 + 1e-12 * gap


@pytest.mark.parametrize("limit", [0, normal.MAX_MONOMIALS])
@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("full", gw.MultivariateNormalDistributions),
        ("diag", gw.DiagonalNormalDistributions),
        ("spherical", gw.IsotropicNormalDistributions),
    ],
)
def test_iris_has_the_optimum_of_scikit_learn(kind, make, limit, monkeypatch):
    # Its tied values also allow optima that are likelier, but only by collapsing.
    monkeypatch.setattr(normal, "MAX_MONOMIALS", limit)
    X, options = load_iris().data, {"tol": 1e-10, "random_state": 0}
    peer = GaussianMixture(3, covariance_type=kind, reg_covar=0, max_iter=999, **options).fit(X)
    model = Mixture(make(4), 3, n_init="auto" if limit else 1, **options).fit(X)
    assert not model.floored_.any()
    assert peer.score(X) - 1e-8 < model.score(X) < peer.score(X) + 0.003


def test_constant_and_redundant_columns(rng):
    y = np.arange(100) % 2
    x = rng.normal(size=100) + 10 * y
    model = Mixture(gw.MultivariateNormalDistributions(3), 2, random_state=0)
    assert adjusted_rand_score(model.fit_predict(np.c_[x, 3 * x + 1, 0 * x]), y) == 1
    assert model.floored_.all()


def test_a_constraint_that_many_columns_share(rng):
    X = rng.normal(size=(80, 6))
    X -= X.mean(axis=1, keepdims=True)
    space = gw.MultivariateNormalDistributions(6)
    model = Mixture(space, 2, n_init=2, random_state=0).fit(X)
    assert model.floored_.all()
    assert space.belongs(model.components_).all()


def test_too_few_distinct_samples(rng):
    X = rng.normal(size=(2, 2)).repeat([5, 15], axis=0)
    with pytest.warns(ConvergenceWarning, match="1 of 3 components have no samples"):
        model = Mixture(build("normal2"), 3, n_init=1, random_state=0).fit(X)
    assert_allclose(by_weight(model)[0], [0.25, 0.75])
    with pytest.raises(ValueError, match="identical"):
        model.fit(X[:5])


@pytest.mark.parametrize(("count", "seeds"), [(600, 5), (9000, 1)])
def test_outliers_get_one_component_and_no_more(count, seeds, rng):
    y = rng.integers(4, size=count)
    X = rng.normal(size=(count, 2)) + 8 * np.c_[y // 2, y % 2]
    is_outlier = rng.random(count) < 0.03
    X[is_outlier] = 300 * rng.normal(size=(is_outlier.sum(), 2))
    for seed in range(seeds):
        labels = Mixture(build("normal2"), 5, random_state=seed).fit_predict(X)
        assert adjusted_rand_score(labels, np.where(is_outlier, 4, y)) > 0.99


def test_tensors_with_clipped_eigenvalues(rng):
    y, noise = np.arange(200) % 2, rng.normal(0, 0.1, (200, 3, 3))
    roots = np.array([np.diag([1.7, 0.3, 0.3]), 0.8 * np.eye(3)])[y] ** 0.5
    X = 1e-3 * roots @ expm(noise + noise.mT) @ roots
    values, vectors = np.linalg.eigh(X[:6])
    values[:, 0], y[:6] = 1e-9, 2
    X[:6] = vectors * values[:, None] @ vectors.mT
    space = gw.RiemannianGaussianDistributions(SPDMatrices(3))
    assert adjusted_rand_score(Mixture(space, 3, random_state=0).fit_predict(X), y) > 0.95


@pytest.mark.parametrize("shared", [False, True])
def test_directions_end_at_a_fixed_point_of_textbook_em(shared, rng):
    space, n = gw.VonMisesFisherDistributions(6), 6
    X = space.sample(np.eye(3, n) * [[8], [15], [30]], 100, 0).reshape(-1, n)
    model = Mixture(space, 3, shared_kappa=shared, tol=1e-14, random_state=0).fit(X)
    directions, kappas = space.unpack(model.components_)
    laws = map(stats.vonmises_fisher, directions, kappas, strict=False)
    shares = special.softmax(
        np.array([law.logpdf(X) for law in laws]).T + np.log(model.weights_), 1
    )
    lengths, totals = np.linalg.norm(shares.T @ X, axis=1), shares.sum(axis=0)
    assert_allclose(model.weights_, totals / len(X), atol=1e-6)
    assert_allclose(directions, shares.T @ X / lengths[:, None], atol=1e-6)
    expected = lengths.sum() / len(X) if shared else lengths / totals
    assert_allclose(special.ive(n / 2, kappas) / special.ive(n / 2 - 1, kappas), expected, 1e-6)
    count = 3 * n + 2 - 2 * shared
    assert_allclose(model.bic(X), count * np.log(300) - 600 * model.score(X))


@pytest.mark.parametrize("kappa", [1e3, 1e5, 1e10])
def test_concentrated_directions_keep_their_digits(kappa):
    space = build("vmf")
    X = space.sample(kappa * np.eye(2, 3), 50, 0)
    found = Mixture(space, 2, random_state=0).fit(np.r_[X[0, :30], X[1]])
    expected = [space.maximum_likelihood_fit(x) for x in (X[0, :30], X[1])]
    assert_allclose(by_weight(found)[1], expected, atol=1e-9 * kappa)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_rows_give_the_dense_answer(layout, rng):
    y = np.arange(90) % 3
    X = rng.poisson(np.where(np.arange(60) % 3 == y[:, None], 1, 0.05)).astype(float)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    one, other = (Mixture(gw.VonMisesFisherDistributions(60), 3, random_state=0) for _ in "ab")
    assert adjusted_rand_score(one.fit_predict(layout(X)), y) == 1
    assert_allclose(one.score_samples(layout(X)), other.fit(X).score_samples(X))
    X[7] = 0
    with pytest.raises(ValueError, match=r"X\[7\]: is zero"):
        one.fit(layout(X))
    with pytest.raises(TypeError, match="dense data is required"):
        Mixture(gw.IsotropicNormalDistributions(60)).fit(layout(X))


def test_progress_and_a_limit_on_iterations(capsys):
    X, space = load_iris().data, build("normal4")
    Mixture(space, 3, random_state=0).fit(X)
    assert not capsys.readouterr().out
    with pytest.warns(ConvergenceWarning, match="did not settle in 3 iterations"):
        Mixture(space, 3, n_init=1, max_iter=3, random_state=0, verbose=True).fit(X)
    assert "iteration 3: mean log likelihood" in capsys.readouterr().out


def test_masked_samples_get_no_label(rng):
    X, weights = rng.normal(size=(30, 3)) + [5, 0, 0], np.arange(30) > 1
    X = X / np.linalg.norm(X, axis=1, keepdims=True) * (np.arange(30) > 0)[:, None]
    for rows in (X, sparse.csr_array(X)):
        labels = Mixture(build("vmf")).fit_predict(rows, sample_weight=weights)
        assert labels.tolist() == [-1] + 29 * [0]


@pytest.mark.parametrize("name", ["normal2", "gaussian_flat", "student"])
def test_a_remote_outlier_costs_the_others_no_digits(name, rng):
    X = np.r_[rng.normal(size=(100, 2)), rng.normal(20, 1, (50, 2)), [[1e25, -1e25]]]
    model = Mixture(build(name), 3, n_init=4, random_state=0).fit(X)
    assert_allclose(by_weight(model)[0] * 151, [1, 50, 100], atol=1e-3)


def test_the_steps_for_any_model_agree_with_those_for_normals(rng, monkeypatch):
    X = np.r_[rng.normal(size=(80, 2)), rng.normal(3, 1, (40, 2))]
    model = Mixture(build("normal2"), 2, n_init=2, tol=1e-13, random_state=0)
    expected = by_weight(model.fit(X))[1]
    monkeypatch.setattr(Mixture, "_steps", lambda self: steps.Steps)
    assert_allclose(by_weight(model.fit(X))[1], expected, atol=1e-5)
