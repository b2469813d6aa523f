"""Compressing a pair of normals in many variables to a pair in few.

The squared distance from N(0, I) to N(μ, diag(s²)) is 2 Σ log² sᵢ + Φ(ν), where Φ
depends smoothly on the measure ν = Σ (μᵢ²/sᵢ) δ(log sᵢ), and on nothing else. A Gauss
rule for ν with k nodes is the measure of a pair in k variables, and Lanczos'
method on diag(log s) finds it.
"""

import math
from collections.abc import Callable

import numpy as np

from geomstats_warped.numerics.arithmetic import TINY, dot
from geomstats_warped.numerics.compiled import dense, symmetric
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    columns,
    empty,
    load,
    rows,
    store,
    workspace,
)
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.rows import Array

#: Pairs up to this size are solved as they are; a rule seldom has fewer nodes.
MAX_DIRECT_SIZE = 8
#: Each band of log s of this width gets its own rule. Within one, light axes keep
#: enough digits beside heavy ones to be found by a geodesic that moves them alone.
BAND = 7.0
#: Bounds on the error of a rule. They leave about 1e-13 in the distance, and 1e-11 in the
#: velocity, which errs by the square root.
FOR_VALUE, FOR_VELOCITY = 1e-11, 1e-21
#: Past this ‖μ/√s‖, f has flat valleys that magnify the error, up to the second factor.
HEAVY, MAX_HEAVY_GAIN = 10.0, 300.0
#: Places along a band at which that error is estimated.
PROBES = 5

#: Squared distances, and the velocities x and B or empty arrays.
Solution = tuple[Array, Array, Array]


@compiled
def _lanczos(
    work: Workspace, basis: Matrix, nodes: Matrix, diagonal: Matrix, beside: Matrix, error: float
) -> int:
    """Extend the unit vector in row 0 of `basis`, until the rule is good; return its size.

    Φ behaves as if analytic within π of the real axis. For a pole at z, a Gauss rule errs
    by less than 1/|pₖ(z)|², where pₖ is the next orthonormal polynomial of the measure.
    """
    work, m = workspace(work), nodes.rows
    probes = empty(work, PROBES, 5)  # Re z, then pₖ(z) and pₖ₋₁(z), each as two reals
    for p in range(PROBES):
        probes[p, 0] = nodes[0] + (nodes[m - 1] - nodes[0]) * p / (PROBES - 1)
        probes[p, 1], probes[p, 2], probes[p, 3], probes[p, 4] = 1.0, 0.0, 0.0, 0.0
    for k in range(m):
        for i in range(m):
            basis[k + 1, i] = nodes[i] * basis[k, i]
        diagonal[k] = dense.row_dot(basis, k, basis, k + 1)
        # The two large parts go first, and then what rounding left of all.
        for turn in range(-min(k + 1, 2), k + 1):
            j = k + 1 + turn if turn < 0 else turn
            along = dense.row_dot(basis, j, basis, k + 1)
            for i in range(m):
                basis[k + 1, i] -= along * basis[j, i]
        beside[k] = math.sqrt(dense.row_dot(basis, k + 1, basis, k + 1))
        scale, before = 1.0 / (beside[k] + TINY), beside[k - 1] if k else 0.0
        least = math.inf
        for p in range(PROBES):
            shift, real, imaginary = probes[p, 0] - diagonal[k], probes[p, 1], probes[p, 2]
            probes[p, 1] = (shift * real - math.pi * imaginary - before * probes[p, 3]) * scale
            probes[p, 2] = (shift * imaginary + math.pi * real - before * probes[p, 4]) * scale
            probes[p, 3], probes[p, 4] = real, imaginary
            least = min(least, probes[p, 1] ** 2 + probes[p, 2] ** 2)
        if least * error > 1.0:
            return k + 1
        dense.rescale(rows(basis, k + 1, 1), scale)
    return m


@compiled
def _rule(work: Workspace, mean: Matrix, logs: Matrix, out: Matrix, error: float) -> int:
    """Write the rule of one band to rows [log z, m, Ritz vector] of `out`; return their number."""
    work, m = workspace(work), logs.rows
    basis, nodes = empty(work, m + 1, m), empty(work, m, 1)
    center, width = 0.5 * (logs[0] + logs[m - 1]), max(logs[0] - logs[m - 1], TINY)
    for i in range(m):
        nodes[i], basis[0, i] = logs[i] - center, mean[i] * math.exp(-0.5 * logs[i])
    mass = math.sqrt(dense.row_dot(basis, 0, basis, 0))
    for i in range(m):
        basis[0, i] = basis[0, i] / mass if mass > TINY else i == 0

    # Across the band, the pull of an axis falls by up to a factor cosh(width).
    error /= math.cosh(width) * min(max(mass / HEAVY, 1.0), MAX_HEAVY_GAIN)
    diagonal, beside = empty(work, m, 1), empty(work, m, 1)
    k = _lanczos(work, basis, nodes, diagonal, beside, error)
    diagonal, carried = rows(diagonal, 0, k), empty(work, k, out.columns - 1)
    for j in range(k):
        diagonal[j], beside[j], carried[j, 0] = diagonal[j] / width, beside[j] / width, j == 0
        for i in range(carried.columns - 1):
            carried[j, 1 + i] = basis[j, i] if i < m else 0.0
    symmetric.solve_tridiagonal(diagonal, beside, carried)
    dense.sort(carried, diagonal)
    dense.copy(columns(rows(out, 0, k), 1, carried.columns), carried)
    for j in range(k):
        out[j, 0] = center + width * diagonal[j]
        out[j, 1] *= mass * math.exp(0.5 * out[j, 0])
    return k


@kernel
def _compress(
    room: Array, means: Array, all_logs: Array, error: float, sizes: Array, rules: Array
) -> None:
    n = means.shape[1]
    for row in range(len(means)):
        work = workspace(room)
        mean, logs = load(work, means, row), load(work, all_logs, row)
        rule, band = empty(work, n, rules.shape[2]), empty(work, n, rules.shape[2])
        first = size = 0
        while first < n:
            m = 1
            while first + m < n and logs[first] - logs[first + m] <= BAND:
                m += 1
            k = _rule(work, rows(mean, first, m), rows(logs, first, m), band, error)
            for j in range(k):
                rule[size + j, 0], rule[size + j, 1] = band[j, 0], band[j, 1]
                for i in range(rule.columns - 2):
                    rule[size + j, 2 + i] = band[j, 2 + i - first] if i >= first else 0.0
            first, size = first + m, size + k
        store(sizes, row, float(size))
        store(rules, row, rule)


def _expand(logs: Array, rule: Array, x: Array, B: Array) -> tuple[Array, Array]:
    """Return the velocities of pairs from those of their compressed pairs."""
    nodes, ritz = rule[:, :, 0], rule[:, :, 2:]
    weights = np.exp((nodes[:, :, None] - logs[:, None, :]) / 2)
    left, k, n = (ritz * weights).mT, nodes.shape[1], logs.shape[1]
    B[:, range(k), range(k)] -= 2 * nodes
    # The upper triangle scales rounding errors down, and the lower one up.
    whole = left @ B @ (ritz / weights)
    whole = np.where(np.tri(n, dtype=bool), whole.mT, whole)
    whole[:, range(n), range(n)] += 2 * logs
    return (left @ x[:, :, None])[:, :, 0], whole


def solve(
    solver: Callable[[Array, Array, bool], Solution],
    mean: Array,
    logs: Array,
    with_velocity: bool = False,
    error: float | None = None,
    outputs: tuple[int, ...] = (),
) -> Solution:
    """Return what `solver` would for pairs in principal form, by way of smaller pairs.

    Its squared distances have the shape `outputs` + (rows,).
    """
    count, n = mean.shape
    if n <= MAX_DIRECT_SIZE:
        return solver(mean, logs, with_velocity)
    length, error = (n, FOR_VELOCITY) if with_velocity else (0, error or FOR_VALUE)
    sizes, rules = np.empty(count), np.empty((count, n, 2 + length))
    _compress(memory(n, 5, in_lanes=False), mean, logs, error, sizes, rules)

    value = np.empty((*outputs, count))
    x, B = np.empty((count, length)), np.empty((count, length, length))
    for size in np.unique(sizes).astype(int):
        chosen = np.flatnonzero(sizes == size)
        rule, own = rules[chosen, :size], logs[chosen]
        nodes = rule[:, :, 0]
        with rows_of(chosen):
            small, *velocity = solver(rule[:, :, 1], nodes, with_velocity)
        value[..., chosen] = small + 2 * (dot(own, own) - dot(nodes, nodes))
        if with_velocity:
            x[chosen], B[chosen] = _expand(own, rule, *velocity)
    return value, x, B
