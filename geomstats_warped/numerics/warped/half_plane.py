"""The hyperbolic half-plane (c²dσ² + dx²)/σ², in closed form.

It is the geometry of a normal with a standard deviation σ in d = c²/2
variables. Arguments broadcast entry by entry, and shifts in x may be negative.
"""

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import TINY, ratio
from geomstats_warped.numerics.divergence import langevin_ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.profile import (
    Carry,
    Gradients,
    Link,
    Profile,
    Shot,
    Stations,
    Variation,
    rotate,
)

#: Following a geodesic magnifies rounding by e to the power of its length over c.
SAFE_ANGLE = 5.0


def _half_sinh(c: float, root_product: Array, climb: Array, shift: Array) -> Array:
    """Return sinh(L/2c), where L is the distance."""
    return np.sqrt((climb / root_product) ** 2 + (shift / (c * root_product)) ** 2) / 2


def length(c: float, root_product: Array, climb: Array, shift: Array) -> Array:
    """Return distances, given √(σₐσ_b), σ_b − σₐ and the shift in x."""
    return 2 * c * np.arcsinh(_half_sinh(c, root_product, climb, shift))


def gradients(c: float, sigma_a: Array, sigma_b: Array, climb: Array, shift: Array) -> Gradients:
    """Differentiate L², where cosh(L/c) = 1 + (climb² + shift²/c²)/(2σₐσ_b)."""
    product = sigma_a * sigma_b
    sinh = _half_sinh(c, np.sqrt(product), climb, shift)
    half, cosh = np.arcsinh(sinh), np.sqrt(1 + sinh**2)
    by_part = ratio(half, sinh * cosh, 1.0) / product
    by_climb, by_log = 2 * c**2 * by_part * climb, -4 * c**2 * half * sinh / cosh
    by_a, by_b = by_log / sigma_a - by_climb, by_log / sigma_b + by_climb
    return Gradients((2 * c * half) ** 2, by_a, by_b, by_part)


def heading(c: float, sigma: Array, climb: Array, shift: Array) -> tuple[Array, Array]:
    """Return the unit velocities (rise, run) at σ, to σ + climb."""
    climb, shift = climb / sigma, shift / (c * sigma)
    rise, run = climb * (2 + climb) + shift**2, 2 * shift
    size = np.hypot(rise, run)
    return ratio(rise, size), ratio(run, size)


def shoot(c: float, sigma: Array, link: Link) -> Shot:
    """Follow geodesics."""
    time, rise, run = link.length / c, link.rise, link.run
    # 1 ∓ rise, without cancellation; a zero velocity counts as rising.
    rise = np.where(time == 0, 1.0, rise)
    large = 1 + np.abs(rise)
    small = run**2 / large
    growing = np.where(rise > 0, small, large) * np.exp(time) / 2
    fading = np.where(rise > 0, large, small) * np.exp(-time) / 2
    shrink = growing + fading
    end = sigma / shrink
    require(
        (end > TINY) & (end < 1 / TINY),
        "the geodesic leaves the range of float64; shorten the tangent vector",
        OutOfRangeError,
    )
    return Shot(end, c * end * run * np.sinh(time), (fading - growing) / shrink, run / shrink)


class HalfSpace(Profile):
    """The profile α = c/σ, β = 1/σ."""

    n_parts, is_hadamard = 1, True
    bounds = TINY, 1 / TINY

    def __init__(self, c: float):
        self.c, self.safe_length = c, SAFE_ANGLE * c

    def scales(self, sigma: Array) -> tuple[Array, Array]:
        return self.c / sigma, 1 / sigma[:, None]

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        return -1 / sigma, -1 / sigma[:, None], np.full((len(sigma), 1), -(self.c**-2))

    def length(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Array:
        return length(self.c, np.sqrt(sigma_a * sigma_b), sigma_b - sigma_a, dists[:, 0])

    def connect(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Link:
        rise, run = heading(self.c, sigma_a, sigma_b - sigma_a, dists[:, 0])
        return Link(self.length(sigma_a, sigma_b, dists), rise, run[:, None])

    def shoot(self, sigma: Array, link: Link, carry: Carry | None) -> Shot:
        shot = shoot(self.c, sigma, link._replace(run=link.run[:, 0]))
        shot = shot._replace(travel=shot.travel[:, None], run=shot.run[:, None])
        return shot if carry is None else rotate(link, shot, carry)

    def gradients(self, sigma_a: Array, sigma_b: Array, dists: Array) -> Gradients:
        found = gradients(self.c, sigma_a, sigma_b, sigma_b - sigma_a, dists[:, 0])
        return found._replace(by_parts=found.by_parts[:, None])

    def vary(self, sigma: Array, link: Link) -> Variation:
        """Differentiate σ/σ_end = S = cosh t − y sinh t/(ct) and w = sinh t/(tS).

        Here c²t² = y² + e. The derivative by y cancels for a geodesic that rises steeply,
        so it is taken from the Jacobi fields along and across, of sizes 1 and sinh t/t.
        """
        c, run, time = self.c, link.run[:, 0], link.length / self.c
        shot, spread = shoot(c, sigma, link._replace(run=run)), ratio(np.sinh(time), time, 1.0)
        weight, bent = spread * (shot.sigma / sigma), langevin_ratio(time)
        by_y = np.where(time == 0, 1.0, link.rise * shot.rise + spread * run * shot.run)
        lean = time * link.rise * bent
        by_e, one = weight * (lean - 1) / (2 * c), np.ones_like(sigma)
        jacobian = np.array(
            [[one, by_y, by_e], [one / c, (lean + by_y) / c, (bent / (2 * c) + by_e) / c]]
        )
        slopes = -one[:, None] / c
        return Variation(shot.sigma, weight[:, None], slopes, np.moveaxis(jacobian, 2, 0))

    def between(self, sigma_a: Array, sigma_b: Array, dists: Array, times: Array) -> Stations:
        is_late = times > 0.5
        start = np.where(is_late, sigma_b[:, None], sigma_a[:, None])
        climb = np.where(is_late, -1, 1) * (sigma_b - sigma_a)[:, None]
        lengths = self.length(sigma_a, sigma_b, dists)[:, None] * np.minimum(times, 1 - times)
        shot = shoot(self.c, start, Link(lengths, *heading(self.c, start, climb, dists)))
        return Stations(shot.sigma, shot.travel[:, :, None])

    def carry(self, sigma_a: Array, sigma_b: Array, dists: Array, carry: Carry) -> Shot:
        link, back = self.connect(sigma_a, sigma_b, dists), self.connect(sigma_b, sigma_a, dists)
        return rotate(link, Shot(sigma_b, dists, -back.rise, back.run), carry)
