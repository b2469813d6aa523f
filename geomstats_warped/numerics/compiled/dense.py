"""Algebra on matrices in a kernel: loops for lanes, and LAPACK for floats."""

import math

from geomstats_warped.numerics.compiled import lapack
from geomstats_warped.numerics.compiled.jit import by_entry, compiled
from geomstats_warped.numerics.compiled.lanes import Mask, Real, any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    columns,
    constant,
    empty,
    rows,
    workspace,
)


@compiled
def _multiply(out: Matrix, left: Matrix, right: Matrix) -> None:
    """Set `out` to the product, four entries at a time so that each load serves two."""
    for i in range(0, out.rows, 2):
        below = min(i + 1, out.rows - 1)
        for j in range(0, out.columns, 2):
            beside = min(j + 1, out.columns - 1)
            a = b = c = d = constant(out, 0.0)
            for k in range(left.columns):
                a += left[i, k] * right[k, j]
                b += left[i, k] * right[k, beside]
                c += left[below, k] * right[k, j]
                d += left[below, k] * right[k, beside]
            out[i, j], out[i, beside], out[below, j], out[below, beside] = a, b, c, d


@compiled
def cholesky_by_loops(matrix: Matrix) -> None:
    """Overwrite a lower triangle by its Cholesky factor, with a NaN if it has none."""
    for j in range(matrix.rows):
        pivot = constant(matrix, 1.0)
        for i in range(j, matrix.rows):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if i == j:
                pivot = math.sqrt(rest)
            matrix[i, j] = pivot if i == j else rest / pivot


@compiled
def _invert_lower(matrix: Matrix) -> None:
    """Overwrite a lower triangle by its inverse."""
    for i in range(matrix.rows):
        matrix[i, i] = pivot = 1.0 / matrix[i, i]
        for j in range(i):
            total = constant(matrix, 0.0)
            for k in range(j, i):
                total -= matrix[i, k] * matrix[k, j]
            matrix[i, j] = total * pivot


@compiled
def _gram(out: Matrix, matrix: Matrix) -> None:
    """Set the lower triangle of `out` to that of AAᵀ."""
    for i in range(0, out.rows, 2):
        pair = min(2, out.rows - i)
        target = columns(rows(out, i, pair), 0, i + pair)
        _multiply(target, rows(matrix, i, pair), matrix.T)


multiply = by_entry(_multiply, lapack.multiply)
_lower_gram = by_entry(_gram, lapack.gram)
_cholesky_in_place = by_entry(cholesky_by_loops, lapack.cholesky)
_invert_in_place = by_entry(_invert_lower, lapack.invert_lower)


@compiled
def product(work: Workspace, left: Matrix, right: Matrix) -> Matrix:
    """Return the product, as a new matrix in the caller's workspace."""
    out = empty(work, left.rows, right.columns)
    multiply(out, left, right)
    return out


@compiled
def sandwich(work: Workspace, left: Matrix, middle: Matrix, right: Matrix) -> Matrix:
    """Return L M Rᵀ, as a new matrix in the caller's workspace."""
    return product(work, product(work, left, middle), right.T)


@compiled
def gram(work: Workspace, matrix: Matrix) -> Matrix:
    """Return AAᵀ, as a new matrix in the caller's workspace."""
    out = empty(work, matrix.rows, matrix.rows)
    _lower_gram(out, matrix)
    for i in range(out.rows):
        for j in range(i):
            out[j, i] = out[i, j]
    return out


@compiled
def congruence(work: Workspace, out: Matrix, frame: Matrix, middle: Matrix) -> None:
    """Set `out`, which may be `middle`, to the symmetric part of F M Fᵀ."""
    multiply(out, product(workspace(work), frame, middle), frame.T)
    for i in range(out.rows):
        for j in range(i):
            out[i, j] = out[j, i] = 0.5 * out[i, j] + 0.5 * out[j, i]


@compiled
def copy(out: Matrix, source: Matrix) -> None:
    """Set `out` to `source`."""
    for i in range(out.rows):
        for j in range(out.columns):
            out[i, j] = source[i, j]


@compiled
def copy_where(condition: Mask, out: Matrix, source: Matrix) -> None:
    """Set `out` to `source` in some lanes."""
    for i in range(out.rows):
        for j in range(out.columns):
            out[i, j] = where(condition, source[i, j], out[i, j])


@compiled
def add_where(condition: Mask, out: Matrix, factor: Real, matrix: Matrix) -> None:
    """Add a multiple of `matrix` to `out` in some lanes."""
    for i in range(out.rows):
        for j in range(out.columns):
            out[i, j] = where(condition, out[i, j] + factor * matrix[i, j], out[i, j])


@compiled
def fill(out: Matrix, value: float) -> None:
    """Set every entry to `value`."""
    for i in range(out.rows):
        for j in range(out.columns):
            out[i, j] = value


@compiled
def set_identity(out: Matrix) -> None:
    """Set `out` to the identity."""
    for i in range(out.rows):
        for j in range(out.columns):
            out[i, j] = 1.0 if i == j else 0.0


@compiled
def largest(matrix: Matrix) -> Real:
    """Return the largest absolute entry."""
    most = constant(matrix, 0.0)
    for i in range(matrix.rows):
        for j in range(matrix.columns):
            most = max(most, abs(matrix[i, j]))
    return most


@compiled(fastmath={"contract", "reassoc"})
def row_dot(left: Matrix, i: int, right: Matrix, j: int) -> Real:
    """Return the scalar product of row i of `left` and row j of `right`."""
    total = constant(left, 0.0)
    for k in range(left.columns):
        total += left[i, k] * right[j, k]
    return total


@compiled
def rotate(whole: Matrix, i: int, j: int, cosine: Real, sine: Real) -> None:
    """Turn rows i and j."""
    for k in range(whole.columns):
        a, b = whole[i, k], whole[j, k]
        whole[i, k], whole[j, k] = cosine * a - sine * b, sine * a + cosine * b


@compiled
def sort(whole: Matrix, keys: Matrix) -> None:
    """Put the keys in falling order, and the rows with them."""
    for last in range(1, whole.rows):
        for i in range(last, 0, -1):
            swap = keys[i] > keys[i - 1]
            if not any_lane(swap):
                break
            keys[i - 1], keys[i] = max(keys[i - 1], keys[i]), min(keys[i], keys[i - 1])
            for k in range(whole.columns):
                a, b = whole[i - 1, k], whole[i, k]
                whole[i - 1, k], whole[i, k] = where(swap, b, a), where(swap, a, b)


@compiled
def rescale(matrix: Matrix, factor: Real) -> None:
    """Multiply every entry by `factor`."""
    for i in range(matrix.rows):
        for j in range(matrix.columns):
            matrix[i, j] *= factor


@compiled
def extremes(vector: Matrix) -> tuple[Real, Real]:
    """Return the least and the largest entry; that one is NaN if any is."""
    least = most = vector[0]
    for i in range(1, vector.rows):
        least, most = min(least, vector[i]), max(most, vector[i]) + 0.0 * vector[i]
    return least, most


@compiled
def _lower(work: Workspace, matrix: Matrix) -> Matrix:
    out = empty(work, matrix.rows, matrix.rows)
    for i in range(out.rows):
        for j in range(out.rows):
            out[i, j] = where(j <= i, matrix[i, j], 0.0)
    return out


@compiled
def cholesky(work: Workspace, matrix: Matrix) -> Matrix:
    """Return the lower Cholesky factor, with a NaN if there is none."""
    factor = _lower(work, matrix)
    _cholesky_in_place(factor)
    return factor


@compiled
def invert_lower(work: Workspace, factor: Matrix) -> Matrix:
    """Invert a lower triangular matrix by substitution, which ignores units."""
    inverse = _lower(work, factor)
    _invert_in_place(inverse)
    return inverse
