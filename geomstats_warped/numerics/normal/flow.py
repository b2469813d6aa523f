"""The initial value problem for normals, from N(0, I) with velocity (x, B)."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics import linalg
from geomstats_warped.numerics.linalg import matvec, mul, outer
from geomstats_warped.numerics.rows import TINY, Array, put, require, take

#: Variances change by up to e^θ, so past this θ float64 holds no result.
MAX_ANGLE = 1400.0
#: The closed form loses a factor e^θ to cancellation; longer geodesics are cut.
FLOW_ANGLE = 3.0
#: The solution has poles at θt = ±iπ, so a step leaves (0.7/π)²⁴, a rounding.
TAYLOR_ANGLE, TAYLOR_ORDER = 0.7, 24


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


def _taylor_step(state: tuple[Array, ...]) -> tuple[Array, ...]:
    """Advance the transport equations by a unit of time.

    In the frame with Ṫ = ½TB they are ẋ = ½Bx and Ḃ = −xxᵀ for the velocity,
    and u̇ = ½Vx and V̇ = −sym(xuᵀ) for the vector (u, V) that is carried.
    """
    count, size = state[0].shape
    x, B, u, V, T = series = [
        np.empty((count, TAYLOR_ORDER + 1, *term.shape[1:])) for term in state
    ]
    for terms, first in zip(series, state, strict=True):
        terms[:, 0] = first
    for k in range(1, TAYLOR_ORDER + 1):
        # Each coefficient is a convolution, written as one matrix product.
        reverse = x[:, k - 1 :: -1] / k
        row = 0.5 * reverse.reshape(count, 1, -1)
        rates = B[:, :k].reshape(count, -1, size)
        x[:, k] = (row @ rates)[:, 0]
        u[:, k] = (row @ V[:, :k].reshape(count, -1, size))[:, 0]
        B[:, k] = -reverse.mT @ x[:, :k]
        V[:, k] = linalg.sym(-reverse.mT @ u[:, :k])
        T[:, k] = (0.5 / k) * (rates.mT @ T[:, k - 1 :: -1].reshape(count, -1, size))
    return tuple(terms.sum(axis=1) for terms in series)


def transport(x: Array, B: Array, u: Array, V: Array) -> tuple[Array, Array, Array]:
    """Carry (u, V) to time 1; return it whitened by a factor T of the end, and T."""
    steps = np.ceil(_angles(x, B)[0].max(axis=1) / TAYLOR_ANGLE)
    identity = np.broadcast_to(np.eye(x.shape[1]), B.shape)
    start = x / steps[:, None], B / steps[:, None, None], u, V, identity
    state = tuple(np.array(term, order="C") for term in start)
    for done in range(int(steps.max())):
        rows = np.flatnonzero(steps > done)
        put(state, rows, _taylor_step(take(state, rows)))
    return state[2], state[3], state[4].mT
