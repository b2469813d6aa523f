"""Circular complex normals, against their differential equations, mpmath and real normals."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.sparse import csr_array

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics import adjoint
from geomstats_warped.numerics.arithmetic import dot, norm
from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.matrices.realification import NOT_HERMITIAN
from geomstats_warped.numerics.normal import bounds, circular
from geomstats_warped.numerics.normal.circular import CircularGeometry
from geomstats_warped.numerics.normal.geometry import NormalGeometry
from geomstats_warped.numerics.rows import take
from studies import shortest_normals as study

TIMES = np.array([0.0, 0.2, 0.5, 0.7, 1.0])


@pytest.fixture(params=[1, 2, 3, 9])
def geometry(request):
    return CircularGeometry(request.param)


def noise(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def points(geometry, rng, count=4):
    roots = noise(rng, count, geometry.n, 2 * geometry.n + 1)
    rows = geometry.join(noise(rng, count, geometry.n), roots @ roots.conj().mT / roots.shape[2])
    return geometry.to_tangent(rows, rows)


def vectors(geometry, state, rng, length=1.0):
    coordinates = rng.normal(size=(len(state.mean), geometry.dim))
    return geometry.unwhiten(state, length * coordinates / norm(coordinates)[:, None])


def mapped(geometry, matrix, rows, shift=0.0):
    u, V = geometry.split(rows)
    return geometry.join(u @ matrix.T + shift, matrix @ V @ matrix.conj().T)


def assert_close(geometry, state, found, expected, tolerance):
    """Compare vectors by the metric, which no choice of units changes."""
    error, size = (norm(geometry.whiten(state, rows)) for rows in (found - expected, expected))
    assert (error <= tolerance * size).all(), max(error / size)


def slope(function, step=2e-3):
    """Differentiate at 0, to the sixth order."""
    weights = {1: 45, 2: -9, 3: 1}
    return sum(w * (function(k * step) - function(-k * step)) for k, w in weights.items()) / (
        60 * step
    )


def gamma(geometry, point, left, right):
    """Return the Christoffel symbols Γ(left, right)."""
    (u, U), (v, V) = geometry.split(left), geometry.split(right)
    u, v, precision = u[:, :, None], v[:, :, None], np.linalg.inv(geometry.split(point)[1])
    vector, matrix = U @ precision @ v + V @ precision @ u, u @ v.conj().mT - U @ precision @ V
    return geometry.join(-vector[:, :, 0], matrix + matrix.conj().mT) / 2


def integrate(geometry, point, velocity, vector):
    """Return the end of a geodesic and a parallel vector there."""

    def rates(_, state):
        rows = state.reshape(3, -1)
        return np.r_[rows[1], -gamma(geometry, rows[:1], rows[1:2], rows[1:]).ravel()]

    found = solve_ivp(
        rates, (0, 1), np.r_[point, velocity, vector], "DOP853", rtol=1e-13, atol=1e-14
    )
    return found.y[:, -1].reshape(3, -1)[::2]


def exact_exp(geometry, point, velocity, times):
    """Return points of one geodesic, by a matrix exponential in mpmath."""
    n, rows = geometry.n, []
    with mp.workdps(80):
        (mean, u), (cov, V) = (
            [mp.matrix(each.tolist()) for each in part]
            for part in geometry.split(np.array([point, velocity]))
        )
        factor, A = mp.cholesky(cov), mp.zeros(2 * n + 1)
        x, B = factor**-1 * u, factor**-1 * V * factor.H**-1
        A[:n, :n], A[n + 1 :, n + 1 :] = -B, B
        A[:n, n], A[n, :n], A[n + 1 :, n], A[n, n + 1 :] = x, x.H, -x, -x.H
        for time in times:
            whole = mp.expm(A * float(time))
            scaled = factor * whole[:n, :n] ** -1
            rows.append([*(mean + scaled * whole[:n, n]), *(scaled * factor.H)])
    return np.array(rows, complex).view(float)


def test_metric_is_the_fisher_information(geometry, rng):
    point = points(geometry, rng)
    state = geometry.prepare(point)
    a, b = geometry.to_tangent(rng.normal(size=(8, geometry.size)), point).reshape(2, 4, -1)
    (u, U), (v, V) = geometry.split(a), geometry.split(b)
    precision = np.linalg.inv(geometry.split(point)[1])
    expected = 2 * np.einsum("ri,rij,rj->r", u.conj(), precision, v).real
    expected += np.einsum("rij,rji->r", precision @ U, precision @ V).real
    assert_allclose(geometry.inner(state, a, b), expected, rtol=1e-11)
    assert_allclose(dot(geometry.flat(state, a), b), expected, rtol=1e-11)
    assert_close(geometry, state, geometry.sharp(state, geometry.flat(state, a)), a, 1e-13)
    assert_close(geometry, state, geometry.unwhiten(state, geometry.whiten(state, a)), a, 1e-13)
    assert geometry.whiten(state, a).shape == (4, geometry.dim)


def test_connection_and_curvature_follow_from_the_christoffel_symbols(geometry, rng):
    point = points(geometry, rng, 1)
    state = geometry.prepare(point)
    a, b, c = (vectors(geometry, state, rng) for _ in range(3))

    def second(x, y):
        change = slope(lambda t: gamma(geometry, point + t * x, y, c))
        return change + gamma(geometry, point, x, gamma(geometry, point, y, c))

    expected = geometry.inner(state, gamma(geometry, point, a, b), c)
    assert_allclose(dot(geometry.connection(state, b, c), a), expected, rtol=1e-11)
    assert_close(
        geometry, state, geometry.curvature(state, a, b, c), second(a, b) - second(b, a), 1e-9
    )


def test_matrices_that_are_not_hermitian_are_named(rng):
    geometry = CircularGeometry(2)
    point = geometry.random(3, 1.0)
    state = geometry.prepare(point)
    for fault in ([[0, 0.1j], [0.1j, 0]], [[0.1j, 0], [0, 0]]):
        bad = point.copy()
        geometry.split(bad)[1][1] += fault
        for check in (geometry.prepare, lambda rows: geometry.tangent(state, rows)):
            with pytest.raises(RowError) as caught:
                check(bad)
            assert (caught.value.row, caught.value.cause) == (1, NOT_HERMITIAN)
        assert geometry.contains(bad, 1e-6).tolist() == [True, False, True]
        assert geometry.is_tangent(bad, point, 1e-6).tolist() == [True, False, True]
        assert_allclose(geometry.project(bad), point, atol=1e-15)
        assert_allclose(geometry.to_tangent(bad, point), point, atol=1e-15)


@pytest.mark.parametrize("entry", [0, 4])
@pytest.mark.parametrize("size", [1e4, 1e200])
def test_geodesics_that_leave_float64_are_refused(entry, size):
    geometry, velocity = CircularGeometry(2), np.zeros((2, 12))
    state, velocity[1, entry] = geometry.prepare(geometry.random(2, 1.0)), size
    for method, more in (("exp", []), ("transport", [velocity]), ("exp_pullback", [velocity])):
        with np.errstate(all="ignore"), pytest.raises(RowError) as caught:
            getattr(geometry, method)(state, velocity, *more)
        assert (caught.value.row, caught.value.kind) == (1, OutOfRangeError)


@pytest.mark.parametrize("length", [0.5, 7.0])
def test_exp_log_and_transport_solve_their_equations(geometry, length, rng):
    point = points(geometry, rng, 2)
    start = geometry.prepare(point)
    velocity, vector = vectors(geometry, start, rng, length), vectors(geometry, start, rng)
    found = [integrate(geometry, *each) for each in zip(point, velocity, vector, strict=True)]
    reached, carried = np.swapaxes(found, 0, 1)
    end = geometry.prepare(reached)
    assert_close(geometry, end, geometry.exp(start, velocity), reached, 1e-10)
    assert_close(geometry, end, geometry.transport(start, velocity, vector), carried, 1e-10)
    assert_close(geometry, end, geometry.long_transport(start, end, vector), carried, 1e-10)
    assert_close(geometry, start, geometry.log(start, end), velocity, 1e-10)
    assert_allclose(geometry.squared_dist(start, end), length**2, rtol=1e-11)


#: The mean and the standard deviations of real normals, to be paired with N(0, I).
PAIRS = {
    "plain": ([1.0, -2.0, 0.5], [3.0, 1.5, 0.4]),
    "equal covariances": ([1.0, -2.0, 0.5], [1.0, 1.0, 1.0]),
    "repeated": ([1.0, -2.0, 0.5, 1.0], [2.0, 2.0, 2.0, 0.3]),
    "nearly repeated": ([1.0, -2.0, 0.5, 1.0], [2.0, 2 + 1e-14, 2 + 1e-8, 2.001]),
    "equal means": ([0.0, 0.0, 0.0], [2.0, 2.0, 0.1]),
    "some equal means": ([0.0, 4.0, 0.0], [2.0, 2.0, 0.1]),
    "far": ([300.0, 20.0, 2.0], [30.0, 1.0, 0.05]),
    "compressed": (np.linspace(-2, 3, 18), np.geomspace(0.2, 5, 6).repeat(3)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_affine_images_of_real_pairs_behave_as_those(name, rng):
    mean, std = map(np.array, PAIRS[name])
    n = len(mean)
    real, geometry = NormalGeometry(n), CircularGeometry(n)
    matrix = 10.0 ** rng.uniform(-30, 30, (n, 1)) * np.linalg.qr(noise(rng, n, n))[0]
    shift = matrix @ noise(rng, n)

    def image(rows, shift=0.0):
        return mapped(geometry, matrix, geometry.join(*real.split(rows)), shift)

    ends = real.join(np.array([0 * mean, mean]), np.array([np.eye(n), np.diag(std**2)]))
    a, b = real.prepare(ends[:1]), real.prepare(ends[1:])
    start, end = (geometry.prepare(image(row[None], shift)) for row in ends)
    vector = vectors(real, a, rng)
    assert_allclose(geometry.squared_dist(start, end), 2 * real.squared_dist(a, b), rtol=1e-11)
    assert_allclose(circular.calvo_oller(start, end), 2**0.5 * bounds.calvo_oller(a, b), rtol=1e-11)
    assert_close(geometry, start, geometry.log(start, end), image(real.log(a, b)), 1e-10)

    path = real.long_geodesic(a, b, TIMES)[0]
    found = geometry.long_geodesic(start, end, TIMES)[0]
    assert (
        geometry.squared_dist(*map(geometry.prepare, (found, image(path, shift)))) < 1e-18
    ).all()
    carried = geometry.long_transport(start, end, image(vector))
    assert_close(geometry, end, carried, image(real.long_transport(a, b, vector)), 1e-9)

    found, expected = geometry.dist_gradients(start, end)[1:], real.dist_gradients(a, b)[1:]
    for state, own, covector, other in zip((start, end), (a, b), found, expected, strict=True):
        gradient = geometry.sharp(state, covector)
        assert_close(geometry, state, gradient, image(real.sharp(own, other)), 1e-9)
    found = geometry.log_pullback(start, end)[1](image(vector))
    expected = real.log_pullback(a, b)[1](vector)
    assert_close(geometry, start, found[0], image(expected[0]), 1e-9)
    gradient = geometry.sharp(end, found[1])
    assert_close(geometry, end, gradient, image(real.sharp(b, expected[1])), 1e-8)


@pytest.mark.parametrize("length", [1e-7, 1e-13])
def test_near_pairs_keep_their_digits(geometry, length, rng):
    point = points(geometry, rng)
    start = geometry.prepare(point)
    other = point + vectors(geometry, start, rng, length)
    end, step = geometry.prepare(other), other - point
    velocity = step + gamma(geometry, point, step, step) / 2
    assert_close(geometry, start, geometry.log(start, end), velocity, 1e-12)
    squares = geometry.inner(start, velocity, velocity)
    assert_allclose(geometry.squared_dist(start, end), squares, rtol=1e-12)


@pytest.mark.parametrize("n", [2, 3])
def test_long_geodesics_match_mpmath(n, rng):
    """The geodesic passes N(0, I) halfway, so that float64 holds both ends well."""
    geometry = CircularGeometry(n)
    origin = geometry.join(np.zeros((1, n)), np.eye(n)[None])
    middle = geometry.prepare(origin)
    velocity, vector = vectors(geometry, middle, rng, 11.0), vectors(geometry, middle, rng)
    path = exact_exp(geometry, origin[0], velocity[0], 2 * TIMES - 1)
    start, end = geometry.prepare(path[:1]), geometry.prepare(path[-1:])
    assert_allclose(geometry.squared_dist(start, end), 22**2, rtol=1e-11)
    found = geometry.long_geodesic(start, end, TIMES)[0]
    assert (geometry.squared_dist(*map(geometry.prepare, (found, path))) < 1e-18).all()
    assert_close(geometry, end, geometry.exp(middle, velocity), path[-1:], 1e-10)
    first, last = (geometry.transport(middle, way * velocity, vector) for way in (-1, 1))
    assert_close(geometry, end, geometry.long_transport(start, end, first), last, 1e-9)


def test_ends_in_different_units_agree_both_ways(rng):
    geometry, units = CircularGeometry(3), np.diag([1e5, 1e-6, 1e5])
    a, b = points(geometry, rng), mapped(geometry, units, points(geometry, rng))
    start, end = geometry.prepare(a), geometry.prepare(b)
    forth, back = geometry.log(start, end), geometry.log(end, start)
    assert_close(geometry, end, geometry.long_transport(start, end, forth), -back, 1e-9)
    paths = geometry.long_geodesic(start, end, TIMES), geometry.long_geodesic(end, start, 1 - TIMES)
    states = (geometry.prepare(np.vstack(path)) for path in paths)
    assert (geometry.squared_dist(*states) < 1e-18).all()


@pytest.mark.parametrize("family", study.FAMILIES)
def test_no_distance_exceeds_a_geodesic_of_known_length(family):
    tally = study.survey(family, 3, 200, 0, is_complex=True)
    assert tally.misses == tally.refusals == 0


@pytest.mark.parametrize("length", [0.0, 1.0, 8.0])
def test_derivatives_match_differences(geometry, length, rng):
    point = points(geometry, rng)
    start = geometry.prepare(point)
    velocity = vectors(geometry, start, rng, length)
    other = geometry.exp(start, velocity)
    end = geometry.prepare(other)
    a, b = vectors(geometry, start, rng), vectors(geometry, end, rng)

    def check(function, gradients, moves, step=2e-3):
        for k, (gradient, move) in enumerate(zip(gradients, moves, strict=True)):
            expected = slope(
                lambda t, k=k, move=move: function(*np.eye(2)[k, :, None, None] * t * move), step
            )
            assert_allclose(dot(gradient, move), expected, rtol=1e-8, atol=1e-9)

    def ends(da, db):
        return geometry.prepare(point + da), geometry.prepare(other + db)

    covector = geometry.flat(end, vectors(geometry, end, rng))
    check(
        lambda dv, da: dot(covector, geometry.exp(geometry.prepare(point + da), velocity + dv)),
        adjoint.exp(geometry, start, velocity, covector),
        (a, vectors(geometry, start, rng)),
    )
    covector = geometry.flat(start, vectors(geometry, start, rng))
    check(
        lambda *moves: dot(covector, geometry.log(*ends(*moves))),
        adjoint.log(geometry, start, end, covector),
        (a, b),
    )
    squares, *gradients = geometry.dist_gradients(start, end)
    assert_allclose(squares, length**2, rtol=1e-11, atol=1e-26)
    # Over a shorter step, the rounding of a squared distance of 64 would pass the tolerance.
    check(lambda *moves: geometry.squared_dist(*ends(*moves)), gradients, (a, b), step=1e-2)
    if length:
        gradients = circular.calvo_oller_gradients(start, end)
        check(lambda *moves: circular.calvo_oller(*ends(*moves)), gradients, (a, b))


def test_equal_normals_give_zeros(geometry, rng):
    state = geometry.prepare(points(geometry, rng))
    for method in (geometry.squared_dist, geometry.log, circular.calvo_oller_gradients):
        assert not np.any(method(state, state))


def test_bounds_and_sketches_enclose_the_distance(geometry, rng):
    a, b, center = (geometry.prepare(points(geometry, rng, 20)) for _ in range(3))
    dist, (lower, upper) = np.sqrt(geometry.squared_dist(a, b)), circular.lower_and_upper(a, b).T
    assert (lower < dist).all()
    assert (dist <= upper * (1 + 1e-13)).all()
    assert (upper < 1.1 * dist).all()
    assert_allclose(lower, circular.calvo_oller(a, b), rtol=1e-12)
    assert_allclose(norm(geometry.sketch(b, a)), lower, rtol=1e-11)
    assert (norm(geometry.sketch(a, center) - geometry.sketch(b, center)) < lower).all()


def test_centroids_of_real_normals_move_with_affine_maps(geometry, rng):
    real, matrix = NormalGeometry(geometry.n), noise(rng, geometry.n, geometry.n)
    rows, average = real.random(4, 1.0), csr_array([[0.3, 0, 0.7, 0], [0, 0.5, 0, 0.5]])
    given, expected = (
        mapped(geometry, matrix, geometry.join(*real.split(each)), 1j)
        for each in (rows, real.centroid(rows, average))
    )
    found = geometry.centroid(given, average)
    assert_close(geometry, geometry.prepare(expected), found, expected, 1e-10)


def test_rows_do_not_depend_on_their_batch(geometry, rng):
    start, end = (geometry.prepare(points(geometry, rng, 11)) for _ in range(2))
    v, w = vectors(geometry, start, rng, rng.uniform(0, 9, (11, 1))), vectors(geometry, start, rng)
    for method, arguments in (
        (geometry.exp, (start, v)),
        (geometry.log, (start, end)),
        (geometry.transport, (start, v, w)),
        (geometry.long_transport, (start, end, w)),
        (lambda *rows: np.hstack(geometry.exp_pullback(*rows)), (start, v, w)),
    ):
        assert_array_equal(method(*take(arguments, slice(9, 10))), method(*arguments)[9:10])
