"""Riemannian Gaussians on hyperbolic space: the radius has density e^{−r²/2σ²} sinh^m r."""

import functools
from collections.abc import Callable

import numpy as np

from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.fibers.sphere import unit
from geomstats_warped.numerics.gaussian.factor import Excess, Factor, log_sphere_area
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.radial import directions
from geomstats_warped.numerics.rejection import rejection_sample
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules import legendre

#: The density is narrower than a normal of scale σ, so this many σ around its
#: mode hold all of it, and these nodes resolve it.
WIDTH, NODES = 10.0, 96
#: Newton's method reaches the mode to rounding in fewer steps than this.
MODE_STEPS = 8
#: Below this distance δ between means, the excess is quadratic in δ to ten digits. Its
#: quadrature cancels terms of the first order, and keeps eleven digits here.
QUADRATIC_BELOW = 3e-5


def _rise(r: Array, gap: Array, angle: Array) -> Array:
    """Return d² − r²."""
    gain = directions.hyperbolic_gain(r, gap, angle)
    return gain * (2 * r + gain)


def _rise_slope(r: Array, gap: Array, angle: Array) -> Array:
    """Return the derivative of d² by δ."""
    return 2 * directions.distance(-1, r, gap, angle) * directions.hyperbolic_slope(r, gap, angle)


class HyperbolicFactor(Factor):
    """Hyperbolic space of curvature −1 and of dimension m + 1 ≥ 2."""

    def __init__(self, dim: int):
        self.dims, self._m = (dim,), dim - 1

    def _mode(self, sigma: Array) -> Array:
        """Solve r tanh r = mσ²."""
        target = self._m * sigma**2
        mode = np.sqrt(target * (1 + target))
        for _ in range(MODE_STEPS):
            slope = np.tanh(mode)
            mode = mode - (mode * slope - target) / (slope + mode * (1 - slope**2))
        return mode

    def _log_weight(self, sigma: Array, mode: Array, offset: Array) -> Array:
        """Return the log density at mode + offset over that at the mode, less −t²/2σ²."""
        bend = np.log(np.expm1(-2 * (mode + offset)) / np.expm1(-2 * mode))
        return self._m * (bend - offset * (2 / np.expm1(2 * np.minimum(mode, 300))))

    def cumulants(self, sigma: Array) -> Array:
        rule, mode = legendre.rule(NODES), self._mode(sigma)
        below = np.minimum(mode / sigma, WIDTH)
        z = rule.nodes[:, None] * (below + WIDTH) - below
        weights = np.exp(self._log_weight(sigma, mode, sigma * z) - z * z / 2)
        weights *= rule.weights[:, None]
        total = weights.sum(axis=0)
        weights /= total
        center = mode / sigma
        excess = z * (2 * center + z)
        mean = (weights * excess).sum(axis=0)
        excess -= mean
        at_mode = self._m * (mode + np.log(-np.expm1(-2 * mode) / 2)) - center**2 / 2
        psi = log_sphere_area(*self.dims) + at_mode + np.log(total * sigma * (below + WIDTH))
        weights *= excess * excess
        return np.array(
            [psi, center**2 + mean, weights.sum(axis=0), (weights * excess).sum(axis=0)]
        )[:, None]

    def draw(self, sigma: Array, rng: np.random.Generator) -> Array:
        """Propose from a normal at the mode; log sinh is concave, so that is exact."""
        mode = self._mode(sigma)

        def propose(rows: Array) -> tuple[Array, Array]:
            offset = sigma[rows] * rng.standard_normal(len(rows))
            return mode[rows] + offset, self._log_weight(sigma[rows], mode[rows], offset)

        radius = rejection_sample(propose, len(sigma), rng)
        return radius[:, None] * unit(rng.standard_normal((len(sigma), *self.dims)))[0]

    def excess(self, geometry: Geometry, mean: State, other: State, sigma: Array) -> Array:
        return self.excess_at(geometry.squared_dist(mean, other), sigma)

    def excess_at(self, squares: Array, sigma: Array) -> Array:
        """Return `excess` for means at these squared distances."""
        gap = np.maximum(np.sqrt(squares), QUADRATIC_BELOW)
        found = directions.in_blocks(functools.partial(self._mean, _rise), squares > 0, gap, sigma)
        return squares / gap**2 * found

    def excess_gradients(
        self, geometry: Geometry, mean: State, other: State, sigma: Array
    ) -> Excess:
        squares, by_mean, by_other = geometry.dist_gradients(mean, other)
        value, slope, by_sigma = self.excess_slopes(squares, sigma)
        return Excess(value, slope[:, None] * by_mean, slope[:, None] * by_other, by_sigma)

    def excess_slopes(self, squares: Array, sigma: Array) -> tuple[Array, Array, Array]:
        """Return `excess_at`, and its derivatives by the squares, unless they are 0, and by σ."""

        def means(gap: Array, sigma: Array) -> list[Array]:
            return [
                self._mean(_rise, gap, sigma),
                self._mean(_rise_slope, gap, sigma),
                self._mean(_rise, gap, sigma, scored=True),
            ]

        gap = np.maximum(np.sqrt(squares), QUADRATIC_BELOW)
        value, by_gap, scored = directions.in_blocks(means, squares > 0, gap, sigma, outputs=(3,))
        return squares / gap**2 * value, by_gap / (2 * gap), squares / gap**2 * scored / sigma

    def _mean(
        self,
        function: Callable[[Array, Array, Array], Array],
        gap: Array,
        sigma: Array,
        scored: bool = False,
    ) -> Array:
        """Return the mean of a function of r, δ and θ; if `scored`, its derivative by log σ.

        That is its covariance with r²/σ².
        """
        mode, laws = self._mode(sigma), np.arange(len(sigma))
        panels = directions.even_panels(-np.minimum(mode / sigma, WIDTH), WIDTH + 0 * mode, 5)

        def integral(integrand: directions.Integrand) -> Array:
            def weighted(rows: Array, z: Array) -> Array:
                own = sigma[rows, None]
                log_weights = self._log_weight(own, mode[rows, None], own * z)
                # Rounding may put the first node below r = 0.
                return np.exp(np.fmax(log_weights, -np.inf) - z * z / 2) * integrand(rows, z)

            tolerance = directions.RADIAL_TOLERANCE
            return directions.integral(weighted, panels, laws, tolerance, 0 * mode)

        def on_spheres(rows: Array, z: Array) -> Array:
            r = np.abs(mode[rows, None] + sigma[rows, None] * z).reshape(-1, 1)
            owner = rows.repeat(z.shape[1])
            with rows_of(owner):
                return directions.mean_over_directions(
                    lambda nodes, angle: function(r[nodes], gap[owner[nodes], None], angle),
                    self.dims[0],
                    np.zeros(len(r)),
                ).reshape(z.shape)

        def square(rows: Array, z: Array) -> Array:
            """Return r²/σ², less its value at the mode."""
            return z * (2 * (mode / sigma)[rows, None] + z)

        total = integral(lambda _, z: np.ones_like(z))
        if not scored:
            return integral(on_spheres) / total
        center = (integral(square) / total)[:, None]
        return integral(lambda at, z: on_spheres(at, z) * (square(at, z) - center[at])) / total
