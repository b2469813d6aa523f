import math

import autograd.numpy as anp
import numpy as np
import pytest
from autograd.tracer import getval
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.spd_matrices import SPDMatrices
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import geomstats_warped as gw
from tests.catalog import build, gaussian

Model = gw.LocationScaleDistributions
SIGMAS = np.array([1e-3, 0.3, 1, 20])


def assert_same_geometry(space, known, points, convert=lambda points: points):
    assert_allclose(
        np.column_stack(space.metric.warping(SIGMAS)),
        np.column_stack(known.metric.warping(SIGMAS)),
        1e-8,
    )
    a, b = points[:5], points[5:]
    assert_allclose(space.metric.dist(a, b), known.metric.dist(convert(a), convert(b)), rtol=1e-8)
    x = space.sample(a[0], 50, random_state=0)
    assert_allclose(space.log_pdf(a, x), known.log_pdf(convert(a), x), rtol=1e-8)
    assert (
        known.metric.dist(convert(space.maximum_likelihood_fit(x)), known.maximum_likelihood_fit(x))
        < 1e-8
    )


@pytest.mark.parametrize("dim", [1, 3, 100])
def test_isotropic_normal(dim):
    space = Model(Euclidean(dim), gaussian)
    assert_same_geometry(space, gw.IsotropicNormalDistributions(dim), space.random_point(10, 2))
    point = space.random_point()
    assert_allclose(
        space.metric.sectional_curvature(*space.random_tangent_vec(point, 2), point),
        -1 / (2 * dim),
        1e-8,
    )


@pytest.mark.parametrize("dim", [1, 2, 20])
def test_von_mises_fisher(dim):
    space = Model(Hypersphere(dim), lambda r, kappa: kappa * anp.cos(r))
    known = gw.VonMisesFisherDistributions(dim + 1)
    assert_same_geometry(
        space, known, space.random_point(10, 4), lambda p: known.pack(*space.unpack(p))
    )


@pytest.mark.parametrize("dim", [2, 5])
def test_hyperbolic_gaussian(dim):
    space = Model(Hyperboloid(dim), gaussian)
    assert_same_geometry(
        space, gw.RiemannianGaussianDistributions(Hyperboloid(dim)), space.random_point(10)
    )


@pytest.mark.parametrize(
    ("log_density", "law", "location", "scale"),
    [
        (lambda r, s: -anp.log1p((r / s) ** 2), stats.cauchy, 1 / 2, 1 / 2),
        (lambda r, s: -3 * anp.log1p((r / s) ** 2 / 5), lambda *a: stats.t(5, *a), 6 / 8, 10 / 8),
        (
            lambda r, s: -r / s - 2 * anp.log1p(anp.exp(-r / s)),
            stats.logistic,
            1 / 3,
            (3 + np.pi**2) / 9,
        ),
        (lambda r, s: -r / s, stats.laplace, 1, 1),
    ],
    ids=["cauchy", "student", "logistic", "laplace"],
)
def test_classical_families(log_density, law, location, scale):
    space, law = Model(Euclidean(1), log_density), law(2.0, 3.0)
    alpha, beta = space.metric.warping(SIGMAS)
    assert_allclose((SIGMAS * alpha) ** 2, scale, rtol=1e-8)
    assert_allclose((SIGMAS * beta[:, 0]) ** 2, location, rtol=1e-8)
    x = space.sample([2, 3], 3001, random_state=0)
    assert stats.kstest(x[:, 0], law.cdf).pvalue > 1e-3
    assert_allclose(space.log_pdf([2, 3], x), law.logpdf(x[:, 0]), rtol=1e-8)
    *_, mean, sigma = law.dist.fit(x[:101, 0], **({"fdf": 5} if law.dist.shapes else {}))
    assert_allclose(space.maximum_likelihood_fit(x[:101]), [mean, sigma], atol=1e-3)


@pytest.mark.parametrize("where", [anp.where, np.where])
def test_a_density_with_a_kink(where):
    def huber(r, sigma):
        return where(r < sigma, -0.5 * (r / sigma) ** 2, 0.5 - r / sigma)

    inner, outer = np.sqrt(2 * np.pi) * (2 * stats.norm.cdf(1) - 1), 2 * np.exp(-0.5)
    space = Model(Euclidean(1), huber)
    assert_allclose(space.log_normalizer(SIGMAS), np.log(SIGMAS * (inner + outer)), rtol=1e-8)
    assert_allclose(space.metric.warping(2)[1] ** 2, inner / (inner + outer) / 4, rtol=1e-8)


def test_a_density_that_integrates_for_some_scales():
    space = Model(Hyperboloid(2), lambda r, sigma: -r / sigma)
    assert 0.999 < space.scale_bounds[1] < 1
    sigma = np.array([0.1, 0.9])
    assert_allclose(space.log_normalizer(sigma), np.log(2 * np.pi / (sigma**-2 - 1)), rtol=1e-8)


def test_refusals():
    for base in (Euclidean(3), Hyperboloid(2)):
        with pytest.raises(ValueError, match="does not integrate"):
            Model(base, lambda r, s: -anp.log1p((r / s) ** 2))
    with pytest.raises(ValueError, match="no finite, positive Fisher information"):
        Model(Euclidean(1), lambda r, s: -(r**2))
    with pytest.raises(ValueError, match="base_space must be"):
        Model(SPDMatrices(2), gaussian)


@pytest.mark.parametrize(
    ("log_density", "reason"),
    [
        (lambda r, s: np.where(r < s, 0, -np.inf), "jumps at some distance"),
        (lambda r, s: -((r / s) ** 2) - (r > s), "jumps at some distance"),
        (lambda r, s: -np.sqrt(r / s), "has a cusp at distance 0"),
        (lambda r, s: np.log(1 - (r / s) ** 2), "has a Fisher .* near the distance 1:"),
        (lambda r, s: -2 * np.log(r) - r / s, "does not integrate .* pole"),
        (lambda r, s: -np.log1p((r / s) ** 4) / 5, "does not integrate .* fall faster"),
        (lambda r, s: np.log(np.exp(-r / s) + stats.norm.pdf(r, 1e4 * s, s) * s), "has a shell"),
        (lambda r, s: -0.525 * np.log1p((r / s) ** 2 / 0.05), "does not integrate .* float64"),
        (lambda r, s: np.nan * r, "is NaN"),
        (lambda r, s: -math.log1p((r / s) ** 2), "is not vectorised"),
        (lambda r: -r, "raised an error.*positional argument"),
    ],
)
def test_a_refusal_gives_the_reason(log_density, reason):
    with pytest.raises(ValueError, match=f"log_density {reason}"):
        Model(Euclidean(1), log_density)


@pytest.mark.parametrize(
    "log_density",
    [
        lambda r, s: np.polyval([-0.5, 0, 0], r / s),
        lambda r, s: np.polynomial.Polynomial([3, 0, -0.5])(r / s) - np.log(s),
        lambda r, s: stats.norm.logpdf(r, scale=s),
        lambda r, s: -0.5 * (r / s) * getval(r / s),
    ],
    ids=["polyval", "polynomial", "scipy", "half_lost"],
)
def test_densities_that_autograd_cannot_follow(log_density):
    space = Model(Euclidean(2), log_density)
    assert_same_geometry(space, gw.IsotropicNormalDistributions(2), space.random_point(10, 2))


def test_differences_in_a_curved_space():
    space = Model(Hyperboloid(2), lambda r, s: np.polyval([-0.5, 0, 0], r / s), (1e-4, 30))
    known = gw.RiemannianGaussianDistributions(Hyperboloid(2))
    assert_same_geometry(space, known, known.random_point(10))


@pytest.mark.parametrize(
    ("log_density", "log_z", "scale", "location"),
    [
        (
            lambda r, s: -0.6 * np.log1p((r / s) ** 2 / 0.2),
            -stats.t.logpdf(0, 0.2),
            0.4 / 3.2,
            1.2 / 3.2,
        ),
        (
            lambda r, s: -((r / s) ** 0.6),
            -stats.gennorm.logpdf(0, 0.6),
            0.6,
            0.36 * special.gamma(1 / 3) / special.gamma(5 / 3),
        ),
        (lambda r, s: 3 * np.log(1 - (r / s) ** 2), np.log(32 / 35), 3.5, 10.5),
        (
            lambda r, s: np.logaddexp(gaussian(r, s), gaussian(r - 300 * s, s)),
            np.log(3 * np.sqrt(2 * np.pi)),
            2 + 2 * 300**2 / 3,
            1,
        ),
    ],
    ids=["heavy", "cusp", "compact", "shells"],
)
def test_hard_densities(log_density, log_z, scale, location):
    space, sigma = Model(Euclidean(1), log_density), np.array([1e-12, 0.3, 1e12])
    alpha, beta = space.metric.warping(sigma)
    assert_allclose(space.log_normalizer(sigma) - np.log(sigma), log_z, atol=1e-11)
    assert_allclose((sigma * alpha) ** 2, scale, rtol=1e-10)
    assert_allclose((sigma * beta[:, 0]) ** 2, location, rtol=1e-10)


def test_nan_beyond_the_support_is_no_density():
    space = Model(Euclidean(1), lambda r, s: 3 * np.log(1 - (r / s) ** 2))
    assert_allclose(space.log_pdf([0, 1], [[0], [2]]), [np.log(35 / 32), -np.inf])


def test_shells_are_sampled_exactly():
    space = Model(Euclidean(1), lambda r, s: np.logaddexp(gaussian(r, s), gaussian(r - 300 * s, s)))
    x = space.sample([[0, 1], [0, 2]], 20_000, random_state=0)[..., 0] / [[1], [2]]
    nearest = np.round(x / 300).astype(int)
    assert stats.chisquare(np.bincount(nearest.ravel() + 1)).pvalue > 1e-3
    assert stats.kstest((x - 300 * nearest).ravel(), stats.norm.cdf).pvalue > 1e-3


def test_a_parameter_that_is_not_a_scale():
    space, power = Model(Euclidean(1), lambda r, s: -(r ** (1 + s))), np.array([1.01, 2, 300, 1e5])
    assert_allclose(space.log_normalizer(power - 1), -stats.gennorm.logpdf(0, power), rtol=1e-10)


def test_a_shell_on_the_sphere():
    def ring(r, sigma):
        return np.logaddexp(gaussian(r, sigma), gaussian(r - 2, sigma))

    space = Model(Hypersphere(2), ring, (1e-3, 1))
    for sigma in (2e-3, 0.5):
        breaks = np.clip([8 * sigma, 2 - 8 * sigma, 2, 2 + 8 * sigma], 0, np.pi)
        z, _ = integrate.quad(
            lambda r, s: np.exp(ring(r, s)) * np.sin(r), 0, np.pi, (sigma,), points=breaks
        )
        assert_allclose(space.log_normalizer(sigma), np.log(2 * np.pi * z), rtol=1e-8)


def test_a_density_that_cancels_keeps_its_range():
    space = Model(Hypersphere(1), lambda r, kappa: kappa * (np.cos(r) - 1))
    assert_allclose(space.log_normalizer(3e6), np.log(2 * np.pi * special.i0e(3e6)), rtol=1e-8)


def test_fit_ignores_offset_and_units():
    space = build("student")
    x = space.sample([0, 0, 1], 50, random_state=0)
    moved = space.maximum_likelihood_fit(1e-3 * (x + 1e9))
    assert_allclose(1e3 * moved - [1e9, 1e9, 0], space.maximum_likelihood_fit(x), atol=1e-6)
