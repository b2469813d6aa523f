"""Diagonalising two covariances together, with every scale to relative accuracy."""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.compiled import dense, jacobi, symmetric
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Mask, any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    columns,
    constant,
    empty,
    load,
    pack_size,
    store,
    workspace,
)
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.matrices import covariance, linalg
from geomstats_warped.numerics.matrices.covariance import Factored
from geomstats_warped.numerics.rows import Array, put

#: Within this distance of I, the factor T = L₁⁻¹L₂ has lost a digit of T − I.
NEAR = 0.1
#: Up to this range, the eigenvalues of TTᵀ give the least of them to twelve digits.
MAX_GRAM_RANGE = 1e4
#: T loses as many digits as the ratios of the standard deviations of the variables
#: span. Past this logarithm of that span, they are put in order first.
MIXED_UNITS = math.log(1e3)


class Principal(NamedTuple):
    """Pairs as N(0, I) and N(mean, diag(s²)), with `logs` = log s in falling order.

    The axes are the columns of `frame`, which is empty unless it was asked for.
    """

    mean: Array
    logs: Array
    frame: Array


@compiled
def _is_near(relative: Matrix) -> Mask:
    square = constant(relative, 0.0)
    for i in range(relative.rows):
        for j in range(i + 1):
            entry = relative[i, j] - (1.0 if i == j else 0.0)
            square += entry * entry
    return square < NEAR**2


@compiled
def _change(work: Workspace, inverse: Matrix, cov_a: Matrix, cov_b: Matrix) -> Matrix:
    """Return TTᵀ − I from the difference of the covariances, which cancels exactly."""
    for i in range(cov_b.rows):
        for j in range(cov_b.rows):
            cov_b[i, j] -= cov_a[i, j]
    dense.congruence(work, cov_b, inverse, cov_b)
    return cov_b


@kernel
def _diagonalize(
    room: Array,
    cov_a: Array,
    factor_a: Array,
    inverse_a: Array,
    cov_b: Array,
    factor_b: Array,
    shifts: Array,
    means: Array,
    logs: Array,
    frames: Array,
) -> bool:
    """Take the SVD of T, by the eigenvalues of TTᵀ unless they span widely; tell if any do."""
    n, some_wide = cov_a.shape[1], False
    for first in range(0, len(cov_a), pack_size(room)):
        work, width = workspace(room), 1 + frames.shape[1]
        whole, inverse = empty(work, n, n + width), load(work, inverse_a, first)
        relative, carried = columns(whole, 0, n), empty(work, n, width)
        dense.multiply(relative, inverse, load(work, factor_b, first))
        dense.multiply(columns(whole, n, 1), inverse, load(work, shifts, first))
        if frames.shape[1]:
            dense.copy(columns(whole, n + 1, n), load(work, factor_a, first).T)
        dense.copy(carried, columns(whole, n, width))

        gram, near = dense.gram(work, relative), _is_near(relative)
        if any_lane(near):
            change = _change(work, inverse, load(work, cov_a, first), load(work, cov_b, first))
            dense.copy_where(near, gram, change)
        values = symmetric.eigenvalues(work, gram, carried)
        least, most = dense.extremes(values)
        wide = ~near & ~((most < MAX_GRAM_RANGE * least) & (least > TINY))
        for i in range(n):
            value = values[i]
            values[i] = 0.5 * math.log(value)
            if any_lane(near):
                values[i] = where(near, 0.5 * math.log1p(value), values[i])

        if any_lane(wide):
            some_wide, std = True, jacobi.svd(work, whole, n)
            dense.copy_where(wide, carried, columns(whole, n, width))
            for i in range(n):
                values[i] = where(wide, math.log(std[i]), values[i])
        dense.sort(carried, values)
        store(means, first, carried)
        store(logs, first, values)
        store(frames, first, columns(carried, 1, n).T)
    return some_wide


def _in_given_order(
    start: Factored, end: Factored, shift: Array, with_frame: bool
) -> tuple[Principal, bool]:
    count, n = shift.shape
    frame = np.empty((count, n, n) if with_frame else (count, 0, 0))
    found = Principal(np.empty((count, n)), np.empty((count, n)), frame)
    return found, _diagonalize(memory(n, 18), *start, end.cov, end.factor, shift, *found)


def _growth(cov_a: Array, cov_b: Array) -> Array:
    return (np.log(linalg.diagonal(cov_b)) - np.log(linalg.diagonal(cov_a))) / 2


def by_growth(cov_a: Array, cov_b: Array, shift: Array) -> tuple[Factored, Factored, Array, Array]:
    """Order the variables by how much they grow, so that each row of T holds one scale.

    Return both covariances and the shift in that order, and the place of each variable.
    """
    order, rows = _growth(cov_a, cov_b).argsort(axis=1), np.arange(len(shift))[:, None]
    entries = rows[:, :, None], order[:, :, None], order[:, None, :]
    start, end = (covariance.try_factor(cov[entries])[0] for cov in (cov_a, cov_b))
    return start, end, shift[rows, order], order.argsort(axis=1)


def diagonalize(
    start: Factored, end: Factored, shift: Array | None = None, with_frame: bool = False
) -> Principal:
    """Return the principal form of N(0, start) and N(shift, end)."""
    shift = np.zeros(start.cov.shape[:2]) if shift is None else shift
    found, some_wide = _in_given_order(start, end, shift, with_frame)
    if some_wide:
        rows = np.flatnonzero(np.ptp(_growth(start.cov, end.cov), axis=1) > MIXED_UNITS)
        if rows.size:
            a, b, ordered, places = by_growth(start.cov[rows], end.cov[rows], shift[rows])
            mean, logs, frame = _in_given_order(a, b, ordered, with_frame)[0]
            frame = np.take_along_axis(frame, places[:, :, None], 1) if with_frame else frame
            put(found, rows, Principal(mean, logs, frame))
        require(
            np.isfinite(found.logs),
            "the covariances are too far apart for float64: their ratio spans over 1e280",
            OutOfRangeError,
        )
    return found
