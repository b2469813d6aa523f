"""Shrinkage, constant channels, masked samples, and the layouts of windows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import EmpiricalCovariance, MinCovDet
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geomstats_warped as gw
from geomstats_warped.learning import WindowsToPoints
from tests.catalog import build

NORMALS = gw.MultivariateNormalDistributions(3)
SHRINKABLE = {
    "full": lambda mean: NORMALS,
    "diagonal": lambda mean: gw.DiagonalNormalDistributions(3),
    "axis": lambda mean: gw.AxisNormalDistributions(3, axis=1),
    "fixed_mean": gw.FixedMeanNormalDistributions,
}


def distances(space, points):
    return space.metric.dist(points[:, None], points)


@pytest.mark.parametrize("count", [12, 20_000])
def test_auto_follows_its_formula(count, rng):
    x, w = rng.normal(size=(count, 3)) @ np.tri(3) + 50, rng.random(count)
    cov, off = np.cov(x.T, aweights=w, bias=True), ~np.eye(3, dtype=bool)
    r = (cov / np.sqrt(np.outer(cov.diagonal(), cov.diagonal())))[off]
    intensity = (1 + r**2).sum() / (r**2).sum() * (w @ w) / w.sum() ** 2
    assert 0 < intensity < 1
    cov[off] *= 1 - intensity
    expected = NORMALS.pack(np.average(x, 0, w), cov)
    assert_allclose(NORMALS.maximum_likelihood_fit(x, w, "auto"), expected, rtol=1e-11)
    padded = np.vstack([np.full((2, 3), np.nan), x]), np.r_[0, 0, w]
    assert_allclose(NORMALS.maximum_likelihood_fit(*padded, "auto"), expected, rtol=1e-11)


@pytest.mark.parametrize("count", [2, 3, 500])
def test_auto_repairs_every_window(count, rng):
    space, x = gw.MultivariateNormalDistributions(6), rng.normal(size=(5, count, 6))
    x[0, :, 1:] = x[0, :, :1]
    x[1, :, 2], x[2, :, 1:], x[3] = 0.1, 0, 0.3
    with pytest.raises(ValueError, match=r'samples\[0\]: .*singular.*shrinkage="auto"'):
        space.maximum_likelihood_fit(x[:3])
    assert space.belongs(space.maximum_likelihood_fit(x, shrinkage="auto")).all()
    assert all(space.belongs(space.maximum_likelihood_fit(w, shrinkage="auto")) for w in x[:3])
    with pytest.raises(ValueError, match="samples: the samples are identical"):
        space.maximum_likelihood_fit(x[3], shrinkage="auto")


@pytest.mark.parametrize("shrinkage", [0.01, "auto"])
@pytest.mark.parametrize("name", SHRINKABLE)
def test_constant_channels_follow_their_own_units(name, shrinkage, rng):
    x, units = rng.normal(size=(4, 9, 3)), np.array([1e-7, 1e3, 5e8])
    x[0, :, 1], x[1, :, 2], x[2] = 0.7, 0, 0
    shift = units * ([0, 40, 0] if name == "axis" else [3, 40, -9])
    space, moved = SHRINKABLE[name](np.zeros(3)), SHRINKABLE[name](shift)
    points = space.maximum_likelihood_fit(x, shrinkage=shrinkage)
    others = moved.maximum_likelihood_fit(x * units + shift, shrinkage=shrinkage)
    assert_allclose(distances(moved, others), distances(space, points), rtol=1e-10)
    assert_allclose(points[3], space.maximum_likelihood_fit(x[3], shrinkage=shrinkage), rtol=1e-14)


@pytest.mark.parametrize("value", [0, 0.1, -1e9])
def test_a_channel_that_never_moves_adds_nothing(value, rng):
    X = [rng.normal(size=(count, 2)) @ [[1, 2], [0, 1]] for count in (9, 30, 9)]
    wider = [np.insert(x, 1, value, axis=1) for x in X]
    plane = build("normal2")
    expected = distances(plane, WindowsToPoints(plane, shrinkage="auto").transform(X))
    found = WindowsToPoints(NORMALS, shrinkage="auto").transform(wider)
    assert_allclose(distances(NORMALS, found), expected, rtol=1e-10)


def test_scales_come_from_all_chunks_or_from_training(rng):
    X = rng.normal(size=(9000, 80, 3)) * np.linspace(1, 9, 9000)[:, None, None]
    X[0, :, 0], X[:, :, 2] = 1, -4
    model = WindowsToPoints(NORMALS, shrinkage=0.1)
    unfitted, points = model.transform(X), model.fit_transform(X)
    assert_allclose(model.scales_, [*X.std(axis=(0, 1))[:2], 4], rtol=1e-10)
    assert_allclose(points[0, 3], 0.1 * model.scales_[0] ** 2)
    assert_array_equal(points, unfitted)
    assert_array_equal(points, NORMALS.maximum_likelihood_fit(X, shrinkage=0.1))
    assert_array_equal(
        points[0], NORMALS.maximum_likelihood_fit(X[0], None, 0.1, scales=model.scales_)
    )
    later = pickle.loads(pickle.dumps(model)).transform([X[0], moving := X[1, :, [0, 1, 1]].T])
    assert_array_equal(later, [points[0], NORMALS.maximum_likelihood_fit(moving, shrinkage=0.1)])


def test_invalid_samples_of_no_weight_are_ignored(family):
    x = family.sample(family.random_point(2), 14, random_state=0)
    expected = family.maximum_likelihood_fit(x[:, 2:])
    x[:, 0], x[0, 1], x[1, 1] = np.nan, 0, 1e300
    weights, before = np.arange(14) > 1, x.copy()
    found = family.maximum_likelihood_fit(x, weights)
    assert family.metric.dist(found, expected).max() < 1e-7
    assert_array_equal(x, before)
    with pytest.raises(ValueError, match=r"samples\[0\]: contains NaN"):
        family.maximum_likelihood_fit(x[0], [weights, np.arange(14) != 1])
    x[1, 2] = np.inf
    with pytest.raises(ValueError, match=r"samples\[1, 2\]: contains NaN"):
        family.maximum_likelihood_fit(x, weights)


def test_errors_advise_only_arguments_that_exist():
    with pytest.raises(ValueError, match=r"samples\[1\]: .*singular") as caught:
        build("gaussian_spd").maximum_likelihood_fit([np.eye(2), np.ones((2, 2))])
    assert "shrinkage" not in str(caught.value)
    with pytest.raises(ValueError, match='shrinkage="auto"'):
        build("diagonal").maximum_likelihood_fit([[0, 1], [0, 2]])
    with pytest.raises(ValueError, match=r"scales\[1\]: must be positive"):
        NORMALS.maximum_likelihood_fit(np.eye(3), shrinkage=0.1, scales=[1, 0, 1])
    for options in ({"shrinkage": "auto"}, {"estimator": MinCovDet()}):
        with pytest.raises(ValueError, match="has no covariance"):
            WindowsToPoints(build("vmf"), **options).fit([np.eye(3)])


@pytest.mark.parametrize("name", ["normal2", "gaussian_spd"])
@pytest.mark.parametrize("channels_first", [False, True])
def test_layouts(name, channels_first):
    space = build(name)
    X = [
        space.sample(space.random_point(), n, random_state=n + i) for i, n in enumerate([9, 7] * 3)
    ]
    expected = np.array([space.maximum_likelihood_fit(x) for x in X])
    X = [np.moveaxis(x, 0, -1) if channels_first else x for x in X]
    model, series = WindowsToPoints(space, channels_first=channels_first), pd.Series(X)
    for layout in (X, series, series.to_numpy(), [x.tolist() for x in X]):
        assert_allclose(model.transform(layout), expected, rtol=1e-9)
    assert_allclose(model.transform(np.array(X[::2])), expected[::2], rtol=1e-9)
    X[3][0] = np.nan
    with pytest.raises(ValueError, match=r"X\[3\]: samples\[0\]: contains NaN"):
        model.transform(X)
    with pytest.raises(ValueError, match=r"X\[1\] must have shape .*channels_first"):
        model.transform([X[0], X[1].T])


def test_data_frames(rng):
    X = pd.Series([pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"]) for n in (8, 9)], [7, 5])
    model = WindowsToPoints(NORMALS)
    table = make_pipeline(model, StandardScaler()).set_output(transform="pandas").fit_transform(X)
    assert list(table.columns) == list(model.get_feature_names_out())
    assert (list(table.index), model.n_features_in_) == ([7, 5], 3)
    with pytest.raises(ValueError, match=r"\['b', 'a', 'c'\], but fit saw"):
        model.transform([X[7][[*"bac"]]])
    with pytest.raises(ValueError, match=r"X\[1\] has the channels"):
        model.fit([X[7], X[5][[*"bac"]]])
    turned = WindowsToPoints(NORMALS, channels_first=True).fit([x.T for x in X])
    assert list(turned.feature_names_in_) == [*"abc"]
    assert not hasattr(model.fit([X[7].to_numpy()]), "feature_names_in_")


def test_covariance_estimators(rng):
    X, robust = rng.normal(size=(2, 20, 3)), MinCovDet(random_state=0)
    points = WindowsToPoints(NORMALS, estimator=robust).fit_transform(X)
    assert not hasattr(robust, "location_")
    assert_allclose(points[1], NORMALS.pack(robust.fit(X[1]).location_, robust.covariance_))
    for space in (make([1, 2, 3]) for make in SHRINKABLE.values()):
        plain = WindowsToPoints(space, estimator=EmpiricalCovariance())
        assert_allclose(plain.transform(X), space.maximum_likelihood_fit(X))
    X[1, :, 0] = 0
    with pytest.raises(ValueError, match=r"X\[1\]: estimator: .*singular"):
        WindowsToPoints(NORMALS, estimator=EmpiricalCovariance()).transform(X)
