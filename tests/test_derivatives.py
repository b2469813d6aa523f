"""Derivatives of functions that users write, against closed forms."""

import math

import numpy as np
import pytest
from autograd.tracer import getval
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from geomstats_warped.numerics.rules.derivatives import UserFunction

pytestmark = pytest.mark.filterwarnings("error")


def jet(function, x, *ends):
    return UserFunction(function, "beta").jet(np.array(x, float), *ends)


def opaque(function):
    return lambda r: function(np.asarray(r))


class Parabola:
    def __call__(self, r):
        return 1 + np.array(r, dtype=float) ** 2


def in_place(r):
    r *= r
    r += 1
    return r


PARABOLAS = {
    "plain": lambda r: 1 + r * r,
    "polyval": lambda r: np.polyval([1, 0, 1], r),
    "where": lambda r: np.where(r > 0, 1 + r * r, 1),
    "clip": lambda r: 1 + np.clip(r, 0, None) ** 2,
    "asarray": lambda r: 1 + r * np.asarray(r),
    "poly1d": np.poly1d([1, 0, 1]),
    "polynomial": np.polynomial.Polynomial([1, 0, 1]),
    "vectorize": np.vectorize(lambda r: 1 + math.pow(r, 2)),
    "object": Parabola(),
    "in_place": in_place,
    "half_lost": lambda r: 1 + r * getval(r),
}


@pytest.mark.parametrize("name", PARABOLAS)
def test_any_way_to_write_a_parabola(name):
    r = np.array([1e-6, 1, 1e6])
    found = UserFunction(PARABOLAS[name], "beta").jet(r)
    assert_array_equal(r, [1e-6, 1, 1e6])
    assert_allclose(found.value, 1 + r * r, rtol=1e-15)
    assert_allclose(found.first, 2 * r, rtol=1e-7)
    assert_allclose(found.second, 2, rtol=1e-11)


def test_autograd_keeps_its_digits():
    r = np.geomspace(1e-35, 1e35, 701)
    assert_array_equal(jet(lambda r: 1 + r * r, r).first, 2 * r)
    assert_allclose(jet(lambda r: 1 / r, r).second, 2 / r**3, rtol=1e-15)
    r = np.geomspace(1e-9, 700, 701)
    assert_allclose(jet(np.sinh, r).second, np.sinh(r), rtol=1e-15)
    assert_allclose(jet(lambda r: 1 - np.exp(-r), r).second, -np.exp(-r), rtol=1e-15)


@pytest.mark.parametrize("hide", [np.asarray, getval])
def test_a_narrow_bump_that_autograd_loses(hide):
    r = np.linspace(99.6, 100.4, 161)
    u = (r - 100) / 0.05
    found = jet(lambda r: r / 100 - 0.9 * np.exp(-(((hide(r) - 100) / 0.05) ** 2)), r)
    assert_allclose(found.first, 0.01 + 36 * u * np.exp(-u * u), atol=1e-9 * 36)
    assert_allclose(found.second, 720 * (1 - 2 * u * u) * np.exp(-u * u), atol=1e-8 * 720)


def test_a_fast_wave():
    r = np.geomspace(1e-3, 1e4, 500)
    found = jet(opaque(lambda r: 2 + np.sin(r) + r / 20), r)
    assert_allclose(found.first, np.cos(r) + 1 / 20, atol=1e-9)
    assert_allclose(found.second, -np.sin(r), atol=1e-8)


def test_special_functions_and_cancellation():
    r = np.geomspace(1e-3, 100, 200)
    found = jet(special.gammaln, r)
    assert_allclose(found.first, special.digamma(r), rtol=1e-10)
    assert_allclose(found.second, special.polygamma(1, r), rtol=1e-8)
    r = np.geomspace(1e-8, 1, 200)
    assert_allclose(jet(opaque(lambda r: 1 - np.exp(-r)), r).second, -np.exp(-r), rtol=1e-7)


def test_each_side_of_a_kink():
    r = 1 + np.array([-0.5, -1e-2, -1e-5, 1e-5, 1e-2, 1e3])
    found = jet(lambda r: np.where(r < 1, r * r, r**3), r)
    assert_allclose(found.first, np.where(r < 1, 2 * r, 3 * r * r), rtol=1e-11)
    assert_allclose(found.second, np.where(r < 1, 2, 6 * r), rtol=1e-9)
    assert_allclose(jet(opaque(lambda r: np.clip(r, 1, 2)), r).first, [0, 0, 0, 1, 1, 0], 1e-12)


def test_the_ends_are_never_reached():
    def inside(r):
        assert np.all((r > 2) & (r < 3))
        return np.exp(np.asarray(r))

    r = np.array([np.nextafter(2, 3), 2 + 1e-9, 2.5, 3 - 1e-13])
    assert_allclose(jet(inside, r, 2, 3).second, np.exp(r), rtol=1e-8)
    with pytest.raises(ValueError, match="beta is only defined between 2 and 3"):
        jet(inside, [3], 2, 3)


def test_constants_and_shapes():
    assert_array_equal(jet(lambda r: 3, [[1, 2]]), [[[3, 3]], [[0, 0]], [[0, 0]]])
    assert jet(np.exp, []).second.shape == (0,)
    assert_allclose(jet(opaque(np.exp), 1), np.e, rtol=1e-9)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (math.exp, "is not vectorised: it takes numbers"),
        (lambda r: r if r > 1 else 1, "is not vectorised: it takes numbers"),
        (np.linalg.norm, "is not vectorised: its value at one entry"),
        (lambda r: r / r.max(), "is not vectorised: its value at one entry"),
        (lambda r: np.array([r, r]), "must return one value for each entry"),
        (lambda r: r + 1j, "must return real numbers; it returned complex"),
        (lambda r: None, "must return real numbers; it returned NoneType"),
        (lambda r: r.astype(np.float32), "must compute in float64"),
        (lambda r: {}["rate"], "raised an error.*KeyError: 'rate'"),
        (lambda r, s: r, "raised an error.*missing 1 required"),
        (opaque(lambda r: np.sin(1e20 * r)), "cannot be differentiated at 2"),
        (2.0, "must be a function"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(ValueError, match=f"beta {reason}"):
        jet(function, [2])


def test_slopes_of_a_log_density():
    r, sigma = np.geomspace(1e-3, 1e3, 20_001), np.array(2.0)
    huber = UserFunction(lambda r, s: np.where(r < s, -((r / s) ** 2) / 2, 0.5 - r / s), "f")
    by_r, by_sigma = (huber.log_slopes(r, sigma, by=by, low=0, high=np.inf) for by in (0, 1))
    assert_allclose(by_r.value, -np.minimum(r / 2, 1) / 2, rtol=1e-10)
    assert_allclose(by_sigma.value, np.minimum(r / 2, 1) * r / 4, rtol=1e-10)
    lost = UserFunction(lambda r, s: -r * getval(r), "f").log_slopes(
        r, sigma, by=0, low=0, high=2e3
    )
    assert_allclose(lost.value, -2 * r, rtol=1e-10)
    assert not lost.is_traceable
