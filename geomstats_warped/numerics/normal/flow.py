"""The initial value problem for normals, from N(0, I) with velocity (x, B)."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics import linalg
from geomstats_warped.numerics.linalg import matvec, mul, outer
from geomstats_warped.numerics.rows import EPS, TINY, Array, put, require, take

#: Variances change by up to e^θ, so past this θ float64 holds no result.
MAX_ANGLE = 1400.0
#: The closed form loses a factor e^θ to cancellation; longer geodesics are cut.
FLOW_ANGLE = 3.0
#: The order of a Taylor series, and the range of its steps as θt. Poles lie at
#: least π from the real axis, so the shortest step leaves (0.7/π)²⁴, a rounding.
TAYLOR_ORDER, TAYLOR_STEPS = 24, (0.7, 3.0)


class Motion(NamedTuple):
    """Normals N(mean, TTᵀ), with their velocities (x, B) whitened by T."""

    mean: Array
    factor: Array
    x: Array
    B: Array


def _angles(x: Array, B: Array) -> tuple[Array, Array]:
    """Return the eigenvalues θ and eigenvectors of G = √(B² + 2xxᵀ)."""
    square = mul(B, B) + outer(2 * x, x)
    require(
        linalg.diagonal(square) < MAX_ANGLE**2,
        "the geodesic leaves the range of float64; shorten the tangent vector",
        OutOfRangeError,
    )
    values, basis = linalg.eigh(square)
    return np.sqrt(np.maximum(values, 0.0)) + TINY, basis


def _advance(x: Array, B: Array, angles: Array, basis: Array) -> Motion:
    """Apply the closed form: T⁻ᵀ = cosh(G/2) − B S and μ = 2 T S x.

    Here S = sinh(G/2) G⁻¹, and G has the given angles and basis.
    """
    S = linalg.from_spectrum(np.sinh(angles / 2) / angles, basis)
    dual = linalg.from_spectrum(np.cosh(angles / 2), basis) - mul(B, S)
    factor = linalg.arrange(np.linalg.inv(dual.mT), x.shape[1])
    mean = 2 * matvec(factor, matvec(S, x))
    rate = mul(factor.mT, mul(B - outer(x, mean), dual))
    return Motion(mean, factor, matvec(factor.mT, x), linalg.sym(rate))


def flow(x: Array, B: Array) -> Motion:
    """Follow geodesics to time 1."""
    angles, basis = _angles(x, B)
    steps = np.ceil(angles.max(axis=1) / FLOW_ANGLE)
    column = steps[:, None]
    motion = _advance(x / column, B / column[:, None], angles / column, basis)
    for done in range(1, int(steps.max())):
        rows = np.flatnonzero(steps > done)
        mean, factor, x, B = take(motion, rows)
        step = _advance(x, B, *_angles(x, B))
        mean, factor = mean + matvec(factor, step.mean), mul(factor, step.factor)
        put(motion, rows, step._replace(mean=mean, factor=factor))
    return motion._replace(x=motion.x * column, B=motion.B * column[:, None])


def _taylor_step(state: tuple[Array, ...], time: Array) -> tuple[tuple[Array, ...], Array]:
    """Advance the transport equations by at most `time`; return what is left of it.

    In the frame with Ṫ = ½TB they are ẋ = ½Bx and Ḃ = −xxᵀ for the velocity,
    and u̇ = ½Vx and V̇ = −sym(xuᵀ) for the vector (u, V) that is carried.
    """
    (count, size), terms = state[0].shape, TAYLOR_ORDER + 1

    def series(*shape: int) -> Array:
        return linalg.empty((count, *shape), size)

    # A coefficient is a convolution. It is one matrix product, because the terms
    # of x and u are rows, and those of B and V are stacked blocks, while x and T
    # are also kept in falling order.
    x, u, falling_x = series(terms, size), series(terms, size), series(1, terms * size)
    B, V, falling_T = (series(terms * size, size) for _ in range(3))
    x[:, 0], B[:, :size], u[:, 0], V[:, :size], falling_T[:, -size:] = state
    falling_x[:, 0, -size:] = state[0]
    for k in range(1, terms):
        known, new = slice(k * size), slice(k * size, (k + 1) * size)
        last, next_ = slice(-k * size, None), slice(-(k + 1) * size, -k * size)
        row, columns = falling_x[:, :, last] * (0.5 / k), x[:, k - 1 :: -1].mT * (-1 / k)
        x[:, k] = falling_x[:, 0, next_] = mul(row, B[:, known])[:, 0]
        u[:, k] = mul(row, V[:, known])[:, 0]
        B[:, new], V[:, new] = mul(columns, x[:, :k]), linalg.sym(mul(columns, u[:, :k]))
        falling_T[:, next_] = mul(B[:, known].mT, falling_T[:, last]) * (0.5 / k)
    B, V, T = (blocks.reshape(count, terms, size, size) for blocks in (B, V, falling_T))
    expansions = x, B, u, V, T[:, ::-1]

    # Stop where the last terms fall to a rounding of the first.
    carried = np.abs(u[:, 0]).max(axis=1) + np.abs(V[:, 0]).max(axis=(1, 2)) + TINY
    sizes = 1.0, carried, np.abs(T[:, -1]).max(axis=(1, 2))
    lasts = (np.abs(each).max(axis=(1, 2, 3)) for each in (B[:, -2:], V[:, -2:], T[:, :2]))
    last_terms = np.max([last / own for last, own in zip(lasts, sizes, strict=True)], axis=0)
    step = np.minimum(time, np.clip((EPS / last_terms) ** (1 / TAYLOR_ORDER), *TAYLOR_STEPS))
    powers = linalg.arrange(step[:, None] ** np.arange(terms), size)
    return tuple(np.einsum("rk...,rk->r...", each, powers) for each in expansions), time - step


def transport(x: Array, B: Array, u: Array, V: Array) -> tuple[Array, Array, Array]:
    """Carry (u, V) to time 1; return it whitened by a factor T of the end, and T."""
    # Time is counted in units of 1/θ.
    time = _angles(x, B)[0].max(axis=1)
    identity = np.broadcast_to(np.eye(x.shape[1]), B.shape)
    start = x / time[:, None], B / time[:, None, None], u, V, identity
    state = tuple(linalg.arrange(term.copy("K"), x.shape[1]) for term in start)
    while (rows := np.flatnonzero(time > 0)).size:
        advanced, time[rows] = _taylor_step(take(state, rows), time[rows])
        put(state, rows, advanced)
    return state[2], state[3], state[4].mT
