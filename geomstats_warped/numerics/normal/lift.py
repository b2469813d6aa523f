"""The squared distance between normals as a function to minimise.

A pair is isometric to N(0, I) and N(μ, TTᵀ). Its squared distance is the least,
over skew matrices K, of

    f(K) = 2 Σ arcsinh² σᵢ(Y),   Y = [P, μ/√2],   P = ½ (T⁻ᵀ − T + (½μμᵀ − K) T⁻ᵀ).

This module evaluates f and its first two derivatives; docs/mathematics.md
derives them. Below, YYᵀ = U diag(λ) Uᵀ, h(λ) = 2 arcsinh²√λ and w = h′(λ).
"""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics import linalg
from geomstats_warped.numerics.linalg import mul
from geomstats_warped.numerics.rows import EPS, TINY, Array, dot

#: Relative step that stands in for a derivative at repeated eigenvalues.
TIE_STEP = 1e-7


class Problem(NamedTuple):
    """Pairs as f sees them: μ, T⁻ᵀ, P(0), and the inverse Hessian's diagonal."""

    mean: Array
    dual: Array
    origin: Array
    compliance: Array

    def block(self, skew: Array) -> Array:
        """Return P(K)."""
        return self.origin - mul(0.5 * skew, self.dual)


class Spectrum(NamedTuple):
    """The eigenvalues λ, the eigenvectors U, and UᵀP."""

    values: Array
    basis: Array
    block: Array

    def objective(self) -> Array:
        """Return f."""
        angles = np.arcsinh(np.sqrt(self.values))
        return 2 * dot(angles, angles)


class Quadratic(NamedTuple):
    """The gradient of f, and the factors of its Hessian.

    The Hessian is Z ↦ ½ skew(U (w UᵀZ N + (p ∘ A + q ∘ Aᵀ) G)), with A = UᵀZ Gᵀ.
    Where `q` is None it equals `p`.
    """

    gradient: Array
    compliance: Array
    U: Array
    w: Array
    N: Array
    G: Array
    p: Array
    q: Array | None = None
    spectral_compliance: Array | None = None

    def precondition(self, skew: Array) -> Array:
        """Apply a rough inverse Hessian: diagonal in the frame, plus diagonal in U."""
        rough = self.compliance * skew
        if self.spectral_compliance is not None:
            turned = self.spectral_compliance * linalg.congruence(self.U.mT, skew)
            turned = linalg.congruence(self.U, 0.5 * turned)
            rough += turned - turned.mT
        return rough

    def hessian(self, skew: Array) -> Array:
        """Apply the Hessian."""
        turned = mul(self.U.mT, 0.25 * skew)
        A = mul(turned, self.G.mT)
        mixed = self.p * (A + A.mT) if self.q is None else self.p * A + self.q * A.mT
        image = mul(turned, self.N)
        image *= self.w
        image += mul(mixed, self.G)
        image = mul(self.U, image)
        return image - image.mT


def slope(values: Array) -> Array:
    """Return w = h′(λ)."""
    root = np.sqrt(values) + TINY
    return 2 * np.arcsinh(root) / (root * np.sqrt(1 + values))


def _spread(values: Array, nudged: Array) -> Array:
    """Return |vᵢ − vⱼ|, kept off zero by the change of v under a small nudge.

    The ratio of two spreads is a divided difference that survives ties.
    """
    above = values + np.abs(nudged - values)
    spread = np.abs(above[:, :, None] - values[:, None, :])
    return spread + spread.mT


def _gradient(basis: Array, weights: Array, G: Array) -> Array:
    half = mul(basis, (0.5 * weights)[:, :, None] * G)
    return half.mT - half


class Gram:
    """Evaluation through the eigenvalues of YYᵀ: fast, for pairs that are not far."""

    @staticmethod
    def spectrum(problem: Problem, skew: Array) -> Spectrum:
        """Decompose Y(K)."""
        block = problem.block(skew)
        gram = mul(block, block.mT)
        gram += linalg.outer(0.5 * problem.mean, problem.mean)
        values, basis = linalg.eigh(gram)
        return Spectrum(np.maximum(values, 0.0), basis, mul(basis.mT, block))

    @classmethod
    def expand(cls, problem: Problem, skew: Array) -> tuple[Array, Quadratic]:
        """Return f(K) and its expansion to second order."""
        values, basis, block = spectrum = cls.spectrum(problem, skew)
        nudged = values + TIE_STEP * (1 + values)
        w = slope(values)
        p = _spread(w, slope(nudged)) / -_spread(values, nudged)
        G, N = mul(block, problem.dual.mT), mul(problem.dual, problem.dual.mT)
        model = Quadratic(_gradient(basis, w, G), problem.compliance, basis, w[:, :, None], N, G, p)
        return spectrum.objective(), model


class Singular:
    """Evaluation through the SVD of Y, with no cancellation between scales."""

    @staticmethod
    def _decompose(problem: Problem, skew: Array) -> tuple[Spectrum, Array]:
        whole = np.dstack([problem.block(skew), problem.mean / np.sqrt(2)])
        basis, values, right = linalg.graded_svd(whole, floor=1.0)
        right = right[:, :, :-1]
        return Spectrum(values**2, basis, values[:, :, None] * right[:, :-1]), right

    @classmethod
    def spectrum(cls, problem: Problem, skew: Array) -> Spectrum:
        """Decompose Y(K)."""
        return cls._decompose(problem, skew)[0]

    @classmethod
    def expand(cls, problem: Problem, skew: Array) -> tuple[Array, Quadratic]:
        """Return f(K) and its expansion to second order."""
        spectrum, right = cls._decompose(problem, skew)
        values, basis, _ = spectrum
        nudged = values + TIE_STEP * (1 + values)
        w, nudged_w, root = slope(values), slope(nudged), np.sqrt(values)
        gaps = _spread(values, nudged)
        p = _spread(values * w, nudged * nudged_w) / gaps
        q = _spread(w, nudged_w) * (-linalg.outer(root, root) / gaps)
        G = mul(right, problem.dual.mT)
        G, null = G[:, :-1], G[:, -1]
        N = linalg.outer(null, null)
        squares = basis * basis
        half = mul(mul(squares, p), G * G)
        half += linalg.outer(linalg.matvec(squares, w), linalg.diagonal(N))
        gradient, compliance = _gradient(basis, w * root, G), 4 / (half + half.mT)
        half = mul(p, mul(G, basis) ** 2) + linalg.outer(w, linalg.matvec(basis.mT, null) ** 2)
        model = Quadratic(
            gradient, compliance, basis, w[:, :, None], N, G, p, q, 4 / (half + half.mT)
        )
        return spectrum.objective(), model

    @classmethod
    def rounding(cls, problem: Problem, skew: Array) -> Array:
        """Estimate the error in f(K) from the rounding of the entries of P."""
        (values, basis, _), right = cls._decompose(problem, skew)
        size = np.abs(problem.origin) + np.abs(0.5 * skew) @ np.abs(problem.dual)
        shifts = EPS * dot(np.abs(basis.mT) @ size, np.abs(right[:, :-1]))
        return 2 * dot(slope(values) * np.sqrt(values), shifts)
