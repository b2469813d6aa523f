"""SciPy's BLAS and LAPACK, for the large matrices of floats in a kernel.

Fortran reads our rows as columns, so each routine is asked for the transposed result.
"""

import math
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    MatrixType,
    Workspace,
    empty,
    workspace,
)

AS_IS, TRANSPOSED, UPPER, LOWER, RIGHT, VECTORS = map(ord, "NTULRV")
#: Columns of working memory, which let LAPACK work in blocks.
BLOCK = 32


def _routine(library: str, name: str) -> Any:
    """Return a function that passes a tuple of arguments by reference, and gives `info`."""
    # Cached code finds a routine by a name; an address would change with each process.
    symbol = f"geomstats_warped_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = []
        for kind, value in zip(
            signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
        ):
            if isinstance(kind, MatrixType):
                pointers.append(builder.extract_value(value, 0))
            else:
                wanted = types.int32 if isinstance(kind, types.Integer) else kind
                value = context.cast(builder, value, kind, wanted)
                pointers.append(cgutils.alloca_once_value(builder, value))
        info = cgutils.alloca_once_value(builder, cgutils.int32_t(0))
        pointers += [info] if library == "lapack" else []
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)
        return builder.load(info)

    return intrinsic(lambda context, arguments: (types.int32(arguments), emit))


_dgemm, _dsyrk = (_routine("blas", name) for name in ("dgemm", "dsyrk"))
_dsytrd, _dormtr = (_routine("lapack", name) for name in ("dsytrd", "dormtr"))
_dpotrf, _dtrtri, _dsyevd = (_routine("lapack", name) for name in ("dpotrf", "dtrtri", "dsyevd"))


@compiled
def _layout(matrix: Matrix) -> tuple[int, int]:
    if matrix.column_step == 1:
        return AS_IS, max(matrix.row_step, matrix.columns)
    return TRANSPOSED, matrix.column_step


@compiled
def multiply(out: Matrix, left: Matrix, right: Matrix) -> None:
    """Set `out` to the product."""
    (a, step_a), (b, step_b) = _layout(right), _layout(left)
    m, n, k = out.columns, out.rows, left.columns
    _dgemm((a, b, m, n, k, 1.0, right, step_a, left, step_b, 0.0, out, _layout(out)[1]))


@compiled
def gram(out: Matrix, matrix: Matrix) -> None:
    """Set the lower triangle of `out` to that of AAᵀ."""
    layout, step = _layout(matrix)
    layout = TRANSPOSED if layout == AS_IS else AS_IS
    _dsyrk((UPPER, layout, out.rows, matrix.columns, 1.0, matrix, step, 0.0, out, out.row_step))


@compiled
def cholesky(matrix: Matrix) -> None:
    """Overwrite a lower triangle by its Cholesky factor, with a NaN if it has none."""
    if _dpotrf((UPPER, matrix.rows, matrix, matrix.row_step)):
        matrix[0, 0] = math.nan


@compiled
def invert_lower(matrix: Matrix) -> None:
    """Overwrite a lower triangle by its inverse."""
    if _dtrtri((UPPER, AS_IS, matrix.rows, matrix, matrix.row_step)):
        matrix[0, 0] = math.nan


@compiled
def eigh(work: Workspace, matrix: Matrix, values: Matrix) -> None:
    """Overwrite a symmetric matrix by its eigenvectors, as rows; a failure leaves a NaN."""
    work, n = workspace(work), matrix.rows
    floats, integers = empty(work, 2 * n * n + 70 * n, 1), empty(work, 5 * n + 3, 1)
    problem = (VECTORS, UPPER, n, matrix, matrix.row_step, values)
    if _dsyevd(problem + (floats, floats.rows, integers, integers.rows)):
        values[0] = math.nan


@compiled
def tridiagonalize(
    work: Workspace, matrix: Matrix, diagonal: Matrix, beside: Matrix, vector: Matrix
) -> None:
    """Reduce a symmetric matrix by reflections, and apply them to a vector, if it has a column."""
    work, n, step = workspace(work), matrix.rows, matrix.row_step
    weights, floats = empty(work, n, 1), empty(work, BLOCK * n, 1)
    _dsytrd((LOWER, n, matrix, step, diagonal, beside, weights, floats, floats.rows))
    # As a Fortran matrix the vector is one row, so it is turned from the right.
    reflections = (RIGHT, LOWER, AS_IS, vector.columns, n, matrix, step, weights)
    _dormtr(reflections + (vector, vector.row_step, floats, 1))
