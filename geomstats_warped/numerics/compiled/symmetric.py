"""Eigenvalues of symmetric matrices, each to a rounding of the largest.

Householder reflections make the matrix tridiagonal, and QR steps finish it. No
eigenvectors are formed unless asked for: the same turns are applied to a matrix C,
so that C = I yields the eigenvectors as rows, and a vector its coordinates.
"""

import math

from geomstats_warped.numerics.arithmetic import EPS, TINY
from geomstats_warped.numerics.compiled import dense, lapack
from geomstats_warped.numerics.compiled.jit import by_entry, compiled
from geomstats_warped.numerics.compiled.lanes import Mask, any_lane, where
from geomstats_warped.numerics.compiled.matrix import Matrix, Workspace, constant, empty, workspace

#: Convergence is cubic, and an eigenvalue takes about two steps.
MAX_QR_STEPS = 50


@compiled
def _qr_step(diagonal: Matrix, beside: Matrix, last: int, carried: Matrix, active: Mask) -> None:
    """Take a step with Wilkinson's shift on the leading block, up to row `last`."""
    half_gap, corner = 0.5 * (diagonal[last - 1] - diagonal[last]), beside[last - 1]
    radius = math.sqrt(half_gap * half_gap + corner * corner)
    shift = diagonal[last] - corner * corner / (half_gap + math.copysign(radius, half_gap))
    cosine, sine, pivot = constant(beside, 1.0), constant(beside, 0.0), diagonal[0] - shift
    for i in range(last):
        below, following = beside[i], diagonal[i + 1] - shift
        square = pivot * pivot + below * below
        length, turns = math.sqrt(square), active & (square > TINY * TINY)
        if i:
            beside[i - 1] = where(active, sine * length, beside[i - 1])
        above, left, scale = cosine * below, cosine * pivot, 1.0 / length
        cosine, sine = where(turns, pivot * scale, 1.0), where(turns, below * scale, 0.0)
        pivot = cosine * following - sine * above
        entry = left + sine * (cosine * above + sine * following) + shift
        diagonal[i] = where(active, entry, diagonal[i])
        dense.rotate(carried, i, i + 1, cosine, -sine)
    beside[last - 1] = where(active, sine * pivot, corner)
    diagonal[last] = where(active, cosine * pivot + shift, diagonal[last])


@compiled
def solve_tridiagonal(diagonal: Matrix, beside: Matrix, carried: Matrix) -> None:
    """Turn `diagonal` into the eigenvalues, for a matrix whose entries are of order 1."""
    for last in range(carried.rows - 1, 0, -1):
        for _ in range(MAX_QR_STEPS):
            active = abs(beside[last - 1]) > EPS
            if not any_lane(active):
                break
            _qr_step(diagonal, beside, last, carried, active)
        diagonal[last] = where(abs(beside[last - 1]) <= EPS, diagonal[last], math.nan)


@compiled
def _reflect(work: Workspace, matrix: Matrix, k: int, carried: Matrix) -> None:
    """Clear column k of a lower triangle below its subdiagonal."""
    work, n, first = workspace(work), matrix.rows, k + 1
    v, image = empty(work, n, 1), empty(work, n, 1)
    square = constant(matrix, 0.0)
    for i in range(first, n):
        v[i] = matrix[i, k]
        square += v[i] * v[i]
    matrix[first, k] = length = -math.copysign(math.sqrt(square), v[first])
    weight = where(square > TINY * TINY, 1.0 / (square - length * v[first]), 0.0)
    v[first] -= length

    for i in range(first, n):
        own, total = v[i], matrix[i, i] * v[i]
        for j in range(first, i):
            total += matrix[i, j] * v[j]
            image[j] += matrix[i, j] * own
        image[i] = total
    along = constant(matrix, 0.0)
    for i in range(first, n):
        along += v[i] * image[i]
    for i in range(first, n):
        own, other = v[i], weight * (image[i] - 0.5 * weight * along * v[i])
        image[i] = other
        for j in range(first, i + 1):
            matrix[i, j] = matrix[i, j] - own * image[j] - other * v[j]

    for j in range(carried.columns):
        total = constant(matrix, 0.0)
        for i in range(first, n):
            total += v[i] * carried[i, j]
        total *= weight
        for i in range(first, n):
            carried[i, j] -= total * v[i]


@compiled
def _in_lanes(work: Workspace, matrix: Matrix, values: Matrix, carried: Matrix) -> None:
    n = matrix.rows
    beside = empty(workspace(work), n, 1)
    for k in range(n - 2):
        _reflect(work, matrix, k, carried)
    for i in range(n):
        values[i], beside[i] = matrix[i, i], matrix[min(i + 1, n - 1), i]
    solve_tridiagonal(values, beside, carried)


@compiled
def _by_lapack(work: Workspace, matrix: Matrix, values: Matrix, carried: Matrix) -> None:
    work = workspace(work)
    if carried.columns > 1:
        lapack.eigh(work, matrix, values)
        dense.copy(carried, dense.product(work, matrix, carried))
    else:
        beside = empty(work, matrix.rows, 1)
        lapack.tridiagonalize(work, matrix, values, beside, carried)
        solve_tridiagonal(values, beside, carried)


_solve = by_entry(_in_lanes, _by_lapack)


@compiled
def eigenvalues(work: Workspace, matrix: Matrix, carried: Matrix) -> Matrix:
    """Return the eigenvalues in no set order, or NaN, and turn C. This destroys `matrix`."""
    values, unit = empty(work, matrix.rows, 1), max(dense.largest(matrix), TINY * TINY)
    dense.rescale(matrix, 1.0 / unit)
    _solve(work, matrix, values, carried)
    dense.rescale(values, unit)
    return values
