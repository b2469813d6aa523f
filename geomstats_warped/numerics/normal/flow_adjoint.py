"""The derivative of the exponential map of normals, backwards through the steps of `flow`.

The affine maps z ↦ b + Mz act by isometries. In the frame of each point of a geodesic, a
function of its end is known by its gradient (u, V) by the velocity there, and by its change
c·b + tr ΛᵀM when such a map moves the point and the velocity together. Take a step to
N(μ, TTᵀ), and let primes mark its end. Then

    c = T⁻ᵀc′,     Λ = T⁻ᵀΛ′Tᵀ + cμᵀ,     (u, V) = (Tu′ − Mμ, M + Mᵀ) + g,     M = ½ TV′T⁻¹.

The first term of the gradient is the Killing field that has the value (u′, V′) at the end.
The second pulls back what that leaves, the covector (c′ − ½ V′x′, ½ sym(Λ′ + u′x′ᵀ)),
through T⁻¹ = C − SB and T⁻¹μ = 2Sx, with C = cosh(G/2) and S = sinh(G/2) G⁻¹.

The formulas for c and Λ would magnify rounding by T⁻¹ at each step. So with R the product of the
steps so far, they are kept as R⁻ᵀc, which is constant, and R⁻ᵀΛ, which needs no inverse.

For complex normals, read ᴴ for ᵀ. The steps stay real; `sign` is as in `linalg.signed_parts`.
"""

from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.compiled import dense, symmetric
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Real
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.matrices import stacks
from geomstats_warped.numerics.matrices.linalg import matvec, signed_parts, sym
from geomstats_warped.numerics.normal import flow
from geomstats_warped.numerics.rows import Array, put, take

#: Terms of the series of C and S in G². At `flow.STEP_ANGLE` the next is below 1e-18.
TERMS = 13


class Adjoint(NamedTuple):
    """The derivatives c, Λ and (u, V) at one point of geodesics."""

    c: Array
    L: Array
    u: Array
    V: Array


@compiled
def _series(at: Real, other: Real, odd: int) -> tuple[Real, Real]:
    """Return C, or S if `odd`, at an eigenvalue of G², and its divided difference with another."""
    value = slope = 0.0 * at
    for k in range(TERMS, 0, -1):
        factor = 0.25 / ((2 * k + odd) * (2 * k + odd - 1))
        value, slope = 1.0 + factor * at * value, factor * (value + other * slope)
    return value / (1 + odd), slope / (1 + odd)


@compiled
def _through_step(
    work: Workspace, step: flow.Motion, squares: Matrix, end: Adjoint, sign: float
) -> tuple[Matrix, Matrix, Matrix]:
    """Return T⁻¹ and the two parts of g, where G² is the diagonal matrix of `squares`."""
    (mean, T, x, B), n = step, squares.rows
    Y, S, W = empty(work, n, n), empty(work, n, 1), empty(work, n, n)
    end_x = dense.product(work, T.T, x)
    c = dense.product(work, end.V, end_x)
    for i in range(n):
        S[i], c[i] = _series(squares[i], squares[i], 1)[0], end.c[i] - 0.5 * c[i]
        for j in range(n):
            Y[i, j] = -S[i] * B[i, j]
            mirrored = end.L[j, i] + end.u[j] * end_x[i]
            W[i, j] = 0.5 * (end.L[i, j] + end.u[i] * end_x[j] + sign * mirrored)
        Y[i, i] += _series(squares[i], squares[i], 0)[0]
    # The frame that the step reached is Y⁻¹ but for this rotation.
    turn = dense.product(work, Y, T)
    c, by_C = dense.product(work, turn, c), dense.product(work, dense.product(work, turn, W), T.T)
    for i in range(n):
        for j in range(n):
            by_C[i, j] = -by_C[i, j] - c[i] * mean[j]
    by_S, by_square = dense.product(work, by_C, B), W
    for i in range(n):
        for j in range(i + 1):
            both = 2.0 * c[i] * x[j] - by_S[i, j] + sign * (2.0 * c[j] * x[i] - by_S[j, i])
            both *= _series(squares[i], squares[j], 1)[1]
            both += _series(squares[i], squares[j], 0)[1] * (by_C[i, j] + sign * by_C[j, i])
            by_square[i, j], by_square[j, i] = both, sign * both
    u, half = dense.product(work, by_square, x), dense.product(work, by_square, B)
    for i in range(n):
        u[i] = 2.0 * (u[i] + S[i] * c[i])
        for j in range(n):
            half[i, j] -= S[i] * by_C[i, j]
    return dense.product(work, turn.T, Y), u, half


@compiled
def _reconcile(work: Workspace, R: Matrix, x: Matrix, B: Matrix, at: Adjoint, sign: float) -> None:
    """Change Λ by its rounding, so that Λ − uxᵀ − VB is symmetric again.

    It is in exact arithmetic, since a rotation fixes the point and only turns the velocity. In
    the principal axes of R, earlier steps magnify an error in the row of the narrower of two axes
    by the ratio of their widths. So the row of the wider takes the change. This destroys R.
    """
    work, n = workspace(work), R.rows
    basis, gap = empty(work, n, n), dense.product(work, at.V, B)
    dense.set_identity(basis)
    dense.rescale(R, 1.0 / dense.largest(R))
    variances = symmetric.eigenvalues(work, dense.gram(work, R.T), basis)
    for i in range(n):
        variances[i] = abs(variances[i]) + TINY
        for j in range(n):
            gap[i, j] += at.u[i] * x[j] - at.L[i, j]
    for i in range(n):
        for j in range(i + 1):
            skew = gap[i, j] - sign * gap[j, i]
            gap[i, j], gap[j, i] = skew, -sign * skew
    gap = dense.sandwich(work, basis, gap, basis)
    for i in range(n):
        for j in range(n):
            gap[i, j] *= variances[i] / (variances[i] + variances[j])
    dense.add_where(True, at.L, 1.0, dense.sandwich(work, basis.T, gap, basis.T))


@kernel
def _step_back(
    room: Array,
    means: Array,
    frames: Array,
    xs: Array,
    Bs: Array,
    Rs: Array,
    sign: float,
    by_means: Array,
    by_frames: Array,
    cs: Array,
    Ls: Array,
    us: Array,
    Vs: Array,
) -> None:
    """Overwrite the `Adjoint` at the end of steps by that at their start.

    `by_means` is R⁻ᵀc, and `by_frames` is R⁻ᵀΛ. The first steps have R = I, so for them `Rs` is
    empty, and `cs` and `Ls` are left alone.
    """
    n = xs.shape[1]
    for first in range(0, len(xs), pack_size(room)):
        work = workspace(room)
        mean, T = load(work, means, first), load(work, frames, first)
        x, B, basis = load(work, xs, first), load(work, Bs, first), empty(work, n, n)
        c, L = load(work, cs, first), load(work, Ls, first)
        end = Adjoint(c, L, load(work, us, first), load(work, Vs, first))
        dense.set_identity(basis)
        squares = symmetric.eigenvalues(work, flow.square_of_g(work, x, B), basis)
        turned_B = empty(work, n, n)
        dense.congruence(work, turned_B, basis, B)
        turned = dense.product(work, basis, mean), dense.product(work, basis, T)
        step = flow.Motion(turned[0], turned[1], dense.product(work, basis, x), turned_B)
        inverse, u, half = _through_step(work, step, squares, end, sign)
        inverse, u = dense.product(work, inverse, basis), dense.product(work, basis.T, u)
        dense.multiply(half, dense.product(workspace(work), basis.T, half), basis)

        by_mean = load(work, by_means, first)
        by_frame = dense.product(work, load(work, by_frames, first), T.T)
        M = dense.product(work, dense.product(work, T, end.V), inverse)
        moved, back = dense.product(work, T, end.u), dense.product(work, M, mean)
        for i in range(n):
            u[i] += moved[i] - 0.5 * back[i]
            for j in range(n):
                by_frame[i, j] += by_mean[i] * mean[j]
            for j in range(i + 1):
                both = half[i, j] + 0.5 * M[i, j] + sign * (half[j, i] + 0.5 * M[j, i])
                half[i, j], half[j, i] = both, sign * both
        if Rs.shape[1]:
            R = load(work, Rs, first)
            dense.multiply(c, R.T, by_mean)
            dense.multiply(L, R.T, by_frame)
            _reconcile(work, R, x, B, Adjoint(c, L, u, half), sign)
            store(cs, first, c)
            store(Ls, first, L)
        store(by_frames, first, by_frame)
        store(us, first, u)
        store(Vs, first, half)


def pull_back(
    frame: Array, x: Array, B: Array, by_mean: Array, by_cov: Array
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Return the gradients by the velocity and by the start, from the derivatives by the end.

    The start is N(0, FFᵀ) with F = `frame`, which whitens the velocity and both results.
    The velocity is real; the frame and the derivatives may be complex.
    """
    angle, n = flow.largest_angle(x, B), x.shape[1]
    require(angle < flow.MAX_ANGLE, flow.TOO_LONG, OutOfRangeError)
    steps = np.ceil(np.maximum(angle / flow.STEP_ANGLE, 1.0))
    rows, reached = np.arange(len(x)), np.empty(B.shape)
    tape: list[tuple[Array, flow.Motion, Array]] = []
    rate = x / steps[:, None], B / steps[:, None, None]
    while rows.size:
        going = np.flatnonzero(steps[rows] > len(tape) + 1)
        end = flow.flow(np.broadcast_to(np.eye(n), rate[1].shape), *rate, going.size > 0)
        R = take(reached, rows) if tape else np.empty((len(rows), 0, 0))
        put(reached, rows, R @ end.frame if tape else end.frame)
        tape.append((rows, flow.Motion(end.shift, end.frame, *rate), R))
        rows, rate = take((rows, (end.x, end.B)), going)

    back, end_frame = frame.conj().mT, frame @ reached
    c, W = stacks.split(stacks.transform(end_frame.conj().mT, by_mean, by_cov), n)
    adjoint = Adjoint(c, 2 * W, np.zeros(x.shape, c.dtype), np.zeros(B.shape, c.dtype))
    by_mean, by_frame = matvec(back, by_mean), back @ (2 * sym(by_cov) @ end_frame)
    for rows, step, R in reversed(tape):
        own = take((by_mean, by_frame, *adjoint), rows)
        for sign, parts in signed_parts(*own):
            _step_back(memory(n, 48), *step, R, sign, *parts)
        put((by_frame, *adjoint), rows, own[1:])
    u, V = adjoint.u / steps[:, None], adjoint.V / steps[:, None, None]
    return (u, V), (by_mean + 0.5 * (matvec(B, u) - matvec(V, x)), sym(by_frame))
