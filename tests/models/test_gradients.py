"""Derivatives of entropies, divergences and fits of location-scale models, in hard cases."""

import functools

import autograd.numpy as anp
import mpmath as mp
import numpy as np
import pytest
from autograd import grad, jacobian
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.poincare_ball import PoincareBall
from geomstats.geometry.spd_matrices import SPDMatrices
from numpy.testing import assert_allclose
from scipy import special, stats

import geomstats_warped as gw
from geomstats_warped.numerics.gaussian import spd_shift
from geomstats_warped.numerics.gaussian.spd import SPDFactor
from tests.catalog import Gaussians, build

DENSITIES = {
    "laplace": (Euclidean(1), lambda r, s: -r / s),
    "laplace2": (Euclidean(2), lambda r, s: -r / s),
    "cauchy": (Euclidean(1), lambda r, s: -anp.log1p((r / s) ** 2)),
    # Autograd cannot follow this one.
    "opaque": (Euclidean(1), lambda r, s: 3 - special.log1p(np.asarray(r / s) ** 2)),
    "biweight": (Euclidean(1), lambda r, s: 2 * anp.log(1 - (r / s) ** 2)),
    "kinked": (Euclidean(1), lambda r, s: -anp.maximum((r / s) ** 2, 9 * r / s - 8)),
    "plateau": (Euclidean(1), lambda r, s: -(np.maximum(np.asarray(r) / s - 1, 0) ** 3)),
    "power": (Euclidean(1), lambda r, s: 5 - (np.asarray(r) / s) ** 1.9),
    "sphere": (Hypersphere(2), lambda r, s: s * (anp.cos(r) - 1), (0.1, 100)),
    "hyperbolic": (Hyperboloid(2), lambda r, s: -0.5 * (r / s) ** 2, (0.1, 3)),
}


@functools.cache
def density(name):
    return gw.LocationScaleDistributions(*DENSITIES[name])


def kl_gradients(space, a, b):
    return np.array(grad(space.kl_divergence, (0, 1))(np.array(a, float), np.array(b, float)))


def fit_gradients(space, samples, weights, covector):
    def total(*own):
        return anp.sum(covector * space.maximum_likelihood_fit(*own))

    return grad(total, (0, 1))(np.array(samples, float), np.array(weights, float))


def slope(function, step=1e-3):
    """Return the derivative at 0 by differences of the sixth order."""
    terms = zip((1, 2, 3), (45, -9, 1), strict=True)
    return sum(c * (function(k * step) - function(-k * step)) for k, c in terms) / (60 * step)


def assert_close(found, expected, tolerance):
    expected = np.array(expected, float)
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("n", [2, 50])
@pytest.mark.parametrize("kappa", [1e-9, 2, 500, 4e11])
@mp.workdps(90)
def test_von_mises_fisher(n, kappa, rng):
    def mean(point):
        k = mp.norm(point)
        return mp.besseli(n / 2, k) / mp.besseli(n / 2 - 1, k) / k * point

    def covariance_times(vector):
        step = kappa * mp.mpf(10) ** -40 / mp.norm(vector)
        return list((mean(exact + step * vector) - mean(exact)) / step)

    space, turn = gw.VonMisesFisherDistributions(n), rng.normal(size=n)
    exact = mp.matrix(a := kappa * np.eye(n)[1])
    for b in (a + 1e-11 * kappa * turn, a * (1 + 1e-9), 2.1 * a, -a, 1e-6 * a, 30 * turn):
        by_a, by_b = kl_gradients(space, a, b)
        assert_close(by_a, covariance_times(exact - mp.matrix(b)), 1e-12)
        assert_close(by_b, list(mean(mp.matrix(b)) - mean(exact)), 1e-11)
    assert_close(grad(space.entropy)(a), covariance_times(-exact), 1e-12)
    assert_close(turn @ jacobian(space.expectation)(a), covariance_times(mp.matrix(turn)), 1e-12)
    assert_allclose(grad(space.log_normalizer)(float(kappa)), float(mean(exact)[1]), rtol=1e-13)


def test_the_uniform_law():
    space, origin, b = build("vmf"), np.zeros(3), np.array([0.0, 3, 4])
    assert_allclose(kl_gradients(space, origin, b), [-b / 3, space.expectation(b)], atol=1e-15)
    assert_allclose(jacobian(space.expectation)(origin), np.eye(3) / 3)
    assert not grad(lambda p: space.unpack(p)[1] ** 2)(origin).any()
    points = np.array([b, origin])
    assert_allclose(grad(lambda p: space.unpack(p)[0][0, 0])(points), [[0.2, 0, 0], origin])
    with pytest.raises(ValueError, match=r"\[1\]: the direction has no derivative at κ = 0"):
        grad(lambda p: space.unpack(p)[0][1, 1])(points)
    by_samples, by_weights = fit_gradients(space, [[1, 0, 0], [-1, 0, 0]], [1, 1], np.ones(3))
    assert_allclose(by_samples, [[0, 1.5, 1.5]] * 2)
    assert_allclose(by_weights, [1.5, -1.5])


@mp.workdps(60)
def test_fit_of_directions_that_nearly_coincide(rng):
    def fitted(t):
        rows = [mp.matrix(x) + t * mp.matrix(v) for x, v in zip(samples, moves, strict=True)]
        shares = [w + t * mp.mpf(c) for w, c in zip(weights, changes, strict=True)]
        mean = sum(w * x / mp.norm(x) for w, x in zip(shares, rows, strict=True)) / sum(shares)
        # At this κ, A = 1 − 1/κ.
        return mp.fdot(covector, mean) / mp.norm(mean) / (1 - mp.norm(mean))

    space, (weights, changes) = build("vmf"), rng.uniform(1, 2, (2, 5))
    samples, covector = space.sample([0, 6e9, 8e9], 5, random_state=0), rng.normal(size=3)
    moves = 1e-5 * rng.normal(size=(5, 3))
    by_samples, by_weights = fit_gradients(space, samples, weights, covector)
    found = np.sum(by_samples * moves) + by_weights @ changes
    assert_allclose(found, float(mp.diff(fitted, 0)), rtol=1e-9)


@pytest.mark.parametrize("name", ["isotropic", "vmf", "gaussian_product", "student"])
def test_equal_and_near_points(name):
    family = build(name)
    a = family.random_point()
    assert not kl_gradients(family, a, a).any()
    step = 1e-7 * family.metric.random_unit_tangent_vec(a)
    found = family.metric.riemannian_gradient(
        kl_gradients(family, a, family.metric.exp(step, a)), a
    )
    assert_close(found, [-step, step], 2e-6)


@pytest.mark.parametrize(
    ("dim", "sigma", "gap"), [(2, 0.7, 0), (2, 0.01, 0.5), (3, 2.0, 9.0), (30, 20.0, 1.0)]
)
def test_hyperbolic_gaussians(dim, sigma, gap):
    space = Gaussians(PoincareBall(dim))
    ends = space.pack(np.outer([-1, 1], np.tanh(gap / 4) * np.eye(dim)[0]), [sigma, 1.1 * sigma])
    found = kl_gradients(space, *ends)
    for place, unit in ((0, -1), sigma), ((1, -1), sigma), ((0, 0), 0.1), ((1, 0), 0.1):
        move = np.zeros(ends.shape)
        move[place] = unit
        expected = slope(lambda t, move=move: space.kl_divergence(*ends + t * move))
        assert_allclose(found[place] * unit, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("sigma", "spread"), [(0.5, 1.0), (2.0, 4.0)])
@np.errstate(all="ignore")
def test_monte_carlo_meets_its_error_where_quadrature_exists(sigma, spread):
    factor, logs = SPDFactor(2), np.array([spread, -spread])
    value, by_logs, by_sigma = factor._shape_slopes(logs[None], np.array([sigma]))
    _, c1, c2, _ = factor.cumulants(np.array([sigma]))[:, 1, 0]
    known = c1 / 2 * np.r_[logs @ logs, 2 * logs, logs @ logs * (c2 / c1 - 2)]
    found = spd_shift.corrected(factor, sigma, logs, known)
    assert_close(found, np.r_[value, by_logs[0], sigma * by_sigma], 3 * spd_shift.GRADIENT_ERROR)


def test_gaussians_on_larger_matrices():
    space, sigma = Gaussians(SPDMatrices(3)), 1.5
    a, b, scaled = space.pack([np.eye(3), np.diag([9, 1, 0.1]), 5 * np.eye(3)], sigma)
    x, found = space.sample(a, 100_000, random_state=1), kl_gradients(space, a, b)
    ratio = np.subtract(*space.log_pdf([a, b], x))
    mean_score = grad(lambda point, x, factor: anp.mean(factor * space.log_pdf(point, x)))
    batches = zip(np.split(x, 20), np.split(ratio - ratio.mean(), 20), strict=True)
    terms = np.array([[mean_score(a, x, own), mean_score(b, x, -1)] for x, own in batches])
    assert (np.abs(found - terms.mean(axis=0)) < 4 * stats.sem(terms)).all()
    shift = np.log(5) / sigma**2
    expected = space.pack([-shift * np.eye(3), shift / 5 * np.eye(3)], [0, -3 * shift**2 * sigma])
    assert_close(kl_gradients(space, a, scaled), expected, 1e-13)


class Inverse(gw.Warping):
    def scales(self, sigma):
        return 1 / sigma, 1 / sigma[:, None]


class Laplace(gw.LocationScaleFamily):
    _draw = None

    def _log_kernel(self, squares, sigma):
        return -np.sqrt(squares) / sigma

    def _log_normalizer(self, sigma):
        return np.log(2 * sigma)

    def _kernel_slopes(self, squares, sigma):
        return 1 / (np.sqrt(squares) * sigma), np.sqrt(squares) / sigma**2 - 1 / sigma

    def _fit(self, samples, weights):
        x = samples[:, :, 0]
        median = np.quantile(x, 0.5, axis=1, weights=weights, method="inverted_cdf")
        return np.column_stack([median, (weights * np.abs(x - median[:, None])).sum(axis=1)])


@pytest.fixture(params=["density", "subclass"])
def laplace(request):
    return density("laplace") if request.param == "density" else Laplace(Euclidean(1), Inverse())


PAIRS = [(0, 2), (1, 1), (0.01, 1.01), (1e4, 1e-3), (3, 1e5)]


@pytest.mark.parametrize(("gap", "sigma"), PAIRS)
def test_divergences_with_a_cusp(laplace, gap, sigma):
    def closed_form(a, b):
        gap = b[0] - a[0]
        return anp.log(b[1] / a[1]) + (a[1] * anp.exp(-gap / a[1]) + gap) / b[1]

    a, b = np.array([[0.0, 1], [gap, sigma]])
    assert_close(kl_gradients(laplace, a, b), grad(closed_form, (0, 1))(a, b), 1e-9)
    assert_allclose(grad(laplace.entropy)(b), [0, 1 / sigma], rtol=1e-9)
    assert_allclose(grad(laplace.log_normalizer)(b[1]), 1 / sigma, rtol=1e-11)


@pytest.mark.parametrize("name", ["cauchy", "opaque"])
@pytest.mark.parametrize(("gap", "sigma"), PAIRS)
def test_divergences_with_heavy_tails(name, gap, sigma):
    def closed_form(a, b):
        return anp.log1p(anp.sum((a - b) ** 2) / (4 * a[1] * b[1]))

    a, b = np.array([[0.0, 1], [gap, sigma]])
    assert_close(kl_gradients(density(name), a, b), grad(closed_form, (0, 1))(a, b), 1e-9)


def test_divergences_with_a_bounded_support():
    def pull(power):
        def term(x):
            u = (x - 0.5) / 1.6
            return 15 / 16 * (1 - x * x) ** 2 * 4 * u / (1 - u * u) / 1.6 * x**power

        return float(mp.quad(term, [-1, 0, 1]))

    space, ends = density("biweight"), np.array([[0, 1], [0.5, 1.6]])
    expected = [[pull(0), pull(1) - 1], [-pull(0), (1 - pull(1) + pull(0) / 2) / 1.6]]
    assert_close(kl_gradients(space, *ends), expected, 1e-9)
    assert_allclose(grad(space.entropy)(ends[1]), [0, 1 / 1.6], rtol=1e-9)
    with pytest.raises(ValueError, match="an infinite kl_divergence has no derivative"):
        kl_gradients(space, *ends[::-1])


@pytest.mark.parametrize("other", [[0.6, 0.8, 0], [1, 0, 0], [-1, 0, 0]])
def test_divergences_on_the_sphere(other):
    def natural(a, b):
        return vmf.kl_divergence(vmf.pack(a[:3], a[3]), vmf.pack(b[:3], b[3]))

    vmf, (a, b) = build("vmf"), np.array([[1, 0, 0, 2], [*other, 50]], float)
    assert_close(kl_gradients(density("sphere"), a, b), grad(natural, (0, 1))(a, b), 1e-9)


def test_fits_of_a_density_match_those_of_its_model(rng):
    vmf, gaussians = build("vmf"), build("gaussian_hyperboloid")
    weights, covector = rng.uniform(1, 2, (2, 9)), rng.normal(size=(2, 4))

    def polar(*own):
        direction, kappa = vmf.unpack(vmf.maximum_likelihood_fit(*own))
        return anp.sum(covector * anp.concatenate([direction, kappa[:, None]], axis=1))

    x, y = vmf.sample([0, 3, 4], 9, 0), gaussians.sample([1, 0, 0, 0.8], 9, 0)
    # A sample at the mean of the others leaves it there, and one of no weight is ignored.
    x[0] = vmf.unpack(vmf.maximum_likelihood_fit(x[1:], weights[0, 1:]))[0]
    y[0], weights[1, 3] = gaussians.maximum_likelihood_fit(y[1:], weights[0, 1:])[:3], 0
    for name, samples, expected in (
        ("sphere", x, grad(polar, (0, 1))(x, weights)),
        ("hyperbolic", y, fit_gradients(gaussians, y, weights, covector)),
    ):
        found = fit_gradients(density(name), samples, weights, covector)
        for own, other in zip(found, expected, strict=True):
            assert_close(own, other, 1e-8)


@pytest.mark.parametrize("name", ["cauchy", "opaque"])
@pytest.mark.parametrize(("unit", "middle"), [(1, 0), (1e-9, 1e-5), (1e9, 1e-4), (1, 0.01)])
def test_fit_of_three_cauchy_samples(name, unit, middle):
    def closed_form(samples):
        # Ferguson's solution of the likelihood equations.
        x, y, z = samples[:, 0]
        squares = (x - y) ** 2 + (y - z) ** 2 + (z - x) ** 2
        location = x * (y - z) ** 2 + y * (z - x) ** 2 + z * (x - y) ** 2
        return (location + 2 * 3**0.5 * (y - x) * (z - y) * (z - x)) / squares

    samples = unit * np.array([[-1.0], [middle], [1]])
    found = fit_gradients(density(name), samples, np.ones(3), np.array([1, 2]))[0]
    assert_close(found, grad(closed_form)(samples), 1e-8)


def test_a_median_moves_with_its_sample(laplace):
    def closed_form(x, w):
        return x[1, 0] + 2 * anp.sum(w * anp.abs(x[:, 0] - x[1, 0])) / anp.sum(w)

    samples, weights = np.array([[0.0], [1], [3], [7]]), np.array([1, 3, 1, 1.5])
    found = fit_gradients(laplace, samples, weights, np.array([1, 2]))
    for own, other in zip(found, grad(closed_form, (0, 1))(samples, weights), strict=True):
        assert_close(own, other, 1e-8)
    for ties in [0, 1, 1, 7], [0, 1, 3, 7]:
        with pytest.raises(ValueError, match="the fit has no derivative"):
            fit_gradients(laplace, np.c_[ties], np.ones(4), np.array([1, 2]))


@pytest.mark.parametrize(("name", "first"), [("laplace2", 1), ("laplace2", 9), ("biweight", 1)])
def test_fits_against_differences(name, first, rng):
    space = density(name)
    samples, moves = rng.normal(size=(2, 6, space.dim - 1))
    weights, changes = np.r_[first, np.ones(5)], rng.normal(size=6)
    by_samples, by_weights = fit_gradients(space, samples, weights, np.ones(space.dim))
    expected = slope(
        lambda t: space.maximum_likelihood_fit(samples + t * moves, weights + t * changes).sum(),
        5e-3,
    )
    assert_allclose(np.sum(by_samples * moves) + by_weights @ changes, expected, rtol=1e-6)


def test_an_ignored_sample_may_lie_outside_the_support():
    space, samples = density("biweight"), np.c_[[0.0, 1, 3, 100]]
    found = fit_gradients(space, samples, [1, 1, 1, 0], np.ones(2))
    for own, other in zip(found, fit_gradients(space, samples[:3], [1, 1, 1], 1), strict=True):
        assert_allclose(own[:3], other, rtol=1e-8)


def test_samples_on_a_plateau_do_not_move_the_location():
    found = fit_gradients(density("plateau"), np.c_[[-1, 0, 0.2, 1]], np.ones(4), np.array([1, 0]))
    assert_close(found[0][:, 0], [0.5, 0, 0, 0.5], 1e-8)


@pytest.mark.parametrize(
    ("name", "samples", "cause"),
    [("kinked", [-1, -0.2, 0.1, 1], "kink|not smooth"), ("power", [-1, 0, 1], "cusp")],
)
def test_a_fit_that_is_not_smooth_is_refused(name, samples, cause):
    with pytest.raises(ValueError, match=f"the fit has no derivative: .*({cause})"):
        fit_gradients(density(name), np.c_[samples], np.ones(len(samples)), np.ones(2))
