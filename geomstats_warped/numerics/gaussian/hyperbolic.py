"""Riemannian Gaussians on hyperbolic space: the radius has density e^{−r²/2σ²} sinh^m r."""

import numpy as np

from geomstats_warped.numerics import gauss
from geomstats_warped.numerics.fibers.sphere import unit
from geomstats_warped.numerics.gaussian.factor import Factor, log_sphere_area
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.radial import directions
from geomstats_warped.numerics.rejection import rejection_sample
from geomstats_warped.numerics.rows import Array, rows_of

#: The density is narrower than a normal of scale σ, so this many σ around its
#: mode hold all of it, and these nodes resolve it.
WIDTH, NODES = 10.0, 96
#: Newton's method reaches the mode to rounding in fewer steps than this.
MODE_STEPS = 8
#: Below this distance δ between means, the excess is quadratic in δ to ten digits. Its
#: quadrature cancels terms of the first order, and keeps eleven digits here.
QUADRATIC_BELOW = 3e-5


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
        rule, mode = gauss.rule(NODES), self._mode(sigma)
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
        return squares / gap**2 * directions.in_blocks(self._excess, squares > 0, gap, sigma)

    def _excess(self, gap: Array, sigma: Array) -> Array:
        mode, laws = self._mode(sigma), np.arange(len(sigma))

        def weight(rows: Array, z: Array) -> Array:
            own = sigma[rows, None]
            logs = self._log_weight(own, mode[rows, None], own * z)
            # Rounding may put the first node below r = 0.
            return np.exp(np.fmax(logs, -np.inf) - z * z / 2)

        def weighted(rows: Array, z: Array) -> Array:
            r = np.abs(mode[rows, None] + sigma[rows, None] * z).reshape(-1, 1)
            owner = rows.repeat(z.shape[1])

            def rise(nodes: Array, angle: Array) -> Array:
                gain = directions.hyperbolic_gain(r[nodes], gap[owner[nodes], None], angle)
                return gain * (2 * r[nodes] + gain)

            with rows_of(owner):
                means = directions.mean_over_directions(rise, self.dims[0], np.zeros(len(r)))
            return weight(rows, z) * means.reshape(z.shape)

        panels = directions.even_panels(-np.minimum(mode / sigma, WIDTH), WIDTH + 0 * mode, 5)
        top, total = (
            directions.integral(f, panels, laws, directions.RADIAL_TOLERANCE, 0 * mode)
            for f in (weighted, weight)
        )
        return top / total
