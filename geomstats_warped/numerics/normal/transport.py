"""Parallel transport between normals, by Taylor series.

Along a geodesic N(μ, TTᵀ), take the factor with Ṫ = ½TB, where (x, B) is the velocity
whitened by T. A vector (u, V) that is whitened alike is parallel if

    u̇ = ½ Vx,     V̇ = −sym(xuᵀ),

and the velocity is such a vector. From N(0, I), μ̇ = Tx and Ṫ = ½ (B₀T − μxᵀ).
"""

import math

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.compiled import dense, symmetric
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Mask, Real, any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    columns,
    constant,
    empty,
    load,
    pack_size,
    rows,
    store,
    workspace,
)
from geomstats_warped.numerics.normal.flow import MAX_ANGLE, TOO_LONG, Motion, square_of_g
from geomstats_warped.numerics.rows import EPS, TINY, Array, require

#: The number of terms, and the range of the steps as θt. Poles lie at least π from
#: the real axis, so the shortest step leaves (0.55/π)²¹, a rounding.
TERMS, SHORTEST_STEP, LONGEST_STEP = 22, 0.55, 3.0

#: Taylor series of a vector and a matrix: a term in each row, and in each block of rows.
Series = tuple[Matrix, Matrix]


@compiled
def _series(work: Workspace, vector: Matrix, matrix: Matrix) -> Series:
    n = vector.rows
    vectors, matrices = empty(work, TERMS, n), empty(work, TERMS * n, n)
    dense.copy(rows(vectors, 0, 1), vector.T)
    dense.copy(rows(matrices, 0, n), matrix)
    return vectors, matrices


@compiled
def _convolve(series: Series, k: int, falling: Matrix, stacked: Matrix, factor: float) -> Matrix:
    """Set term k of the vector to `factor` · Σ Mⱼᵀx, and return term k of the matrix, Σ xuⱼᵀ.

    The sums run over j < k, with term k − 1 − j of x. `falling` has those terms as
    rows, and `stacked` has them side by side, so each sum is one matrix product.
    """
    (vectors, matrices), n = series, falling.columns
    vector, matrix = rows(vectors, k, 1), rows(matrices, k * n, n)
    dense.multiply(vector, stacked, rows(matrices, 0, k * n))
    dense.rescale(vector, constant(vector, factor))
    dense.multiply(matrix, falling.T, rows(vectors, 0, k))
    return matrix


@compiled
def _expand(work: Workspace, velocity: Series, carried: Series, place: Series) -> None:
    """Fill in the series of (x, B), of (u, V) and of (μ, Tᵀ) from their first terms."""
    work, (x, B), n = workspace(work), velocity, velocity[0].columns
    all_falling, all_stacked = empty(work, TERMS, n), empty(work, 1, TERMS * n)
    pushed = empty(work, n, n)
    for k in range(1, TERMS):
        falling, stacked = (
            rows(all_falling, TERMS - k, k),
            columns(all_stacked, (TERMS - k) * n, k * n),
        )
        for i in range(n):
            falling[0, i] = stacked[0, i] = x[k - 1, i]
        for series in (velocity, carried):
            term = _convolve(series, k, falling, stacked, 0.5 / k)
            for i in range(n):
                for j in range(i + 1):
                    term[i, j] = term[j, i] = (-0.5 / k) * (term[i, j] + term[j, i])
        term = _convolve(place, k, falling, stacked, 1.0 / k)
        dense.multiply(pushed, rows(place[1], (k - 1) * n, n), rows(B, 0, n))
        for i in range(n):
            for j in range(n):
                term[i, j] = (0.5 / k) * (pushed[i, j] - term[i, j])


@compiled
def _tail(series: Series) -> Real:
    """Return the size of the last two terms, relative to the first."""
    (vectors, matrices), n = series, series[0].columns
    first = dense.largest(rows(vectors, 0, 1)) + dense.largest(rows(matrices, 0, n))
    last = dense.largest(rows(vectors, TERMS - 2, 2))
    return (last + dense.largest(rows(matrices, (TERMS - 2) * n, 2 * n))) / (first + TINY)


@compiled
def _sum(series: Series, time: Real, active: Mask, vector: Matrix, matrix: Matrix) -> None:
    """Set a vector and a matrix to the values of their series, which this destroys."""
    (vectors, matrices), n = series, vector.rows
    for k in range(TERMS - 2, -1, -1):
        for i in range(n):
            vectors[k, i] += time * vectors[k + 1, i]
            for j in range(n):
                matrices[k * n + i, j] += time * matrices[(k + 1) * n + i, j]
    dense.copy_where(active, vector, vectors.T)
    dense.copy_where(active, matrix, matrices)


@compiled
def _step(work: Workspace, motion: Motion, u: Matrix, V: Matrix, time: Real) -> Real:
    """Advance by at most `time`, as far as the series hold to a rounding; return that step."""
    work, (shift, frame, x, B), n, active = workspace(work), motion, u.rows, time > 0.0
    mean, factor = empty(work, n, 1), empty(work, n, n)
    dense.set_identity(factor)
    for i in range(n):
        mean[i] = 0.0
    velocity, carried, place = _series(work, x, B), _series(work, u, V), _series(work, mean, factor)
    _expand(work, velocity, carried, place)
    tail = max(max(_tail(velocity), _tail(carried)), _tail(place)) + TINY
    step = math.exp(math.log(EPS / tail) / (TERMS - 1))
    step = min(time, min(max(step, SHORTEST_STEP), LONGEST_STEP))

    _sum(velocity, step, active, x, B)
    _sum(carried, step, active, u, V)
    _sum(place, step, active, mean, factor)
    move = dense.product(work, frame, mean)
    for i in range(n):
        shift[i] = where(active, shift[i] + move[i], shift[i])
    dense.copy_where(active, frame, dense.product(work, frame, factor.T))
    return step


@kernel
def _transport(
    room: Array,
    frames: Array,
    xs: Array,
    Bs: Array,
    us: Array,
    Vs: Array,
    end_shifts: Array,
    end_frames: Array,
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
            time -= _step(work, motion, u, V, time)
        store(end_shifts, first, shift)
        store(end_frames, first, motion.frame)
        store(end_us, first, u)
        store(end_Vs, first, V)


def transport(frame: Array, x: Array, B: Array, u: Array, V: Array) -> Motion:
    """Carry (u, V) to time 1, from N(0, FFᵀ) with the velocity (x, B); F = `frame` whitens both."""
    end = Motion(np.empty(x.shape), np.empty(B.shape), np.empty(x.shape), np.empty(B.shape))
    _transport(memory(x.shape[1], 3 * TERMS + 16), frame, x, B, u, V, *end)
    require(np.isfinite(end.shift), TOO_LONG, OutOfRangeError)
    return end
