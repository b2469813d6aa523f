"""The Fisher–Rao metric of Riemannian Gaussians (Proposition 3 of Said et al.)."""

from collections.abc import Sequence

import numpy as np

from geomstats_warped.numerics.gaussian.factor import Factor
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.warping import Warping

#: log ψ′ rises with log σ at a slope from 2 to 4, so Newton's method needs few steps.
SCALE_STEPS = 8


class GaussianWarping(Warping):
    """α² = ψ″/σ⁶ and β_q² = ψ_q′/(σ⁴ dim_q), over the parts q of all factors."""

    extent = 1e-9, 1e3
    is_hadamard = is_costly = True

    def __init__(self, factors: Sequence[Factor]):
        self.factors = tuple(factors)
        self._dims = np.concatenate([factor.dims for factor in factors])[:, None]
        self.n_parts = len(self._dims)

    def cumulants(self, sigma: Array) -> Array:
        """Return ψ, ψ′/σ², ψ″/σ⁴ and ψ‴/σ⁶ of each part."""
        return np.hstack([factor.cumulants(sigma) for factor in self.factors])

    def scales(self, sigma: Array) -> tuple[Array, Array]:
        _, c1, c2, _ = self.cumulants(sigma)
        return np.sqrt(c2.sum(axis=0)) / sigma, (np.sqrt(c1 / self._dims) / sigma).T

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        # Derivatives here are by log σ, under which a = σα and k = σβ′/β.
        _, c1, c2, c3 = self.cumulants(sigma)
        a_square, quotient = c2.sum(axis=0), c2 / c1
        a_slope, k = c3.sum(axis=0) / (2 * a_square) - 2, quotient / 2 - 2
        k_slope = (c3 / c1 - quotient * (quotient + 2)) / 2
        return (a_slope - 1) / sigma, (k / sigma).T, ((k * (a_slope - k) - k_slope) / a_square).T

    def scale_for(self, mean_square: Array) -> Array:
        """Return the σ at which the mean squared distance ψ′ is `mean_square`."""
        sigma = np.sqrt(mean_square / self._dims.sum())
        for _ in range(SCALE_STEPS):
            sigma = np.clip(sigma, *self.extent)
            _, c1, c2, _ = self.cumulants(sigma).sum(axis=1)
            sigma = sigma * (mean_square / (c1 * sigma**2)) ** (c1 / c2)
        return sigma
