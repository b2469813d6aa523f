import pickle

import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.poincare_ball import PoincareBall
from geomstats.geometry.product_manifold import ProductManifold
from geomstats.geometry.spd_matrices import SPDLogEuclideanMetric, SPDMatrices
from geomstats.learning.frechet_mean import FrechetMean
from numpy.testing import assert_allclose
from scipy import stats

import geomstats_warped as gw
from geomstats_warped.numerics.gaussian import spd_sampling
from tests.catalog import reference

Gaussians = gw.RiemannianGaussianDistributions


def psi_derivatives(space, sigma):
    """Return ψ′, ψ″ and ψ‴."""
    cumulants = space._warping.cumulants(np.array([float(sigma)]))
    return cumulants[1:, :, 0].sum(axis=1) * sigma ** np.array([2, 4, 6])


@pytest.mark.parametrize("row", reference("spd") + reference("hyperbolic"))
def test_reference_normalisers(row):
    space = Gaussians(SPDMatrices(row["n"]) if "n" in row else Hyperboloid(row["d"]))
    sigma = row["sigma"]
    assert_allclose(space.log_normalizer(sigma), row["logZ"], rtol=1e-10)
    assert_allclose(psi_derivatives(space, sigma), [row[f"psi{k}"] for k in (1, 2, 3)], rtol=1e-10)
    assert_allclose(space.metric.warping(sigma)[0] ** 2, row["psi2"] / sigma**6, rtol=1e-10)


@pytest.mark.parametrize("row", reference("gaussian_dist"), ids=lambda row: row["space"])
def test_reference_distances(row):
    size, dists = int(row["space"].strip("SPDH^()")), row["fibre_dists"]
    if len(dists) == 2:
        space, start = Gaussians(SPDMatrices(size)), np.eye(size)
        end = np.diag(
            np.exp(dists[0] / np.sqrt(size) + dists[1] * (start[0] - start[1]) / np.sqrt(2))
        )
    else:
        space, (start, side) = Gaussians(Hyperboloid(size)), np.eye(2, size + 1)
        end = np.cosh(dists[0]) * start + np.sinh(dists[0]) * side
    rtol = 1e-8 if row["dist"] < 1e-5 else 1e-10
    sigmas = np.array([row["sigma1"], row["sigma2"]], float)
    solved = space._geometry.profile.length(sigmas, sigmas[::-1], np.array([dists] * 2, float))
    assert_allclose(solved, row["dist"], rtol=rtol)
    if max(dists) <= 10:
        points = space.pack([start, end], sigmas)
        assert_allclose(space.metric.dist(points, points[::-1]), row["dist"], rtol=rtol)
        assert_allclose(
            space.metric.norm(space.metric.log(points[::-1], points), points),
            row["dist"],
            rtol=rtol,
        )


def test_known_values():
    assert_allclose(Gaussians(Hyperboloid(40)).log_normalizer(1), 718.634059, atol=1e-6)
    assert_allclose(psi_derivatives(Gaussians(SPDMatrices(2)), 1)[0], 3.3441717, atol=1e-7)
    assert_allclose(Gaussians(SPDMatrices(1)).log_normalizer(2), np.log(2 * np.sqrt(2 * np.pi)))


@pytest.mark.parametrize(
    ("base", "sigma", "method"),
    [
        (SPDMatrices(2), 1.0, "_narrow"),
        (SPDMatrices(10), 0.4, "_narrow"),
        (SPDMatrices(3), 2.2, "_wide"),
        (SPDMatrices(10), 1.0, "_chains"),
        (SPDMatrices(24), 0.6, "_chains"),
        (Hyperboloid(2), 1.0, None),
        (PoincareBall(40), 0.2, None),
    ],
)
def test_samplers_match_the_cumulants(base, sigma, method, monkeypatch):
    for other in {"_narrow", "_wide", "_chains"} - {method}:
        monkeypatch.setattr(spd_sampling, other, None)
    space, count = Gaussians(base), 1500 if method == "_chains" else 10_000
    mean = space.unpack(space.random_point())[0]
    squares = base.metric.squared_dist(mean, space.sample(space.pack(mean, sigma), count, 0))
    first, second, _ = psi_derivatives(space, sigma)
    assert abs(squares.mean() - first) < 4 * np.sqrt(second / count)
    spread = (squares - first) ** 2
    assert abs(spread.mean() - second) < 4 * spread.std() / np.sqrt(count)


def test_a_draw_beyond_float64_raises():
    for base, sigma in (SPDMatrices(10), 30), (SPDMatrices(64), 2), (Hyperboloid(5), 30):
        space = Gaussians(base)
        with pytest.raises(gw.OutOfRangeError, match="float64"):
            space.sample(space.pack(space.unpack(space.random_point())[0], sigma), 5, 0)


@pytest.mark.parametrize(
    "base", [SPDMatrices(2), SPDMatrices(12), Hyperboloid(2), Hyperboloid(200)]
)
def test_curvature_is_negative(base):
    space = Gaussians(base)
    points = space.pack(space.unpack(space.random_point())[0], np.geomspace(1e-3, 30, 100))
    u, v, up = (
        space.random_tangent_vec(points),
        space.random_tangent_vec(points),
        np.eye(*space.shape)[-1],
    )
    assert np.all(space.metric.sectional_curvature(u, v, points) < 0)
    assert np.all(space.metric.sectional_curvature(u, up, points) < 0)
    assert np.all(space._geometry.profile.jets(points[:, -1])[2] < 0)


@pytest.mark.parametrize(
    "base",
    [
        SPDMatrices(3),
        SPDMatrices(128),
        Hyperboloid(3),
        [Hyperboloid(60), Euclidean(1), SPDMatrices(5)],
    ],
)
def test_the_solver_covers_all_scales(base, rng):
    profile = Gaussians(base)._geometry.profile
    a, b = 10 ** rng.uniform(-3, np.log10(30), (2, 300))
    dists = 10 ** rng.uniform(-7, 1.5, (300, profile.n_parts))
    with np.errstate(all="ignore"):
        link = profile.connect(a, b, dists)
        assert_allclose(profile.length(b, a, dists), link.length, rtol=1e-11)
        shot = profile.shoot(a, link, None)
    assert_allclose(shot.sigma, b, rtol=1e-7)
    assert_allclose(shot.travel, dists, rtol=1e-7)


def test_flat_base_gives_isotropic_normals():
    """Both spaces run the same closed form, so each is compared with the textbook's."""
    closed = gw.IsotropicNormalDistributions(3)
    a, b = 1e6 * closed.random_point(20, 3), 1e6 * closed.random_point(20, 3)
    # The metric (dμ² + 6 dσ²)/σ² is 6 times Poincaré's, in the coordinates (μ/√6, σ).
    chord = np.sum((a - b) ** 2 / [6, 6, 6, 1], axis=1)
    dist = np.sqrt(6) * np.arccosh(1 + chord / (2 * a[:, 3] * b[:, 3]))
    log_pdf = stats.norm.logpdf(b[:, :3], a[:, None, :3], a[:, None, 3:]).sum(axis=2)
    for space in (Gaussians([Euclidean(1), Euclidean(2)]), closed):
        assert_allclose(space.metric.dist(a, b), dist, rtol=1e-12)
        assert_allclose(space.log_pdf(a, b[:, :3]), log_pdf, rtol=1e-12)


def test_product_manifold_is_a_list_of_factors():
    factors = [Hyperboloid(2), Hyperboloid(2)]
    listed, stacked = Gaussians(factors), Gaussians(ProductManifold(factors, point_ndim=2))
    a, b = listed.random_point(2)
    assert pickle.loads(pickle.dumps(stacked)).metric.dist(a, b) == listed.metric.dist(a, b)
    assert stacked.sample(a, 4).shape == (4, 2, 3)


def test_generalised_mahalanobis_distance():
    n, sigma, base = 3, 0.8, SPDMatrices(3)
    x, y = base.random_point(4), base.random_point(4)
    log_dets = np.linalg.slogdet(y)[1] - np.linalg.slogdet(x)[1]
    shape = base.metric.squared_dist(x, y) - log_dets**2 / n
    psi_2 = psi_derivatives(Gaussians(base), sigma)[0] - sigma**2
    expected = np.sqrt(
        log_dets**2 / (n * sigma**2) + 2 * psi_2 / ((n * n + n - 2) * sigma**4) * shape
    )
    assert_allclose(Gaussians(base).metric.mahalanobis_dist(x, y, sigma), expected)
    space = SPDMatrices(n).equip_with_metric(gw.GeneralizedMahalanobisMetric, sigma=sigma)
    assert_allclose(space.metric.dist(x, y), expected)
    assert_allclose(space.metric.norm(space.metric.log(y, x), x), expected)
    assert_allclose(space.metric.log(y, x), base.metric.log(y, x), atol=1e-12)
    assert (
        base.metric.dist(FrechetMean(space).fit(x).estimate_, FrechetMean(base).fit(x).estimate_)
        < 0.05
    )


def test_other_base_spaces_are_refused():
    for base in (
        Hypersphere(2),
        SPDMatrices(2).equip_with_metric(SPDLogEuclideanMetric),
        SPDMatrices(129),
    ):
        with pytest.raises(ValueError, match="base_space"):
            Gaussians(base)


def test_the_fit_measures_a_flat_base_space_with_its_own_metric():
    space = gw.RiemannianGaussianDistributions(gw.FixedCovarianceNormalDistributions([[4.0]]))
    assert_allclose(space.maximum_likelihood_fit([[1], [13]]), [7, 3])
