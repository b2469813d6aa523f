"""The loss that a fit minimises: minus the weighted mean of the log density."""

from typing import NamedTuple

import numpy as np

from geomstats_warped.numerics.arithmetic import EPS, dot, norm, ratio
from geomstats_warped.numerics.fibers.hyperbolic import Hyperbolic
from geomstats_warped.numerics.geometry import State
from geomstats_warped.numerics.radial.law import RadialLaw
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.warped.geometry import Scaled, WarpedGeometry

#: Distances are kept above this multiple of 1/β, where ∂f/∂r over r may not exist.
MIN_RADIUS = 1e-14
#: A location is uncertain by so many roundings of its coordinates.
LOCATION_ROUNDINGS = 8
#: A step changes σ by at most this much in the chart, and moves x̄ at most this far in a
#: curved space.
MAX_RESCALING, MAX_SHIFT = 1.5, 2.0


class Sets(NamedTuple):
    """Samples of shape (sets, n, size), with weights (sets, n) that sum to 1."""

    samples: Array
    weights: Array


class Likelihood:
    """The losses of points [x̄, σ], each on its own set of samples."""

    def __init__(self, law: RadialLaw, geometry: WarpedGeometry):
        self.law, self.geometry, self.base = law, geometry, geometry.fiber
        self.is_flat, self.bounds = self.base.constant_curvature == 0, geometry.profile.bounds

    def rates(self, sigma: Array) -> tuple[Array, Array]:
        """Return α and β: the Fisher lengths of a unit change of σ and of x̄."""
        alpha, betas = self.geometry.profile.scales(sigma)
        return alpha, betas[:, 0]

    def rescaled(self, sigma: Array, change: Array) -> Array:
        """Return σ moved by about `change`, in the chart, and at most to its bounds."""
        chart = self.law.chart
        return np.clip(chart.shifted(sigma, change / chart.stretch(sigma)), *self.bounds)

    def reach(self, sigma: Array) -> Array:
        """Return the Fisher length of the longest step to take."""
        alpha, beta = self.rates(sigma)
        reach = MAX_RESCALING * alpha * self.law.chart.stretch(sigma)
        return reach if self.is_flat else np.minimum(reach, MAX_SHIFT * beta)

    def resolution(self, location: State) -> Array:
        """Return the distances by which rounding may move locations."""
        size = 1 / location.gap[:, 0] if isinstance(self.base, Hyperbolic) else norm(location)
        return LOCATION_ROUNDINGS * EPS * size

    def _state(self, points: Array) -> State:
        return self.base.prepare(points.reshape(-1, self.base.size))

    def distances(self, locations: Array, samples: Array) -> Array:
        """Return distances (sets, k, n) from locations (sets, k, size) to their samples."""
        columns = locations.swapaxes(0, 1)
        if self.is_flat:
            return np.stack([norm(samples - column[:, None]) for column in columns], axis=1)
        state, owners = self._state(samples), np.arange(len(samples)).repeat(samples.shape[1])
        squares = [self.base.squared_dist(take(self._state(c), owners), state) for c in columns]
        return np.sqrt(squares).reshape(len(columns), *samples.shape[:2]).swapaxes(0, 1)

    def _offsets(self, location: State, samples: Array) -> tuple[Array, Array]:
        """Return the logarithms of the samples at one location for each set, and their norms."""
        if self.is_flat:
            offsets = samples - location[:, None]
            return offsets, norm(offsets)
        start = take(location, np.arange(len(samples)).repeat(samples.shape[1]))
        offsets = self.base.log(start, self._state(samples))
        r = np.sqrt(self.base.inner(start, offsets, offsets))
        return offsets.reshape(samples.shape), r.reshape(samples.shape[:2])

    def loss(self, r: Array, sigma: Array, weights: Array) -> Array:
        """Return losses from distances (..., n) and scales (...); infinite off the support."""
        kernel = np.where(weights > 0, self.law.log_density(r, sigma[..., None]), 0.0)
        return np.fmin(self.law.log_normalizer(sigma) - dot(kernel, weights), np.inf)

    def loss_at(self, points: Array, sets: Sets) -> Array:
        """Return the loss of one point for each set."""
        r = self.distances(points[:, None, :-1], sets.samples)[:, 0]
        return self.loss(r, points[:, -1], sets.weights)

    def assess(self, laws: Scaled, sets: Sets) -> tuple[Array, Array]:
        """Return losses, and minus their natural gradients.

        If the density has a corner at its centre, a sample right at x̄ holds the
        location against the pull of the others, with the slope of that corner.
        """
        (state, sigma), weights = laws, sets.weights
        (offsets, r), (alpha, beta) = self._offsets(state, sets.samples), self.rates(sigma)
        least = np.maximum(MIN_RADIUS / beta, self.resolution(state))[:, None]
        loss, is_central = self.loss(r, sigma, weights), r <= least
        # Outside the support there is no slope, and looking for one takes long.
        apart = np.where(is_central | (loss == np.inf)[:, None], least, r)
        by_r, by_sigma = (
            np.where(weights > 0, weights * self.law.slope(apart, sigma[:, None], by), 0.0)
            for by in (0, 1)
        )
        force = np.einsum("sn,sni->si", np.where(is_central, 0.0, -by_r / apart), offsets)
        if is_central.any():
            hold = np.maximum(-dot(by_r, is_central), 0.0)
            strength = np.sqrt(self.base.inner(state, force, force))
            force *= np.maximum(1 - ratio(hold, strength), 0.0)[:, None]
        rescale = by_sigma.sum(axis=1) - self.law.log_normalizer(sigma, 1)
        downhill = np.column_stack([force / beta[:, None] ** 2, rescale / alpha**2])
        return loss, np.where((loss < np.inf)[:, None], downhill, np.nan)

    def separation(self, points: Array) -> Array:
        """Return rough Fisher distances (sets, k, k) among points (sets, k, size + 1)."""
        sigma, chart = points[..., -1], self.law.chart
        alpha, beta = (rate.reshape(sigma.shape) for rate in self.rates(sigma.ravel()))
        s, r = chart.coordinate(sigma), self.distances(points[..., :-1], points[..., :-1])
        rise = (alpha * chart.stretch(sigma))[..., None] * (s[:, None] - s[..., None])
        one_way = np.hypot(beta[..., None] * r, rise)
        return np.maximum(one_way, one_way.mT)


class Steps(WarpedGeometry):
    """The model's metric, with steps that move x̄ and σ apart, in place of geodesics.

    They cost far less, and stop at the supported scales.
    """

    def __init__(self, likelihood: Likelihood):
        super().__init__(likelihood.base, likelihood.geometry.profile)
        self._rescaled = likelihood.rescaled

    def exp(self, state: Scaled, velocity: Array) -> Array:
        location = self.fiber.exp(state.location, velocity[:, :-1])
        return np.column_stack([location, self._rescaled(state.sigma, velocity[:, -1])])
