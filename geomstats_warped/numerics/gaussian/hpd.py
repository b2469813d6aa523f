"""Riemannian Gaussians on Hermitian positive definite matrices, for the Riemannian volume.

With S(y) = log(sinh(y)/y), the normaliser is

    log Z = n²/2 · log 2πσ² + n(n² − 1)σ²/12 + Σ_{k=1}^{n−1} (n − k) S(kσ²/2).
"""

from typing import cast

import numpy as np

from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.divergence import langevin_ratio
from geomstats_warped.numerics.fibers.hpd import HPD
from geomstats_warped.numerics.gaussian import hpd_sampling, hpd_shift
from geomstats_warped.numerics.gaussian.factor import Excess, Factor, flat_cumulants
from geomstats_warped.numerics.gaussian.spd import by_matrices
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.matrices import realification
from geomstats_warped.numerics.matrices.principal import diagonalize
from geomstats_warped.numerics.rows import Array


def _log_sinhc(y: Array) -> Array:
    """Return S(y) and its first three derivatives by log y."""
    square, rest = y * y, -np.expm1(-2 * y)
    # These are y coth y − 1 and 1 − (y / sinh y)².
    a = square * langevin_ratio(y)
    b = np.where(y < 1, square - a * (2 + a), 1 - (2 * y * np.exp(-y) / rest) ** 2)
    return np.array([y + np.log(rest / (2 * y)), a, a + b, 3 * a + b - 2 * a * b])


class HPDFactor(Factor):
    """HPD(n) for n ≥ 2, as its log-determinant and its matrices of determinant 1."""

    def __init__(self, n: int):
        self.n, self.dims = n, (1, n * n - 1)

    def _terms(self, sigma: Array) -> Array:
        """Return y + S(y) at y = kσ²/2 and its derivatives by log σ², as (4, rows, n − 1)."""
        y = sigma[:, None] ** 2 * np.arange(1, self.n) / 2
        return y + _log_sinhc(y)

    def cumulants(self, sigma: Array) -> Array:
        value, d1, d2, d3 = (self._terms(sigma) * np.arange(self.n - 1, 0, -1)).sum(axis=2)
        curved = np.array([value, 2 * d1, 4 * (d2 + d1), 8 * (d3 + 3 * d2 + 2 * d1)])
        shape = flat_cumulants(self.dims[1], sigma) + curved
        return np.stack([flat_cumulants(1, sigma), shape], axis=1)

    def draw(self, sigma: Array, rng: np.random.Generator) -> Array:
        n, log_spectrum = self.n, hpd_sampling.log_eigenvalues(self.n, sigma, rng)
        # The phases that QR leaves on the columns do not matter here.
        noise = realification.to_complex(rng.standard_normal((len(sigma), n, 2 * n)))
        unitary = np.linalg.qr(noise)[0]
        return realification.to_coordinates(unitary * log_spectrum[:, None] @ unitary.conj().mT)

    def _drifts(self, sigma: Array) -> Array:
        """Return the vectors m of `hpd_shift`, and their derivatives by log σ²."""
        sums = np.zeros((2, len(sigma), self.n))
        sums[:, :, 1:] = (self._terms(sigma)[1:3] / np.arange(1, self.n)).cumsum(axis=2)
        return sums - sums[:, :, ::-1]

    def excess(self, geometry: Geometry, mean: State, other: State, sigma: Array) -> Array:
        log_spectrum = _once(diagonalize(mean, other).logs)
        return dot(log_spectrum, log_spectrum) + hpd_shift.surplus(
            log_spectrum, self._drifts(sigma)[0]
        )

    def excess_gradients(
        self, geometry: Geometry, mean: State, other: State, sigma: Array
    ) -> Excess:
        _, halves, frame = diagonalize(mean, other, with_frame=True)
        log_spectrum, (drift, drift_slope) = _once(halves), self._drifts(sigma)
        by_spectrum = (2 * log_spectrum + hpd_shift.surplus_gradient(log_spectrum, drift)).repeat(
            2, axis=1
        )
        by_mean, by_other = map(
            cast(HPD, geometry).lower, by_matrices(mean, other, halves, frame, by_spectrum)
        )
        value = dot(log_spectrum, log_spectrum) + hpd_shift.surplus(log_spectrum, drift)
        return Excess(
            value, by_mean, by_other, 2 / sigma * hpd_shift.surplus(log_spectrum, drift_slope)
        )


def _once(halves: Array) -> Array:
    """Return log eigenvalues, from the halves of them that a lift has twice."""
    return halves[:, ::2] + halves[:, 1::2]
