"""The Fisher–Rao metric of Riemannian Gaussians (Proposition 3 of Said et al.)."""

from collections.abc import Sequence

import numpy as np

from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.divergence import log_ratio, taylor_remainder
from geomstats_warped.numerics.gaussian.factor import Factor
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.warping import Warping

#: log ψ′ rises with log σ at a slope from 2 to 4, so Newton's method needs few steps.
SCALE_STEPS = 8
#: Between laws whose η differ by less than this share, values of ψ would cancel.
NEAR = 0.3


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

    def kl_divergence(self, sigma_a: Array, sigma_b: Array) -> Array:
        """Return KL(a ‖ b) for equal means: the Taylor remainder of ψ, in u = η/η_a."""
        step = np.expm1(2 * log_ratio(sigma_a, sigma_b))
        (psi_a, c1, _, _), psi_b = self.cumulants(sigma_a).sum(1), self.cumulants(sigma_b)[0].sum(0)
        result, near = psi_b - psi_a + c1 * step / 2, np.abs(step) < NEAR

        def second(u: Array) -> Array:
            sigma = sigma_a[near, None] / np.sqrt(u)
            return self.cumulants(sigma.ravel())[2].sum(axis=0).reshape(u.shape) / (4 * u**2)

        result[near] = taylor_remainder(second, np.ones(near.sum()), step[near])
        return result

    def kl_slopes(self, sigma_a: Array, sigma_b: Array) -> tuple[Array, Array]:
        """Return the derivatives of `kl_divergence` by both scales."""
        log_gain = 2 * log_ratio(sigma_a, sigma_b)
        # The two divergences add up to (η_b − η_a)(ψ′_b − ψ′_a), and do not cancel.
        both = self.kl_divergence(sigma_a, sigma_b) + self.kl_divergence(sigma_b, sigma_a)
        return (
            self.cumulants(sigma_a)[2].sum(axis=0) * np.expm1(log_gain) / (2 * sigma_a),
            ratio(2 * both, np.expm1(-log_gain) * sigma_b),
        )

    def scale_for(self, mean_square: Array) -> Array:
        """Return the σ at which the mean squared distance ψ′ is `mean_square`."""
        sigma = np.sqrt(mean_square / self._dims.sum())
        for _ in range(SCALE_STEPS):
            sigma = np.clip(sigma, *self.extent)
            _, c1, c2, _ = self.cumulants(sigma).sum(axis=1)
            sigma = sigma * (mean_square / (c1 * sigma**2)) ** (c1 / c2)
        return sigma
