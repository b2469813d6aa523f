"""Features of users' functions that are far narrower than the steps of any grid."""

import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from numpy.testing import assert_allclose
from scipy import integrate, special

import geomstats_warped as gw
from geomstats_warped.numerics.rules.derivatives import UserFunction
from geomstats_warped.numerics.rules.landmarks import features
from tests.catalog import gaussian, one

LINE = Euclidean(1)
ROOT = np.sqrt(2 * np.pi)


def bell(x):
    return np.exp(-(x**2))


def compact(x):
    return np.where(np.abs(x) < 1, np.exp(1 - 1 / (1 - x * x)), 0)


def in_place(r):
    r -= 100
    r /= 1e-7
    np.square(r, out=r)
    return np.exp(-r)


def found_in(function):
    grid = np.geomspace(1e-9, 1e9, 2000)[None]
    return features(UserFunction(function, "f"), grid, np.ones(1), (0, np.inf))


@pytest.mark.parametrize(
    "shape",
    [
        lambda r: bell((r - 100) / 1e-10),
        lambda r: bell(np.log(r / 100) * 1e9),
        lambda r: np.exp(-np.polyval([1, -200, 1e4], r) / 1e-12),
        lambda r: bell(np.polynomial.Polynomial([-1e9, 1e7])(r)),
        lambda r: special.erf((r - 100) * 1e7),
        lambda r: (r > 100) & (r < 100 + 1e-7),
        lambda r: np.piecewise(r, [r > 7], [lambda r: compact((r - 100) * 1e7), 0]),
        lambda r: bell((r[:, None] - [100, 100 + 1e-6]) * 1e7).sum(axis=1),
        lambda r: np.sin(r) / 9 + bell((r - 100) * 1e7),
        in_place,
    ],
)
def test_a_feature_is_found_however_it_is_spelt(shape):
    _, places, widths = found_in(lambda r: 2 + shape(r))
    narrow = places[widths < 1e-7 * places]
    assert narrow.size
    assert_allclose(narrow, 100, rtol=1e-7)


@pytest.mark.parametrize(
    "function",
    [
        lambda r: np.log(r) / (r - 1),
        lambda r: 1 + (1 - np.cos(r - 2)) / (r - 2) ** 2 * np.exp(-r),
        lambda r: 2 + 1 / np.tanh(r - 2) - 1 / (r - 2),
        lambda r: 1 + (1 - np.exp(-r)) / r,
        lambda r: 1 + np.abs(r - 5),
    ],
)
def test_rounding_and_kinks_are_no_features(function):
    assert not found_in(function).place.size


def test_a_function_that_rejects_the_trace_still_works():
    def beta(r):
        if type(r) is not np.ndarray:
            raise TypeError
        return r

    distance = gw.WarpedManifold(LINE, one, beta).metric.dist([0, 3], [np.pi / 2, 4])
    assert_allclose(distance, 5, rtol=1e-12)


@pytest.mark.parametrize(
    ("shape", "place", "width", "scale_range"),
    [
        (bell, 100, 1e-3, None),
        (bell, 3e-20, 3e-27, None),
        (lambda x: 1 / (1 + x * x), 7e9, 7e3, (1e9, 1e10)),
        (compact, 0.4, 4e-6, None),
    ],
)
def test_a_narrow_valley_shortens_a_path(shape, place, width, scale_range):
    space = gw.WarpedManifold(
        LINE, one, lambda r: 1 - 0.9 * shape((r - place) / width), scale_range
    )
    # By Clairaut's relation, a path that lingers on the floor has the momentum β = 0.1.
    climb, _ = integrate.quad(
        lambda x: np.sqrt(1 - (0.1 / (1 - 0.9 * shape(np.float64(x)))) ** 2),
        0,
        50,
        points=[1, 5],
        epsrel=1e-12,
    )
    start = place - 50 * width
    distance = space.metric.dist([0, start], [place / 2, start])
    assert_allclose(distance, place / 20 + 2 * width * climb, rtol=1e-9)


def test_several_narrow_bumps_of_alpha_lengthen_a_path():
    places = np.array([0.02, 3, 3.001, 500])
    widths = places * [1e-7, 1e-5, 1e-6, 1e-4]
    space = gw.WarpedManifold(LINE, lambda r: 1 + bell((r[:, None] - places) / widths).sum(1), one)
    distances = space.metric.dist([0, 0.01], np.column_stack([np.zeros(4), places * 1.0001]))
    heights = widths * (1 + special.erf((places[:, None] * 1.0001 - places) / widths)) / 2
    assert_allclose(distances, places * 1.0001 - 0.01 + np.sqrt(np.pi) * heights.sum(1), 1e-12)


@pytest.mark.parametrize(
    "shape",
    [
        lambda r: bell((r - 100) / 1e-10),
        lambda r: np.maximum(1 - np.abs(r - 100) * 1e3, 0),
        lambda r: 2 * bell((r - 100) / 1e-3),
    ],
    ids=["too narrow", "kinked", "negative"],
)
def test_a_valley_that_cannot_be_tabulated_refuses_the_paths_that_it_may_shorten(shape):
    metric = gw.WarpedManifold(LINE, one, lambda r: 1 - 0.9 * shape(r)).metric
    assert_allclose(metric.dist([0, 80], [3, 84]), 5, rtol=1e-12)
    with pytest.raises(gw.OutOfRangeError, match=r"\[1\]: .* near σ = (100|99\.99)"):
        metric.dist([0, 80], [[3, 84], [1000, 80]])


def test_the_range_ends_before_valleys_that_are_too_many_to_follow():
    space = gw.WarpedManifold(LINE, one, lambda r: 1 - bell(np.cos(r) * 1e4) / 2)
    assert 25 * np.pi < space.scale_bounds[1] < 33 * np.pi


def shell(width):
    return lambda r, s: np.logaddexp(gaussian(r, s), gaussian(r / s - 1e3, width) - np.log(width))


def test_a_thin_shell_has_its_mass():
    space, sigma = gw.LocationScaleDistributions(LINE, shell(1e-4)), np.array([0.3, 7])
    assert_allclose(space.log_normalizer(sigma), np.log(3 * ROOT * sigma), atol=1e-9)
    assert_allclose((sigma * space.metric.warping(sigma)[1][:, 0]) ** 2, (1 + 2e8) / 3, rtol=1e-8)
    x = space.sample([0, 1], 3000, random_state=0)
    assert abs(np.mean(np.abs(x) > 999) - 2 / 3) < 0.03


def test_a_thin_hole_in_a_curved_space():
    def log_density(r, s):
        return gaussian(r, s) + np.log1p(-0.9 * bell((r - 1.3) / 1e-4))

    space = gw.LocationScaleDistributions(Hyperboloid(3), log_density, (0.9, 1.1))
    whole = np.pi * ROOT * np.expm1(2)
    hole = 4 * np.pi * np.sinh(1.3) ** 2 * np.exp(-(1.3**2) / 2) * 0.9 * np.sqrt(np.pi) * 1e-4
    assert_allclose(space.log_normalizer(1.0), np.log(whole - hole), rtol=1e-11)


@pytest.mark.parametrize(
    ("log_density", "reason"),
    [
        (shell(1e-9), "too thin for float64"),
        (lambda r, s: gaussian(r, s) - (np.abs(r / s - 1) < 1e-8), "jumps"),
        (lambda r, s: -r / s / 99 - bell(np.cos(r / s) * 1e4), "more thin shells or holes"),
        (lambda r, s: gaussian(r, s * (1 + bell((s - 3) / 1e-6))), "too fast near σ = (3|2.99)"),
    ],
)
def test_a_density_with_features_that_cannot_be_followed_is_refused(log_density, reason):
    with pytest.raises(ValueError, match=reason):
        gw.LocationScaleDistributions(LINE, log_density, (0.5, 5))
