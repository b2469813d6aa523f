"""The Jacobi fields of the sphere and of hyperbolic space.

Along a geodesic of length r they are linear. Across it they are sin r and cos r, or
sinh r and cosh r.
"""

from abc import abstractmethod

import numpy as np

from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.geometry import NO_DERIVATIVE, Geometry, Pull, State
from geomstats_warped.numerics.rows import Array

#: Nearer than this to opposite points, the rounding of the angle leaves its sine four digits.
MIN_SINE = 1e-12


class SpaceForm(Geometry):
    """A space whose curvature is 1 or −1 everywhere."""

    @abstractmethod
    def _carry_back(self, state: State, velocity: Array, covector: Array) -> Array:
        """Return the vectors at the start that are parallel to covectors at the end."""

    def _growth(self, state: State, velocity: Array) -> tuple[Array, Array]:
        """Return sin(r)/r and cos r, or their hyperbolic kin."""
        sine, cosine = (np.sin, np.cos) if self.constant_curvature == 1 else (np.sinh, np.cosh)
        r = np.sqrt(self.inner(state, velocity, velocity))
        return ratio(sine(r), r, 1.0), cosine(r)

    def _across(self, state: State, velocity: Array, vectors: Array, factor: Array) -> Array:
        """Multiply the components across the velocity by `factor`."""
        share = ratio(self.inner(state, vectors, velocity), self.inner(state, velocity, velocity))
        along = share[:, None] * velocity
        return along + factor[:, None] * (vectors - along)

    def exp_pullback(self, state: State, velocity: Array, covector: Array) -> tuple[Array, Array]:
        vectors = self._carry_back(state, velocity, covector)
        sinc, cosine = self._growth(state, velocity)
        return (
            self._across(state, velocity, vectors, sinc),
            self._across(state, velocity, vectors, cosine),
        )

    def log_pullback(self, start: State, end: State) -> tuple[Array, Pull]:
        velocity = self.log(start, end)
        sinc, cosine = self._growth(start, velocity)

        def pull(vectors: Array) -> tuple[Array, Array]:
            require(sinc > MIN_SINE, NO_DERIVATIVE)
            by_end = self._across(start, velocity, vectors, 1 / sinc)
            return (
                -self._across(start, velocity, vectors, cosine / sinc),
                self.flat(end, self.transport(start, velocity, by_end)),
            )

        return velocity, pull
