"""The profile of a warped metric α(σ)²dσ² + Σ β_q(σ)² Q_q.

A geodesic runs along a geodesic in each fibre, so all that is particular to
the warping happens in the plane of σ and the fibre distances. A profile solves
that reduced problem. Velocities are of unit length, in an orthonormal frame:
`rise` along σ, and `run`, with one column for each fibre.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.rows import Array


class Link(NamedTuple):
    """Shortest geodesics: their lengths, and their unit velocities at the start."""

    length: Array
    rise: Array
    run: Array


class Shot(NamedTuple):
    """Ends of geodesics: σ, the distance run in each fibre, and a carried vector."""

    sigma: Array
    travel: Array
    rise: Array
    run: Array


class Stations(NamedTuple):
    """Points of geodesics: σ (rows, times), and the distance in each fibre.

    That is counted from the start up to time ½, and back from the end after it.
    """

    sigma: Array
    travel: Array


class Gradients(NamedTuple):
    """Squared distances, and their derivatives by each σ and by each squared fibre distance."""

    squares: Array
    by_sigma_a: Array
    by_sigma_b: Array
    by_parts: Array


class Variation(NamedTuple):
    """Ends of geodesics, and how they vary with the start.

    A geodesic starts at the height r, where dr = α dσ, with the vertical speed y and the
    squared speeds e_q = β_q²|u_q|². In fibre q it runs w_q u_q. The matrix `jacobian` has
    rows for (r at the end, log w_q/β_q) and columns for (r, y, e_q). In these terms it is
    smooth even where a speed is zero.
    """

    sigma: Array
    #: Each w_q, and k_q = d log β_q/dr at the start.
    weights: Array
    slopes: Array
    jacobian: Array


type Carry = tuple[Array, Array]


def rotate(link: Link, shot: Shot, carry: Carry) -> Shot:
    """Turn a vector as the velocity turned, which with one fibre is parallel transport."""
    rise, end_rise = link.rise.reshape(link.run.shape), shot.rise.reshape(link.run.shape)
    cosine, sine = rise * end_rise + link.run * shot.run, rise * shot.run - link.run * end_rise
    y, z, still = carry[0].reshape(rise.shape), carry[1], link.length.reshape(rise.shape) == 0
    cosine, sine = np.where(still, 1.0, cosine), np.where(still, 0.0, sine)
    return shot._replace(
        rise=(cosine * y - sine * z).reshape(link.rise.shape), run=sine * y + cosine * z
    )


class Profile(ABC):
    """The functions α and β_q, and the geodesics of the reduced problem."""

    n_parts: int
    #: Whether it is known to be complete, with every β convex and all moving together.
    is_hadamard = False
    #: Numbers per row in a working array of its solvers.
    footprint = 1
    #: As in `Geometry`.
    safe_length = 0.0

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest supported σ."""

    def random(self, count: int, bound: float) -> Array:
        """Draw scales."""
        return np.exp(np.random.uniform(-bound / 2, bound / 2, count))

    @abstractmethod
    def scales(self, sigma: Array) -> tuple[Array, Array]:
        """Return α, of shape (rows,), and β, of shape (rows, n_parts)."""

    @abstractmethod
    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        """Return α′/α, β′/β, and the curvature of the plane of σ and each fibre."""

    @abstractmethod
    def length(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Array:
        """Return the distances between points this far apart in each fibre."""

    @abstractmethod
    def connect(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Link:
        """Return the shortest geodesics."""

    @abstractmethod
    def gradients(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Gradients:
        """Return the squared distances with their derivatives."""

    @abstractmethod
    def vary(self, sigma: Array, link: Link) -> Variation:
        """Follow geodesics with their variations."""

    def retrace(self, sigma_a: Array, sigma_b: Array, dists: Array, link: Link) -> Variation:
        """Return the variations of the geodesics that `connect` found."""
        return self.vary(sigma_a, link)

    @abstractmethod
    def shoot(self, sigma: Array, link: Link, carry: Carry | None) -> Shot:
        """Follow geodesics, carrying the vector (rise, run): by default the velocity."""

    @abstractmethod
    def between(self, sigma_a: Array, sigma_b: Array, dists: Array, times: Array) -> Stations:
        """Return points of the shortest geodesics, each found from the nearer end."""

    @abstractmethod
    def carry(self, sigma_a: Array, sigma_b: Array, dists: Array, carry: Carry) -> Shot:
        """Carry the vector (rise, run) along the shortest geodesics."""
