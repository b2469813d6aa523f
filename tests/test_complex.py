"""Complex samples and Hermitian matrices, through the public interface."""

import pickle

import numpy as np
import pytest
from geomstats.geometry.hpd_matrices import HPDMatrices
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.spd_matrices import SPDMatrices
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import geomstats_warped as gw
from geomstats_warped import learning
from tests import catalog
from tests.test_gradients import check_gradients
from tests.test_stored import private_names

FULL, CENTERED = gw.ComplexNormalDistributions(3), gw.CenteredComplexNormalDistributions(3)
COMPLEX = pytest.mark.parametrize("space", [FULL, CENTERED], ids=["full", "centered"])


def noise(*shape):
    return np.random.normal(size=(*shape, 2)) @ [1, 1j]


def hermitian(count, n=3):
    roots = noise(count, n, 2 * n)
    return roots @ roots.conj().mT


def closed_form_dist(a, b):
    return np.linalg.norm(np.log(linalg.eigvalsh(a, b)))


def test_points_are_real_and_hold_complex_parts():
    mean, cov = noise(4, 3), hermitian(4)
    points = FULL.pack(mean, cov)
    assert_array_equal(points.view(complex), np.hstack([mean, cov.reshape(4, 9)]))
    assert points.dtype == float
    for found, expected in zip(FULL.unpack(points), (mean, cov), strict=True):
        assert_array_equal(found, expected)


def test_equal_means_have_the_distance_of_their_covariances():
    a, b = hermitian(2)
    mean, expected = noise(3), closed_form_dist(a, b)
    assert_allclose(FULL.metric.dist(*FULL.pack(mean, [a, b])), expected, rtol=1e-12)
    assert_allclose(CENTERED.metric.dist(*CENTERED.pack([a, b])), expected, rtol=1e-12)
    assert_allclose(learning.pairwise_distances(HPDMatrices(3), [a], [b]), expected, rtol=1e-12)


def test_density_entropy_and_divergence_have_their_closed_forms():
    (m, k), (A, B), z = noise(2, 3), hermitian(2), noise(5, 3)
    a, b = FULL.pack([m, k], [A, B])
    log_det = np.linalg.slogdet(np.pi * np.array([A, B]))[1]
    squares = np.vecdot(z - m, np.linalg.solve(A, (z - m).T).T).real
    assert_allclose(FULL.log_pdf(a, z), -squares - log_det[0], rtol=1e-12)
    assert_allclose(FULL.entropy(a), 3 + log_det[0], rtol=1e-12)
    spread = np.linalg.solve(B, A + np.outer(m - k, (m - k).conj())).trace().real
    assert_allclose(FULL.kl_divergence(a, b), spread - 3 + log_det[1] - log_det[0], rtol=1e-12)


def test_draws_are_circular_and_the_fit_has_their_moments():
    mean, cov = noise(3), hermitian(1)[0]
    z = FULL.sample(FULL.pack(mean, cov), 100_000, random_state=0)
    fitted_mean, fitted_cov = FULL.unpack(FULL.maximum_likelihood_fit(z))
    assert_allclose(fitted_mean, z.mean(axis=0), rtol=1e-12)
    assert_allclose(fitted_cov, np.cov(z.T, bias=True), rtol=1e-11)
    assert closed_form_dist(fitted_cov, cov) < 0.02
    assert np.abs((z - mean).T @ (z - mean)).max() / len(z) < 0.02 * np.abs(cov).max()
    assert_allclose(CENTERED.unpack(CENTERED.maximum_likelihood_fit(z))[0], z.T @ z.conj() / len(z))


@COMPLEX
@pytest.mark.parametrize("shrinkage", [0.2, "auto"])
def test_shrinkage_repairs_short_windows_in_any_complex_units(space, shrinkage):
    z, units = noise(4, 2, 3), np.array([1e-6j, 1, 1e5 + 3e5j])
    z[0, :, 1] = 0
    with pytest.raises(ValueError, match='shrinkage="auto"'):
        space.maximum_likelihood_fit(z)
    plain, scaled = (space.maximum_likelihood_fit(own, None, shrinkage) for own in (z, z * units))
    expected = units[:, None] * space.unpack(plain)[-1] * units.conj()
    assert_allclose(space.unpack(scaled)[-1], expected, rtol=1e-10)
    assert space.belongs(plain).all()


@COMPLEX
@pytest.mark.parametrize("shrinkage", [0.2, "auto"])
def test_a_shrunk_fit_has_derivatives(space, shrinkage):
    z, move = noise(2, 12, 3) @ (np.eye(3) + 1j), noise(2, 12, 3)
    z[0, :, 1] = move[0, :, 1] = 0
    weights = np.linspace(1, 2, 12), np.random.normal(size=12)
    fit = lambda *own: space.maximum_likelihood_fit(*own, shrinkage)  # noqa: E731
    check_gradients("fit", fit, [(z, move), weights])


@COMPLEX
def test_learners_take_complex_samples(space):
    roots = np.array([np.eye(3) + 0j, 5 * (np.eye(3) + noise(3, 3))])
    windows, labels = noise(2, 200, 3) @ roots, np.arange(400) // 200
    points = learning.WindowsToPoints(space).fit_transform([windows[0], windows[1, :50]])
    assert_allclose(points[1], space.maximum_likelihood_fit(windows[1, :50]))
    by_channel = learning.WindowsToPoints(space, shrinkage="auto", channels_first=True)
    assert_allclose(
        by_channel.fit_transform(windows.mT), space.maximum_likelihood_fit(windows, None, "auto")
    )
    z = windows.reshape(-1, 3)
    mixture = learning.Mixture(space, 2, tol=1e-12, random_state=0).fit(z)
    assert adjusted_rand_score(mixture.predict(z), labels) > 0.95
    refitted = space.maximum_likelihood_fit(z, mixture.predict_proba(z).T)
    assert space.metric.dist(refitted, mixture.components_).max() < 1e-5
    assert mixture.sample(4)[0].dtype == complex
    online = learning.OnlineNaturalGradient(space).fit(windows[1]).estimate_
    assert space.metric.dist(online, space.maximum_likelihood_fit(windows[1])) < 0.2


def test_estimators_take_and_give_hermitian_matrices():
    space, (a, b) = HPDMatrices(3), hermitian(2)
    midpoint = a @ linalg.sqrtm(np.linalg.solve(a, b))
    assert_allclose(learning.KarcherMean(space).fit([a, b]).estimate_, midpoint, rtol=1e-8)
    assert_allclose(learning.karcher_mean(space, [[a, b]]), [midpoint], rtol=1e-8)

    X, y = np.concatenate([hermitian(6), 1e3 * hermitian(6)]), np.arange(12) // 6
    for model in learning.MinimumDistanceToMean(space), learning.KNeighborsClassifier(space, 3):
        stored = pickle.dumps(clone(model).fit(X[::2], y[::2]))
        assert_array_equal(pickle.loads(stored).predict(X[1::2]), y[1::2])
    kmeans = learning.KMeans(space, 2, tol=1e-10, random_state=0).fit(X)
    assert_allclose(kmeans.cluster_centers_[kmeans.labels_[0]], learning.karcher_mean(space, X[:6]))
    chart = learning.TangentCoordinates(space, base_point=a).fit(X)
    assert_allclose(chart.inverse_transform(chart.transform(X)), X, rtol=1e-9)
    assert_allclose(np.linalg.norm(chart.transform(b)), closed_form_dist(a, b))
    mixture = learning.Mixture(gw.RiemannianGaussianDistributions(space), 2, n_init=1).fit(X)
    assert adjusted_rand_score(mixture.predict(X), y) == 1


def test_the_mahalanobis_metric_equips_hermitian_matrices():
    space = HPDMatrices(3).equip_with_metric(gw.GeneralizedMahalanobisMetric, sigma=0.5)
    metric, (a, b, u, v) = space.metric, hermitian(4)
    assert_allclose(metric.squared_dist(a, np.e * a), 3 / 0.5**2)
    assert_allclose(metric.log(b, a), HPDMatrices(3).metric.log(b, a), rtol=1e-9)
    assert_allclose(metric.geodesic(a, b)([0, 1]), [a, b], rtol=1e-9)
    family = gw.RiemannianGaussianDistributions(HPDMatrices(3))
    assert_allclose(family.metric.mahalanobis_dist(a, b, 0.5), metric.dist(a, b))
    assert_allclose(pickle.loads(pickle.dumps(space)).metric.dist(a, b), metric.dist(a, b))
    t = np.array([0.3, 0.8]), np.ones(2)
    check_gradients("table", metric.dist_pairwise, [(np.array([a, b]), np.array([u, v]))])
    check_gradients("real", metric.dist, [(a.real, u.real), (b, v)])
    check_gradients("to", lambda a, b, t: metric.geodesic(a, b)(t), [(a, u), (b, v), t])
    check_gradients("along", lambda a, b, t: metric.geodesic(a, None, b)(t), [(a, u), (b, v), t])


def test_hermitian_matrices_are_a_fibre():
    space = gw.WarpedManifold([HPDMatrices(3), Hypersphere(1)], catalog.one, 2 * [catalog.one])
    a, b = hermitian(2)
    points = space.pack([a, b], [1, 0], [1, 2])
    assert_allclose(space.metric.dist(*points), np.hypot(closed_form_dist(a, b), 1))
    assert_array_equal(space.unpack(points)[0], [a, b])


@pytest.mark.parametrize(
    "call",
    [
        lambda z: catalog.build("normal2").maximum_likelihood_fit(z),
        lambda z: catalog.build("normal2").maximum_likelihood_fit(z.astype(object)),
        lambda z: catalog.build("normal2").pack([list(row) for row in z], np.eye(2)),
        lambda z: learning.Mixture(catalog.build("normal2")).fit(z),
        lambda z: learning.WindowsToPoints(catalog.build("normal2")).fit(z[None]),
        lambda z: learning.KarcherMean(SPDMatrices(2)).fit(hermitian(3, 2)),
        lambda z: FULL.metric.dist(noise(24), noise(24)),
        lambda z: learning.KMeans(FULL).fit(noise(9, 24)),
    ],
)
def test_complex_input_where_real_is_needed_names_the_right_space(call):
    with pytest.raises(ValueError, match="ComplexNormalDistributions.*HPDMatrices"):
        call(noise(5, 2))


def test_a_matrix_that_is_not_hermitian_gets_the_remedy():
    good = hermitian(2)
    bad = good + [[[0]], [[1j]]] * np.eye(3)
    for call in (
        lambda: FULL.metric.dist(*FULL.pack(np.zeros(3), bad)),
        lambda: CENTERED.metric.exp(CENTERED.pack(bad), CENTERED.pack(good)),
        lambda: learning.KarcherMean(HPDMatrices(3)).fit(bad),
    ):
        with pytest.raises(ValueError, match=r"not Hermitian.*conj"):
            call()


@pytest.mark.parametrize("name", ["complex", "centered_complex", "gaussian_hpd"])
def test_a_pickle_names_no_internal_class_and_gives_the_same_answers(name):
    space = catalog.build(name)
    stored, (a, b) = pickle.dumps(space), space.random_point(2)
    assert not private_names(stored)
    assert pickle.loads(stored).metric.dist(a, b) == space.metric.dist(a, b)
    assert_array_equal(pickle.loads(stored).sample(a, 2, 0), space.sample(a, 2, 0))
