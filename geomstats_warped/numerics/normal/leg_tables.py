"""What `index_form` needs to know of each leg of a geodesic, computed once for all its steps.

In the symmetric space, parallel transport along a leg turns the n × (n + 1) matrix of a vector
from both sides. Both turns follow from the velocity and the end, by the closed form of `flow`.
"""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import TINY
from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Real, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    columns,
    empty,
    load,
    pack_size,
    rows,
    store,
    workspace,
)
from geomstats_warped.numerics.matrices import stacks
from geomstats_warped.numerics.matrices.linalg import outer
from geomstats_warped.numerics.normal.flow import Motion
from geomstats_warped.numerics.rows import Array


class Leg(NamedTuple):
    """One leg, in the eigenvectors of its G².

    `velocity` is N, and `axes` its rows at length 1. A vector b at the end is carried back to
    `turn` b `wide_turn`ᵀ. The columns of `principal` are the principal axes, and with Z in those,
    κ(1) is carried back to `dual` Z `wide_dual`ᵀ. `own` is Φ and `across` is Ψ: for the symmetric
    part on and above the diagonal, the skew part below, then the column. `weights` precondition Z.
    """

    velocity: Matrix
    axes: Matrix
    own: Matrix
    across: Matrix
    weights: Matrix
    principal: Matrix
    turn: Matrix
    dual: Matrix
    wide_turn: Matrix
    wide_dual: Matrix


@compiled
def leg_of(table: Matrix, k: int) -> Leg:
    """Return views of leg k; a table holds its fields one under another."""
    n = table.columns - 1
    part = rows(table, k * (10 * n + 2), 10 * n + 2)
    narrow = columns(part, 0, n)
    return Leg(
        rows(part, 0, n),
        rows(part, n, n),
        rows(part, 2 * n, n),
        rows(part, 3 * n, n),
        rows(part, 4 * n, n),
        rows(narrow, 5 * n, n),
        rows(narrow, 6 * n, n),
        rows(narrow, 7 * n, n),
        rows(part, 8 * n, n + 1),
        rows(narrow, 9 * n + 1, n + 1),
    )


@compiled
def _ratios(z: Real) -> tuple[Real, Real]:
    """Return z coth z and z / sinh z."""
    z = abs(z) + TINY
    growth = math.expm1(z)
    across = 2.0 * z * (1.0 + growth) / (growth * (2.0 + growth))
    return z + across / (1.0 + growth), across


@compiled
def _straighten(work: Workspace, matrix: Matrix, n: int) -> None:
    """Make a nearly orthogonal matrix so, as Gram–Schmidt would from column n − 1 down to 0.

    The error of a column grows with the deviation of its axis, and those are in falling order.
    The column of the mean, if there is one, comes last.
    """
    work = workspace(work)
    excess = dense.gram(work, matrix.T)
    for i in range(matrix.rows):
        for j in range(matrix.rows):
            excess[i, j] = where(j <= i < n or j == n, excess[i, j], 0.0)
        excess[i, i] = 0.5 * (excess[i, i] - 1.0)
    dense.add_where(True, matrix, -1.0, dense.product(work, matrix, excess))


@compiled
def _fill_leg(work: Workspace, leg: Leg, shift: Matrix, frame: Matrix) -> None:
    """Complete a leg to N(shift, FFᵀ) with F = `frame`, from its velocity and principal axes."""
    velocity, axes, n = leg.velocity, leg.axes, frame.rows
    angles, std, logs = empty(work, n, 1), empty(work, n, 1), empty(work, n, 1)
    # The inverse of a factor of the end is cosh − sinh · axes, of half the angles.
    inverse, bent, sinh = empty(work, n, n), empty(work, n, n + 1), empty(work, n, 1)
    for i in range(n):
        angles[i] = math.sqrt(dense.row_dot(velocity, i, velocity, i)) + TINY
        growth, scale = math.expm1(0.5 * angles[i]), 1.0 / angles[i]
        rise = 0.5 * growth * growth / (1.0 + growth)
        sinh[i] = growth - rise
        for j in range(n + 1):
            axes[i, j] = scale * velocity[i, j]
            bent[i, j] = rise * axes[i, j]
        for j in range(n):
            inverse[i, j] = where(i == j, 1.0 + rise, 0.0) - sinh[i] * axes[i, j]
    wide = dense.product(work, axes.T, bent)
    for i in range(n + 1):
        wide[i, i] += 1.0
        for j in range(n):
            wide[i, j] -= sinh[j] * axes[j, i]
    wide_inverse = columns(wide, 0, n)
    dense.multiply(leg.dual, inverse, leg.principal)
    dense.multiply(leg.wide_dual, wide_inverse, leg.principal)
    dense.multiply(leg.turn, inverse, frame)
    dense.multiply(columns(leg.wide_turn, 0, n), wide_inverse, frame)
    moved = dense.product(work, wide_inverse, shift)
    for i in range(n + 1):
        leg.wide_turn[i, n] = wide[i, n] + moved[i] / math.sqrt(2)
    _straighten(work, leg.turn, n)
    _straighten(work, leg.wide_turn, n)

    for i in range(n):
        std[i] = 1.0 / math.sqrt(dense.row_dot(leg.dual.T, i, leg.dual.T, i))
        logs[i] = math.log(std[i])
        for j in range(n + 1):
            other = where(j < i, 1.0, -1.0) * angles[min(j, n - 1)]
            z = 0.5 * (angles[i] + where(j < n, other, 0.0))
            leg.own[i, j], leg.across[i, j] = _ratios(z)
            leg.weights[i, j] = 0.0
        for j in range(i):
            leg.weights[i, j] = leg.weights[j, i] = std[i] * std[j] / _ratios(logs[i] + logs[j])[1]


@kernel
def _tabulate(
    room: Array,
    turns: Array,
    xs: Array,
    Bs: Array,
    shifts: Array,
    frames: Array,
    axes: Array,
    tables: Array,
) -> None:
    n = xs.shape[1]
    for first in range(0, len(xs), pack_size(room)):
        work = workspace(room)
        turn, table = load(work, turns, first).T, empty(work, 10 * n + 2, n + 1)
        dense.fill(table, 0.0)
        leg = leg_of(table, 0)
        dense.congruence(work, columns(leg.velocity, 0, n), turn, load(work, Bs, first))
        x = dense.product(work, turn, load(work, xs, first))
        for i in range(n):
            leg.velocity[i, n] = math.sqrt(2) * x[i]
        dense.multiply(leg.principal, turn, load(work, axes, first))
        shift = dense.product(work, turn, load(work, shifts, first))
        _fill_leg(work, leg, shift, dense.product(work, turn, load(work, frames, first)))
        store(tables, first, table)


def prepare(legs: list[Motion]) -> tuple[Array, Array]:
    """Return the tables of chains of legs, and the turn of their first frames.

    A leg that is alone must be in its principal axes.
    """
    count, n = legs[0].x.shape
    tables = np.empty((count, len(legs), 10 * n + 2, n + 1))
    turn = axes = np.broadcast_to(np.eye(n), (count, n, n))
    for k in reversed(range(len(legs))):
        shift, frame, x, B = legs[k]
        if len(legs) > 1:
            frame, axes = frame @ turn, stacks.eigh(frame @ frame.mT)[1]
        turn = stacks.eigh(B @ B + 2 * outer(x, x))[1]
        _tabulate(memory(n, 24), turn, x, B, shift, frame, axes, tables[:, k])
    return tables, turn
