"""Our spaces inside geomstats' products and scaled metrics, and subclasses of our metrics."""

import copy
import pickle

import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere, HypersphereMetric
from geomstats.geometry.nfold_manifold import NFoldManifold, NFoldMetric
from geomstats.geometry.product_manifold import ProductManifold
from geomstats.geometry.scalar_product_metric import ScalarProductMetric
from geomstats.learning.frechet_mean import FrechetMean
from numpy.testing import assert_allclose, assert_array_equal

import geomstats_warped as gw
from geomstats_warped import learning
from geomstats_warped._base import foreign
from tests import catalog

Normals = gw.MultivariateNormalDistributions


def scaled(space, scale=4):
    space = copy.copy(space)
    return space.equip_with_metric(scale * space.metric)


def stock_scaled(space):
    return copy.copy(space).equip_with_metric(ScalarProductMetric, scale=4.0)


def weighted_copies(space):
    return NFoldManifold(space, 2, equip=False).equip_with_metric(NFoldMetric, scales=[4.0, 9.0])


#: Each builds a space of copies of one, whose metrics have these scales.
COMPOSITES = {
    "product": (lambda space: ProductManifold([space, space]), [1, 1]),
    "flat_product": (lambda s: ProductManifold([scaled(s, 9), stock_scaled(s)], 1), [9, 4]),
    "nfold": (weighted_copies, [4, 9]),
    "scaled": (scaled, [4]),
}


@pytest.mark.parametrize("kind", COMPOSITES)
def test_a_composite_acts_on_each_copy(space, kind, rng):
    build, scales = COMPOSITES[kind]
    whole, own = build(space), space.metric
    metric, a, b = whole.metric, whole.random_point(3, 0.5), whole.random_point(3, 0.5)

    def parts(array):
        return array.reshape(3, len(scales), -1)

    assert whole.belongs(a).all()
    assert whole.belongs(whole.random_point())
    noise = rng.normal(size=a.shape)
    assert_allclose(parts(whole.projection(noise)), space.projection(parts(noise)))
    assert_allclose(parts(whole.to_tangent(noise, a)), space.to_tangent(parts(noise), parts(a)))

    velocity, squares = metric.log(b, a), own.squared_dist(parts(a), parts(b)) @ scales
    assert_allclose(parts(velocity), own.log(parts(b), parts(a)), atol=1e-10)
    assert_allclose(metric.inner_product(velocity, velocity, a), squares, rtol=1e-9)
    assert_allclose(metric.dist(a, b) ** 2, squares, rtol=1e-9)
    assert_allclose(metric.exp(velocity, a), b, atol=1e-9)
    middles = metric.geodesic(a, b)(np.array([0.5]))[:, 0]
    assert_allclose(metric.dist(middles, b) ** 2, squares / 4, rtol=1e-9)

    pair = np.stack([a[0], b[0]])
    assert_allclose(FrechetMean(whole).fit(pair).estimate_, middles[0], atol=1e-8)
    assert_allclose(learning.pairwise_distances(whole, a, b).diagonal() ** 2, squares, rtol=1e-9)


def test_a_product_with_spaces_of_geomstats(space):
    sphere = Hypersphere(2)
    whole = ProductManifold([sphere, space, Euclidean(2)], point_ndim=1)
    a, b = whole.random_point(2)
    sides = (
        np.arccos(a[:3] @ b[:3]),
        space.metric.dist(a[3:-2], b[3:-2]),
        np.linalg.norm(a[-2:] - b[-2:]),
    )
    assert_allclose(whole.metric.dist(a, b), np.linalg.norm(sides))


@pytest.mark.parametrize("name", ["normal2", "vmf"])
@pytest.mark.parametrize("kind", COMPOSITES)
def test_estimators_on_a_composite(name, kind, monkeypatch):
    monkeypatch.delattr(foreign, "Foreign")
    whole = COMPOSITES[kind][0](catalog.build(name))
    metric, X = whole.metric, whole.random_point(12, 0.5)
    model = learning.TangentCoordinates(whole).fit(X)
    mean, coordinates = model.base_point_, model.transform(X)
    assert metric.norm(metric.log(X, mean).mean(axis=0), mean) < 1e-8
    assert_allclose(np.linalg.norm(coordinates, axis=1), metric.dist(X, mean))
    assert_allclose(model.inverse_transform(coordinates), X, atol=1e-9)
    nearest = [metric.dist(x, X[:8]).argmin() for x in X[8:]]
    classifier = learning.KNeighborsClassifier(whole, 1).fit(X[:8], range(8))
    assert_array_equal(classifier.predict(X[8:]), nearest)


@pytest.mark.parametrize("kind", COMPOSITES)
def test_a_composite_fibre_pickles_as_it_was(kind):
    base = Normals(1)
    whole = COMPOSITES[kind][0](base)
    space = gw.WarpedManifold(whole, catalog.one, catalog.one)
    a, b = whole.random_point(2)
    expected = whole.metric.dist(a, b)
    base.equip_with_metric(100 * base.metric)
    for other in (space, pickle.loads(pickle.dumps(space))):
        assert_allclose(other.metric.dist(space.pack(a, 1), space.pack(b, 1)), expected)


def test_a_product_keeps_the_metrics_that_it_was_built_with():
    base = Normals(1)
    whole = ProductManifold([base, base])
    base.equip_with_metric(4 * base.metric)
    X = whole.random_point(2)
    assert_allclose(learning.pairwise_distances(whole, X)[0, 1], whole.metric.dist(*X))


@pytest.mark.parametrize("scale", [scaled, stock_scaled])
def test_every_method_of_a_scaled_metric(scale):
    """Four times the metric of polar coordinates is that of twice α and β."""
    sphere = Hypersphere(2)
    space = scale(gw.WarpedManifold(sphere, catalog.one, np.sinh, (0.1, 5)))
    direct = gw.WarpedManifold(sphere, lambda r: 2, lambda r: 2 * np.sinh(r), (0.1, 5)).metric
    X = space.random_point(4, 0.5)
    a, b = X[:2]
    u, v = space.random_tangent_vec(a, 2)
    calls = {
        "closest_neighbor_index": (a, X[1:]),
        "curvature": (u, v, v, a),
        "hamiltonian": ((a, u),),
        "mahalanobis_dist": (a[:3], b[:3], 2.0),
        "parallel_transport": (u, a, v),
        **dict.fromkeys(["cometric_matrix", "metric_matrix"], (a,)),
        **dict.fromkeys(["diameter", "dist_pairwise"], (X,)),
        **dict.fromkeys(["dist", "dist_broadcast", "log", "squared_dist"], (a, b)),
        **dict.fromkeys(["exp", "norm", "normal_basis", "normalize"], (u, a)),
        **dict.fromkeys(["riemannian_gradient", "squared_norm"], (u, a)),
        **dict.fromkeys(["directional_curvature", "sectional_curvature"], (u, v, a)),
        **dict.fromkeys(["inner_coproduct", "inner_product"], (u, v, a)),
        "vertical_distance": (2.0,),
    }
    for name, arguments in calls.items():
        found, expected = (getattr(m, name)(*arguments) for m in (space.metric, direct))
        assert_allclose(found, expected, rtol=1e-8, atol=1e-10, err_msg=name)
    alpha, betas = space.metric.warping([1.0, 2.0])
    assert_allclose(alpha, [2, 2])
    assert_allclose(betas, 2 * np.sinh([[1], [2]]))
    assert_allclose(direct.norm(space.metric.random_unit_tangent_vec(a), a), 1)

    ours = {name for cls in (gw.Metric, gw.WarpedMetric) for name in vars(cls) if name[0] != "_"}
    unscaled = {"geodesic", "injectivity_radius"}
    refused = {"christoffels", "inner_product_derivative_matrix", "riemann_tensor"}
    assert ours - set(calls) == {"warping", "random_unit_tangent_vec"} | unscaled | refused


@pytest.mark.parametrize("scale", [scaled, stock_scaled])
def test_scaled_bounds(scale):
    # Between centred normals, both bounds are the distance: |log 9| / √2.
    metric, a, b = scale(Normals(1)).metric, [0, 1], [[0, 9], [0, 1]]
    bounds, expected = metric.dist_bounds(a, b), [2 * np.log(9) / np.sqrt(2), 0]
    for found in (bounds.lower, bounds.upper, metric.approximate_dist(a, b)):
        assert_allclose(found, expected)


def test_any_positive_number_scales_a_metric():
    metric = Normals(1).metric
    for other in (4 * metric, metric * np.float32(4), np.int64(2) * (2.0 * metric)):
        assert_allclose(other.dist([0, 1], [0, 9]), np.sqrt(2) * np.log(9))
    for bad in (0, -1.0, np.nan, np.inf):
        with pytest.raises(ValueError, match="positive and finite"):
            bad * metric


# Subclasses


def between_means(a, b):
    return np.abs(a[..., 0] - b[..., 0])


OWN_DISTANCES = {
    "dist": lambda self, a, b: between_means(a, b),
    "squared_dist": lambda self, a, b: between_means(a, b) ** 2,
}


def overriding(name, method=None, base=gw.MultivariateNormalMetric):
    method = method or (lambda *args, **kwargs: getattr(base, name)(*args, **kwargs))
    return type("Mine", (base,), {name: method, "__module__": __name__})


@pytest.mark.parametrize("name", OWN_DISTANCES)
def test_tables_call_an_overridden_distance(name):
    space = Normals(1).equip_with_metric(overriding(name, OWN_DISTANCES[name]))
    patched = Normals(1).metric
    setattr(patched, name, OWN_DISTANCES[name].__get__(patched))
    X = Normals(1).random_point(20, 3.0)
    table = between_means(X[:, None], X)
    for metric, factor in (space.metric, 1), (patched, 1), (4 * space.metric, 2):
        assert_allclose(metric.dist_pairwise([X[::-1], X])[1], factor * table)
        assert_allclose(metric.diameter(X), factor * np.ptp(X[:, 0]))
        assert_array_equal(metric.closest_neighbor_index(X[9:], X[:9]), table[9:, :9].argmin(1))


@pytest.mark.parametrize("name", ["log", "inner_product"])
def test_tables_refuse_a_distance_that_misses_an_override(name):
    space = Normals(1).equip_with_metric(overriding(name))
    metric, X = space.metric, space.random_point(3)
    for call in (
        metric.dist_pairwise,
        metric.diameter,
        lambda X: metric.closest_neighbor_index(X, X),
    ):
        with pytest.raises(ValueError, match=f"Mine overrides {name}.*override squared_dist"):
            call(X)


@pytest.mark.parametrize("name", ["squared_dist", "dist", "log", "exp", "inner_product"])
def test_estimators_refuse_an_override(name):
    space = Normals(1).equip_with_metric(overriding(name))
    for whole in (space, *(build(space) for build, _ in COMPOSITES.values())):
        X = whole.random_point(3)
        with pytest.raises(ValueError, match=f"Mine that overrides {name},"):
            learning.KarcherMean(whole).fit(X)
        with pytest.raises(ValueError, match=f"Mine that overrides {name},"):
            learning.pairwise_distances(whole, X)


@pytest.mark.parametrize("name", OWN_DISTANCES)
def test_an_overridden_distance_of_geomstats_is_called(name):
    space = Hypersphere(2)
    space.equip_with_metric(overriding(name, OWN_DISTANCES[name], HypersphereMetric))
    X = space.random_point(5)
    assert_allclose(learning.pairwise_distances(space, X), between_means(X[:, None], X))
