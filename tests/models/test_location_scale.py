import autograd.numpy as anp
import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.spd_matrices import SPDMatrices
from numpy.testing import assert_allclose
from scipy import stats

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


def test_a_density_with_a_kink():
    def huber(r, sigma):
        return anp.where(r < sigma, -0.5 * (r / sigma) ** 2, 0.5 - r / sigma)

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
    with pytest.raises(ValueError, match="no finite, positive Fisher information"):
        Model(Euclidean(1), lambda r, s: anp.where(r < s, 0 * r, -np.inf))
    with pytest.raises(ValueError, match="base_space must be"):
        Model(SPDMatrices(2), gaussian)


def test_fit_ignores_offset_and_units():
    space = build("student")
    x = space.sample([0, 0, 1], 50, random_state=0)
    moved = space.maximum_likelihood_fit(1e-3 * (x + 1e9))
    assert_allclose(1e3 * moved - [1e9, 1e9, 0], space.maximum_likelihood_fit(x), atol=1e-6)
