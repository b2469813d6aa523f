"""The squared distance between normals, as a function to minimise.

For the pair N(0, I) and N(μ, TTᵀ), let D = T⁻ᵀ and ν = T⁻¹μ. The squared distance
is the least, over skew matrices K, of

    f(K) = 2 Σ θᵢ²,   where cosh θᵢ are the singular values of R = ½ (D + T) + ¼ μνᵀ − ½ KD.

This module gives f, its derivatives and the velocity, for one pair;
docs/mathematics.md derives them. Below, R = Uᵀ diag(σ) V, λ = sinh² θ = σ² − 1,
and w = 2θ / (sinh θ cosh θ) is the derivative of 2θ² by λ.

For a near pair R is close to I, and has lost the digits that matter. Then P = R − T
supplies them, through RRᵀ = I + PPᵀ + ½ μμᵀ.
"""

import math
from typing import NamedTuple

from geomstats_warped.numerics.arithmetic import EPS, TINY
from geomstats_warped.numerics.compiled import dense, jacobi
from geomstats_warped.numerics.compiled.jit import compiled
from geomstats_warped.numerics.compiled.lanes import Mask, Real, any_lane, where
from geomstats_warped.numerics.compiled.matrix import (
    Matrix,
    Workspace,
    columns,
    constant,
    empty,
    workspace,
)

#: Two values of σ² this close are a tie: their mean derivative and their divided
#: difference then both err by about 1e-10.
TIE = 1e-5


class Problem(NamedTuple):
    """A pair as f sees it.

    `origin` is R at K = 0 and `offset` is D. Near pairs have a diagonal T, and both
    are less that diagonal, which is in `lift`. The one entry of `tilt` adds that many
    times log det R to f, which the search for rivals uses to push K along a flat valley.
    """

    mean: Matrix
    dual_mean: Matrix
    dual: Matrix
    origin: Matrix
    offset: Matrix
    lift: Matrix
    near: Mask
    tilt: Matrix


class Spectrum(NamedTuple):
    """R at one K: `whole` is [UR | U], and `exact` is UR, or UP for a near pair."""

    whole: Matrix
    exact: Matrix
    excess: Matrix  # λ
    slope: Matrix  # w


class Quadratic(NamedTuple):
    """The gradient of f, and the factors of its Hessian.

    That is Z ↦ ½ skew(Uᵀ (p ∘ E + q ∘ Eᵀ) G), with G = VDᵀ and E = UZGᵀ.
    """

    gradient: Matrix
    U: Matrix
    G: Matrix
    p: Matrix
    q: Matrix


@compiled
def evaluate(
    work: Workspace, problem: Problem, skew: Matrix, spectrum: Spectrum, tolerance: Real
) -> Real:
    """Return f(K) and update `spectrum`, whose U is the start for Jacobi's method."""
    work, n = workspace(work), skew.rows
    whole, exact, excess, slope = spectrum
    rows, U = columns(whole, 0, n), columns(whole, n, n)
    block, R = dense.product(work, skew, problem.dual), exact
    for i in range(n):
        for j in range(n):
            block[i, j] = R[i, j] = problem.origin[i, j] - 0.5 * block[i, j]
        R[i, i] += problem.lift[i]
    dense.multiply(rows, U, R)
    jacobi.orthogonalize(whole, n, excess, tolerance)
    dense.copy(exact, rows)
    for i in range(n):
        excess[i] = max(excess[i] - 1.0, 0.0)
    if any_lane(problem.near):
        dense.copy_where(problem.near, exact, dense.product(work, U, block))
        mean = dense.product(work, U, problem.mean)
        for i in range(n):
            direct = dense.row_dot(exact, i, exact, i) + 0.5 * mean[i] * mean[i]
            excess[i] = where(problem.near, direct, excess[i])

    value = constant(skew, 0.0)
    for i in range(n):
        sinh, cosh = math.sqrt(excess[i]), math.sqrt(1.0 + excess[i])
        angle = math.log1p(sinh + excess[i] / (1.0 + cosh))
        slope[i] = 2.0 * (angle + TINY) / (sinh * cosh + TINY)
        value += 2.0 * angle * angle
        if any_lane(abs(problem.tilt[0]) > 0.0):
            value += problem.tilt[0] * math.log(cosh)
            slope[i] += 0.5 * problem.tilt[0] / (1.0 + excess[i])
    return value


@compiled
def _skew_product(out: Matrix, U: Matrix, right: Matrix, factor: float) -> None:
    """Set `out` to `factor` times the skew part of Uᵀ `right`."""
    dense.multiply(out, U.T, right)
    for i in range(out.rows):
        out[i, i] = 0.0
        for j in range(i):
            out[i, j] = (0.5 * factor) * (out[i, j] - out[j, i])
            out[j, i] = -out[i, j]


@compiled
def expand(work: Workspace, problem: Problem, spectrum: Spectrum) -> Quadratic:
    """Return the derivatives of f, in the caller's workspace."""
    whole, exact, excess, w = spectrum
    n = whole.rows
    U, G = columns(whole, n, n), dense.product(work, exact, problem.dual.T)
    gradient, p, q = empty(work, n, n), empty(work, n, n), empty(work, n, n)
    sigma, bend, weighted = empty(work, n, 1), empty(work, n, 1), p
    for i in range(n):
        sigma[i] = math.sqrt(1.0 + excess[i])
        scale = 1.0 / sigma[i]
        for j in range(n):
            weighted[i, j] = w[i] * G[i, j]
            G[i, j] = scale * (G[i, j] + where(problem.near, U[i, j], 0.0))
    _skew_product(gradient, U, weighted, -1.0)

    for i in range(n):
        # The derivative of w by λ, from its series where the formula cancels.
        inverse = 1.0 / (1.0 + excess[i])
        tilted = 0.5 * problem.tilt[0] * inverse
        formula = (1.0 - (w[i] - tilted) * (0.5 + excess[i])) * inverse / excess[i]
        bend[i] = where(excess[i] > TIE, formula, 32 / 15 * excess[i] - 4 / 3) - tilted * inverse
        for j in range(i + 1):
            gap, least = excess[i] - excess[j], 1.0 + min(excess[i], excess[j])
            divided = where(abs(gap) > TIE * least, (w[i] - w[j]) / gap, 0.5 * (bend[i] + bend[j]))
            p[i, j] = p[j, i] = where(gap > 0.0, w[i], w[j]) + divided * least
            q[i, j] = q[j, i] = divided * sigma[i] * sigma[j]
    return Quadratic(gradient, U, G, p, q)


@compiled
def apply_hessian(work: Workspace, out: Matrix, model: Quadratic, skew: Matrix) -> None:
    """Set `out` to the Hessian's image of a skew matrix."""
    work, (_, U, G, p, q) = workspace(work), model
    E = dense.product(work, dense.product(work, U, skew), G.T)
    for i in range(E.rows):
        for j in range(i + 1):
            below, above = E[i, j], E[j, i]
            E[i, j] = p[i, j] * below + q[i, j] * above
            E[j, i] = p[i, j] * above + q[i, j] * below
    _skew_product(out, U, dense.product(work, E, G), 0.5)


@compiled
def invert_diagonal(work: Workspace, out: Matrix, model: Quadratic, wanted: Mask) -> None:
    """Set `out` to the inverse of the Hessian's diagonal, less its small terms."""
    work, n = workspace(work), out.rows
    left, right = empty(work, n, n), empty(work, n, n)
    for i in range(n):
        for j in range(n):
            left[i, j], right[i, j] = model.U[i, j] * model.U[i, j], model.G[i, j] * model.G[i, j]
    half = dense.product(work, left.T, dense.product(work, model.p, right))
    for i in range(n):
        for j in range(i):
            out[i, j] = out[j, i] = where(wanted, 4.0 / (half[i, j] + half[j, i]), out[i, j])


@compiled
def rounding(work: Workspace, problem: Problem, skew: Matrix, spectrum: Spectrum) -> Real:
    """Estimate the error in f(K) from rounding the entries of R."""
    work, n = workspace(work), skew.rows
    sizes, turn, dual = empty(work, n, n), empty(work, n, n), empty(work, n, n)
    for i in range(n):
        for j in range(n):
            turn[i, j], dual[i, j] = 0.5 * abs(skew[i, j]), abs(problem.dual[i, j])
    dense.multiply(sizes, turn, dual)
    for i in range(n):
        for j in range(n):
            sizes[i, j] += abs(problem.origin[i, j])
            turn[i, j] = abs(spectrum.whole[i, n + j])
    sizes = dense.product(work, turn, sizes)
    for i in range(n):
        scale = EPS / math.sqrt(dense.row_dot(spectrum.exact, i, spectrum.exact, i))
        for j in range(n):
            turn[i, j] = scale * abs(spectrum.exact[i, j])
    # Entry [i, j] bounds the change of R between singular vectors i and j.
    moves, w, total = dense.product(work, sizes, turn.T), spectrum.slope, constant(skew, 0.0)
    for i in range(n):
        total += 2.0 * w[i] * math.sqrt(1.0 + spectrum.excess[i]) * moves[i, i]
        for j in range(n):
            total += min(w[i], w[j]) * moves[i, j] * moves[i, j]
    return where(total < math.inf, total, math.inf)


@compiled
def velocity(
    work: Workspace, problem: Problem, spectrum: Spectrum, axes: Matrix
) -> tuple[Matrix, Matrix]:
    """Return x = ½ WRν and B = WR (R − D)ᵀ, with W = Uᵀ diag(w) U, at a minimum of f.

    The rows of `axes` are the problem's axes, in the coordinates of the result.
    """
    whole, exact, excess, w = spectrum
    n = whole.rows
    U, weighted = columns(whole, n, n), empty(work, n, n)
    rest = dense.product(work, U, problem.offset)
    for i in range(n):
        for j in range(n):
            weighted[i, j], rest[i, j] = w[i] * whole[i, j], exact[i, j] - rest[i, j]
    x, B = dense.product(work, weighted, problem.dual_mean), dense.product(work, weighted, rest.T)
    for i in range(n):
        x[i] *= 0.5
        for j in range(i):
            # Of two mirrored entries, the one in the row of the larger λ is accurate.
            B[i, j] = B[j, i] = where(excess[i] >= excess[j], B[i, j], B[j, i])
    frame = dense.product(work, U, axes).T
    dense.congruence(work, B, frame, B)
    return dense.product(work, frame, x), B
