"""Bringing a pair of normals to the frame in which its geodesic is easy to find.

After whitening at the start, the frame is turned to the eigenvectors of
TTᵀ + ½μμᵀ. There a large μ lies along one axis, a small one leaves TTᵀ
diagonal, and in every case the Hessian of f is nearly diagonal.
"""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics import covariance, linalg
from geomstats_warped.numerics.covariance import Factored
from geomstats_warped.numerics.linalg import matvec, mul, outer
from geomstats_warped.numerics.normal import lift
from geomstats_warped.numerics.rows import Array, dot

#: Fitted exponent of the first guess of K; ⅓ is its limit for near pairs.
GUESS_EXPONENT = 0.4


class Normals(NamedTuple):
    """Valid normals, with their covariances factored."""

    mean: Array
    cov: Factored


class Pair(NamedTuple):
    """Pairs as N(0, I) and N(μ, TTᵀ), with ν = T⁻¹μ, T⁻ᵀ and the gap T⁻ᵀ − T."""

    mean: Array
    dual_mean: Array
    factor: Array
    dual: Array
    gap: Array

    def turned(self, basis: Array) -> "Pair":
        """Return the pairs in another orthonormal basis at the start."""
        matrices = (mul(basis.mT, m) for m in (self.factor, self.dual, self.gap))
        return Pair(matvec(basis.mT, self.mean), self.dual_mean, *matrices)

    def size(self) -> Array:
        """Return about ‖Y‖² at K = 0, but without any cancellation between its terms."""
        shift = dot(self.mean, self.mean) * (dot(self.dual_mean, self.dual_mean) / 16 + 0.5)
        return shift + 0.25 * linalg.frobenius(self.gap, self.gap)

    def midway(self) -> tuple[Array, Array]:
        """Return the variances at the end, and a guess of those half-way."""
        variances = dot(self.factor, self.factor)
        return variances, np.sqrt(variances) + 0.25 * self.mean**2

    def problem(self, share: Array | float = 1.0) -> lift.Problem:
        """Return the function to minimise, with `share` of μνᵀ in P(0).

        Its inverse Hessian is close to Z ↦ ∫ Σ(t) Z Σ(t) dt along the
        geodesic, whose diagonal Simpson's rule estimates.
        """
        end, middle = self.midway()
        compliance = outer(4 / 3 * middle, middle)
        compliance += outer(end / 3, end) + 1 / 3
        origin = 0.5 * self.gap + share * outer(0.25 * self.mean, self.dual_mean)
        return lift.Problem(self.mean, self.dual, origin, compliance)

    def guess(self) -> Array:
        """Return a first K: the signed area that the mean sweeps out."""
        lead = self.midway()[1] ** (2 * GUESS_EXPONENT)
        left, right = lead[:, :, None], lead[:, None, :]
        return outer(0.5 * self.mean, self.mean) * ((left - right) / (left + right))

    def velocity(self, spectrum: lift.Spectrum, frame: Array) -> tuple[Array, Array]:
        """Return the initial velocity in `frame`, from the spectrum at a minimiser.

        With R = P + T and W = h′(YYᵀ), it is x = ½ W R ν and B = W R (R − T⁻ᵀ)ᵀ.
        """
        values, basis, block = spectrum
        weighted = lift.slope(values)[:, :, None] * (block + mul(basis.mT, self.factor))
        mean = 0.5 * matvec(weighted, self.dual_mean)
        cov = mul(weighted, (block - mul(basis.mT, self.gap)).mT)
        # Of two mirrored entries, the one in the row of the larger λ is accurate.
        cov = np.where(values[:, :, None] >= values[:, None, :], cov, cov.mT)
        frame = mul(frame, basis)
        return matvec(frame, mean), linalg.sym(linalg.congruence(frame, cov))


def whiten(start: Normals, end: Normals) -> Pair:
    """Whiten pairs by the Cholesky factor of the start."""
    shift = end.mean - start.mean
    return Pair(
        matvec(start.cov.inverse, shift),
        matvec(end.cov.inverse, shift),
        *covariance.relative_factor(start.cov, end.cov),
    )


def axes(pair: Pair) -> Array:
    """Return the eigenvectors of TTᵀ + ½μμᵀ."""
    second_moment = mul(pair.factor, pair.factor.mT)
    second_moment += outer(0.5 * pair.mean, pair.mean)
    return linalg.eigh(second_moment)[1]


class Principal(NamedTuple):
    """Pairs as N(0, I) and N(mean, diag(std²)) in `frame`, by falling `std`."""

    mean: Array
    std: Array
    frame: Array


def principal(start: Normals, end: Normals) -> Principal:
    """Diagonalise pairs so that no scale pollutes a smaller one."""
    frame, inverse, std = covariance.diagonalize(start.cov.cov, end.cov.cov)
    return Principal(matvec(inverse, end.mean - start.mean), std, frame)


def reduce_far(mean: Array, std: Array) -> tuple[Pair, Array]:
    """Turn diagonal pairs to their axes; return the basis of those too.

    T is made upper triangular, which confines μνᵀ to one large entry.
    """
    std = std[:, :, None]
    whole = np.dstack([std * np.eye(std.shape[1]), mean / np.sqrt(2)])
    basis = linalg.graded_svd(whole)[0]
    mean = matvec(basis.mT, mean)
    dual = np.linalg.qr((basis / std)[:, ::-1]).R.mT
    factor = linalg.invert_lower(dual).mT
    return Pair(mean, matvec(dual.mT, mean), factor, dual, dual - factor), basis
