"""Warped products, on points [x.ravel(), σ]."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import dot, ratio
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.geometry import Geometry, Pull, State
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.warped.profile import Link, Profile, Shot
from geomstats_warped.numerics.warped.pullbacks import Departure, join, pull_exp, pull_log


class Scaled(NamedTuple):
    """The states of locations in the fibre, with their scales."""

    location: State
    sigma: Array


class WarpedGeometry(Geometry):
    """The metric α(σ)²dσ² + Σ β_q(σ)² Q_q, where Q_q are the parts of `fiber`."""

    def __init__(self, fiber: Geometry, profile: Profile):
        self.fiber, self.profile = fiber, profile
        self.size, self.dim = fiber.size + 1, fiber.dim + 1
        self.is_hadamard = fiber.is_hadamard and profile.is_hadamard
        self.is_costly = fiber.is_costly or profile.footprint > 1
        self.is_open, self.safe_length = fiber.is_open, profile.safe_length

    @property
    def footprint(self) -> int:
        return max(self.fiber.footprint, self.profile.footprint)

    @property
    def transport_footprint(self) -> int:
        return max(self.fiber.transport_footprint, self.profile.footprint)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest supported σ."""
        return self.profile.bounds

    def checked(self, sigma: Array) -> Array:
        """Return scales, and refuse those that are not supported."""
        least, most = self.profile.bounds
        valid = (sigma >= least) & (sigma <= most)
        if not valid.all():
            cause = f"σ = {sigma[valid.argmin()]:.6g} is outside the supported range"
            require(valid, f"{cause}, {least:.6g} to {most:.6g}", OutOfRangeError)
        return sigma

    def prepare(self, points: Array) -> Scaled:
        return Scaled(self.fiber.prepare(points[:, :-1]), self.checked(points[:, -1]))

    def contains(self, points: Array, tolerance: float) -> Array:
        (least, most), sigma = self.profile.bounds, points[:, -1]
        return self.fiber.contains(points[:, :-1], tolerance) & (sigma >= least) & (sigma <= most)

    def project(self, points: Array) -> Array:
        # A scale that is not positive has no nearest one; a small one stays usable.
        sigma = points[:, -1]
        sigma = np.where(sigma > 0, sigma, ROUNDING * np.where(sigma < 0, -sigma, 1.0))
        return join(self.fiber.project(points[:, :-1]), np.clip(sigma, *self.profile.bounds))

    def random(self, count: int, bound: float) -> Array:
        return join(self.fiber.random(count, bound), self.profile.random(count, bound))

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        horizontal = self.fiber.to_tangent(vectors[:, :-1], points[:, :-1])
        return anp.concatenate([horizontal, vectors[:, -1:]], axis=1)

    def is_tangent(self, vectors: Array, points: Array, tolerance: float) -> Array:
        return self.fiber.is_tangent(vectors[:, :-1], points[:, :-1], tolerance)

    def tangent(self, state: Scaled, vectors: Array) -> Array:
        return join(self.fiber.tangent(state.location, vectors[:, :-1]), vectors[:, -1])

    def _scaled(self, state: Scaled, u: Array, u_sigma: Array, power: int) -> tuple[Array, Array]:
        alpha, betas = self.profile.scales(state.sigma)
        return self.fiber.scale_parts(state.location, u, betas**power), u_sigma * alpha**power

    def whiten(self, state: Scaled, vectors: Array) -> Array:
        u, rise = self._scaled(state, vectors[:, :-1], vectors[:, -1], 1)
        return join(self.fiber.whiten(state.location, u), rise)

    def unwhiten(self, state: Scaled, coordinates: Array) -> Array:
        u = self.fiber.unwhiten(state.location, coordinates[:, :-1])
        return join(*self._scaled(state, u, coordinates[:, -1], -1))

    def flat(self, state: Scaled, vectors: Array) -> Array:
        u, rise = self._scaled(state, vectors[:, :-1], vectors[:, -1], 2)
        return join(self.fiber.flat(state.location, u), rise)

    def sharp(self, state: Scaled, covectors: Array) -> Array:
        u = self.fiber.sharp(state.location, covectors[:, :-1])
        return join(*self._scaled(state, u, covectors[:, -1], -2))

    def inner(self, state: Scaled, left: Array, right: Array) -> Array:
        alpha, betas = self.profile.scales(state.sigma)
        u = left[:, :-1]
        parts = self.fiber.part_inner(state.location, u, u if right is left else right[:, :-1])
        return dot(betas**2, parts) + (alpha * left[:, -1]) * (alpha * right[:, -1])

    def connection(self, state: Scaled, v: Array, w: Array) -> Array:
        fiber, (location, sigma), u, z = self.fiber, state, v[:, :-1], w[:, :-1]
        alpha, betas = self.profile.scales(sigma)
        alpha_slope, beta_slopes, _ = self.profile.jets(sigma)
        rates = beta_slopes * betas**2
        vertical = dot(rates, fiber.part_inner(location, u, z))
        vertical += alpha_slope * (alpha * v[:, -1]) * (alpha * w[:, -1])
        mixed = fiber.scale_parts(location, v[:, -1:] * z - w[:, -1:] * u, rates)
        own = fiber.connection(location, u, fiber.scale_parts(location, z, betas**2))
        return join(own + fiber.flat(location, mixed), vertical)

    def curvature(self, state: Scaled, a: Array, b: Array, c: Array) -> Array:
        """Apply Gauss's equation along the fibres, and the radial curvature across."""
        fiber, (location, sigma) = self.fiber, state
        alpha, betas = self.profile.scales(sigma)
        _, slopes, radial = self.profile.jets(sigma)
        slopes = slopes / alpha[:, None]
        (u, x), (v, y), (w, z) = ((t[:, :-1], alpha * t[:, -1]) for t in (a, b, c))
        uw, vw = (betas**2 * fiber.part_inner(location, t, w) for t in (u, v))
        on_u = (z * y)[:, None] * radial - dot(slopes, vw)[:, None] * slopes
        on_v = (z * x)[:, None] * radial - dot(slopes, uw)[:, None] * slopes
        horizontal = fiber.scale_parts(location, u, on_u) - fiber.scale_parts(location, v, on_v)
        vertical = x * dot(radial, vw) - y * dot(radial, uw)
        return join(horizontal + fiber.curvature(location, u, v, w), vertical / alpha)

    def squared_dist(self, start: Scaled, end: Scaled) -> Array:
        dists = np.sqrt(self.fiber.part_squared_dists(start.location, end.location))
        return self.profile.length(start.sigma, end.sigma, dists) ** 2

    def _across(self, start: Scaled, end: Scaled) -> tuple[Array, Array]:
        """Return the logarithms in the fibres, and their lengths."""
        u = self.fiber.log(start.location, end.location)
        return u, np.sqrt(self.fiber.part_inner(start.location, u, u))

    def _velocity(self, start: Scaled, u: Array, dists: Array, link: Link) -> Array:
        """Return the velocities of links, given the logarithms in the fibres."""
        alpha, betas = self.profile.scales(start.sigma)
        weights = ratio(link.length[:, None] * link.run, betas * dists)
        horizontal = self.fiber.scale_parts(start.location, u, weights)
        return join(horizontal, link.length * link.rise / alpha)

    def log(self, start: Scaled, end: Scaled) -> Array:
        u, dists = self._across(start, end)
        return self._velocity(start, u, dists, self.profile.connect(start.sigma, end.sigma, dists))

    def _launch(self, state: Scaled, velocity: Array) -> tuple[Link, Array]:
        """Return reduced velocities, with the speeds in the fibres."""
        alpha, betas = self.profile.scales(state.sigma)
        u = velocity[:, :-1]
        speeds = np.sqrt(self.fiber.part_inner(state.location, u, u))
        rise, run = alpha * velocity[:, -1], betas * speeds
        length = np.sqrt(rise**2 + dot(run, run))
        require(length < np.inf, "the tangent vector is too long for float64", OutOfRangeError)
        return Link(length, ratio(rise, length), ratio(run, length[:, None])), speeds

    def exp(self, state: Scaled, velocity: Array) -> Array:
        link, speeds = self._launch(state, velocity)
        shot = self.profile.shoot(state.sigma, link, None)
        shift = self.fiber.scale_parts(state.location, velocity[:, :-1], ratio(shot.travel, speeds))
        return join(self.fiber.exp(state.location, shift), shot.sigma)

    def _carried(
        self, state: Scaled, u: Array, speeds: Array, vectors: Array, carry: Callable[..., Shot]
    ) -> Array:
        """Turn the components along the fibres' velocities `u`, and rescale those across."""
        fiber, location, w = self.fiber, state.location, vectors[:, :-1]
        alpha, betas = self.profile.scales(state.sigma)
        along = betas * ratio(fiber.part_inner(location, w, u), speeds)
        shot = carry((alpha * vectors[:, -1], along))
        end_alpha, end_betas = self.profile.scales(shot.sigma)
        turned = fiber.scale_parts(location, w, betas / end_betas)
        turned += fiber.scale_parts(location, u, ratio(shot.run - along, speeds * end_betas))
        shift = fiber.scale_parts(location, u, ratio(shot.travel, speeds))
        return join(fiber.transport(location, shift, turned), shot.rise / end_alpha)

    def transport(self, state: Scaled, velocity: Array, vectors: Array) -> Array:
        link, speeds = self._launch(state, velocity)
        shoot = functools.partial(self.profile.shoot, state.sigma, link)
        return self._carried(state, velocity[:, :-1], speeds, vectors, shoot)

    def long_transport(self, start: Scaled, end: Scaled, vectors: Array) -> Array:
        u, dists = self._across(start, end)
        carry = functools.partial(self.profile.carry, start.sigma, end.sigma, dists)
        return self._carried(start, u, dists, vectors, carry)

    def long_geodesic(self, start: Scaled, end: Scaled, times: Array) -> Array:
        fiber, (u, dists) = self.fiber, self._across(start, end)
        stations = self.profile.between(start.sigma, end.sigma, dists, times)
        if fiber.is_hadamard:
            back = fiber.log(end.location, start.location)
        else:
            # Between opposite points, only the way back to the middle is the same way.
            back = 2 * fiber.log(end.location, fiber.prepare(fiber.exp(start.location, u / 2)))
        points = np.empty((len(u), len(times), self.size))
        points[:, :, -1] = stations.sigma
        for which, origin, velocity in ((times <= 0.5, start, u), (times > 0.5, end, back)):
            rows, columns = np.nonzero(np.broadcast_to(which, points.shape[:2]))
            location, shares = take(origin.location, rows), stations.travel[rows, columns]
            if rows.size:
                with rows_of(rows):
                    shift = fiber.scale_parts(location, velocity[rows], ratio(shares, dists[rows]))
                    points[rows, columns, :-1] = fiber.exp(location, shift)
        return points

    def exp_pullback(self, state: Scaled, velocity: Array, covector: Array) -> tuple[Array, Array]:
        link = self._launch(state, velocity)[0]
        variation = self.profile.vary(state.sigma, link)
        start = Departure(*state, velocity[:, :-1], link, variation)
        return pull_exp(self.fiber, self.profile, start, covector)

    def log_pullback(self, start: Scaled, end: Scaled) -> tuple[Array, Pull]:
        u, fiber_pull = self.fiber.log_pullback(start.location, end.location)
        dists = np.sqrt(self.fiber.part_inner(start.location, u, u))
        link = self.profile.connect(start.sigma, end.sigma, dists)
        velocity = self._velocity(start, u, dists, link)
        variation = self.profile.retrace(start.sigma, end.sigma, dists, link)
        departure = Departure(*start, velocity[:, :-1], link, variation)
        return velocity, pull_log(self.fiber, self.profile, departure, fiber_pull)

    def dist_gradients(self, start: Scaled, end: Scaled) -> tuple[Array, Array, Array]:
        fiber, locations = self.fiber, (start.location, end.location)
        squares, *covectors = fiber.dist_gradients(*locations)
        if fiber.n_parts == 1:
            found = self.profile.gradients(start.sigma, end.sigma, np.sqrt(squares)[:, None])
            by_start, by_end = (found.by_parts * covector for covector in covectors)
        else:
            u, end_u = map(fiber.sharp, locations, covectors, strict=True)
            dists = np.sqrt(fiber.part_inner(start.location, u, u)) / 2
            found = self.profile.gradients(start.sigma, end.sigma, dists)
            by_start, by_end = (
                fiber.flat(location, fiber.scale_parts(location, vector, found.by_parts))
                for location, vector in zip(locations, (u, end_u), strict=True)
            )
        return found.squares, join(by_start, found.by_sigma_a), join(by_end, found.by_sigma_b)

    def centroid(self, points: Array, average: Any) -> Array:
        sigma = np.clip(np.exp(average @ np.log(points[:, -1])), *self.profile.bounds)
        return join(self.fiber.centroid(points[:, :-1], average), sigma)
