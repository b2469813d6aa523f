"""A warped product over a sphere, closed up smoothly at the origin of ℝⁿ."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import dot, norm, ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.fibers import sphere
from geomstats_warped.numerics.geometry import NO_DERIVATIVE, Geometry, Pull
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.jacobi import Frame, PolarEngine
from geomstats_warped.numerics.warped.profile import Link, Shot
from geomstats_warped.numerics.warped.pullbacks import CONJUGATE
from geomstats_warped.numerics.warped.warping import PolarWarping

#: Within this radius the metric is Euclidean to rounding, so a smaller problem
#: is solved magnified to this size.
FLAT_RADIUS = 1e-9
#: The origin is stood in for by a point this much nearer to it than the problem
#: is large, and a geodesic through it by one that misses it by as much.
MISS = 1e-18
#: With curvatures down to −½, a geodesic this long magnifies rounding 30 times.
SAFE_LENGTH = 5.0


class Polar(NamedTuple):
    """Unit vectors and radii."""

    direction: Array
    radius: Array


def _direction(state: Polar, other: Polar) -> Array:
    """Return the directions of points; the origin takes that of the other point."""
    if state.radius.all():
        return state.direction
    return np.where(state.radius[:, None] == 0, other.direction, state.direction)


def _magnification(reach: Array) -> Array:
    return FLAT_RADIUS / np.where(reach > 0, np.minimum(reach, FLAT_RADIUS), FLAT_RADIUS)


def _off_origin(radius: Array, reach: Array) -> Array:
    return np.maximum(radius, MISS * np.clip(reach, FLAT_RADIUS, 1.0))


def _past_origin(run: Array, beta: Array) -> Array:
    """Give a geodesic that heads for the origin just enough `run` to miss it."""
    return np.maximum(run, MISS / np.maximum(beta, 1.0))


class PolarGeometry(Geometry):
    """Points σ·x of ℝⁿ with x a unit vector, under α(σ)²dσ² + β(σ)²|dx|²."""

    is_open = is_costly = True
    safe_length = SAFE_LENGTH

    def __init__(self, size: int, warping: PolarWarping):
        self.size = self.dim = size
        self.fiber, self.profile, self.warping = sphere.Sphere(size), PolarEngine(warping), warping
        self.is_hadamard, self.bounds = warping.is_hadamard, (0.0, warping.most)

    @property
    def footprint(self) -> int:
        # The solver's many small operations want long chunks even in high dimension.
        return self.profile.footprint + self.size // 8

    def checked(self, radius: Array) -> Array:
        """Return radii that the profile accepts, and refuse unsupported ones."""
        most = self.warping.most
        require(
            (radius >= 0) & (radius <= most),
            f"the concentration is outside the supported range, 0 to {most:g}",
            OutOfRangeError,
        )
        return np.maximum(radius, MISS * FLAT_RADIUS)

    def prepare(self, points: Array) -> Polar:
        state = Polar(*sphere.unit(points))
        self.checked(state.radius)
        return state

    def contains(self, points: Array, tolerance: float) -> Array:
        return norm(points) <= self.warping.most

    def project(self, points: Array) -> Array:
        radius, most = norm(points)[:, None], self.warping.most
        return np.where(radius <= most, points, points * (0.999 * most / radius))

    def random(self, count: int, bound: float) -> Array:
        return np.random.normal(0, bound * np.sqrt(self.size), (count, self.size))

    def _stretches(self, radius: Array) -> tuple[Array, Array]:
        """Return the lengths of unit vectors along the radius and across it."""
        radius = np.maximum(radius, MISS * FLAT_RADIUS)
        alpha, betas = self.profile.scales(radius)
        return alpha, betas[:, 0] / radius

    def _scaled(self, state: Polar, vectors: Array, power: int) -> Array:
        radial, across = (stretch**power for stretch in self._stretches(state.radius))
        along = dot(vectors, state.direction)
        result = vectors - along[:, None] * state.direction
        result *= across[:, None]
        return result + (radial * along)[:, None] * state.direction

    def whiten(self, state: Polar, vectors: Array) -> Array:
        return self._scaled(state, vectors, 1)

    def unwhiten(self, state: Polar, coordinates: Array) -> Array:
        return self._scaled(state, coordinates, -1)

    def flat(self, state: Polar, vectors: Array) -> Array:
        return self._scaled(state, vectors, 2)

    def sharp(self, state: Polar, covectors: Array) -> Array:
        return self._scaled(state, covectors, -2)

    def connection(self, state: Polar, v: Array, w: Array) -> Array:
        x = state.direction
        radial, across, mixed = self.warping.gradient_terms(state.radius)
        a, b, u, z = dot(v, x), dot(w, x), sphere.reject(v, x), sphere.reject(w, x)
        outward = radial * a * b + across * dot(u, z)
        sideways = (across * a)[:, None] * z + ((2 * mixed - across) * b)[:, None] * u
        return (outward[:, None] * x + sideways) / 2

    def curvature(self, state: Polar, a: Array, b: Array, c: Array) -> Array:
        x = state.direction
        tangential, radial = (k[:, None] for k in self.warping.sectional(state.radius))
        whole = [self.whiten(state, vectors) for vectors in (a, b, c)]
        level = [sphere.reject(vectors, x) for vectors in whole]
        on_level = self.fiber.curvature(x, *level)
        return self.unwhiten(
            state, radial * (self.fiber.curvature(x, *whole) - on_level) + tangential * on_level
        )

    def _reduced(self, start: Polar, end: Polar) -> tuple[Array, Array, Array, Array]:
        """Return both radii and the angle, magnified, and the magnification."""
        reach = np.maximum(start.radius, end.radius)
        zoom = _magnification(reach)
        radius, other = (_off_origin(zoom * state.radius, reach) for state in (start, end))
        angle = sphere.angle(start.direction, end.direction)
        angle[np.minimum(start.radius, end.radius) == 0] = 0
        return radius, other, angle[:, None], zoom

    def squared_dist(self, start: Polar, end: Polar) -> Array:
        *problem, zoom = self._reduced(start, end)
        return (self.profile.length(*problem) / zoom) ** 2

    def _velocity(
        self, start: Polar, end: Polar, link: Link, angle: Array, zoom: Array, power: int = -1
    ) -> Array:
        """Return the velocities of magnified links; with `power` 1, as covectors."""
        radial, across = (stretch**power for stretch in self._stretches(start.radius))
        x, length = _direction(start, end), link.length / zoom
        velocity = sphere.heading(x, end.direction)
        velocity *= (length * link.run[:, 0] * (angle[:, 0] > 0) * across)[:, None]
        return velocity + (length * link.rise * radial)[:, None] * x

    def log(self, start: Polar, end: Polar) -> Array:
        radius, other, angle, zoom = self._reduced(start, end)
        return self._velocity(start, end, self.profile.connect(radius, other, angle), angle, zoom)

    def _launch(self, state: Polar, velocity: Array) -> tuple[Polar, Array, Link, Array]:
        """Return magnified starts, unit vectors across, reduced velocities and zooms."""
        direction, speed = sphere.unit(velocity)
        require(speed < np.inf, "the tangent vector is too long for float64", OutOfRangeError)
        reach = np.maximum(state.radius, speed)
        zoom = _magnification(reach)
        x = _direction(state, Polar(direction, speed))
        radius = _off_origin(zoom * state.radius, reach)
        side = sphere.heading(x, direction)
        radial, across = self._stretches(radius)
        rise, run = radial * dot(velocity, x), across * np.abs(dot(velocity, side))
        length = np.hypot(rise, run)
        run = _past_origin(ratio(run, length), across * radius)
        return (
            Polar(x, radius),
            side,
            Link(length * zoom, ratio(rise, length), run[:, None]),
            zoom,
        )

    def _land(self, x: Array, side: Array, shot: Shot, rise: Array, run: Array) -> Array:
        """Return vectors with these components along and across the final radius."""
        require(
            shot.sigma <= self.warping.most,
            f"the geodesic ends past the greatest concentration, {self.warping.most:g}",
            OutOfRangeError,
        )
        cosine, sine = np.cos(shot.travel[:, 0]), np.sin(shot.travel[:, 0])
        return (rise * cosine - run * sine)[:, None] * x + (rise * sine + run * cosine)[
            :, None
        ] * side

    def exp(self, state: Polar, velocity: Array) -> Array:
        (x, radius), side, link, zoom = self._launch(state, velocity)
        shot = self.profile.shoot(radius, link, None)
        end = np.where(link.length > 0, shot.sigma / zoom, state.radius)
        return self._land(x, side, shot, end, 0 * end)

    def _carried(
        self, start: Polar, side: Array, vectors: Array, carry: Callable[..., Shot]
    ) -> Array:
        """Turn the components in the plane of the geodesic, and rescale the rest."""
        x, (radial, across) = start.direction, self._stretches(start.radius)
        rise, run = dot(vectors, x), dot(vectors, side)
        shot = carry((radial * rise, (across * run)[:, None]))
        end_radial, end_across = self._stretches(shot.sigma)
        rest = vectors - rise[:, None] * x - run[:, None] * side
        turned = self._land(x, side, shot, shot.rise / end_radial, shot.run[:, 0] / end_across)
        return turned + (across / end_across)[:, None] * rest

    def transport(self, state: Polar, velocity: Array, vectors: Array) -> Array:
        start, side, link, _ = self._launch(state, velocity)
        shoot = functools.partial(self.profile.shoot, start.radius, link)
        return self._carried(start, side, vectors, shoot)

    def long_transport(self, start: Polar, end: Polar, vectors: Array) -> Array:
        radius, other, angle, _ = self._reduced(start, end)
        x = _direction(start, end)
        carry = functools.partial(self.profile.carry, radius, other, angle)
        return self._carried(Polar(x, radius), sphere.heading(x, end.direction), vectors, carry)

    def long_geodesic(self, start: Polar, end: Polar, times: Array) -> Array:
        radius, other, angle, _ = self._reduced(start, end)
        sigma, travel = self.profile.between(radius, other, angle, times.clip(0, 1))
        x, y = _direction(start, end), _direction(end, start)
        is_late = (times > 0.5)[:, None]
        origin = np.where(is_late, y[:, None], x[:, None])
        side = np.where(is_late, sphere.heading(y, x)[:, None], sphere.heading(x, y)[:, None])
        points = sigma[:, :, None] * (np.cos(travel) * origin + np.sin(travel) * side)
        # Past an end a geodesic may cross the origin, which only `exp` can do.
        for near, far, shares in ((start, end, times), (end, start, 1 - times)):
            points[:, shares == 0] = (near.radius[:, None] * near.direction)[:, None]
            velocity = self.log(near, far) if (shares < 0).any() else 0
            for index in np.flatnonzero(shares < 0):
                points[:, index] = self.exp(near, shares[index] * velocity)
        return points

    def _frames(self, start: Polar, side: Array, link: Link, shot: Shot) -> tuple[Frame, Frame]:
        """Return the frames at both ends of geodesics; one of no length counts as rising."""
        x, moves = start.direction, link.length > 0
        one, zero = np.ones(len(x)), np.zeros(len(x))
        y, end_side = self._land(x, side, shot, one, zero), self._land(x, side, shot, zero, one)
        first, last = ((np.where(moves, v.rise, 1.0), moves * v.run[:, 0]) for v in (link, shot))
        return (
            Frame(x, side, *self._stretches(start.radius), *first),
            Frame(y, end_side, *self._stretches(shot.sigma), *last),
        )

    def exp_pullback(self, state: Polar, velocity: Array, covector: Array) -> tuple[Array, Array]:
        start, side, link, _ = self._launch(state, velocity)
        shot, spread = self.profile.spread(start.radius, link)
        first, last = self._frames(start, side, link, shot)
        parts = last.split(covector, -1)
        return first.merge(parts, spread.by_velocity, -1), first.merge(parts, spread.by_start, -1)

    def log_pullback(self, start: Polar, end: Polar) -> tuple[Array, Pull]:
        radius, other, angle, zoom = self._reduced(start, end)
        link, back = self.profile.links(radius, other, angle)
        aimed = link._replace(run=_past_origin(link.run, self.profile.scales(radius)[1]))
        x, (sines, cosines) = _direction(start, end), self.profile.spread(radius, aimed)[1]
        require(sines > CONJUGATE, NO_DERIVATIVE)
        arrival = Shot(other, angle, -back.rise, back.run)
        first, last = self._frames(
            Polar(x, radius), sphere.heading(x, end.direction), link, arrival
        )

        def pull(vector: Array) -> tuple[Array, Array]:
            parts = first.split(vector, 1)
            return -first.merge(parts, cosines / sines, -1), last.merge(parts, 1 / sines, 1)

        return self._velocity(start, end, link, angle, zoom), pull

    def dist_gradients(self, start: Polar, end: Polar) -> tuple[Array, Array, Array]:
        radius, other, angle, zoom = self._reduced(start, end)
        link, back = self.profile.links(radius, other, angle)
        by_start = -2 * self._velocity(start, end, link, angle, zoom, 1)
        by_end = -2 * self._velocity(end, start, back, angle, zoom, 1)
        return (link.length / zoom) ** 2, by_start, by_end

    def centroid(self, points: Array, average: Any) -> Array:
        """Average in the normal coordinates of a flat model with the same β."""
        state = self.prepare(points)
        across = self._stretches(state.radius)[1]
        return (average @ (points * across[:, None] ** 2)) / (average @ across**2)[:, None]
