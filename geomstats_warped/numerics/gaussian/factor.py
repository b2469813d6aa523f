"""A Riemannian Gaussian on one factor of a space."""

from abc import ABC, abstractmethod

import numpy as np

from geomstats_warped.numerics.rows import Array


class Factor(ABC):
    """The law exp(−d²/2σ² − ψ), where ψ is a function of η = −1/(2σ²)."""

    #: The dimension of each part that the metric warps on its own.
    dims: tuple[int, ...]

    @abstractmethod
    def cumulants(self, sigma: Array) -> Array:
        """Return ψ, ψ′/σ², ψ″/σ⁴ and ψ‴/σ⁶, of shape (4, parts, rows)."""

    @abstractmethod
    def draw(self, sigma: Array, rng: np.random.Generator) -> Array:
        """Return one logarithm at the mean for each σ, in orthonormal coordinates."""


def flat_cumulants(dim: int, sigma: Array) -> Array:
    """Return the cumulants of ℝ^dim, of shape (4, rows)."""
    ones = np.ones_like(sigma)
    return dim * np.array([np.log(np.sqrt(2 * np.pi) * sigma), ones, 2 * ones, 8 * ones])


class FlatFactor(Factor):
    """Euclidean space."""

    def __init__(self, dim: int):
        self.dims = (dim,)

    def cumulants(self, sigma: Array) -> Array:
        return flat_cumulants(self.dims[0], sigma)[:, None]

    def draw(self, sigma: Array, rng: np.random.Generator) -> Array:
        return sigma[:, None] * rng.standard_normal((len(sigma), *self.dims))
