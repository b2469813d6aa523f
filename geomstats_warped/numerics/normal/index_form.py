"""Jacobi fields of normals with given ends, as minima of the index form.

The normals are a quotient of a symmetric space. There a vector is an n × (n + 1) matrix
[V + Z, √2 u], whose skew Z lies along the fibre, and a velocity is N = [B, √2 x]. In the
singular vectors of N, curvature acts on the symmetric part of the square block by
z² = (θᵢ − θⱼ)²/4, on its skew part by (θᵢ + θⱼ)²/4, and on the last column by θᵢ²/4.
With Φ = z coth z and Ψ = z / sinh z, the index form of one leg is the least over Z of

    ⟨ξ, Φξ⟩ − 2⟨ξ, Ψη⟩ + ⟨η, Φη⟩ − ⟨Z, ZB⟩ − 2uᵀZx,

where ξ is the vector at its start, with Z, and η that at its end, carried back. On one long
leg this would cancel by a factor e^(2θ). Summed over short ones it is well conditioned.

A field has the shape (rows, 2 legs + 1, n, n + 1): the vectors at the nodes, and between
each two the Z of their leg.
"""

import math
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import TINY, generic_direction, norm
from geomstats_warped.numerics.chunks import interruptibly
from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import MAX_LANES_SIZE, compiled, kernel, memory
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
from geomstats_warped.numerics.matrices import stacks
from geomstats_warped.numerics.matrices.linalg import matvec, outer
from geomstats_warped.numerics.normal.flow import Motion, flow
from geomstats_warped.numerics.rows import Array

#: Conjugate gradients stop at this residual, for data of norm 1. Rounding leaves as much.
RESIDUAL = 1e-14
#: The iterations allowed for each leg, ten times what ordinary pairs take.
ITERATIONS = 150
#: A force of this norm is balanced to seven digits, in half the iterations.
PROBE = 1e-7


class Leg(NamedTuple):
    """One leg, in the eigenvectors of its G².

    `velocity` is N, and `axes` its rows at length 1. A vector b at the end is carried back
    to `turn` b `wide_turn`ᵀ. `middle` is the covariance halfway. `own` is Φ and `across` is
    Ψ: for the symmetric part on and above the diagonal, the skew part below, then the column.
    """

    velocity: Matrix
    axes: Matrix
    turn: Matrix
    middle: Matrix
    own: Matrix
    across: Matrix
    wide_turn: Matrix


@compiled
def _leg(table: Matrix, k: int) -> Leg:
    """Return views of leg k; a table holds its fields one under another."""
    n = table.columns - 1
    part = rows(table, k * (7 * n + 1), 7 * n + 1)
    return Leg(
        rows(part, 0, n),
        rows(part, n, n),
        columns(rows(part, 2 * n, n), 0, n),
        columns(rows(part, 3 * n, n), 0, n),
        rows(part, 4 * n, n),
        rows(part, 5 * n, n),
        rows(part, 6 * n, n + 1),
    )


@compiled
def _block(field: Matrix, k: int) -> Matrix:
    return rows(field, k * (field.columns - 1), field.columns - 1)


@compiled
def _slope(work: Workspace, leg: Leg, here: Matrix, there: Matrix, P: Matrix, Q: Matrix) -> Matrix:
    """Return Φ `here` − Ψ `there`; P and Q are their products with the leg's axes."""
    n, own, across = P.rows, leg.own, leg.across
    mixed = empty(work, n, n)
    for i in range(n):
        for j in range(n):
            low, high = min(i, j), max(i, j)
            even = own[low, high] * (P[i, j] + P[j, i]) - across[low, high] * (Q[i, j] + Q[j, i])
            odd = own[high, low] * (P[i, j] - P[j, i]) - across[high, low] * (Q[i, j] - Q[j, i])
            mixed[i, j] = 0.5 * (even + odd) - own[i, n] * P[i, j] + across[i, n] * Q[i, j]
    slope = dense.product(work, mixed, leg.axes)
    for i in range(n):
        for j in range(n + 1):
            slope[i, j] += own[i, n] * here[i, j] - across[i, n] * there[i, j]
    return slope


@compiled
def _apply(work: Workspace, out: Matrix, table: Matrix, field: Matrix) -> None:
    """Set `out` to half the gradient of the index form at `field`."""
    n = field.columns - 1
    for i in range(n):
        for j in range(n + 1):
            out[i, j] = 0.0
    for k in range(field.rows // (2 * n)):
        scratch, leg = workspace(work), _leg(table, k)
        a, Z, b = _block(field, 2 * k), _block(field, 2 * k + 1), _block(field, 2 * k + 2)
        xi = empty(scratch, n, n + 1)
        for i in range(n):
            for j in range(n + 1):
                xi[i, j] = a[i, j] + Z[i, j]
        eta = dense.product(scratch, dense.product(scratch, leg.turn, b), leg.wide_turn.T)
        P, Q = dense.product(scratch, xi, leg.axes.T), dense.product(scratch, eta, leg.axes.T)
        head, tail = _slope(scratch, leg, xi, eta, P, Q), _slope(scratch, leg, eta, xi, Q, P)
        tail = dense.product(scratch, dense.product(scratch, leg.turn.T, tail), leg.wide_turn)
        twist = dense.product(scratch, columns(Z, 0, n), leg.velocity)
        by_a, by_Z, by_b = _block(out, 2 * k), _block(out, 2 * k + 1), _block(out, 2 * k + 2)
        for i in range(n):
            for j in range(n):
                lift = a[i, n] * leg.velocity[j, n] - a[j, n] * leg.velocity[i, n]
                both = (head[i, j] - head[j, i]) - (twist[i, j] - twist[j, i])
                by_Z[i, j] = 0.5 * both - 0.25 * lift
                by_a[i, j] += 0.5 * (head[i, j] + head[j, i])
                by_b[i, j] = 0.5 * (tail[i, j] + tail[j, i])
            by_a[i, n] += head[i, n] - 0.5 * twist[i, n]
            by_Z[i, n], by_b[i, n] = 0.0, tail[i, n]


@compiled
def _precondition(work: Workspace, out: Matrix, table: Matrix, residual: Matrix) -> None:
    """Measure each Z at the middle of its leg, halve the inner nodes and hold the ends."""
    n = out.columns - 1
    for i in range(out.rows):
        for j in range(n + 1):
            out[i, j] = where(n <= i < out.rows - n, 0.5 * residual[i, j], 0.0)
    for k in range(out.rows // (2 * n)):
        Z, middle = columns(_block(out, 2 * k + 1), 0, n), _leg(table, k).middle
        dense.multiply(Z, dense.product(workspace(work), middle, Z), middle)
        for i in range(n):
            for j in range(i + 1):
                Z[i, j] = Z[i, j] - Z[j, i]
                Z[j, i] = -Z[i, j]


@compiled
def _dot(left: Matrix, right: Matrix) -> Real:
    total = constant(left, 0.0)
    for i in range(left.rows):
        total += dense.row_dot(left, i, right, i)
    return total


@compiled
def _add(active: Mask, out: Matrix, factor: Real, matrix: Matrix) -> None:
    for i in range(out.rows):
        for j in range(out.columns):
            out[i, j] = where(active, out[i, j] + factor * matrix[i, j], out[i, j])


@kernel
def _minimize(room: Array, tables: Array, fields: Array, forces: Array, left: Array) -> None:
    for first in range(0, len(fields), pack_size(room)):
        work = workspace(room)
        table, field = load(work, tables, first), load(work, fields, first)
        residual, n = load(work, forces, first), field.columns - 1
        direction, image = empty(work, field.rows, n + 1), empty(work, field.rows, n + 1)
        _apply(work, image, table, field)
        _add(True, residual, -1.0, image)
        _precondition(work, direction, table, residual)
        rho = _dot(residual, direction)
        active = rho > RESIDUAL**2
        for _ in range(ITERATIONS * (field.rows // (2 * n))):
            if not any_lane(active):
                break
            _apply(work, image, table, direction)
            curvature = _dot(direction, image)
            active &= curvature > 0.0
            _add(active, field, rho / curvature, direction)
            _add(active, residual, -rho / curvature, image)
            _precondition(work, image, table, residual)
            previous, rho = rho, where(active, _dot(residual, image), rho)
            dense.rescale(direction, rho / previous)
            _add(active, direction, 1.0, image)
            active &= rho > RESIDUAL**2
        store(fields, first, field)
        store(forces, first, residual)
        store(left, first, rho)


def _tabulate(table: Array, leg: Motion) -> None:
    """Fill the table of a leg whose G² is diagonal."""
    shift, frame, x, B = leg
    n = x.shape[1]
    velocity = np.concatenate([B, math.sqrt(2) * x[:, :, None]], axis=2)
    angles = norm(velocity)[:, :, None] + TINY
    axes, cosh, sinh = velocity / angles, np.cosh(angles / 2), np.sinh(angles / 2)
    wide = np.eye(n + 1) + axes.mT @ ((cosh - 1) * axes)
    mixed = wide[:, :, :n] - (sinh * axes).mT
    middle = flow(np.broadcast_to(np.eye(n), B.shape), x / 2, B / 2).frame
    sign = np.where(np.tri(n, k=-1), 1, -1)
    z = np.abs(np.concatenate([angles + sign * angles.mT, angles], axis=2)) / 2 + TINY
    parts = table[:, : 6 * n].reshape(len(x), 6, n, n + 1)
    parts[:, 0], parts[:, 1] = velocity, axes
    parts[:, 2, :, :n] = cosh * frame - sinh * axes[:, :, :n] @ frame
    parts[:, 3, :, :n] = middle @ middle.mT
    parts[:, 4], parts[:, 5] = z / np.tanh(z), z / np.sinh(z)
    table[:, 6 * n :, :n] = mixed @ frame
    table[:, 6 * n :, n] = wide[:, :, n] + matvec(mixed, shift) / math.sqrt(2)


def prepare(legs: list[Motion]) -> tuple[Array, Array]:
    """Return the tables of chains of legs, and the turn of their first frames."""
    count, n = legs[0].x.shape
    tables = np.zeros((count, len(legs), 7 * n + 1, n + 1))
    turn = np.eye(n)
    for k in reversed(range(len(legs))):
        shift, frame, x, B = legs[k]
        frame, turn = frame @ turn, stacks.eigh(B @ B + 2 * outer(x, x))[1]
        velocity = stacks.split(stacks.transform(turn.mT, x, B), n)
        _tabulate(tables[:, k], Motion(matvec(turn.mT, shift), turn.mT @ frame, *velocity))
    return tables, turn


def minimize(tables: Array, fields: Array, forces: Array) -> Array:
    """Move fields, but for their ends, until half the gradient of the form equals `forces`.

    Overwrite `forces` by the difference, which stays at the ends. Tell which rows converged.
    """
    (count, legs, _, width), left = tables.shape, np.empty(len(tables))
    flat = (array.reshape(count, -1, width) for array in (tables, fields, forces))
    arguments = memory(width - 1, 20 + 20 * legs), *flat, left
    if width > MAX_LANES_SIZE:
        interruptibly(_minimize, *arguments)
    else:
        _minimize(*arguments)
    return left <= RESIDUAL**2


def _size(fields: Array) -> Array:
    return norm(fields.reshape(len(fields), -1))


def probe(tables: Array) -> tuple[Array, Array]:
    """Return how far a unit force can move the inner nodes, and how hard it pushes the ends.

    Both grow without bound as the ends become conjugate. Inverse iteration finds that force.
    """
    count, legs, _, width = tables.shape
    shape, converged = (count, 2 * legs + 1, width - 1, width), np.ones(count, bool)
    nodes = generic_direction((legs - 1) * shape[2] * width).reshape(1, -1, *shape[2:]).copy()
    nodes[..., :-1] += nodes[..., :-1].mT.copy()
    for _ in range(2):
        fields, forces = np.zeros((2, *shape))
        forces[:, 2:-1:2] = nodes * (PROBE / _size(nodes))[:, None, None, None]
        converged &= minimize(tables, fields, forces)
        nodes = fields[:, 2:-1:2]
    return _size(nodes) / PROBE, np.where(converged, _size(forces[:, [0, -1]]) / PROBE, np.inf)
