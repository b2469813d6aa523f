"""Entropies, Kullback–Leibler divergences, and the Hellinger and Wasserstein distances."""

import mpmath as mp
import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.poincare_ball import PoincareBall
from geomstats.geometry.spd_matrices import SPDMatrices
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import geomstats_warped as gw
from geomstats_warped.numerics.gaussian import spd_shift
from geomstats_warped.numerics.gaussian.spd import SPDFactor
from geomstats_warped.numerics.normal import bounds
from tests.catalog import Gaussians, build


def test_against_samples(family):
    a, b = family.random_point(2)
    own, other = family.log_pdf([a, b], family.sample(a, 20_000, random_state=0))
    for found, terms in ((family.kl_divergence(a, b), own - other), (family.entropy(a), -own)):
        assert abs(found - terms.mean()) < 4 * stats.sem(terms)


def test_near_points_give_half_the_squared_distance(family):
    a = family.random_point()
    b = family.metric.exp(1e-7 * family.metric.random_unit_tangent_vec(a, 3), a)
    assert_allclose(family.kl_divergence(a, b), family.metric.squared_dist(a, b) / 2, rtol=1e-6)


def test_batches_and_equal_points(family):
    points = family.random_point(3)
    table = family.kl_divergence(points[:, None], points)
    assert_array_equal(np.sign(table), 1 - np.eye(3))
    assert_allclose(table[2, 1], family.kl_divergence(points[2].tolist(), points[1]), rtol=1e-12)
    assert family.kl_divergence(points[:0], points[0]).shape == family.entropy(points[:0]).shape
    points[1] = np.nan
    with pytest.raises(ValueError, match=r"point_b\[1\]: contains NaN"):
        family.kl_divergence(points[0], points)


@pytest.mark.parametrize("n", [2, 3, 768])
@pytest.mark.parametrize("kappa", [1e-9, 2, 500, 4e11])
@mp.workdps(90)
def test_von_mises_fisher(n, kappa, rng):
    def law(point):
        k, order = mp.norm(point), mp.mpf(n) / 2 - 1
        bessel = mp.besseli(order, k)
        psi = (order + 1) * mp.log(2 * mp.pi) + mp.log(bessel) - order * mp.log(k)
        return psi, mp.besseli(order + 1, k) / bessel / k * point

    space, (unit, turn) = gw.VonMisesFisherDistributions(n), rng.normal(size=(2, n)) / np.sqrt(n)
    a = kappa * unit / np.linalg.norm(unit)
    others = [a + 1e-11 * kappa * turn, a * (1 + 1e-9), 1.9 * a, 2.1 * a, -a, 1e-6 * a, 30 * turn]
    psi, mean = law(exact := mp.matrix(a))
    expected = [law(b)[0] - psi - mp.fdot(mean, b - exact) for b in map(mp.matrix, others)]
    assert_allclose(space.kl_divergence(a, others), np.array(expected, float), rtol=1e-11)
    assert_allclose(space.entropy(a), float(psi - mp.fdot(mean, exact)), rtol=1e-12)
    assert_allclose(space.expectation(a), np.array(list(mean), float), rtol=1e-13)
    assert_allclose(
        space.kl_divergence(a, 0 * a), space.entropy(0 * a) - space.entropy(a), 1e-11, 1e-11
    )


@pytest.mark.parametrize(("dim", "sigma", "gap"), [(2, 0.7, 1.5), (3, 2.0, 6.0)])
def test_hyperbolic_gaussians(dim, sigma, gap):
    space = Gaussians(PoincareBall(dim))
    a, b = space.pack(np.outer([0, np.tanh(gap / 2)], np.eye(dim)[0]), [sigma, 0.9])
    log_za, log_zb = space.log_normalizer([sigma, 0.9])

    def term(angle, r):
        d = np.arccosh(np.cosh(r) * np.cosh(gap) - np.sinh(r) * np.sinh(gap) * np.cos(angle))
        own, other = -0.5 * (r / sigma) ** 2 - log_za, -0.5 * (d / 0.9) ** 2 - log_zb
        area = 2 * (np.pi * np.sin(angle)) ** (dim - 2) * np.sinh(r) ** (dim - 1)
        return np.exp(own) * (own - other) * area

    expected = integrate.dblquad(term, 0, 14 * sigma, 0, np.pi, epsrel=1e-10)[0]
    assert_allclose(space.kl_divergence(a, b), expected, rtol=1e-9)


@pytest.mark.parametrize(("sigma", "spread"), [(0.5, 1.0), (2.0, 4.0)])
@np.errstate(divide="ignore")
def test_monte_carlo_meets_its_error_where_quadrature_exists(sigma, spread):
    space, logs = build("gaussian_spd"), np.array([spread, -spread])
    a, b, near = space.pack([np.diag(np.exp(t * logs)) for t in (0, 1, 1e-6)], sigma)
    exact = space.kl_divergence(a, b) / (1e12 * space.kl_divergence(a, near))
    assert_allclose(spd_shift.over_second_order(SPDFactor(2), sigma, logs), exact, rtol=3e-3)


def test_gaussians_on_larger_matrices():
    space = Gaussians(SPDMatrices(3))
    mean = space.unpack(space.random_point())[0]
    a, b, scaled = space.pack([mean, np.diag([9, 1, 0.1]), 5 * mean], 1.5)
    terms = np.subtract(*space.log_pdf([a, b], space.sample(a, 100_000, random_state=1)))
    found = space.kl_divergence(a, [scaled, a, b])
    assert abs(found[2] - terms.mean()) < 4 * stats.sem(terms)
    assert_allclose(found[:2], [3 * np.log(5) ** 2 / 4.5, 0], rtol=1e-13)
    assert found[2] == space.kl_divergence(a, b)
    near = space.metric.exp(1e-4 * space.metric.random_unit_tangent_vec(a), a)
    assert_allclose(space.kl_divergence(a, near), 0.5e-8, rtol=1e-3)


def test_a_density_on_the_sphere():
    space = gw.LocationScaleDistributions(
        Hypersphere(2), lambda r, s: -2 * s * np.sin(r / 2) ** 2, (0.1, 100)
    )
    units, kappas = np.array([[1, 0, 0], [0.6, 0.8, 0], [-1, 0, 0]]), np.array([2, 50, 0.5])
    own, vmf = space.pack(units, kappas), build("vmf")
    points = vmf.pack(units, kappas)
    expected = vmf.kl_divergence(points[:, None], points)
    assert_allclose(space.kl_divergence(own[:, None], own), expected, rtol=1e-10)
    assert_allclose(space.entropy(own), vmf.entropy(points), rtol=1e-10)


class Inverse(gw.Warping):
    def scales(self, sigma):
        return 1 / sigma, 1 / sigma[:, None]


def subclass(base, kernel, log_normalizer):
    class Own(gw.LocationScaleFamily):
        _kernel_slopes = _draw = _fit = None
        _log_kernel, _log_normalizer = staticmethod(kernel), staticmethod(log_normalizer)

    return Own(base, Inverse())


def test_subclasses_with_a_cusp_or_heavy_tails():
    laplace = subclass(Euclidean(1), lambda q, s: -np.sqrt(q) / s, lambda s: np.log(2 * s))
    cauchy = subclass(Euclidean(1), lambda q, s: -np.log1p(q / s**2), lambda s: np.log(np.pi * s))
    gap, s = np.array([0, 1, 0.01, 1e6]), np.array([2, 1, 1.01, 1e-3])
    b = np.column_stack([gap, s])
    expected = np.log(s) + (np.exp(-gap) + gap) / s - 1
    assert_allclose(laplace.kl_divergence([0, 1], b), expected, rtol=1e-9)
    expected = np.log1p(((1 - s) ** 2 + gap**2) / (4 * s))
    assert_allclose(cauchy.kl_divergence([0, 1], b), expected, rtol=1e-9)
    assert_allclose(cauchy.entropy(b), stats.cauchy(gap, s).entropy(), rtol=1e-11)
    with pytest.raises(NotImplementedError, match="constant curvature"):
        subclass(SPDMatrices(2), np.multiply, np.log).entropy([1, 0, 0, 1, 1])


def test_a_divergent_integral_is_refused():
    # Cauchy's law below σ = 2, and a normal one above.
    space = subclass(
        Euclidean(1),
        lambda q, s: np.where(s < 2, -np.log1p(q), -q),
        lambda s: np.log(np.pi) / np.where(s < 2, 1, 2),
    )
    with pytest.raises(gw.ConvergenceError, match=r"\[1\]: the quadrature did not converge"):
        space.kl_divergence([0, 1], [[1, 1], [0, 3]])


def test_bounded_supports():
    space = subclass(
        Euclidean(1), lambda q, s: 2 * np.log(1 - q / s**2), lambda s: np.log(16 / 15 * s)
    )
    assert np.isposinf(space.kl_divergence([0, 1], [[1e-9, 1], [0, 1 - 1e-9], [5, 2]])).all()
    for gap, s in [(1, 2), (0.01, 1.02), (1e-3, 1.002)]:

        def term(x, gap=gap, s=s):
            ratio = (1 - x * x) / (1 - ((x - gap) / s) ** 2)
            return 15 / 16 * (1 - x * x) ** 2 * (2 * mp.log(ratio) + mp.log(s))

        with mp.workdps(30):
            expected = float(mp.quad(term, [-1 + 1e-12, 0, 1 - 1e-12]))
        assert_allclose(space.kl_divergence([0, 1], [gap, s]), expected, rtol=1e-8)


@pytest.mark.parametrize("decades", [0, 8])
@pytest.mark.parametrize("step", [1, 1e-3, 1e-7, 1e-13])
@mp.workdps(120)
def test_pairs_of_normals(step, decades, rng):
    space, units = build("normal4"), 10.0 ** (decades * np.array([-1, 1, 0, 0.5]))
    rows = rng.normal(size=(4, 7))
    moments = [units[:, None] * x for x in (rows, rows + step * rng.normal(size=rows.shape))]
    a, b = (space.pack(x[:, 0] / 9, x[:, 1:] @ x[:, 1:].T) for x in moments)
    (u, A), (v, B) = (map(mp.matrix, space.unpack(point)) for point in (a, b))

    def trace(matrix):
        return sum(matrix[i, i] for i in range(4))

    def mahalanobis(cov):
        return mp.fdot(u - v, cov**-1 * (u - v))

    root = mp.cholesky(A)
    bures = trace(A + B) - 2 * sum(map(mp.sqrt, mp.eigsy(root.T * B * root)[0]))
    overlap = mp.root(mp.det(A * B) / mp.det((A + B) / 2) ** 2, 4) / mp.exp(mahalanobis(A + B) / 4)
    expected = {
        gw.normal.wasserstein_dist: mp.sqrt(mp.norm(u - v) ** 2 + bures),
        gw.normal.hellinger_dist: mp.sqrt(1 - overlap),
        gw.normal.jeffreys_divergence: (
            (trace(A**-1 * B + B**-1 * A) + mahalanobis(A) + mahalanobis(B)) / 2 - 4
        ),
    }
    for function, value in expected.items():
        assert_allclose(function(a, [b, a]), [float(value), 0], rtol=1e-11)
    assert_allclose(space.entropy(a), float(mp.log(mp.det(2 * mp.pi * mp.e * A)) / 2), rtol=1e-13)


@pytest.mark.parametrize("n", [2, 12])
def test_both_bounds_from_one_compression(n):
    space = gw.MultivariateNormalDistributions(n)
    a, b = space.random_point(5), space.random_point(5)
    lower, upper = bounds.lower_and_upper(*map(space._geometry.prepare, (a, b))).T
    uppers = gw.normal.fiber_bound, gw.normal.upper_bound_1, gw.normal.upper_bound_3
    assert_allclose(lower, gw.normal.calvo_oller_bound(a, b), rtol=1e-13)
    assert_allclose(upper, np.min([bound(a, b) for bound in uppers], axis=0), rtol=1e-13)


def test_a_log_density_that_underflows_gives_no_infinite_divergence():
    space = gw.LocationScaleDistributions(
        Euclidean(1), lambda r, sigma: np.log(np.exp(-((r / sigma) ** 2) / 2))
    )
    assert_allclose(space.kl_divergence([0, 3], [0, 1]), 4 - np.log(3), rtol=1e-9)
    with pytest.raises(gw.OutOfRangeError, match=r"\[1\].*underflows"):
        space.kl_divergence([[0, 3], [0, 10]], [0, 1])
