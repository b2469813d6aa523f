"""The singular value decomposition, as a rotation that makes rows orthogonal.

Jacobi's method finds small singular values to relative accuracy, however the rows
and columns are scaled (Demmel and Veselić, 1992), and is fast from a good start.
Each function takes a matrix [A | C]. It turns A into UA, whose rows are orthogonal,
and C into UC. So C = I yields U, and a vector yields its coordinates.
"""

import math

from geomstats_warped.numerics.compiled import dense, symmetric
from geomstats_warped.numerics.compiled.dense import rotate, row_dot
from geomstats_warped.numerics.compiled.jit import compiled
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

#: The squared cosine at which rows count as orthogonal: some twenty roundings.
ORTHOGONAL = 2e-29
#: Convergence is quadratic, and takes about 10 sweeps at most.
MAX_SWEEPS = 60
#: The eigenvectors of AAᵀ are a good start, but cost small rows a rounding of the
#: large ones. Up to this range of its eigenvalues, that leaves eleven digits.
MAX_START_RANGE = 1e10
#: A is scaled to the first size. Fourth powers of rows then fit in float64, down
#: to rows of the second size.
LARGEST, SMALLEST = 2.0**240, 2.0**-230


@compiled
def _sweep(whole: Matrix, A: Matrix, squares: Matrix, tolerance: Real) -> Mask:
    """Rotate each pair of rows whose squared cosine is above `tolerance`; tell if any was."""
    n, turned = whole.rows, constant(A, 0.0)
    for i in range(n):
        squares[i] = row_dot(A, i, A, i)
    # Successive pairs share no row, so the processor works on several at once.
    for total in range(1, 2 * n - 2):
        for i in range(max(0, total - n + 1), (total + 1) // 2):
            j = total - i
            cross = row_dot(A, i, A, j)
            oblique = cross * cross > tolerance * abs(squares[i] * squares[j])
            if any_lane(oblique):
                half_gap = 0.5 * (squares[j] - squares[i])
                radius = math.sqrt(half_gap * half_gap + cross * cross)
                tangent = cross / (half_gap + math.copysign(radius, half_gap))
                tangent = where(oblique, tangent, 0.0)
                cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
                rotate(whole, i, j, cosine, tangent * cosine)
                squares[i] -= tangent * cross
                squares[j] += tangent * cross
                turned = where(oblique, 1.0, turned)
    return turned > 0.0


@compiled
def orthogonalize(whole: Matrix, width: int, squares: Matrix, tolerance: Real) -> None:
    """Rotate until no two rows of A have a squared cosine above `tolerance`.

    A has `width` columns. `squares` receives the squared lengths of its rows, or NaN
    if they did not converge. A lane that has converged is never touched again.

    With a tolerance of 0, a last sweep follows once the rows are `ORTHOGONAL`. Where A is
    graded, that takes what small rows have of large ones far below a rounding.
    """
    A, enough = columns(whole, 0, width), max(tolerance, ORTHOGONAL * max(1.0, width / 16))
    turned = tolerance >= 0.0
    for _ in range(MAX_SWEEPS):
        turned = _sweep(whole, A, squares, enough)
        if not any_lane(turned):
            break
    if any_lane(tolerance == 0.0):
        _sweep(whole, A, squares, where(tolerance == 0.0, 0.0, math.inf))
    squares[0] = where(turned, math.nan, squares[0])


@compiled
def svd(work: Workspace, whole: Matrix, width: int) -> Matrix:
    """Return the singular values of A in no set order, with a NaN if they are out of range.

    The rank of A must be full. Its rows become the right singular vectors.
    """
    A, values = columns(whole, 0, width), empty(work, whole.rows, 1)
    work, unit = workspace(work), dense.largest(A)
    dense.rescale(A, 1.0 / unit)
    dense.rescale(A, constant(A, LARGEST))
    turned = empty(work, whole.rows, whole.columns)
    dense.copy(turned, whole)
    least, most = dense.extremes(symmetric.eigenvalues(work, dense.gram(work, A), turned))
    dense.copy_where(most < MAX_START_RANGE * least, whole, turned)

    orthogonalize(whole, width, values, where(most < MAX_START_RANGE * least, ORTHOGONAL, 0.0))
    for i in range(A.rows):
        length = math.sqrt(values[i])
        values[i] = where(length > SMALLEST, (length / LARGEST) * unit, math.nan)
        dense.rescale(rows(A, i, 1), 1.0 / length)
    return values
