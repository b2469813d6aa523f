import itertools

import mpmath
import numpy as np
import pytest
from geomstats.geometry.hpd_matrices import HPDMatrices
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import geomstats_warped as gw
from geomstats_warped.numerics.fibers.hpd import HPD
from geomstats_warped.numerics.gaussian import hpd_sampling, hpd_shift
from geomstats_warped.numerics.gaussian.hpd import HPDFactor
from geomstats_warped.numerics.gaussian.hyperbolic import HyperbolicFactor
from geomstats_warped.numerics.matrices import realification
from tests.catalog import Gaussians
from tests.models.test_gradients import kl_gradients, slope


def cumulants(n, sigma):
    return HPDFactor(n).cumulants(np.array([float(sigma)]))[:, :, 0].sum(axis=1)


def largest_sigma(n):
    return 0.999 * np.sqrt(hpd_sampling.MAX_LOG_CONDITION / (2 * n - 2))


def assert_mean(values, expected):
    error = 4 * values.std(axis=0) / np.sqrt(len(values))
    assert np.all(np.abs(values.mean(axis=0) - expected) < error)


@pytest.mark.parametrize("n", [2, 5, 128])
@pytest.mark.parametrize("sigma", [1e-9, 1e-4, 0.1, 1.41, 1.42, 6, 1e3])
@mpmath.workdps(40)
def test_cumulants_match_mpmath(n, sigma):
    def psi(t):
        """Return log Z at η = −1/2σ² + t/σ²."""
        v = mpmath.mpf(sigma) ** 2 / (1 - 2 * t)
        terms = ((n - k) * mpmath.log(-mpmath.expm1(-k * v) / k) for k in range(1, n))
        flat = n * n * mpmath.log(2 * mpmath.pi) / 2 + n * mpmath.log(v) / 2
        return flat + v * n * (n * n - 1) / 6 + mpmath.fsum(terms)

    assert_allclose(cumulants(n, sigma), np.array([*mpmath.diffs(psi, 0, 3)], float), rtol=1e-14)


@pytest.mark.parametrize(("n", "sigma"), [(2, 1.5), (3, 0.8), (4, 0.3)])
def test_the_normaliser_integrates_the_volume(n, sigma):
    z, weights = special.roots_hermitenorm(24 if n == 4 else 50)
    r = sigma * np.array(np.meshgrid(*[z] * n, indexing="ij"))
    mass = np.prod(np.meshgrid(*[sigma * weights] * n, indexing="ij"), axis=0)
    for a, b in itertools.combinations(r, 2):
        mass *= (2 * np.sinh((a - b) / 2)) ** 2
    # The volume of the flags of ℂⁿ, over the n! orders of the eigenvalues.
    flags = (2 * np.pi) ** (n * (n - 1) / 2) / special.factorial(np.arange(n + 1)).prod()
    assert_allclose(cumulants(n, sigma)[0], np.log(flags * mass.sum()), rtol=1e-13)


@np.errstate(all="ignore")
def test_two_rows_are_a_line_times_hyperbolic_space():
    sigma, space = np.geomspace(1e-3, 30, 7), HyperbolicFactor(3)
    expected = space.cumulants(sigma / 2**0.5)[:, 0]
    expected[0] += 1.5 * np.log(2)
    assert_allclose(HPDFactor(2).cumulants(sigma)[:, 1], expected, rtol=1e-11)

    gap, geometry = np.geomspace(20, 0.01, 7), HPD(2)
    ends = np.exp(np.outer(gap, [0.5, -0.5]) + 0.3)[:, None] * np.eye(2)
    rows = realification.to_pairs([np.tile(np.eye(2), (7, 1, 1)), ends]).reshape(2, 7, -1)
    a, b = map(geometry.prepare, rows)
    expected = 2 * 0.3**2 + 2 * space.excess_at(gap**2 / 4, sigma / 2**0.5)
    assert_allclose(HPDFactor(2).excess(geometry, a, b, sigma), expected, rtol=1e-10)


@pytest.mark.parametrize("n", [2, 3, 16, 128])
@pytest.mark.parametrize("share", [1e-9, 0.03, 0.3, 1.0])
def test_the_envelope_holds_orthonormal_functions(n, share):
    sigma, fine = np.array([share * largest_sigma(n)]), 24
    (width,), (heights,) = hpd_sampling.envelope(n, sigma)
    r = width * (np.arange(fine * len(heights)) / fine - len(heights) / 2)
    phi = np.array([*hpd_sampling.functions(n, sigma, r)])
    assert_allclose(
        phi @ phi.T * width / (fine * (2 * np.pi) ** 0.5 * sigma), np.eye(n), atol=1e-11
    )
    filled = (phi**2).sum(axis=0).reshape(-1, fine) / heights[:, None]
    assert filled.max() < 1.001 / hpd_sampling.MARGIN
    assert filled.mean(axis=1) @ heights > 0.65 * heights.sum()


@pytest.mark.parametrize(
    ("n", "sigmas", "count"),
    [(2, [1e-9, 1, 8], 8000), (3, [0.3, 2], 8000), (10, [1e-6, 0.5, 1.3], 1000), (64, [0.4], 60)],
)
@np.errstate(all="ignore")
def test_draws_match_the_cumulants(n, sigmas, count):
    sigma = np.tile(sigmas, count)
    draws = HPDFactor(n).draw(sigma, np.random.default_rng(0)) / sigma[:, None]
    squares = (draws**2).sum(axis=1).reshape(count, -1)
    _, first, second, _ = HPDFactor(n).cumulants(np.array(sigmas)).sum(axis=1)
    assert_mean(squares, first)
    assert_mean((squares - first) ** 2, second)
    assert stats.kstest(draws[:, :: n + 1].sum(axis=1) / n**0.5, "norm").pvalue > 1e-3


def test_draws_are_unitarily_invariant():
    n, sigma, rng = 3, 1.2, np.random.default_rng(1)
    draws = HPDFactor(n).draw(np.full(10_000, sigma), rng) / sigma
    shape, along = (cumulants(n, sigma)[1] - 1) / (n * n - 1), np.eye(n).ravel() / n**0.5
    expected = shape * np.eye(n * n) + (1 - shape) * np.outer(along, along)
    assert_mean(draws[:, :, None] * draws[:, None], expected)
    top = np.linalg.eigh(realification.from_coordinates(draws, n))[1][:, :, -1]
    overlap = np.abs(top @ np.array([1, 1j, 1 + 1j]) / 2) ** 2
    assert stats.kstest(overlap, stats.beta(1, n - 1).cdf).pvalue > 1e-3


def surplus_by_determinant(logs, drift):
    """Return the surplus from the spherical function, in the working precision of mpmath."""
    n, b = len(logs), [mpmath.mpf(x) for x in logs]
    b = [x - mpmath.fsum(b) / n for x in b]
    powers = mpmath.matrix([[mpmath.exp(x * j) for j in range(n)] for x in b])
    inverse = powers**-1
    return 2 * mpmath.fsum(
        mpmath.mpf(drift[j])
        * (
            mpmath.fsum(inverse[j, i] * b[i] * powers[i, j] for i in range(n))
            - mpmath.fsum(mpmath.mpf(1) / (j - k) for k in range(n) if k != j)
        )
        for j in range(n)
    )


@pytest.mark.parametrize("n", [2, 3, 12])
@pytest.mark.parametrize("span", [1e-9, 0.99, 1.01, 40])
@pytest.mark.parametrize("sigma", [1e-6, 1.0, 1e3])
@mpmath.workdps(300)
def test_the_surplus_matches_mpmath(n, span, sigma):
    logs = span * np.linspace(1, 0, n) ** 2
    drift, step = HPDFactor(n)._drifts(np.array([sigma]))[0], mpmath.mpf(10) ** -50
    expected = surplus_by_determinant(logs, drift[0])
    assert_allclose(hpd_shift.surplus(logs[None], drift), float(expected), rtol=1e-12)
    moved = surplus_by_determinant([logs[0] + step, *logs[1:]], drift[0])
    found = hpd_shift.surplus_gradient(logs[None], drift)[0, 0]
    assert_allclose(found, float((moved - expected) / step), rtol=1e-12)


@pytest.mark.parametrize("n", [3, 128])
def test_near_means_give_the_fisher_information(n):
    factor, sigma = HPDFactor(n), np.array([0.7])
    logs = 1e-8 * np.linspace(1, -1, n)[None] ** 3
    found = 1 + hpd_shift.surplus(logs, factor._drifts(sigma)[0]) / (logs**2).sum()
    assert_allclose(found, factor.cumulants(sigma)[1, 1] / (n * n - 1), rtol=1e-12)


def test_a_row_does_not_depend_on_its_batch():
    logs = np.outer([0, 0.5, 3, 500], [1, 0.2, 0.2, -1])
    drift = HPDFactor(4)._drifts(np.array([1, 0.1, 2, 5]))[0]
    for function in hpd_shift.surplus, hpd_shift.surplus_gradient:
        alone = [function(b[None], m[None])[0] for b, m in zip(logs, drift, strict=True)]
        assert_array_equal(function(logs, drift), alone)


MEAN = np.array([[2, 1j, 0.3], [-1j, 1, 0.2 - 0.1j], [0.3, 0.2 + 0.1j, 3]])
OTHER = np.array([[9, 1 + 1j, 0], [1 - 1j, 1, 0.1j], [0, -0.1j, 0.2]])


def test_the_family_agrees_with_its_samples():
    space = Gaussians(HPDMatrices(3))
    a, b = space.pack([MEAN, OTHER], [1.1, 0.9])
    x = space.sample(a, 20_000, random_state=0)
    own, other = space.log_pdf([a, b], x)
    assert_mean(-own, space.entropy(a))
    assert_mean(own - other, space.kl_divergence(a, b))

    fit = space.maximum_likelihood_fit(x)
    assert len(x) * space.metric.squared_dist(a, fit) < stats.chi2(space.dim).isf(1e-3)

    for end in space.pack([OTHER, 2 * MEAN, MEAN], [1.1, 1.1, 2]):
        move = 1e-6 * (end - a)
        score = np.subtract(*space.log_pdf([a + move, a - move], x)) / 2
        assert_mean(score**2, space.metric.squared_norm(move, a))


@pytest.mark.parametrize("other", [OTHER, 3 * MEAN, MEAN + 0.01 * OTHER])
def test_gradients_of_the_divergence(other):
    space = Gaussians(HPDMatrices(3))
    ends = space.pack([MEAN, other], [1.1, 0.9])
    found, steps = kl_gradients(space, *ends), np.diff(space.pack([MEAN, OTHER.conj()], 1), axis=0)
    for end, step in itertools.product((0, 1), (steps[0], np.eye(*space.shape)[-1])):
        move = np.outer(np.eye(2)[end], step)
        expected = slope(lambda t, move=move: space.kl_divergence(*ends + t * move), 2e-4)
        assert_allclose(found[end] @ step, expected, rtol=1e-9)


def test_limits():
    assert_allclose(Gaussians(HPDMatrices(1)).log_normalizer(2), np.log(2 * np.sqrt(2 * np.pi)))
    with pytest.raises(ValueError, match="128"):
        Gaussians(HPDMatrices(129))
    space = Gaussians(HPDMatrices(3))
    for sigma in 5, 30:
        with pytest.raises(gw.OutOfRangeError, match="float64"):
            space.sample(space.pack(MEAN, sigma), 5, 0)


@pytest.mark.parametrize("n", [2, 3, 8])
@pytest.mark.parametrize("length", [1, 10, 20])
def test_the_ends_of_a_long_geodesic_are_its_length_apart(n, length):
    space = Gaussians(HPDMatrices(n))
    metric, start = space.metric, space.random_point(100)
    start[:, -1] *= 0.3
    end = metric.exp(length * metric.random_unit_tangent_vec(start), start)
    assert_allclose(metric.dist([start, end], [end, start]), length, rtol=1e-11)


def test_the_divergence_has_the_same_gradient_by_either_mean_in_opposite_units():
    """At equal σ it is symmetric in the means."""
    space, units = Gaussians(HPDMatrices(3)), np.array([1e-6, 1e6, 1.0])
    means, scales = space.unpack(space.random_point(2))[0], np.outer(units, units)
    a, b = space.pack([means[0] * scales, means[1] / scales], 0.5)
    by_second, by_first = kl_gradients(space, a, b)[1], kl_gradients(space, b, a)[0]
    found, expected = (space.unpack(gradient)[0] / scales for gradient in (by_second, by_first))
    assert_allclose(found, expected, atol=1e-9 * np.abs(expected).max())
