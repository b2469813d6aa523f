"""Warping functions, however they are written, and families built on `Warping`."""

import pickle

import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from numpy.testing import assert_allclose
from scipy import special, stats

import geomstats_warped as gw
from tests.catalog import one

LINE = Euclidean(1)


class Parabola:
    def __call__(self, r):
        return 1 + r * r


def curvature(metric, r):
    points = np.column_stack([np.zeros(np.size(r)), r])
    return metric.sectional_curvature([1, 0], [0, 1], points)


@pytest.mark.parametrize(
    "beta",
    [
        lambda r: 1 + r * r,
        lambda r: np.polyval([1, 0, 1], r),
        lambda r: np.where(r > 0, 1 + r * r, 1),
        lambda r: 1 + np.clip(r, 0, None) ** 2,
        lambda r: 1 + r * np.asarray(r),
        lambda r: 1.5 + special.eval_chebyt(2, r) / 2,
        np.poly1d([1, 0, 1]),
        np.polynomial.Polynomial([1, 0, 1]),
        Parabola(),
    ],
)
def test_every_spelling_gives_the_same_geometry(beta):
    metric, r = gw.WarpedManifold(LINE, one, beta).metric, np.array([1e-6, 1, 1e6])
    assert_allclose(curvature(metric, r), -2 / (1 + r * r), rtol=1e-8)
    assert_allclose(metric.exp([0.5, 0.3], [0, 1]), [0.30776058, 1.66644837], atol=1e-8)


def dip(width):
    return lambda r: 1 - 0.9 * np.exp(-(((r - 100) / width) ** 2))


def test_a_narrow_valley_is_found_from_afar():
    metric = gw.WarpedManifold(LINE, one, dip(0.05)).metric
    assert_allclose(metric.warping(100)[1], 0.1)
    assert_allclose(curvature(metric, 100), -1.8 / 0.05**2 / 0.1)
    assert_allclose(metric.dist([0, 100], [50, 100]), 5, rtol=1e-12)
    # Through the valley, a path is longer than its floor and shorter than its corners.
    assert 100 + 2 * 9.9 < metric.dist([0, 90], [1000, 90]) < 100 + 2 * 10


def test_a_valley_that_the_table_missed_is_refused_and_found_in_a_narrow_range():
    def opaque(r):
        return dip(1e-4)(np.asarray(r))

    metric = gw.WarpedManifold(LINE, one, opaque).metric
    assert_allclose(metric.warping(100)[1], 0.1)
    with pytest.raises(ValueError, match=r"\[1\]: α or β has a feature.*scale_range"):
        metric.dist([0, 1], [[1, 2], [50, 100]])
    metric = gw.WarpedManifold(LINE, one, opaque, scale_range=(99.9, 100.1)).metric
    assert_allclose(metric.dist([0, 100], [50, 100]), 5, rtol=1e-10)


def test_probes_find_a_valley_in_an_opaque_function():
    metric = gw.WarpedManifold(LINE, one, lambda r: dip(1e-2)(np.asarray(r))).metric
    assert 100 + 2 * 9.9 < metric.dist([0, 90], [1000, 90]) < 100 + 2 * 10


class LaplaceWarping(gw.Warping):
    def scales(self, sigma):
        return 1 / sigma, 1 / sigma[:, None]


class Laplace(gw.LocationScaleFamily):
    def __init__(self):
        super().__init__(LINE, LaplaceWarping())

    def _log_kernel(self, squares, sigma):
        return -np.sqrt(squares) / sigma

    def _log_normalizer(self, sigma):
        return np.log(2 * sigma)

    def _kernel_slopes(self, squares, sigma):
        return 1 / (np.sqrt(squares) * sigma), np.sqrt(squares) / sigma**2 - 1 / sigma

    def _draw(self, sigma, count, rng):
        return rng.laplace(0, sigma.repeat(count))[:, None]

    def _fit(self, samples, weights):
        x = samples[:, :, 0]
        median = np.quantile(x, 0.5, axis=1, weights=weights, method="inverted_cdf")
        return np.column_stack([median, (weights * np.abs(x - median[:, None])).sum(axis=1)])


def test_a_new_family_from_the_base_classes():
    space = pickle.loads(pickle.dumps(Laplace()))
    assert_allclose(space.metric.dist([0, 1], [2, 3]), np.arccosh(1 + 8 / 6), rtol=1e-12)
    assert_allclose(curvature(space.metric, [0.1, 7]), -1, rtol=1e-9)
    x = space.sample([2, 3], 1001, random_state=0)
    assert_allclose(space.log_pdf([2, 3], x), stats.laplace(2, 3).logpdf(x[:, 0]))
    assert_allclose(space.maximum_likelihood_fit(x), stats.laplace.fit(x))
