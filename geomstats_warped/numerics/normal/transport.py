"""Parallel transport between normals, by Taylor series.

Along a geodesic N(μ, TTᵀ), take the factor with Ṫ = ½TB, where (x, B) is the velocity
whitened by T. A vector (u, V) that is whitened alike is parallel if

    u̇ = ½ Vx,     V̇ = −sym(xuᵀ),

and the velocity is such a vector. From N(0, I) with the velocity (x₀, B₀),

    μ̈ = B₀μ̇ − (x₀·μ̇) μ,     Ṫ = ½ (B₀T − μxᵀ).

B and V change by outer products only, so the series of x, u and μ determine all.
For a complex vector, sym(xuᴴ) has the imaginary part ½ (uxᵀ − xuᵀ): `sign` is that minus.
"""

import math

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.compiled import dense, symmetric
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Mask, Real, any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    constant,
    empty,
    few,
    load,
    pack_size,
    rows,
    store,
    workspace,
)
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.matrices.linalg import signed_parts
from geomstats_warped.numerics.normal.flow import MAX_ANGLE, TOO_LONG, Motion, square_of_g
from geomstats_warped.numerics.rows import Array

#: The number of terms, and the relative size that the last ones may have.
TERMS, LAST_TERM = 20, 1e-14
#: The range of the steps, as θt. Poles lie at least π from the real axis, so the
#: shortest step always leaves terms that small.
SHORTEST_STEP, LONGEST_STEP = 0.55, 3.0
RECIPROCALS = 1 / np.arange(TERMS + 1).clip(1)


@compiled
def _expand(tables: Matrix, x: Matrix, B: Matrix, u: Matrix, V: Matrix, sign: float) -> None:
    """Fill in the series of x and u, which have a term in each row, from their first terms."""
    n, xx, ux = B.rows, rows(tables, 0, TERMS), rows(tables, TERMS, TERMS)
    of_xx, of_ux = rows(tables, 2 * TERMS, 1).T, rows(tables, 2 * TERMS + 1, 1).T
    for k in range(1, TERMS):
        # Entry [s, m] of each table is the product of term s − m with term m of x.
        # Sums that read the same numbers share a loop, since loads bound the speed.
        for m in range(k):
            by_x = by_u = constant(B, 0.0)
            for i in few(n):
                by_x += x[k - 1 - m, i] * x[m, i]
                by_u += u[k - 1 - m, i] * x[m, i]
            xx[k - 1, m], ux[k - 1, m] = by_x, by_u
        for a in range(k - 1):
            by_x = by_u = constant(B, 0.0)
            for m in range(k - 1 - a):
                by_x += xx[k - 2 - a, m] * RECIPROCALS[k - 1 - m]
                by_u += ux[k - 2 - a, m] * RECIPROCALS[k - 1 - m]
            of_xx[a], of_ux[a] = by_x, sign * by_u

        for i in range(n):
            rate = carried = other = constant(B, 0.0)
            for j in range(n):
                rate += B[i, j] * x[k - 1, j]
                carried += V[i, j] * x[k - 1, j]
            carried *= 2.0
            for a in range(k - 1):
                rate -= of_xx[a] * x[a, i]
                carried -= of_ux[a] * x[a, i]
                other += of_xx[a] * u[a, i]
            x[k, i], u[k, i] = rate * (0.5 / k), (carried - other) * (0.25 / k)


@compiled
def _expand_mean(mean: Matrix, pulls: Matrix, B: Matrix) -> None:
    """Fill in the series of μ from its first two terms."""
    for k in range(1, TERMS):
        pulls[k - 1] = k * dense.row_dot(mean, 1, mean, k)
        for i in range(B.rows):
            bend = k * dense.row_dot(B, i, mean, k)
            for a in range(k - 1):
                bend -= pulls[a] * mean[k - 1 - a, i]
            mean[k + 1, i] = bend * (1.0 / (k * (k + 1)))


@compiled
def _at_time(series: Matrix, time: Real, active: Mask, total: Matrix) -> None:
    """Multiply each term by its power of `time`, and set `total` to their sum."""
    for i in range(series.columns):
        power, value = constant(series, 1.0), constant(series, 0.0)
        for k in range(series.rows):
            series[k, i] *= power
            power, value = power * time, value + series[k, i]
        total[i] = where(active, value, total[i])


@compiled
def _integrate(out: Matrix, x: Matrix, time: Real) -> None:
    """Set row a of `out` to ½ ∫ (t / time)ᵃ x(t) dt, from the terms of x at `time`."""
    for a in range(TERMS):
        for i in range(x.columns):
            total = constant(x, 0.0)
            for b in range(TERMS - a):
                total += x[b, i] * RECIPROCALS[a + b + 1]
            out[a, i] = 0.5 * time * total


@compiled
def _factor(work: Workspace, x: Matrix, B: Matrix, mean: Matrix, time: Real) -> Matrix:
    """Return T, from the terms of x and μ at `time`."""
    n = B.rows
    total, term, pushed = empty(work, n, n), empty(work, n, n), empty(work, n, n)
    falling = empty(work, TERMS, n)
    dense.set_identity(total)
    dense.set_identity(term)
    for k in range(1, TERMS):
        dense.copy(rows(falling, TERMS - k, 1), rows(x, k - 1, 1))
        dense.multiply(pushed, B, term)
        dense.multiply(term, rows(mean, 0, k).T, rows(falling, TERMS - k, k))
        scale = time * (0.5 / k)
        for i in range(n):
            for j in range(n):
                term[i, j] = scale * (pushed[i, j] - term[i, j])
                total[i, j] += term[i, j]
    return total


@compiled
def _step(work: Workspace, motion: Motion, u: Matrix, V: Matrix, time: Real, sign: float) -> Real:
    """Advance by at most `time`, as far as the series hold; return that step.

    Given an empty frame, it moves only the two vectors and not the point.
    """
    frame: Matrix
    work, (shift, frame, x, B), n, active = workspace(work), motion, u.rows, time > 0.0
    xs, us, means = empty(work, TERMS, n), empty(work, TERMS, n), empty(work, TERMS + 1, n)
    for i in range(n):
        xs[0, i], us[0, i], means[0, i], means[1, i] = x[i], u[i], 0.0, x[i]
    _expand(empty(work, 2 * TERMS + 2, TERMS), xs, B, us, V, sign)
    # T holds e^(Bt/2), whose terms the vectors do not show if x is small.
    tail = constant(B, 0.5 ** (TERMS - 2) / math.gamma(TERMS - 1))
    tail = max(tail, dense.largest(rows(us, TERMS - 2, 2)) / (dense.largest(u) + dense.largest(V)))
    tail = max(tail, dense.largest(rows(xs, TERMS - 2, 2)) / dense.largest(x))
    if frame.rows:
        _expand_mean(means, empty(work, TERMS, 1), B)
        tail = max(tail, dense.largest(rows(means, TERMS - 1, 2)) / dense.largest(x))
    step = math.exp(math.log(LAST_TERM / tail) / (TERMS - 2))
    step = min(time, min(max(step, SHORTEST_STEP), LONGEST_STEP))

    mean, integrals = empty(work, n, 1), empty(work, TERMS, n)
    _at_time(xs, step, active, x)
    _at_time(us, step, active, u)
    if frame.rows:
        _at_time(means, step, active, mean)
        dense.add_where(active, shift, 1.0, dense.product(work, frame, mean))
        factor = _factor(work, xs, B, means, step)
        dense.copy_where(active, frame, dense.product(work, frame, factor))
    _integrate(integrals, xs, step)
    for matrix, series, mirror in ((B, xs, 1.0), (V, us, sign)):
        half = dense.product(work, series.T, integrals)
        for i in range(n):
            for j in range(n):
                change = half[i, j] + mirror * half[j, i]
                matrix[i, j] = where(active, matrix[i, j] - change, matrix[i, j])
    return step


@kernel
def _transport(
    room: Array,
    frames: Array,
    xs: Array,
    Bs: Array,
    end_shifts: Array,
    end_frames: Array,
    sign: float,
    us: Array,
    Vs: Array,
    end_us: Array,
    end_Vs: Array,
) -> None:
    n = xs.shape[1]
    for first in range(0, len(xs), pack_size(room)):
        work = workspace(room)
        shift, x, B = empty(work, n, 1), load(work, xs, first), load(work, Bs, first)
        motion = Motion(shift, load(work, frames, first), x, B)
        u, V = load(work, us, first), load(work, Vs, first)
        # Time is counted in units of 1/θ.
        squares = symmetric.eigenvalues(work, square_of_g(work, x, B), empty(work, n, 0))
        time = math.sqrt(abs(dense.extremes(squares)[1])) + TINY
        for i in range(n):
            shift[i] = where(time < MAX_ANGLE, 0.0, math.nan)
        dense.rescale(x, 1.0 / time)
        dense.rescale(B, 1.0 / time)
        time = where(time < MAX_ANGLE, time, 0.0)
        while any_lane(time > 0.0):
            time -= _step(work, motion, u, V, time, sign)
        store(end_shifts, first, shift)
        store(end_frames, first, motion.frame)
        store(end_us, first, u)
        store(end_Vs, first, V)


def transport(frame: Array, x: Array, B: Array, u: Array, V: Array) -> Motion:
    """Carry (u, V) to time 1, from N(0, FFᵀ) with the velocity (x, B); F = `frame` whitens both.

    Only (u, V) may be complex.
    """
    carried = np.empty(u.shape, u.dtype), np.empty(V.shape, V.dtype)
    end = Motion(np.empty(x.shape), np.empty(B.shape), *carried)
    room = memory(x.shape[1], 20, spare=3 * TERMS * (TERMS + 2 * x.shape[1]))
    for sign, parts in signed_parts(u, V, *carried):
        # The point moves along with the real parts, and need not move again.
        size = x.shape[1] if sign > 0 else 0
        point = end.shift[:, :size], end.frame[:, :size]
        _transport(room, frame[:, :size], x, B, *point, sign, *parts)
    require(np.isfinite(end.shift), TOO_LONG, OutOfRangeError)
    return end
