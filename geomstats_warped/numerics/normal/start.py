"""Where Newton's method starts: the axes for one pair, and a first guess of K.

The pair is N(0, I) and N(μ, diag(s²)), and its axes are cut into groups, each of
which moves its mean on its own. Ordinary pairs have one group. A cut makes
½μμᵀ − K block triangular. Such a minimum is too narrow for float64 to locate from
K = 0, so K is measured from that block triangular matrix.
"""

import math
from typing import NamedTuple

from geomstats_warped.numerics.compiled import dense, jacobi
from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.lanes import Mask, any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    columns,
    constant,
    empty,
    rows,
)
from geomstats_warped.numerics.normal.objective import Problem

#: Below this mean of μ² + log² s, a pair is near. Above it, a rounding of 1 is small beside f.
NEAR = 0.125
#: Any orthonormal axes are exact, so roughly principal ones serve: a squared cosine.
ROUGHLY = 1e-3
#: Up to either of these, the rough inverse Hessian gains too little from the whole
#: covariance at the end to pay for two products, and takes its diagonal.
MAX_DIAGONAL_SIZE, MAX_DIAGONAL_ENTRY = 10, 100.0
#: More than the logarithm of any ratio of floats, so that it sorts by group first.
GROUP_KEY = 2000.0


class Compliance(NamedTuple):
    """A rough inverse of the Hessian: Z ↦ `entrywise` ∘ Z + `end` Z `end`, unless that is empty."""

    entrywise: Matrix
    end: Matrix


class Start(NamedTuple):
    """A problem, its axes as rows, a first K, and a rough inverse Hessian."""

    problem: Problem
    axes: Matrix
    skew: Matrix
    compliance: Compliance


@compiled
def _turn(
    work: Workspace, mean: Matrix, std: Matrix, groups: Matrix, near: Mask
) -> tuple[Matrix, Matrix]:
    """Return μ and T in the axes of S² + ½μμᵀ for each group, by falling variance.

    There a large μ lies along one axis, and the Hessian of f is nearly diagonal.
    Near pairs keep their axes.
    """
    n, n_groups = mean.rows, 1
    while any_lane(groups[n - 1] >= n_groups):
        n_groups += 1
    whole, keys, turned = empty(work, n, n + n_groups), empty(work, n, 1), empty(work, n, 1)
    for i in range(n):
        for j in range(n):
            whole[i, j] = where(i == j, std[i], 0.0)
        for group in range(n_groups):
            whole[i, n + group] = where(~near & (groups[i] == group), mean[i] * 0.5**0.5, 0.0)
    jacobi.orthogonalize(whole, whole.columns, keys, constant(whole, ROUGHLY))
    for i in range(n):
        keys[i] = where(near, -i, math.log(keys[i]) - GROUP_KEY * groups[i])
    dense.sort(whole, keys)
    for i in range(n):
        turned[i] = where(near, mean[i], 0.0)
        for group in range(n_groups):
            turned[i] += whole[i, n + group] * 2.0**0.5
    return turned, columns(whole, 0, n)


@compiled
def _make_lower(matrix: Matrix) -> None:
    """Rotate the columns of a matrix until it is lower triangular, with a positive diagonal."""
    for i in range(matrix.rows):
        below = columns(matrix.T, i, matrix.rows - i)
        for j in range(matrix.rows - 1, i, -1):
            keep, drop = matrix[i, j - 1], matrix[i, j]
            length = math.sqrt(keep * keep + drop * drop)
            scale, idle = 1.0 / length, length == 0.0
            cosine, sine = where(idle, 1.0, keep * scale), where(idle, 0.0, -drop * scale)
            dense.rotate(below, j - 1, j, cosine, sine)
            matrix[i, j] = 0.0
    last = matrix.rows - 1
    matrix[last, last] = abs(matrix[last, last])


@compiled
def _guess(
    work: Workspace, mean: Matrix, factor: Matrix, groups: Matrix
) -> tuple[Matrix, Compliance]:
    """Return a first K and a rough inverse Hessian, from a guess of the variances half-way.

    K is the signed area that the mean sweeps out, and the inverse Hessian is close to
    Z ↦ ∫ Σ(t) Z Σ(t) dt along the geodesic, which Simpson's rule estimates.
    """
    n, end = mean.rows, dense.gram(work, factor)
    skew, entrywise = empty(work, n, n), empty(work, n, n)
    middle, spread = empty(work, n, 1), empty(work, n, 1)
    whole = (dense.largest(end) > MAX_DIAGONAL_ENTRY) & (n > MAX_DIAGONAL_SIZE)
    for i in range(n):
        # Two estimates, of which the first runs high and the second low.
        middle[i] = math.sqrt(end[i, i]) + 0.25 * mean[i] * mean[i]
        spread[i] = math.sqrt(middle[i] * math.sqrt(end[i, i] + 0.5 * mean[i] * mean[i]))
        for j in range(i + 1):
            area = 0.5 * mean[i] * mean[j] * ((middle[i] - middle[j]) / (middle[i] + middle[j]))
            skew[i, j] = where(groups[i] == groups[j], area, 0.0)
            skew[j, i] = -skew[i, j]
            ends = 1.0 + where(whole, 0.0, end[i, i] * end[j, j])
            entrywise[i, j] = entrywise[j, i] = (ends + 4.0 * spread[i] * spread[j]) * (1 / 3)
    dense.rescale(end, where(whole, 3**-0.5, 0.0))
    return skew, Compliance(entrywise, rows(end, 0, n if any_lane(whole) else 0))


@compiled
def prepare(work: Workspace, given_mean: Matrix, logs: Matrix, groups: Matrix) -> Start:
    """Return the start for a pair. `groups` numbers the groups of its axes, rising from 0."""
    n, size = logs.rows, constant(logs, 0.0)
    std, shrink, lift = empty(work, n, 1), empty(work, n, 1), empty(work, n, 1)
    for i in range(n):
        std[i] = math.exp(logs[i])
        shrink[i] = 1.0 / std[i]
        size += given_mean[i] * given_mean[i] + logs[i] * logs[i]
    near = size < NEAR * n

    mean, axes = _turn(work, given_mean, std, groups, near)
    dual, origin, offset = empty(work, n, n), empty(work, n, n), empty(work, n, n)
    for i in range(n):
        for j in range(n):
            axes[i, j] *= shrink[j]
            dual[i, j] = axes[i, j] * shrink[j]
    # A triangular D confines ν, and so μνᵀ, to one large entry.
    _make_lower(dual)
    factor, dual_mean = dense.invert_lower(work, dual).T, dense.product(work, dual.T, mean)

    for i in range(n):
        for j in range(n):
            share = where(groups[i] > groups[j], 0.5, where(groups[i] < groups[j], 0.0, 0.25))
            origin[i, j] = share * mean[i] * dual_mean[j]
            offset[i, j] = dual[i, j]
            if i != j:
                origin[i, j] += 0.5 * (dual[i, j] + factor[i, j])
        lift[i] = where(near, std[i], 0.0)
        if any_lane(near):
            offset[i, i] = where(near, math.expm1(-2.0 * logs[i]) * std[i], offset[i, i])
        origin[i, i] += 0.5 * (offset[i, i] + where(near, 0.0, factor[i, i]))
    skew, compliance = _guess(work, mean, factor, groups)
    tilt = empty(work, 1, 1)
    tilt[0] = 0.0
    problem = Problem(mean, dual_mean, dual, origin, offset, lift, near, tilt)
    return Start(problem, axes, skew, compliance)
