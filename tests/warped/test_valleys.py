"""Warpings with valleys, where geodesics compete and linger."""

import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad

import geomstats_warped as gw
from studies import shortest_warped as study
from tests.catalog import inverse, one, reference

LINE = Euclidean(1)
BETAS = {
    "2 + sin(r) + r/20": lambda r: 2 + np.sin(r) + r / 20,
    "2 + sin(r)": lambda r: 2 + np.sin(r),
    "1.5 + sin(3*r) + r/20": lambda r: 1.5 + np.sin(3 * r) + r / 20,
}
WAVY = {name: gw.WarpedManifold(LINE, one, beta).metric for name, beta in BETAS.items()}


@pytest.mark.parametrize("row", reference("warped_valleys"), ids=lambda row: f"{row['dist']:.4g}")
def test_reference_distances(row):
    metric, a, b = WAVY[row["beta"]], [0, row["sigma_a"]], [row["fiber_dist"], row["sigma_b"]]
    assert_allclose(metric.dist([a, b], [b, a]), row["dist"], rtol=0, atol=1e-8)
    assert_allclose(metric.norm(metric.log(b, a), a), row["dist"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("shift", [5, 40, 1e3, 1e7])
def test_a_geodesic_that_lingers_meets_both_ends(shift):
    metric, a, b = WAVY["2 + sin(r)"], [0, 20], [shift, 20]
    times = np.linspace(0, 1, 9)
    path, length = metric.geodesic(a, b)(times), metric.dist(a, b)
    assert_allclose(path[[0, -1]], [a, b], rtol=1e-14)
    assert_allclose(metric.dist(path[:-1], path[1:]), length / 8, rtol=1e-9)
    carried = metric.parallel_transport(metric.log(b, a), a, end_point=b)
    assert_allclose(carried, -metric.log(a, b), rtol=1e-10)
    if shift > 100:
        assert_allclose(path[4], [shift / 2, 5.5 * np.pi], rtol=1e-12)


@pytest.mark.parametrize("shift", [1e-9, 1, 30, 500])
def test_the_geodesic_of_a_neck_is_that_of_the_hyperbolic_plane(shift):
    metric = gw.WarpedManifold(LINE, inverse, lambda s: np.cosh(np.log(s))).metric
    r, s, times = 1.5, np.array([-2, 0, 1.5, 3]), np.array([0.01, 0.3, 0.5, 0.8])
    a, b = [0, np.exp(r)], np.column_stack([np.full(4, shift), np.exp(s)])
    half = np.sinh((r - s) / 2) ** 2 + np.cosh(r) * np.cosh(s) * np.sinh(shift / 2) ** 2
    length = 2 * np.arcsinh(np.sqrt(half))[:, None]
    assert_allclose(metric.dist(a, b), length[:, 0], rtol=1e-12)
    early, late = (np.sinh(t * length) / np.sinh(length) for t in (1 - times, times))
    height = np.arcsinh(early * np.sinh(r) + late * np.sinh(s)[:, None])
    assert_allclose(np.log(metric.geodesic(a, b)(times)[..., 1]), height, atol=1e-10)


def test_times_past_the_ends_continue_the_geodesic():
    metric, a, b = WAVY["2 + sin(r)"], [0, 20], [1, 21]
    times = np.array([1.7, -0.4, 0.2, 0.9])
    followed = metric.exp(times[:, None] * metric.log(b, a), a)
    assert_allclose(metric.geodesic(a, b)(times), followed, rtol=1e-11)


def test_transport_to_an_end_agrees_with_transport_by_direction():
    warped = study.Warped(3, np.random.default_rng(3))
    metric, a = warped.metric, warped.points(20)
    velocity, vector = 0.3 * warped.headings(a), warped.headings(a)
    b = metric.exp(velocity, a)
    gap = metric.parallel_transport(vector, a, end_point=b)
    gap -= metric.parallel_transport(vector, a, velocity)
    assert metric.norm(gap, b).max() < 1e-10


def test_transport_turns_steadily_while_a_geodesic_waits():
    # At σ = 1 the potential of equal momenta has a peak, and each log β has slope ±¼.
    betas = [
        lambda s, k=k: (1 + k * np.tanh(np.log(s)) - np.tanh(np.log(s)) ** 2 / 9) ** -0.5
        for k in (0.5, -0.5)
    ]
    metric, shift = gw.WarpedManifold([LINE, LINE], inverse, betas).metric, 30.0
    angle = shift * np.sqrt(2) / 4
    carried = metric.parallel_transport([0, 0, 1], [0, 0, 1], end_point=[shift, shift, 1])
    expected = [np.sin(angle) / np.sqrt(2), -np.sin(angle) / np.sqrt(2), np.cos(angle)]
    assert_allclose(carried, expected, atol=1e-9)


def test_three_sphere_past_both_poles():
    space = gw.WarpedManifold([Hypersphere(1)] * 2, one, [np.sin, np.cos])
    u, v = 2.53, 2.21
    a, b = [1, 0, 1, 0, 0.2], [np.cos(u), np.sin(u), np.cos(v), np.sin(v), 1.4]
    assert_allclose(space.metric.dist(a, b), 1.833471203485, rtol=1e-12)


def test_three_sphere_on_random_pairs():
    assert study.three_sphere(30, np.random.default_rng(1)).max() < 1e-10


@pytest.mark.parametrize("n_fibers", [1, 2, 3])
@pytest.mark.parametrize("family", study.FAMILIES, ids=lambda family: family.__name__)
def test_a_slice_of_the_study(family, n_fibers):
    warped = study.Warped(n_fibers, np.random.default_rng([n_fibers, 1000]))
    assert family(warped, max(1, study.FAMILIES[family] // 4)).max() < study.WRONG


@pytest.mark.parametrize(("n_fibers", "seed"), [(2, 14), (2, 48), (3, 6), (3, 20)])
def test_geodesics_that_linger_in_several_valleys(n_fibers, seed):
    warped = study.Warped(n_fibers, np.random.default_rng([n_fibers, seed]))
    assert study.both_ends(warped, 20).max() < 1e-10


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (2.586182267277453, [89.34305298461497, 68.78549087741344, 7.567606388164548]),
        (4.788348857687648, [64.55108081174659, 85.87223583600647, 7.881970918947184]),
        (6.299100916200215, [31.57145816649969, 61.8955227176426, 6.587458054226629]),
    ],
)
def test_valleys_of_equal_depth(start, end):
    """The first two share their time among equal valleys. The last searches a flat end."""
    betas = [lambda r: 2 + np.cos(3 * r), lambda r: 2 + np.sin(3 * r)]
    bounded, free = (
        gw.WarpedManifold([LINE] * 2, one, betas, scale_range=limits).metric
        for limits in ((0, 12), None)
    )
    a, b = np.array([[0, 0, start]]), np.array([end])
    assert study.mismatch(bounded, a, b) < 1e-10
    assert_allclose(bounded.dist(a, b), free.dist(a, b), rtol=1e-11)


def test_both_halves_share_time_alike_among_equal_valleys():
    assert study.equal_valleys(3, 20, np.random.default_rng([3, 23])).max() < study.WRONG


def test_a_compact_bump_on_a_flat_floor():
    """Clairaut's integrals give the shift and the length, for a momentum of 0.6."""

    def beta(r):
        return 1 + 0.5 * np.maximum(1 - ((r - 100) / 3) ** 2, 0) ** 4

    def across(momentum, power):
        def rate(r):
            return (momentum / beta(r) ** 2) ** power / np.sqrt(1 - (momentum / beta(r)) ** 2)

        return quad(rate, 80, 125, points=[97, 103], epsabs=0, epsrel=1e-13)[0]

    metric = gw.WarpedManifold(LINE, one, beta).metric
    assert_allclose(metric.dist([0, 80], [across(0.6, 1), 125]), across(0.6, 0), rtol=1e-10)


@pytest.mark.parametrize("offset", 10.0 ** np.arange(-16, -5))
def test_ends_on_either_side_of_a_ridge(offset):
    sphere, angle = gw.WarpedManifold(Hypersphere(1), one, np.sin).metric, np.array([0.1, 2.907])
    a = [1, 0, np.pi / 2 - offset]
    b = np.column_stack([np.cos(angle), np.sin(angle), np.full(2, np.pi / 2 + offset)])
    assert_allclose(sphere.norm(sphere.log(b, a), a), angle, rtol=1e-9)


@pytest.mark.parametrize("beta", [lambda r: 2 + np.sin(3 * r), lambda r: 1 + r])
def test_a_path_along_the_edge_is_no_geodesic(beta):
    metric = gw.WarpedManifold(LINE, one, beta).metric
    for call in (metric.dist, metric.log):
        with pytest.raises(gw.OutOfRangeError, match="shortest path leaves"):
            call([0, 0.05], [0.9, 0.04])


def test_a_result_does_not_depend_on_its_batch():
    warped = study.Warped(2, np.random.default_rng(7))
    a, b = warped.points(12), warped.points(12, 30)
    alone = [warped.metric.log(end, start) for start, end in zip(a, b, strict=True)]
    assert_array_equal(warped.metric.log(b, a), alone)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_units_do_not_matter(unit):
    metric = gw.WarpedManifold(LINE, lambda r: unit, lambda r: 2 + np.sin(r) + r / 20).metric
    assert_allclose(metric.dist([0, 20], [60 * unit, 26]) / unit, 104.71144735, rtol=1e-10)
