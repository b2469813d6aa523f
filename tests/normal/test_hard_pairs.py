"""Pairs that are far apart, nearly singular, or in many dimensions."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import special_ortho_group

import geomstats_warped as gw
from tests.catalog import mapped, reference

Normals = gw.MultivariateNormalDistributions
PLANE = Normals(2)


def from_origin(mean, std):
    """Return the metric, N(0, I) and N(mean, diag(std²))."""
    space = Normals(len(mean))
    a, b = space.pack([np.zeros(len(mean)), mean], [np.eye(len(mean)), np.diag(std) ** 2])
    return space.metric, a, b


RIVALS = [
    *reference("normal_rivals"),
    {"mean": [160000, 1200], "std": [60000, 25], "dist": 22.871436209136},
]


@pytest.mark.parametrize("row", RIVALS, ids=lambda row: f"{row['dist']:.3f}")
def test_the_shortest_of_several_geodesics(row):
    metric, a, b = from_origin(row["mean"], row["std"])
    assert_allclose(metric.dist([a, b], [b, a]), row["dist"], rtol=1e-10)
    assert_allclose(metric.norm(metric.log([b, a], [a, b]), [a, b]), row["dist"], rtol=1e-10)


def projected_tensors(rng):
    space, turns = Normals(3), special_ortho_group.rvs(3, 120, random_state=rng)
    values = [2e-3, 3e-4, -5e-5] * rng.uniform(0.8, 1.2, (120, 3))
    matrices = turns * values[:, None] @ turns.mT
    return space, space.projection(space.pack(rng.integers(0, 19, (120, 3)), matrices))


def test_projected_tensors_have_a_table_of_distances(rng):
    space, points = projected_tensors(rng)
    table = space.metric.dist_pairwise(points)
    assert_allclose(space.metric.dist_pairwise(points[::-1])[::-1, ::-1], table, rtol=1e-9)
    assert np.all(table[:, None] <= (table[:, :, None] + table[None]) * (1 + 1e-9))


def test_a_pair_does_not_depend_on_its_batch_or_on_threads(rng):
    space, far = projected_tensors(rng)
    points = rng.permutation(np.vstack([far, space.random_point(120), space.random_point(120, 4)]))
    a, b = np.tile(points, (12, 1)), np.tile(np.roll(points, 1, axis=0), (12, 1))
    for operation in (space.metric.dist, space.metric.log):
        alone = np.array([operation(a[i], b[i]) for i in range(0, 360, 3)])
        for n_jobs in (1, 2):
            with joblib.parallel_config(n_jobs=n_jobs):
                assert_allclose(operation(a, b)[-360::3], alone, rtol=1e-13)


def test_sixteen_decades_of_scale():
    std = np.array([1e-8, 1e-3, 1e3, 1e8])
    metric, a, b = from_origin(10 * np.maximum(std, 1), std)
    there, back = metric.dist([a, b], [b, a])
    assert there < 49.7
    assert_allclose(there, back, rtol=1e-10)


FAR_ENDS = {
    "crossed needles": PLANE.pack([[0, 0], [1, 0.3]], [np.diag([1, 1e-14]), np.diag([1e-14, 1])]),
    "far means": PLANE.pack([[0, 0], [3e7, 0]], [np.eye(2), [[2, 0.5], [0.5, 1]]]),
    "rivals": PLANE.pack([[0, 0], [160000, 1200]], [np.eye(2), np.diag([60000, 25]) ** 2]),
}


@pytest.mark.parametrize("ends", FAR_ENDS.values(), ids=FAR_ENDS)
def test_a_long_geodesic_joins_its_ends_at_constant_speed(ends):
    (a, b), metric, times = ends, PLANE.metric, np.linspace(0, 1, 21)
    path, length = metric.geodesic(a, b)(times), metric.dist(a, b)
    assert_allclose(metric.dist(a, path), times * length, atol=1e-8 * length)
    assert_allclose(metric.dist(path, b), (1 - times) * length, atol=1e-8 * length)


@pytest.mark.parametrize("ends", FAR_ENDS.values(), ids=FAR_ENDS)
def test_transport_along_a_long_geodesic_arrives_at_its_end(ends):
    (a, b), metric = ends, PLANE.metric
    arrival = metric.parallel_transport(metric.log(b, a), a, end_point=b)
    assert metric.norm(arrival + metric.log(a, b), b) < 1e-8 * metric.dist(a, b)
    vector = metric.random_unit_tangent_vec(a)
    there = metric.parallel_transport(vector, a, end_point=b)
    assert_allclose(metric.norm(there, b), 1, rtol=1e-8)
    assert metric.norm(metric.parallel_transport(there, b, end_point=a) - vector, a) < 1e-8


def test_shrunk_fits_of_few_samples_in_many_dimensions(rng):
    n = 384
    space = Normals(n)
    axes = special_ortho_group.rvs(n, 2, random_state=rng) * np.arange(1, n + 1) ** -0.5
    samples = rng.normal(size=(2, 150, n)) @ axes.mT + 0.1 * rng.normal(size=(2, 1, n))
    a, b = space.maximum_likelihood_fit(samples, shrinkage=0.01)
    there, back = space.metric.dist([a, b], [b, a])
    assert_allclose(there, back, rtol=1e-10)
    lower, upper = space.metric.dist_bounds(a, b)
    assert lower < there < upper
    assert_allclose(space.metric.norm(space.metric.log(b, a), a), there, rtol=1e-10)


@pytest.mark.parametrize("n", [3, 12, 40])
def test_long_geodesics_in_any_dimension(n):
    space, times = Normals(n), np.array([-0.1, 0, 0.3, 0.5, 0.8, 1, 1.1])
    metric, middle = space.metric, space.random_point(3, 0.5)
    velocity = metric.random_unit_tangent_vec(middle) * np.array([[1], [4], [7]])
    a, b = metric.exp([-velocity, velocity], middle)
    expected = metric.geodesic(middle, initial_tangent_vec=velocity)(2 * times - 1)
    assert metric.dist(metric.geodesic(a, b)(times), expected).max() < 1e-8
    vector = metric.random_unit_tangent_vec(middle)
    at_a, at_b = metric.parallel_transport(vector, middle, [-velocity, velocity])
    assert metric.norm(metric.parallel_transport(at_a, a, end_point=b) - at_b, b).max() < 1e-8


def test_a_geodesic_keeps_no_view_of_its_ends():
    a, b = FAR_ENDS["rivals"].copy()
    path = PLANE.metric.geodesic(a, b)
    before = path(0.5)
    a[0] = b[0] = 7
    assert_allclose(path(0.5), before, rtol=0)


@pytest.mark.parametrize("n", [3, 20, 200])
@pytest.mark.parametrize("step", [1e-6, 1e-13])
def test_near_pairs_keep_their_digits(n, step):
    space = Normals(n)
    a = space.random_point()
    b = a + step * space.metric.random_unit_tangent_vec(a)
    # The chord is the velocity half-way, to third order.
    assert_allclose(space.metric.dist(a, b), space.metric.norm(b - a, (a + b) / 2), rtol=1e-10)
    assert space.metric.norm(space.metric.log(b, a) - (b - a), a) < (step + 1e-10) * step
    assert space.metric.dist(a, a) == 0
    assert not space.metric.log(a, a).any()


@pytest.mark.parametrize("n", [3, 20])
def test_the_velocity_to_a_far_mean_turns_with_the_pair(n, rng):
    metric, a, b = from_origin(1e7 * rng.normal(size=n), rng.uniform(0.5, 2, n))
    space, turn = Normals(n), special_ortho_group.rvs(n, random_state=rng)
    expected = mapped(space, metric.log(b, a), turn)
    assert_allclose(metric.log(mapped(space, b, turn), a), expected, atol=1e-10)


@pytest.mark.parametrize("n", [2, 40])
@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_extreme_units_change_nothing(n, unit):
    space = Normals(n)
    a, b = space.random_point(2)
    scaled = mapped(space, [a, b], unit * np.eye(n))
    assert_allclose(space.metric.dist(*scaled), space.metric.dist(a, b), rtol=1e-12)
