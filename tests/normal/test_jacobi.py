"""The derivatives of exp and log, against differences of a matrix exponential in mpmath."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.geometry import NO_DERIVATIVE
from geomstats_warped.numerics.normal.geometry import NormalGeometry
from geomstats_warped.numerics.rows import take

exact = np.vectorize(mp.mpf, otypes=[object])


@pytest.fixture(autouse=True)
def _digits():
    with mp.workdps(120):
        yield


def apply(function, matrix):
    return np.array(function(mp.matrix(matrix.tolist())).tolist())


def join(vector, matrix):
    return np.concatenate([vector, np.ravel(matrix)])


def split(row):
    n = int(len(row) ** 0.5)
    return row[:n], row[n:].reshape(n, n)


def diagonal(mean, std):
    return join(mean, np.diag(std) ** 2).astype(float)


def exact_exp(point, velocity):
    (mean, cov), (u, V) = split(point), split(velocity)
    n, factor = len(u), apply(mp.cholesky, cov)
    inverse, A = apply(mp.inverse, factor), exact(np.zeros((2 * n + 1, 2 * n + 1)))
    x, B = inverse @ u, inverse @ V @ inverse.T
    A[:n, :n], A[n + 1 :, n + 1 :] = -B, B
    A[n, :n], A[:n, n], A[n, n + 1 :], A[n + 1 :, n] = x, x, -x, -x
    whole = apply(mp.expm, A)
    scaled = factor @ apply(mp.inverse, whole[:n, :n])
    return join(mean + scaled @ whole[:n, n], scaled @ factor.T)


def frames(point):
    """Return an orthonormal basis at a point, and its dual."""
    factor = apply(mp.cholesky, split(point)[1])

    def basis(axes, weight):
        vectors = [join(axis, 0 * axes) for axis in axes]
        for i, j in zip(*np.tril_indices(len(axes)), strict=True):
            product = np.outer(axes[i], axes[j]) * weight / mp.sqrt(2 if i == j else 1)
            vectors.append(join(0 * axes[0], product + product.T))
        return np.array(vectors)

    return basis(factor.T, 1), basis(apply(mp.inverse, factor), 0.5)


def jacobians(point, velocity):
    """Return exp, and its derivatives along the basis by the velocity and by the start."""
    step, end = mp.eps**0.4, exact_exp(point, velocity)
    (v, V), precision = split(velocity), apply(mp.inverse, split(point)[1])
    by_velocity, by_start = [], []
    for move in frames(point)[0] * step:
        u, U = split(move)
        half = (U @ precision @ V - np.outer(u, v)) / 2
        parallel = velocity + join((U @ precision @ v + V @ precision @ u) / 2, half + half.T)
        by_velocity.append((exact_exp(point, velocity + move) - end) / step)
        by_start.append((exact_exp(point + move, parallel) - end) / step)
    return end, np.array(by_velocity), np.array(by_start)


def error(found, expected):
    return float(max(abs(found - expected)) / max(abs(expected)))


def geometry_of(point):
    geometry = NormalGeometry(len(split(point)[0]))
    return geometry, geometry.prepare(point[None])


def direction(point, rng):
    geometry, state = geometry_of(point)
    coordinates = rng.normal(size=(1, geometry.dim))
    return geometry.unwhiten(state, coordinates / np.linalg.norm(coordinates))[0]


@mp.workdps(250)
def exp_error(point, velocity, covector):
    geometry, state = geometry_of(point)
    found = geometry.exp_pullback(state, velocity[None], covector[None])
    dual, expected = frames(exact(point))[1], jacobians(exact(point), exact(velocity))[1:]
    return max(error(dual @ a[0], b @ covector) for a, b in zip(found, expected, strict=True))


def log_error(start, end, vector):
    geometry, state = geometry_of(start)
    velocity, pull = geometry.log_pullback(state, geometry.prepare(end[None]))
    assert_array_equal(velocity, geometry.log(state, geometry.prepare(end[None])))
    by_start, by_end = pull(vector[None])
    start, end, velocity = exact(start), exact(end), exact(velocity[0])
    (basis, dual), (end_basis, end_dual) = frames(start), frames(end)
    for _ in range(8):
        reached, J, K = jacobians(start, velocity)
        inverse, miss = apply(mp.inverse, end_dual @ J.T), end_dual @ (end - reached)
        if max(abs(miss)) < 1e-16:
            expected = dual @ vector @ inverse
            return max(
                error(end_basis @ by_end[0], expected),
                error(dual @ by_start[0], -expected @ end_dual @ K.T),
            )
        velocity = velocity + inverse @ miss @ basis
    raise AssertionError("the velocity is not close to a geodesic")


@pytest.mark.parametrize(("n", "length"), [(1, 100), (2, 0), (2, 15), (2, 40), (3, 1)])
def test_exp(n, length, rng):
    point = NormalGeometry(n).random(1, 1.0)[0]
    velocity = length * direction(point, rng)
    assert exp_error(point, velocity, rng.normal(size=len(point))) < 1e-12


@pytest.mark.parametrize("x", [0.0, 1e-30, 1e-9, 30.0])
@pytest.mark.parametrize("rate", [-85.0, 85.0])
def test_exp_keeps_each_component_of_a_gradient_that_is_far_below_the_largest(x, rate):
    point, velocity = np.array([0.0, 1.0]), np.array([x, rate])
    (geometry, state), covector = geometry_of(point), np.array([0.0, 1.0])
    found = geometry.exp_pullback(state, velocity[None], covector[None])[0][0]
    with mp.workdps(320):
        expected = (jacobians(exact(point), exact(velocity))[1] @ covector).astype(float)
    assert_allclose(found / [1, 2**0.5], expected, rtol=1e-12, atol=1e-70 * abs(expected[1]))


def test_exp_along_a_geodesic_whose_axes_turn_back_one_after_another(rng):
    # On the way, the covariance is far nearer to singular than at either end.
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    velocity = join([1.0, -0.6, 0.4], axes * [57.0, 56.0, 54.5] @ axes.T)
    velocity[3:] = (split(velocity)[1] + split(velocity)[1].T).ravel() / 2
    point = diagonal(np.zeros(3), np.ones(3))
    assert exp_error(point, velocity, rng.normal(size=12)) < 2e-11


def test_exp_with_repeated_angles(rng):
    velocity = join(np.zeros(3), np.diag([9.0, 9.0, -9.0]))
    assert exp_error(diagonal(np.zeros(3), np.ones(3)), velocity, rng.normal(size=12)) < 1e-12


def test_exp_names_the_row_that_is_too_long():
    geometry = NormalGeometry(1)
    with pytest.raises(RowError) as caught:
        geometry.exp_pullback(
            geometry.prepare(np.ones((2, 2))), np.array([[1, 1], [1, 1e4]]), np.ones((2, 2))
        )
    assert (caught.value.row, caught.value.kind) == (1, OutOfRangeError)


@pytest.mark.parametrize(
    ("mean", "std", "tolerance"),
    [
        ([0, 0], [1, 1], 1e-15),
        ([1e-9, 0], [1, 1], 1e-14),
        ([0.5, -1, 0.2], [0.6, 1.5, 1.5], 1e-13),
        ([0, 0], [1e5, 1e5], 1e-13),
        ([1e9], [1e-3], 1e-12),
        ([1e6, 0], [1, 1], 1e-12),
        ([3e4, 2], [1e2, 1e-5], 1e-9),
        ([160000, 1200], [60000, 25], 1e-9),
    ],
)
def test_log(mean, std, tolerance, rng):
    start = diagonal(np.zeros(len(mean)), np.ones(len(mean)))
    assert log_error(start, diagonal(mean, std), direction(start, rng)) < tolerance


@pytest.mark.parametrize("angle", [10.4, 10.6])
@pytest.mark.parametrize(
    ("x", "B"),
    [
        ([0.05, -0.03], [[1, 0.02], [0.02, 0.95]]),
        ([0.05, -0.03], [[-1, 0.02], [0.02, -0.95]]),
        ([1, 0.5], [[0.1, 0], [0, -0.2]]),
    ],
)
def test_log_on_both_sides_of_the_longest_geodesic_that_is_not_cut(x, B, angle, rng):
    x, B, start = np.array(x), np.array(B), diagonal([0, 0], [1, 1])
    velocity = join(x, B) * angle / np.linalg.eigvalsh(B @ B + 2 * np.outer(x, x))[-1] ** 0.5
    end = exact_exp(exact(start), exact(velocity)).astype(float)
    assert log_error(start, end, direction(start, rng)) < 1e-11


def test_log_between_nearly_singular_covariances(rng):
    start, end = join([0, 0], [[1, 0.9999], [0.9999, 1]]), join([1, 2], [[1, -2], [-2, 4.001]])
    assert log_error(start, end, direction(start, rng)) < 1e-9


def test_log_refuses_conjugate_and_unstable_pairs():
    geometry, origin = NormalGeometry(2), diagonal([0, 0], [1, 1])
    variances = np.diag([28.99756113295103, 2.47432789329884e-4])
    conjugate = join([209.00731593816948, 3.539619139629616], variances)
    start = geometry.prepare(np.array([origin, origin]))
    with pytest.raises(RowError) as caught:
        geometry.log_pullback(start, geometry.prepare(np.array([origin, conjugate])))
    assert (caught.value.row, caught.value.cause) == (1, NO_DERIVATIVE)
    in_a_valley = diagonal(np.exp([21.5, 13.34]), np.exp([-8.02, 17.75]))
    with pytest.raises(RowError) as caught:
        geometry.log_pullback(start, geometry.prepare(np.array([in_a_valley, origin])))
    assert (caught.value.row, caught.value.kind) == (0, ConvergenceError)


@pytest.mark.parametrize(("n", "bound"), [(5, 3.0), (12, 2.0), (40, 1.0)])
def test_the_derivatives_of_exp_and_log_undo_each_other(n, bound, rng):
    geometry = NormalGeometry(n)
    start, end = (geometry.prepare(geometry.random(3, bound)) for _ in range(2))
    coordinates = rng.normal(size=(3, geometry.dim))
    velocity, pull = geometry.log_pullback(start, end)
    by_start, by_end = pull(geometry.unwhiten(start, coordinates))
    back, rest = geometry.exp_pullback(start, velocity, by_end)
    assert_allclose(geometry.whiten(start, back), coordinates, atol=1e-8, rtol=0)
    assert_allclose(geometry.whiten(start, rest + by_start), 0, atol=1e-8)


def gradients(geometry, start, end, vectors):
    start = geometry.prepare(start)
    velocity, pull = geometry.log_pullback(start, geometry.prepare(end))
    by_start, by_end = pull(vectors)
    return np.array([by_start, by_end, *geometry.exp_pullback(start, velocity, by_end)])


def test_units_offsets_and_the_size_of_the_vector_do_not_matter(rng):
    geometry, scales = NormalGeometry(3), 2.0 ** np.array([-40, 0, 30])
    start, end = (np.round(geometry.random(8, 2.0) * 4096) / 4096 for _ in range(2))
    vectors = geometry.unwhiten(geometry.prepare(start), rng.normal(size=(8, 9)))
    units, offset = join(scales, np.outer(scales, scales)), join(np.full(3, 1e12), np.zeros(9))
    moved = (start + offset) * units, (end + offset) * units, vectors * units * 1e200
    found = gradients(geometry, *moved) / np.array([units, 1 / units, units, units])[:, None]
    assert_allclose(found / 1e200, gradients(geometry, start, end, vectors), rtol=1e-12)


def test_a_row_does_not_depend_on_its_batch(rng):
    geometry = NormalGeometry(3)
    start, end = (np.vstack([geometry.random(4, b) for b in (6, 0.5, 3)]) for _ in range(2))
    rows = start, end, geometry.unwhiten(geometry.prepare(start), rng.normal(size=(12, 9)))
    rows[2][5] = 0
    alone = np.hstack([gradients(geometry, *take(rows, slice(i, i + 1))) for i in range(12)])
    assert_allclose(gradients(geometry, *rows), alone, rtol=1e-13, equal_nan=False)
