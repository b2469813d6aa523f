"""Pairs of normals whose distance needs no general solver (§3 of Pinele et al.)."""

import numpy as np
from scipy.special import expit

from geomstats_warped.numerics.arithmetic import dot, norm, ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.fibers import sphere
from geomstats_warped.numerics.matrices import covariance, linalg, stacks
from geomstats_warped.numerics.normal import bounds, reduction
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array

#: A pair is of a kind if its covariances miss that by this much, once whitened.
MISMATCH = 1e-9
#: Logits of the split that bracket its roots, and halvings down to a rounding.
LOGITS, BISECTIONS = np.sinh(np.linspace(-6, 6, 81)), 52


def common_covariance(start: Normals, end: Normals) -> Array:
    """Return the distance of Proposition 3: univariate, at the Mahalanobis length."""
    mean, logs, _ = reduction.principal(start, end)
    require(2 * norm(logs) <= MISMATCH, "the covariances differ; use the metric's dist")
    shift = norm(mean)
    return bounds.univariate(shift, 0 * shift)


def _mirror_parameters(start: Normals, end: Normals) -> tuple[Array, Array]:
    """Return h and |ρ| such that the pairs are N(∓h e₁, I ∓ ρ(e₁e₂ᵀ + e₂e₁ᵀ))."""
    inverse = covariance.factor(0.5 * (start.cov.cov + end.cov.cov)).inverse
    change = stacks.congruence(inverse, 0.5 * (end.cov.cov - start.cov.cov))
    axis, shift = sphere.unit(linalg.matvec(inverse, end.mean - start.mean))
    if change.shape[1] > 1 and not shift.all():
        vectors = np.linalg.eigh(change[shift == 0])[1]
        axis[shift == 0] = (vectors[:, :, 0] + vectors[:, :, -1]) / np.sqrt(2)
    cross = sphere.reject(linalg.matvec(change, axis), axis)
    rest = change - 2 * linalg.sym(linalg.outer(axis, cross))
    require(
        linalg.frobenius(rest, rest) <= MISMATCH**2,
        "the normals are not mirror images of each other; use the metric's dist",
    )
    return shift / 2, np.sqrt(dot(cross, cross))


def mirrored(start: Normals, end: Normals) -> Array:
    """Solve the system of Propositions 4 and 5, reduced to one equation.

    The geodesic has the velocity (x e₁, b(e₁e₂ᵀ + e₂e₁ᵀ)) at its middle. With
    γ² = b² + 2x², arcsin ρ splits into two angles with the tangents
    p = b sinh(γ/2) / (γ cosh(b/2)) and q = sinh(b/2) / cosh(γ/2). Given the split,
    b and γ are closed forms, and the definition of p is left to solve.
    """
    half_shift, correlation = _mirror_parameters(start, end)
    angle, square = np.arcsin(correlation), half_shift**2 / 2

    def solve(logit: Array) -> tuple[Array, Array]:
        """Return the length for a split, and whether p must grow."""
        p, q = np.tan(angle * expit(logit)), np.tan(angle * expit(-logit))
        stretch = (1 + p * p) * square
        sinh_b = q * np.sqrt((1 + p * p + stretch) / (1 - (p * q) ** 2))
        pull = p * np.sqrt(1 + sinh_b**2)
        sinh_gamma = np.sqrt(pull**2 + stretch)
        b, gamma = 2 * np.arcsinh(sinh_b), 2 * np.arcsinh(sinh_gamma)
        return np.sqrt(2 * (b * b + gamma * gamma)), b * ratio(sinh_gamma, gamma, 0.5) > pull

    # Far pairs have three roots, of which the first or the last is the shortest.
    grow = solve(LOGITS[:, None])[1]
    grow[0], grow[-1] = True, False
    brackets = np.array([grow.argmin(axis=0) - 1, len(LOGITS) - 1 - grow[::-1].argmax(axis=0)])
    low, high = LOGITS[brackets], LOGITS[brackets + 1]
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        lengths, grow = solve(middle)
        low, high = np.where(grow, middle, low), np.where(grow, high, middle)
    return lengths.min(axis=0)
