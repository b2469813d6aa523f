"""Fits find the highest maximum of the likelihood, or say that there is none."""

import functools

import autograd.numpy as anp
import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import geomstats_warped as gw
from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.learning import Mixture
from geomstats_warped.numerics.fitting import climb, ellipsoid

#: Log densities of ρ = r/σ.
KERNELS = {
    "cauchy": lambda rho: -np.log1p(rho**2),
    "heavy": lambda rho: -0.65 * np.log1p(rho**2 / 0.3),
    "normal": lambda rho: -(rho**2) / 2,
    "laplace": lambda rho: -rho,
    "cusp": lambda rho: -(rho**0.6),
    "kinked": lambda rho: -np.maximum(rho - 1, 0),
    "triweight": lambda rho: 3 * np.log1p(-anp.minimum(rho**2, 1)),
    "biweight": lambda rho: np.where(rho < 1, 2 * np.log1p(-(rho**2)), -np.inf),
    "shells": lambda rho: np.logaddexp(-(rho**2) / 2, -((rho - 10) ** 2) / 2),
}


@functools.cache
def model(name):
    return gw.LocationScaleDistributions(Euclidean(1), lambda r, s: KERNELS[name](r / s))


def fit(name, x, weights=None):
    return model(name).maximum_likelihood_fit(np.array(x, float)[..., None], weights)


def assert_is_best(name, x, weights=None):
    """Compare a fit with a grid over the samples and all scales, refined by Nelder–Mead."""

    def loss(mean, log_sigma):
        with np.errstate(all="ignore"):
            kernel = KERNELS[name](np.abs(x - mean) / np.exp(log_sigma)[..., None])
            return log_sigma - np.average(np.maximum(kernel, -1e100), axis=-1, weights=weights)

    means = np.r_[x, np.linspace(x.min(), x.max(), 50)]
    scales = np.linspace(np.log(np.diff(np.sort(x)).min()), np.log(2 * np.ptp(x)), 100)
    grid = np.array([loss(mean, scales) for mean in means])
    row, column = np.unravel_index(grid.argmin(), grid.shape)
    best = optimize.minimize(
        lambda p: loss(*p), [means[row], scales[column]], method="Nelder-Mead", tol=1e-10
    )
    mean, sigma = fit(name, x, weights)
    assert loss(mean, np.log(sigma)) < best.fun + 1e-10


@pytest.mark.parametrize("name", KERNELS)
def test_own_samples_outliers_and_clusters(name, rng):
    assert_is_best(name, model(name).sample([3, 2], 100, random_state=0)[:, 0])
    assert_is_best(name, np.r_[rng.normal(size=200), 1e10])
    clusters = np.r_[rng.normal(0, 1, 25), rng.normal(100, 0.1, 20), rng.normal(130, 1, 15)]
    assert_is_best(name, clusters)
    assert_is_best(name, clusters, rng.random(60))


@pytest.mark.parametrize("name", ["triweight", "biweight"])
def test_tiny_weights_hold_the_edge_of_a_support(name, rng):
    for _ in range(3):
        assert_is_best(name, rng.normal(size=20), rng.random(20) ** 30)


def test_shells_fit_their_own_samples():
    x = model("shells").sample(np.tile([0, 1], (5, 1)), 2000, random_state=0)
    assert_allclose(model("shells").maximum_likelihood_fit(x) - [0, 1], 0, atol=0.08)


def test_an_outlier_among_many_samples(rng):
    x = np.r_[rng.normal(size=5000), 1e10]
    assert_allclose(fit("normal", x), [x.mean(), x.std()], rtol=1e-7)
    assert_allclose(fit("cauchy", x), stats.cauchy.fit(x, loc=0, scale=1), atol=1e-4)
    assert_allclose(fit("laplace", x), stats.laplace.fit(x), rtol=1e-9)
    assert_allclose(fit("cauchy", np.r_[x[:50], 1e14]), fit("cauchy", np.r_[x[:50], 1e11]), 1e-7)
    mean, sigma = fit("triweight", x)
    assert np.abs(x - mean).max() < sigma


@pytest.mark.parametrize("name", ["heavy", "cusp", "biweight", "shells"])
def test_units_order_and_batch_do_not_matter(name, rng):
    x, weights = model(name).sample([0, 1], 160, 0).reshape(4, 40), rng.random((4, 40))
    alone = fit(name, x[2], weights[2])
    assert_array_equal(fit(name, x, weights)[2], alone)
    assert_array_equal(fit(name, x[2, ::-1], np.ones(40)), fit(name, x[2]))
    assert_allclose(fit(name, np.r_[x[2], 1e300], np.r_[weights[2], 0]), alone, atol=1e-7)
    for unit in (1e-10, 1e10):
        assert_allclose(fit(name, unit * x[2], weights[2]) / unit, alone, atol=1e-7)


@pytest.mark.parametrize("base", [Hypersphere(2), Hyperboloid(2)], ids=["sphere", "hyperbolic"])
def test_the_heavier_cluster_wins_in_a_curved_space(base, rng):
    # The second term gives the law a finite mass in hyperbolic space.
    space = gw.LocationScaleDistributions(
        base, lambda r, s: -1.2 * np.log1p((r / s) ** 2) - r * r / 2, (1e-6, 10)
    )
    steps = np.r_[rng.normal([1, 0], 1e-3, (22, 2)), rng.normal([-1, 0], 1e-3, (18, 2))]
    x = base.metric.exp(np.pad(steps, ((0, 0), (1, 0))), np.array([1.0, 0, 0]))
    weights = np.array([np.ones(40), np.r_[np.ones(22), np.full(18, 1.5)]])
    found = space.maximum_likelihood_fit(x, weights)
    assert base.metric.dist(found[:, :-1], x[[0, -1]]).max() < 1e-2
    grid = space.pack(x[:, None], np.geomspace(1e-5, 5, 60))
    for point, own in zip(found, weights, strict=True):
        assert space.log_pdf(point, x) @ own > (space.log_pdf(grid, x) @ own).max()


def test_a_narrow_law_on_the_sphere(rng):
    space = gw.LocationScaleDistributions(Hypersphere(2), lambda r, s: KERNELS["normal"](r / s))
    steps = 1e-9 * rng.normal(size=(50, 2))
    x = np.array([0.6, 0.8, 0]) + steps @ [[0.8, -0.6, 0], [0, 0, 1]]
    assert_allclose(space.maximum_likelihood_fit(x)[-1], np.sqrt(steps.var(axis=0).mean()), 1e-5)


def test_a_likelihood_without_a_maximum(rng):
    x = rng.normal(size=(2, 100))
    x[0, :49], x[1, :51] = 3, 3
    with pytest.raises(OutOfRangeError, match=r"samples\[1\]: the likelihood has no maximum"):
        fit("cauchy", x)
    with pytest.raises(OutOfRangeError, match="too much of the weight"):
        fit("heavy", [0, 1, 2, 4])
    with pytest.raises(OutOfRangeError, match="no maximum"):
        fit("cauchy", [0, 0, 1, 2])
    circle = gw.LocationScaleDistributions(Hypersphere(1), lambda r, k: k * np.cos(r), (0, 100))
    with pytest.raises(OutOfRangeError, match="no maximum"):
        circle.maximum_likelihood_fit(np.r_[np.eye(2), -np.eye(2)])
    for unit in (1e-20, 1e20):
        with pytest.raises(OutOfRangeError, match="no maximum for σ from"):
            fit("normal", unit * x[0])


def test_a_fit_that_stops_short_raises(monkeypatch, rng):
    monkeypatch.setattr(climb, "MAX_ITERATIONS", 1)
    monkeypatch.setattr(ellipsoid, "MAX_CUTS", 1)
    with pytest.raises(ConvergenceError, match="did not converge"):
        fit("cauchy", rng.normal(size=30))


def test_which_laws_have_a_bounded_support():
    assert {name for name in KERNELS if model(name)._has_bounded_support} == {
        "biweight",
        "triweight",
    }


@pytest.mark.parametrize("gap", [100, 3])
def test_a_mixture_of_compact_laws_from_separate_clusters(gap):
    space = model("triweight")
    x = np.r_[space.sample([0, 1], 200, random_state=0), space.sample([gap, 1], 100, 1)]
    found = Mixture(space, 2, random_state=0).fit(x)
    order = found.components_[:, 0].argsort()
    assert_allclose(found.components_[order], [[0, 1], [gap, 1]], atol=0.1)
    assert_allclose(found.weights_[order], [2 / 3, 1 / 3])


@pytest.mark.parametrize(("offset", "unit"), [(1e10, 1), (0, 1e-10), (0, 1e10)])
def test_a_flat_riemannian_gaussian_is_the_isotropic_normal(offset, unit, rng):
    x = offset + unit * rng.normal(size=(3, 50, 1))
    found = gw.RiemannianGaussianDistributions(Euclidean(1)).maximum_likelihood_fit(x)
    assert_allclose(found, gw.IsotropicNormalDistributions(1).maximum_likelihood_fit(x), 1e-15)
    assert_allclose(found[:, 1], (x - offset).std(axis=1)[:, 0], rtol=1e-12)


def test_an_offset_along_a_flat_factor():
    space = gw.RiemannianGaussianDistributions([Euclidean(1), Hyperboloid(2)])
    x, offset = space.sample([0, 1, 0, 0, 1], 50, random_state=0), np.array([1e10, 0, 0, 0])
    near, far = space.maximum_likelihood_fit([x + offset - offset, x + offset])
    assert_allclose(far[1:], near[1:], rtol=1e-10)
    assert_allclose(far[0], near[0] + 1e10, rtol=1e-15)
