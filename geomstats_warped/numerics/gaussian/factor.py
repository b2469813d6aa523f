"""A Riemannian Gaussian on one factor of a space."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.rows import Array


class Excess(NamedTuple):
    """The value of `Factor.excess`, and its derivatives by the coordinates."""

    value: Array
    by_mean: Array
    by_other: Array
    by_sigma: Array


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

    @abstractmethod
    def excess(self, geometry: Geometry, mean: State, other: State, sigma: Array) -> Array:
        """Return E[d²(x, other) − d²(x, mean)], for x drawn around `mean`."""

    @abstractmethod
    def excess_gradients(
        self, geometry: Geometry, mean: State, other: State, sigma: Array
    ) -> Excess:
        """Return `excess` with its derivatives."""


def log_sphere_area(dim: int) -> float:
    """Return the log area of the unit sphere in ℝ^dim."""
    return np.log(2) + dim / 2 * np.log(np.pi) - gammaln(dim / 2)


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

    def excess(self, geometry: Geometry, mean: State, other: State, sigma: Array) -> Array:
        return geometry.squared_dist(mean, other)

    def excess_gradients(
        self, geometry: Geometry, mean: State, other: State, sigma: Array
    ) -> Excess:
        return Excess(*geometry.dist_gradients(mean, other), np.zeros_like(sigma))
