import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import geomstats_warped as gw
from tests.catalog import reference

Laws = gw.VonMisesFisherDistributions


@pytest.mark.parametrize("row", reference("vmf"), ids=lambda r: f"{r['n']}-{r['eta']}")
def test_reference_metric(row):
    space, kappa, (x, y, *rest) = Laws(row["n"]), row["eta"], np.eye(3, row["n"])
    metric, point = space.metric, kappa * x
    assert_allclose(-space.log_pdf(point, y), row["psi"], rtol=1e-12)
    assert_allclose(metric.squared_norm(x, point), row["psi2"], rtol=1e-12)
    assert_allclose(metric.squared_norm(kappa * y, point), row["beta2"], rtol=1e-12)
    assert_allclose(metric.sectional_curvature(x, y, point), row["K_r"], rtol=1e-12)
    if row["n"] > 2:
        assert_allclose(metric.sectional_curvature(y, rest[0], point), row["K_s"], rtol=1e-12)


@pytest.mark.parametrize("row", reference("vmf_dist"), ids=lambda r: f"{r['n']}-{r['dist']:.3g}")
def test_reference_distances(row):
    metric, (x, y) = Laws(row["n"]).metric, np.eye(2, row["n"])
    a, b = row["eta1"] * x, row["eta2"] * (np.cos(row["angle"]) * x + np.sin(row["angle"]) * y)
    rtol = 1e-8 if row["dist"] < 1e-5 else 1e-10
    assert_allclose(metric.dist([a, b], [b, a]), row["dist"], rtol=rtol)
    assert_allclose(metric.norm(metric.log([b, a], [a, b]), [a, b]), row["dist"], rtol=rtol)


@pytest.mark.parametrize("n", range(2, 9))
def test_limits_of_the_curvature(n):
    axes = np.eye(n)
    found = Laws(n).metric.sectional_curvature(np.delete(axes, 1, 0), axes[1], 1e10 * axes[0])
    assert_allclose(found, -1 / (2 * (n - 1)), rtol=1e-8)


@pytest.mark.parametrize(
    ("n", "kappa", "value"),
    [
        (768, 50, 1507.09696814),
        (500, 10, 851.54817214),
        (3, 1e10, 21.1879738635),
        (3, 0, -2.531024247),
    ],
)
def test_log_density_at_the_mode(n, kappa, value):
    mode = np.ones(n) / np.sqrt(n)
    assert_allclose(Laws(n).log_pdf(kappa * mode, mode), value, rtol=1e-10)


def test_the_origin_is_an_ordinary_point():
    metric, origin, point = Laws(3).metric, np.zeros(3), np.array([3.0, -4, 12])
    radius = metric.vertical_distance(13)
    assert_allclose(
        metric.dist([origin, point, point], [point, origin, -point]),
        [radius, radius, 2 * radius],
        1e-12,
    )
    assert_allclose(metric.log(point, origin), point / 13 * radius * np.sqrt(3), rtol=1e-12)
    assert_allclose(metric.exp(metric.log(point, origin), origin), point, rtol=1e-11)
    inward = metric.log(origin, point)
    assert_allclose(metric.exp([inward, 2 * inward], point), [origin, -point], atol=1e-10)
    assert_allclose(metric.geodesic(point, -point)([0.5, 1]), [origin, -point], atol=1e-9)
    vector = np.array([1.0, 2, 3])
    assert_allclose(metric.parallel_transport(vector, point, 2 * inward), vector, atol=1e-10)
    assert_allclose(
        metric.dist(1e-30 * point, 1e-30 * vector),
        1e-30 * np.linalg.norm(point - vector) / np.sqrt(3),
    )
    assert metric.sectional_curvature(point, vector, origin) == 0


@pytest.mark.parametrize("n", [2, 3, 50, 4096])
def test_all_concentrations_and_angles(n, rng):
    space, (x, y) = Laws(n), np.eye(2, n)
    angle = np.r_[np.pi - 10 ** rng.uniform(-15, 0, 60), 10 ** rng.uniform(-12, 0.4, 140)][:, None]
    a = space.pack(x, 10 ** rng.uniform(-10, 10, 200))
    b = space.pack(np.cos(angle) * x + np.sin(angle) * y, 10 ** rng.uniform(-10, 10, 200))
    length, velocity = space.metric.dist(a, b), space.metric.log(b, a)
    assert_allclose(space.metric.dist(b, a), length, rtol=1e-11)
    middle = space.metric.exp(velocity / 2, a)
    assert_allclose(space.metric.dist(middle, b), length / 2, rtol=1e-10)


@pytest.mark.parametrize(("n", "kappa"), [(2, 0.5), (3, 1e10), (128, 100), (768, 500)])
def test_fit_recovers_the_concentration(n, kappa):
    space = Laws(n)
    point = space.pack(np.eye(n)[1], kappa)
    fitted = space.maximum_likelihood_fit(space.sample(point, 5000, random_state=0))
    assert_allclose(space.unpack(fitted)[1], kappa, rtol=0.1)


def test_against_scipy():
    space, law = Laws(5), stats.vonmises_fisher(np.eye(5)[2], 7.0)
    theirs = law.rvs(4000, random_state=0)
    point = space.pack(law.mu, law.kappa)
    assert_allclose(space.log_pdf(point, theirs), law.logpdf(theirs), atol=1e-12)
    assert_allclose(
        space.maximum_likelihood_fit(theirs),
        np.multiply(*stats.vonmises_fisher.fit(theirs)),
        atol=1e-7,
    )
    for ours, other in zip(space.sample(point, 4000, random_state=0).T, theirs.T, strict=True):
        assert stats.ks_2samp(ours, other).pvalue > 1e-3
    assert stats.kstest(Laws(3).sample([0, 0, 0], 4000, 0)[:, 0], "uniform", (-1, 2)).pvalue > 1e-3


def test_refusals():
    space = Laws(3)
    with pytest.raises(ValueError, match=r"x\[1\]: is not a unit vector"):
        space.log_pdf([0, 0, 1], [[1, 0, 0], [1, 1, 0]])
    with pytest.raises(gw.OutOfRangeError, match=r"kappa\[1\]: the concentration"):
        space.pack([1, 0, 0], [1, -1])
    with pytest.raises(gw.OutOfRangeError):
        space.metric.exp([1e4, 0, 0], [1, 0, 0])
    assert not space.maximum_likelihood_fit([[1, 0, 0], [-1, 0, 0]]).any()


def test_normaliser_and_bounds():
    space, kappa = Laws(3), np.array([1e-3, 1, 300])
    assert space.scale_bounds == (0, 1e12)
    assert_allclose(space.log_normalizer(kappa), np.log(4 * np.pi * np.sinh(kappa) / kappa))
    assert_allclose(space.log_normalizer(0), np.log(4 * np.pi))


@pytest.mark.parametrize("angle", [1e-3, 2, np.pi - 1e-9, np.pi])
def test_a_long_geodesic_meets_both_ends(angle):
    space = Laws(3)
    a, b = space.pack([[1, 0, 0], [np.cos(angle), np.sin(angle), 0]], [1e11, 1e9])
    path = space.metric.geodesic(a, b)(np.linspace(0, 1, 6))
    assert_allclose(path[[0, -1]], [a, b], rtol=1e-13)
    assert_allclose(space.metric.dist(path[1:], path[:-1]), space.metric.dist(a, b) / 5, rtol=1e-9)
    carried = space.metric.parallel_transport(space.metric.log(b, a), a, end_point=b)
    assert space.metric.norm(carried + space.metric.log(a, b), b) < 1e-8


def test_a_long_geodesic_continues_through_the_origin():
    point = np.array([0, 1e4, 0])
    path = Laws(3).metric.geodesic(np.zeros(3), point)([-1, 0, 1])
    assert_allclose(path, [-point, 0 * point, point], atol=1e-7)
    assert not path[1].any()
