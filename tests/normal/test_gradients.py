"""Derivatives on the normal families, against differences in multiprecision."""

import autograd.numpy as anp
import mpmath as mp
import numpy as np
import pytest
from autograd import grad
from numpy.testing import assert_allclose, assert_array_equal

import geomstats_warped as gw
from geomstats_warped import normal
from tests.catalog import build

Normals = gw.MultivariateNormalDistributions
SHRINKABLE = ["normal1", "normal4", "fixed_mean", "diagonal", "axis"]
SUBMANIFOLDS = ["fixed_cov", "fixed_mean", "diagonal", "axis"]
#: The differences err by about the relative step, with digits to spare in every case here.
DIGITS, STEP = 150, mp.mpf(10) ** -50


def trace(matrix):
    return sum(matrix[i, i] for i in range(matrix.rows))


def kl(u, A, v, B):
    spread = trace(B**-1 * (A + (v - u) * (v - u).T))
    return (spread - A.rows + mp.log(mp.det(B) / mp.det(A))) / 2


def jeffreys(u, A, v, B):
    return kl(u, A, v, B) + kl(v, B, u, A)


def hellinger(u, A, v, B):
    middle = (A + B) / 2
    overlap = mp.root(mp.det(A) * mp.det(B) / mp.det(middle) ** 2, 4)
    return mp.sqrt(1 - overlap * mp.exp(-trace((v - u).T * middle**-1 * (v - u)) / 8))


def wasserstein(u, A, v, B):
    root = mp.cholesky(A)
    overlap = sum(map(mp.sqrt, mp.eigsy(root.T * B * root, eigvals_only=True)))
    return mp.sqrt(mp.norm(v - u) ** 2 + trace(A + B) - 2 * overlap)


def calvo_oller(u, A, v, B):
    def embedded(mean, cov):
        column = mp.matrix([*mean, 1])
        whole = column * column.T
        whole[: cov.rows, : cov.rows] += cov
        return whole

    inverse = mp.cholesky(embedded(u, A)) ** -1
    values = mp.eigsy(inverse * embedded(v, B) * inverse.T, eigvals_only=True)
    return mp.sqrt(sum(mp.log(value) ** 2 for value in values) / 2)


FORMULAS = {
    normal.kl_divergence: kl,
    normal.jeffreys_divergence: jeffreys,
    normal.hellinger_dist: hellinger,
    normal.wasserstein_dist: wasserstein,
    normal.calvo_oller_bound: calvo_oller,
}


def differences(function, values):
    """Return the gradient of a function of a flat array of mpmath's numbers."""
    with mp.workdps(DIGITS):
        start = np.array([mp.mpf(value) for value in values])
        steps = np.diag([STEP * (abs(value) or 1) for value in start])
        middle = function(start)
        return np.array([float((function(start + step) - middle) / step.sum()) for step in steps])


def parts(point, n):
    cov = point[n:].reshape(n, n)
    return mp.matrix(point[:n].tolist()), mp.matrix(((cov + cov.T) / 2).tolist())


def exact_gradients(formula, a, b, n):
    def function(both):
        return formula(*parts(both[: len(a)], n), *parts(both[len(a) :], n))

    return np.split(differences(function, np.r_[a, b]), 2)


def gradients(function, *arguments):
    return grad(lambda both: anp.sum(function(*both)))(arguments)


def hard_pairs(n=3, seed=0):
    rng, space = np.random.default_rng(seed), Normals(n)

    def point(units=1.0, shift=0.0):
        root = np.reshape(units, (-1, 1)) * (np.eye(n) + 0.3 * rng.normal(size=(n, n)))
        return space.pack(shift + units * rng.normal(size=n), root @ root.T)

    def near(start):
        return start + 1e-8 * (other_like(start) - start)

    def other_like(start):
        return point(np.sqrt(space.unpack(start)[1].diagonal()))

    mixed = rng.permutation(np.logspace(-6, 6, n))
    a, graded, identity = point(), point(mixed), space.pack(np.zeros(n), np.eye(n))
    return {
        "plain": (a, point()),
        "identity": (identity, space.pack(np.ones(n), np.eye(n))),
        "repeated": (identity, 4 * identity),
        "near": (a, near(a)),
        "far means": (a, point(shift=1e7)),
        "far scales": (a, point(1e-7)),
        "offset": (point(shift=1e9), point(shift=1e9)),
        "mixed units": (graded, other_like(graded)),
        "near in mixed units": (graded, near(graded)),
        "different units": (a, graded),
        "opposite units": (graded, point(1 / mixed)),
    }


def error(space, found, exact, point):
    """Return the relative error of a gradient, in the standard deviations at its point."""
    std = np.sqrt(space.unpack(point)[1].diagonal())
    units = space.pack(std, np.outer(std, std))
    return np.abs((found - exact) * units).max() / (np.abs(exact * units).max() or 1.0)


@pytest.mark.parametrize("kind", hard_pairs())
@pytest.mark.parametrize("function", FORMULAS)
def test_functions_of_pairs(function, kind):
    pair = hard_pairs()[kind]
    exact = exact_gradients(FORMULAS[function], *pair, 3)
    for found, expected, point in zip(gradients(function, *pair), exact, pair, strict=True):
        assert error(Normals(3), found, expected, point) < 1e-12
        if function is normal.wasserstein_dist:
            # Its derivative by a covariance has one unit throughout, so small variables count too.
            assert_allclose(found[3:], expected[3:], atol=1e-10 * abs(expected[3:]).max() + 1e-30)


@pytest.mark.parametrize("function", FORMULAS)
def test_equal_points_have_no_gradient_and_spoil_no_other_row(function):
    a, b = np.swapaxes(list(hard_pairs().values()), 0, 1)
    by_a, by_b = gradients(function, np.vstack([a, a]), np.vstack([a, b]))
    assert_array_equal([by_a[: len(a)], by_b[: len(a)]], 0)
    alone = [gradients(function, *pair) for pair in zip(a, b, strict=True)]
    assert_allclose(np.stack([by_a, by_b], axis=1)[len(a) :], alone, rtol=1e-12)


def test_the_approximate_distance_of_pairs_that_are_compressed(rng):
    space = Normals(10)
    a, b = space.random_point(2)
    move = space.to_tangent(rng.normal(size=(2, 110)))
    found = np.sum(gradients(space.metric.approximate_dist, a, b) * move)
    exact = differences(
        lambda t: calvo_oller(*parts(a + t * move[0], 10), *parts(b + t * move[1], 10)), [0.0]
    )
    assert_allclose(found, exact, rtol=1e-12)


@pytest.mark.parametrize("gap", [1e-8, 1.0])
@pytest.mark.parametrize("name", ["normal1", "normal2", *SUBMANIFOLDS])
def test_entropy_and_divergence_of_each_family(name, gap):
    space = build(name)
    a, n = space.random_point(), space.sample_dim
    b = a + gap * (space.random_point() - a)
    basis = space.embed_tangent(np.eye(len(a))) if name in SUBMANIFOLDS else np.eye(len(a))
    whole = [space.embed(point) if name in SUBMANIFOLDS else point for point in (a, b)]
    exact = [basis @ gradient for gradient in exact_gradients(kl, *whole, n)]
    assert_allclose(gradients(space.kl_divergence, a, b), exact, rtol=1e-11)
    exact = basis @ differences(lambda point: mp.log(mp.det(parts(point, n)[1])) / 2, whole[0])
    assert_allclose(grad(space.entropy)(a), exact, rtol=1e-12)


@pytest.mark.parametrize("name", ["normal2", *SUBMANIFOLDS])
def test_layouts_are_followed(name, rng):
    space = build(name)
    points = space.random_point(3)
    weights = rng.normal(size=points.shape)
    assert_array_equal(
        grad(lambda p: anp.sum(weights * space.pack(*space.unpack(p))))(points), weights
    )
    if name in SUBMANIFOLDS:
        whole = space.embed_tangent(weights) + (space.embed_tangent(np.ones(space.shape)) == 0)
        for embed in space.embed, space.embed_tangent:
            assert_array_equal(grad(lambda p, f=embed: anp.sum(whole * f(p)))(points), weights)


def exact_fit(name, sets, weights, shrinkage, scales):
    """Fit sets of mpmath's numbers by the definition, and return points among all normals."""
    n = sets.shape[2]
    weights = weights / weights.sum(axis=1, keepdims=True)
    anchors = sets[:, 0]
    means = anchors + (weights[:, None] @ (sets - anchors[:, None]))[:, 0]
    if name == "fixed_mean":
        means = 0 * means + build(name).mean
    if name == "axis":
        means = means * [0, 1, 0]
    offsets, covs = sets - means[:, None], []
    raw = (offsets.mT * weights[:, None]) @ offsets
    variances = raw.diagonal(0, 1, 2)
    pooled = variances.mean(axis=0) + ((means - means[0]) ** 2).mean(axis=0)
    pooled -= (means - means[0]).mean(axis=0) ** 2
    squares = [p or m**2 or 1 for p, m in zip(pooled, means[0], strict=True)]
    for cov, v, w in zip(raw, variances, weights, strict=True):
        amount = share = shrinkage
        if shrinkage == "auto":
            moving = np.flatnonzero(v)
            r2 = [cov[i, j] ** 2 / (v[i] * v[j]) for i in moving for j in moving if i != j]
            amount, share = min(1, (len(r2) + sum(r2)) * (w @ w) / sum(r2)) if r2 else 1, 0.01
        fill = share * np.array(squares if scales is None else scales**2)
        covs.append(np.where(np.eye(n), np.where(v == 0, fill, v), (1 - mp.mpf(amount)) * cov))
    return means, np.array(covs)


def check_fit(name, sets, weights, moves, shrinkage, scales=None):
    """Compare the derivatives along `moves` of the samples, and along moves of the weights."""
    space, rng = build(name), np.random.default_rng(1)
    options = {} if name == "fixed_cov" else {"shrinkage": shrinkage, "scales": scales}
    points = space.maximum_likelihood_fit(sets, weights, **options)
    embed = getattr(space, "embed_tangent", lambda vector: vector)
    covectors, shifts = rng.normal(size=points.shape) / abs(points + (points == 0)), weights + 0.1
    shifts *= rng.uniform(size=weights.shape)

    def exact(t):
        moved = sets + t[0] * moves, weights + t[1] * shifts
        means, covs = exact_fit(name, *moved, shrinkage, scales)
        return (embed(covectors) * np.hstack([means, covs.reshape(len(sets), -1)])).sum()

    by_sets, by_weights = gradients(
        lambda *data: covectors * space.maximum_likelihood_fit(*data, **options), sets, weights
    )
    found = [np.sum(by_sets * moves), np.sum(by_weights * shifts)]
    assert_allclose(found, differences(exact, [0.0, 0.0]), rtol=1e-11)


def correlated(rng, name, count=12):
    """Return sets from strongly to hardly correlated, so that "auto" is capped for some."""
    common = rng.normal(size=(4, count, 1)) * np.reshape([3, 2, 1, 0], (4, 1, 1))
    weights = rng.uniform(1, 3, size=(4, count))
    weights[0, -1] = 0
    return common + rng.normal(size=(4, count, build(name).sample_dim)), weights


@pytest.mark.parametrize("shrinkage", [0.0, 0.3, 1.0, "auto"])
@pytest.mark.parametrize("name", [*SHRINKABLE, "fixed_cov"])
def test_fits_in_mixed_units(name, shrinkage, rng):
    sets, weights = correlated(rng, name)
    units = np.logspace(-5, 5, sets.shape[2]) ** (name != "fixed_mean")
    check_fit(name, sets * units, weights, rng.normal(size=sets.shape) * units, shrinkage)


@pytest.mark.parametrize("shrinkage", [0.0, "auto"])
@pytest.mark.parametrize("name", ["normal4", "diagonal"])
def test_fits_far_from_the_origin(name, shrinkage, rng):
    sets, weights = correlated(rng, name)
    check_fit(name, sets + 1e10, weights, rng.normal(size=sets.shape), shrinkage)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("shrinkage", [0.3, "auto"])
@pytest.mark.parametrize("name", SHRINKABLE)
def test_fits_with_constant_variables(name, shrinkage, scaled, rng):
    sets, weights = correlated(rng, name)
    moves, n = rng.normal(size=sets.shape), sets.shape[2]
    sets[:2, :, 0], moves[:2, :, 0] = sets[:2, :1, 0], moves[:2, :1, 0]
    if n > 1:
        sets[:, :, 1], moves[:, :, 1] = 2.5, 0.7
    if n > 2:
        # Zero is also the fixed mean of this variable, where there is one.
        sets[1:3, :, 2] = moves[1:3, :, 2] = 0.0
    if n > 3:
        sets[:, :, 3] = moves[:, :, 3] = 0.0
    check_fit(name, sets, weights, moves, shrinkage, np.arange(2.0, n + 2) if scaled else None)


def test_what_has_no_derivative_says_so(rng):
    space = Normals(2)
    a, b = space.pack([[0, 0], [1, 0]], np.eye(2))
    others = {getattr(normal, name) for name in normal.__all__} - set(FORMULAS)
    for function in [*others, space.metric.dist_bounds]:
        for position, name in enumerate(["point_a", "point_b"]):
            with pytest.raises(NotImplementedError, match=f"{function.__name__} has no .* {name}"):
                grad(function, position)(a, b)
    samples = rng.normal(size=(5, 2))
    with pytest.raises(NotImplementedError, match="fit has no derivative by shrinkage"):
        grad(lambda s: space.maximum_likelihood_fit(samples, shrinkage=s)[0])(0.5)
    with pytest.raises(NotImplementedError, match="fit has no derivative by scales"):
        grad(lambda s: space.maximum_likelihood_fit(samples, None, 0.5, scales=s)[0])(np.ones(2))


def test_tensors_give_tensors(rng):
    torch, space = pytest.importorskip("torch"), Normals(2)
    a, b = torch.tensor(space.pack([[0, 0], [1, 0]], np.eye(2)), dtype=torch.float32)
    results = [getattr(normal, name)(a, b) for name in normal.__all__]
    results += [*space.metric.dist_bounds(a, b), *space.unpack(a), build("fixed_cov").embed(a[:2])]
    assert {result.dtype for result in results} == {torch.float32}

    def loss(sets):
        points = space.maximum_likelihood_fit(sets, shrinkage="auto")
        return space.metric.approximate_dist(points[0], points[1])

    sets = rng.normal(size=(2, 6, 2))
    sets[0, :, 0] = 0.0
    tensor = torch.tensor(sets, requires_grad=True)
    loss(tensor).backward()
    assert_allclose(tensor.grad, grad(loss)(sets), rtol=1e-13)
