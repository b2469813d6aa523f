"""Jacobi fields of normals with given ends, as minima of the index form.

The normals are a quotient of a symmetric space. There a vector is an n × (n + 1) matrix
[V + Z, √2 u], whose skew Z lies along the fibre, and a velocity is N = [B, √2 x]. In the
singular vectors of N, curvature acts on the symmetric part of the square block by
z² = (θᵢ − θⱼ)²/4, on its skew part by (θᵢ + θⱼ)²/4, and on the last column by θᵢ²/4.
With Φ = z coth z and Ψ = z / sinh z, a Jacobi field there has J′(0) = ΨJ(1) − ΦJ(0).

Take a leg with the vectors a and b at its ends, and carry b back to its start. Sliding along the
fibres is a Killing field κ, with the values Z at the start and T⁻¹ZT⁻ᵀ at the end, N(μ, TTᵀ).
The index form of the leg is the least over Z of

    ⟨a, Φa⟩ − 2⟨a, Ψb⟩ + ⟨b, Φb⟩ + 2⟨a, Ψκ(1)⟩ − 2⟨κ(0), Ψb⟩ + ⟨κ(0), Ψκ(1)⟩.

Between equal means the last term is diagonal in the principal axes of the leg, so Z is kept in
those. That diagonal preconditions conjugate gradients, which solve for all legs together.

A field has the shape (rows, 2 legs + 1, n, n + 1): the vectors at the nodes, and between
each two the Z of their leg.
"""

import numpy as np

from geomstats_warped.numerics.arithmetic import generic_direction, norm
from geomstats_warped.numerics.chunks import interruptibly
from geomstats_warped.numerics.compiled import dense
from geomstats_warped.numerics.compiled.jit import MAX_LANES_SIZE, compiled, kernel, memory
from geomstats_warped.numerics.compiled.lanes import Real, any_lane, where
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
from geomstats_warped.numerics.normal.leg_tables import Leg, leg_of
from geomstats_warped.numerics.rows import Array

#: Conjugate gradients stop at this residual, for data of norm 1. Rounding leaves as much.
RESIDUAL = 1e-14
#: The iterations allowed for each leg, ten times what ordinary pairs take.
ITERATIONS = 150
#: A force of this norm is balanced to seven digits, in half the iterations.
PROBE = 1e-7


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
def _to_node(work: Workspace, node: Matrix, leg: Leg, slope: Matrix) -> None:
    """Set the node at the end of a leg to the horizontal part of `slope`, carried there."""
    carried, n = dense.sandwich(work, leg.turn.T, slope, leg.wide_turn.T), node.rows
    for i in range(n):
        for j in range(n):
            node[i, j] = 0.5 * (carried[i, j] + carried[j, i])
        node[i, n] = carried[i, n]


@compiled
def _apply(work: Workspace, out: Matrix, table: Matrix, field: Matrix, at_start: bool) -> None:
    """Set `out`, but for its last node, to half the gradient of the index form at `field`.

    The last node of `field` is 0, and so is the first unless `at_start`.
    """
    n, count = field.columns - 1, field.rows // (2 * field.columns - 2)
    dense.fill(_block(out, 0), 0.0)
    for k in range(count):
        scratch, leg = workspace(work), leg_of(table, k)
        a, Z = _block(field, 2 * k), columns(_block(field, 2 * k + 1), 0, n)
        by_a, by_Z, by_b = _block(out, 2 * k), _block(out, 2 * k + 1), _block(out, 2 * k + 2)
        # From here on b stands for b − κ(1). Zᵀ is −Z.
        b = dense.sandwich(scratch, leg.dual, Z.T, leg.wide_dual)
        if k < count - 1:
            carried = dense.sandwich(scratch, leg.turn, _block(field, 2 * k + 2), leg.wide_turn)
            dense.add_where(True, b, 1.0, carried)
        P, Q = empty(scratch, n, n), dense.product(scratch, b, leg.axes.T)
        if at_start or k > 0:
            dense.multiply(P, a, leg.axes.T)
        else:
            dense.fill(P, 0.0)
        head, speed = _slope(scratch, leg, a, b, P, Q), columns(leg.velocity, n, 1)
        if k < count - 1:
            # Ψκ(0) is Φκ(1) − κ′(1), and κ′ is horizontal only in its last column.
            _to_node(scratch, by_b, leg, _slope(scratch, leg, b, a, Q, P))
            slide = dense.product(scratch, Z, dense.product(scratch, leg.principal.T, speed))
            slide = dense.product(scratch, leg.turn.T, dense.product(scratch, leg.dual, slide))
            dense.add_where(True, columns(by_b, n, 1), -0.5, slide)
        for i in range(n):
            for j in range(n):
                by_a[i, j] += 0.5 * (head[i, j] + head[j, i])
                P[i, j] = head[i, j] - 0.5 * a[i, n] * speed[j]
            by_a[i, n] += head[i, n]
        # With the term just added, the skew part of Φa is the gradient of ⟨a, Ψκ(1)⟩.
        P = dense.sandwich(scratch, leg.principal.T, P, leg.principal.T)
        for i in range(n):
            for j in range(n):
                by_Z[i, j] = 0.5 * (P[i, j] - P[j, i])
            by_Z[i, n] = 0.0


@compiled
def _apply_at_end(work: Workspace, out: Matrix, table: Matrix, field: Matrix) -> None:
    """Set the node that `_apply` leaves out. It is −Ψ(a + κ(0)), where nothing cancels."""
    n, k = field.columns - 1, field.rows // (2 * field.columns - 2) - 1
    work, leg = workspace(work), leg_of(table, k)
    a, Z = empty(work, n, n + 1), columns(_block(field, 2 * k + 1), 0, n)
    dense.copy(a, _block(field, 2 * k))
    dense.add_where(
        True, columns(a, 0, n), 1.0, dense.sandwich(work, leg.principal, Z, leg.principal)
    )
    zero = _block(field, 2 * k + 2)
    slope = _slope(work, leg, zero, a, zero, dense.product(work, a, leg.axes.T))
    _to_node(work, _block(out, 2 * k + 2), leg, slope)


@compiled
def _precondition(out: Matrix, table: Matrix, residual: Matrix) -> None:
    """Weigh each Z and halve each node, of a field without its ends."""
    n = out.columns - 1
    for k in range(out.rows // n):
        weights = leg_of(table, k // 2).weights
        for i in range(n):
            for j in range(n + 1):
                out[k * n + i, j] = where(k % 2 == 0, weights[i, j], 0.5) * residual[k * n + i, j]


@compiled
def _dot(left: Matrix, right: Matrix) -> Real:
    total = constant(left, 0.0)
    for i in range(left.rows):
        total += dense.row_dot(left, i, right, i)
    return total


@compiled
def _inside(field: Matrix) -> Matrix:
    """Return a view of a field without its ends."""
    return rows(field, field.columns - 1, field.rows - 2 * (field.columns - 1))


@kernel
def _minimize(room: Array, tables: Array, fields: Array, forces: Array, left: Array) -> None:
    for first in range(0, len(fields), pack_size(room)):
        work = workspace(room)
        table, field = load(work, tables, first), load(work, fields, first)
        residual, n = _inside(load(work, forces, first)), field.columns - 1
        move, gradient = empty(work, field.rows, n + 1), empty(work, field.rows, n + 1)
        direction, image = _inside(move), _inside(gradient)
        dense.fill(move, 0.0)
        _apply(work, gradient, table, field, True)
        dense.add_where(True, residual, -1.0, image)
        _precondition(direction, table, residual)
        rho = _dot(residual, direction)
        active = rho > RESIDUAL**2
        for _ in range(ITERATIONS * (field.rows // (2 * n))):
            if not any_lane(active):
                break
            _apply(work, gradient, table, move, False)
            curvature = _dot(direction, image)
            active &= curvature > 0.0
            dense.add_where(active, _inside(field), rho / curvature, direction)
            dense.add_where(active, residual, -rho / curvature, image)
            _precondition(image, table, residual)
            previous, rho = rho, where(active, _dot(residual, image), rho)
            dense.rescale(direction, rho / previous)
            dense.add_where(active, direction, 1.0, image)
            active &= rho > RESIDUAL**2
        _apply(work, gradient, table, field, True)
        _apply_at_end(work, gradient, table, field)
        store(fields, first, field)
        store(forces, first, gradient)
        store(left, first, rho)


def minimize(tables: Array, fields: Array, forces: Array) -> Array:
    """Move fields, but for their ends, until half the gradient of the form equals `forces` there.

    The last node must be 0. Overwrite `forces` by that half gradient, ends included, and tell
    which rows converged.
    """
    (count, legs, _, width), left = tables.shape, np.empty(len(tables))
    flat = (array.reshape(count, -1, width) for array in (tables, fields, forces))
    arguments = memory(width - 1, 24 + 20 * legs), *flat, left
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
