import pickle

import joblib
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.learning.mdm import RiemannianMinimumDistanceToMean
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import geomstats_warped as gw
from geomstats_warped import learning
from geomstats_warped.learning import pairwise
from tests.catalog import build, cluster, separated

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def gradient_norm(space, points, mean, weights=None):
    return space.metric.norm(np.average(space.metric.log(points, mean), 0, weights), mean)


def test_mean_is_stationary(space, rng):
    points, weights = space.random_point(30, 1.5), rng.integers(0, 3, 30)
    points.flags.writeable = False
    mean = learning.KarcherMean(space).fit(points, weights=weights).estimate_
    assert gradient_norm(space, points, mean, weights) < 1.01e-9
    assert_array_equal(learning.KarcherMean(space).fit(points[:1]).estimate_, points[0])


@pytest.mark.parametrize(
    "name", ["normal2", "normal4", "diagonal", "isotropic", "vmf", "fixed_mean"]
)
def test_mean_at_a_spread_of_ten(name):
    space = build(name)
    center = space.random_point()
    for _ in range(3):
        points = space.metric.exp(10 * space.metric.random_unit_tangent_vec(center, 40), center)
        assert (
            gradient_norm(space, points, learning.KarcherMean(space).fit(points).estimate_) < 1.1e-9
        )


def test_mean_warns_with_the_gradient_norm():
    space = build("normal2")
    with pytest.warns(ConvergenceWarning, match=r"gradient norm of \d"):
        learning.KarcherMean(space, max_iter=1).fit(space.random_point(9, 2))


def test_mean_serves_geomstats_learners_and_matrix_points():
    space = SPDMatrices(3)
    points, labels = space.random_point(10), np.arange(10) % 2
    model = RiemannianMinimumDistanceToMean(space)
    model.mean_estimator = learning.KarcherMean(space)
    assert gradient_norm(space, points[::2], model.fit(points, labels).mean_estimates_[0]) < 1.1e-9


def test_kmeans_ends_at_a_fixed_point(space, rng):
    points, weights = space.random_point(40), rng.integers(0, 4, 40)
    model = learning.KMeans(space, 3, n_init=1, random_state=0).fit(points, sample_weight=weights)
    table = space.metric.dist(points[:, None], model.cluster_centers_)
    assert_array_equal(model.labels_, table.argmin(axis=1))
    assert_allclose(model.transform(points), table, atol=1e-9)
    assert_allclose(
        [model.inertia_, -model.score(points, sample_weight=weights)],
        weights @ table.min(axis=1) ** 2,
    )
    for label, center in enumerate(model.cluster_centers_):
        assert gradient_norm(space, points, center, weights * (model.labels_ == label)) < 1.01e-6


def test_kmeans_recovers_five_clusters_every_time():
    space = build("normal2")
    points, labels = separated(space, 5, 15, spread=0.15)
    for seed in range(30):
        assert (
            adjusted_rand_score(
                learning.KMeans(space, 5, random_state=seed).fit_predict(points), labels
            )
            == 1
        )


def test_kmeans_with_empty_clusters():
    space = build("normal2")
    points, labels = separated(space, 3, 10)
    assert (
        adjusted_rand_score(
            learning.KMeans(space, 3, init=points[[0, 0, 0]]).fit_predict(points), labels
        )
        == 1
    )
    with pytest.warns(ConvergenceWarning, match="only 2 distinct points"):
        learning.KMeans(space, 3, random_state=0).fit(points[[0, 0, 15, 15]])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_are_those_of_brute_force(space, weights, rng):
    known, queries, labels = (
        space.random_point(25, 1.5),
        space.random_point(6, 1.5),
        rng.choice(list("abc"), 25),
    )
    queries[0] = known[3]
    table, among = space.metric.dist(queries[:, None], known), space.metric.dist_pairwise(known)
    brute = neighbors.KNeighborsClassifier(4, metric="precomputed", weights=weights).fit(
        among, labels
    )
    model = learning.KNeighborsClassifier(space, 4, weights=weights).fit(known, labels)
    assert_allclose(model.kneighbors(queries), brute.kneighbors(table), atol=1e-9)
    assert_allclose(model.kneighbors(), brute.kneighbors(), atol=1e-9)
    assert_allclose(model.predict_proba(queries), brute.predict_proba(table), atol=1e-9)


def test_tangent_coordinates(space):
    points = cluster(space, space.random_point(), 0.5, 12)
    model = learning.TangentCoordinates(space)
    coordinates = model.fit_transform(points)
    assert coordinates.shape == (12, space.dim)
    assert_allclose(coordinates.mean(axis=0), 0, atol=2e-9)
    assert_allclose(
        np.linalg.norm(coordinates, axis=1), space.metric.dist(points, model.base_point_)
    )
    assert space.metric.dist(model.inverse_transform(coordinates), points).max() < 1e-9


def windows(space, count=12):
    labels = np.arange(count) % 2
    return space.sample(separated(space, 2, 1, gap=2)[0][labels], 60, random_state=0), labels


def test_a_pipeline_ignores_the_units():
    space = build("normal2")
    X, _ = windows(space)
    pipeline = make_pipeline(
        learning.WindowsToPoints(space), learning.TangentCoordinates(space), PCA(2)
    )
    assert_allclose(
        pipeline.fit_transform(X), pipeline.fit_transform(X * [1e-8, 1e5] + [0, 7]), atol=1e-7
    )
    ragged = learning.WindowsToPoints(space).transform([X[0], X[1, :20]])
    assert_allclose(ragged[1], space.maximum_likelihood_fit(X[1, :20]))


@pytest.mark.parametrize("name", ["normal2", "vmf", "gaussian_spd"])
def test_estimators_live_in_scikit_learn(name):
    space = build(name)
    X, y = windows(space)
    fitter = learning.WindowsToPoints(space)
    searches = [
        (
            make_pipeline(fitter, learning.KNeighborsClassifier(space)),
            {"kneighborsclassifier__n_neighbors": [1, 3]},
            X,
            y,
        ),
        (make_pipeline(fitter, learning.TangentCoordinates(space), LogisticRegression()), {}, X, y),
        (
            make_pipeline(fitter, learning.KMeans(space, random_state=0)),
            {"kmeans__n_clusters": [1, 2]},
            X,
            None,
        ),
        (learning.Mixture(space, random_state=0), {"n_components": [1]}, X[0], None),
        (learning.OnlineNaturalGradient(space), {"n_warmup": [10, 20]}, X[0], None),
    ]
    for estimator, grid, data, labels in searches:
        data.flags.writeable = False
        search = GridSearchCV(clone(estimator), grid, cv=2, error_score="raise").fit(data, labels)
        score = pickle.loads(pickle.dumps(search)).score(data, labels)
        assert score == search.score(data, labels)
        assert labels is None or score == 1
    mean = make_pipeline(fitter, clone(learning.KarcherMean(space))).fit(X)[-1]
    assert_array_equal(pickle.loads(pickle.dumps(mean)).estimate_, mean.estimate_)


@pytest.mark.parametrize("name", ["normal2", "isotropic", "vmf", "gaussian_spd", "student"])
def test_online_estimator_reaches_the_bound(name):
    space, runs, count = build(name), 24, 600
    truth, errors = space.random_point(), []
    for stream in space.sample(np.tile(truth, (runs, 1)), count, random_state=0):
        model = learning.OnlineNaturalGradient(space)
        for piece in np.split(stream, [1, 2, 50]):
            model.partial_fit(piece)
        assert model.n_samples_seen_ == count
        errors.append(
            space.metric.squared_dist(
                model.estimate_, [truth, space.maximum_likelihood_fit(stream)]
            )
        )
    to_truth, to_batch_fit = np.mean(errors, axis=0) * count / space.dim
    assert abs(to_truth - 1) < 3.5 * np.sqrt(2 / space.dim / runs)
    assert to_batch_fit < 0.15


def test_mixture_recovers_its_components(family):
    truth = separated(family, 2, 1, spread=0, gap=5)[0]
    X = np.concatenate([family.sample(truth[0], 150, 0), family.sample(truth[1], 300, 1)])
    true_score = np.logaddexp(*(family.log_pdf(truth, X) + np.log([[1 / 3], [2 / 3]]))).mean()
    one, two = (
        learning.Mixture(family, k, n_init=2, tol=1e-4, random_state=0).fit(X) for k in (1, 2)
    )
    assert two.score(X) > true_score - 1e-3
    assert two.bic(X) < one.bic(X)
    assert two.sample(7)[0].shape == (7, *family.support_shape)


def test_mixture_with_an_outlier_and_a_collapse(rng):
    space, X = build("normal2"), rng.normal(size=(200, 2))
    model = learning.Mixture(space, 2, random_state=0).fit(X)
    assert_allclose(model.predict_proba([[1e8, -1e8]]).sum(), 1)
    X[:30] = 9
    order = model.fit(X).weights_.argsort()
    assert_allclose(model.weights_[order], [0.15, 0.85])
    assert_array_equal(model.floored_[order], [True, False])
    assert_allclose(model.components_[order[1]], space.maximum_likelihood_fit(X[30:]))


def test_pairwise_distances_in_tiles(monkeypatch, capsys):
    space = build("normal2")
    X, Y = space.random_point(30), space.random_point(17)
    monkeypatch.setattr(pairwise, "TASK_NUMBERS", 600)
    assert_allclose(
        learning.pairwise_distances(space, X, Y, n_jobs=2), space.metric.dist(X[:, None], Y)
    )
    table = learning.pairwise_distances(space, X, progress=True)
    assert_allclose(table, space.metric.dist_pairwise(X))
    assert_array_equal(table, table.T)
    assert "6/6" in capsys.readouterr().err


@pytest.mark.parametrize(
    "space", [gw.VonMisesFisherDistributions(50), gw.MultivariateNormalDistributions(5)]
)
def test_pairwise_distances_on_a_dask_cluster(space, monkeypatch):
    X = space.random_point(200)
    monkeypatch.setattr(pairwise, "TASK_NUMBERS", space._geometry.footprint * 40**2)
    sizes, delayed = [], joblib.delayed

    def measured(function):
        def call(*arguments):
            sizes.append(len(pickle.dumps(arguments)))
            return delayed(function)(*arguments)

        return call

    monkeypatch.setattr(joblib, "delayed", measured)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as client:
        with joblib.parallel_config(backend="dask"):
            table = learning.pairwise_distances(space, X)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert_allclose(table, space.metric.dist_pairwise(X), rtol=1e-11)
    assert max(sizes) < X.nbytes / 2
