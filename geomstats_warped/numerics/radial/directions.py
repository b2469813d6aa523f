"""Integrals around one centre, of functions of the distance to another.

A point lies at the distance r from the first centre, at the angle θ from the second one,
and the centres are δ apart.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.gaussian.factor import log_sphere_area
from geomstats_warped.numerics.radial.quadrature import Panels, halve
from geomstats_warped.numerics.rows import Array, take

#: Relative errors allowed over r, and over θ, whose errors the first must not mistake for detail.
RADIAL_TOLERANCE, ANGULAR_TOLERANCE = 1e-9, 1e-12
#: Pairs of centres that are integrated at once. Each takes about 30,000 numbers.
BLOCK = 8
#: This far beyond δ in hyperbolic space, d − r no longer changes with r.
HOROSPHERE = 40.0
NOT_CONVERGED = "the quadrature did not converge; the result may be infinite"

#: Takes the frames of panels, and a row of nodes for each.
Integrand = Callable[[Array, Array], Array]


def in_blocks(
    function: Callable[..., Any], wanted: Array, *arguments: Any, outputs: tuple[int, ...] = ()
) -> Array:
    """Apply a function to the `wanted` rows, few enough at a time for quadrature; 0 elsewhere.

    The result has the shape `outputs` + (rows,).
    """
    result, rows = np.zeros((*outputs, len(wanted))), np.flatnonzero(wanted)
    for start in range(0, len(rows), BLOCK):
        with rows_of(block := rows[start : start + BLOCK]):
            result[..., block] = function(*take(arguments, block))
    return result


def integral(
    function: Integrand, panels: Panels, law: Array, tolerance: float, floor: Array
) -> Array:
    """Integrate over the frames of each `law`, to a relative `tolerance` or an absolute `floor`."""
    _, totals, _, trouble = halve(
        lambda frame, t: (t, t, function(frame, t)[None]),
        panels,
        law,
        np.full(len(floor), tolerance),
        floor,
    )
    require(np.isnan(trouble), NOT_CONVERGED, ConvergenceError)
    return totals[0]


def even_panels(low: Array, high: Array, count: int) -> Panels:
    """Cut the interval of each frame into `count` panels."""
    left = np.linspace(low, high, count, endpoint=False, axis=1).ravel()
    return Panels(np.arange(len(low)).repeat(count), left, ((high - low) / count).repeat(count))


def mean_over_directions(function: Integrand, dim: int, floor: Array) -> Array:
    """Return the mean over a sphere in `dim` dimensions, of a function of θ for each `floor`."""
    rows = np.arange(len(floor))
    if dim == 1 or not rows.size:
        return function(rows, np.tile([0, np.pi], (len(rows), 1))).mean(axis=1)
    share = np.exp(log_sphere_area(dim - 1) - log_sphere_area(dim))

    def weighted(rows: Array, angle: Array) -> Array:
        return function(rows, angle) * (share * np.sin(angle) ** (dim - 2))

    panels = even_panels(np.zeros(len(rows)), np.full(len(rows), np.pi), 4)
    return integral(weighted, panels, rows, ANGULAR_TOLERANCE, floor)


def hyperbolic_gain(r: Array, gap: Array, angle: Array) -> Array:
    """Return d − r in hyperbolic space, for δ = `gap`, without cancellation."""
    r = np.minimum(r, gap + HOROSPHERE)
    across = np.sinh(r) * np.sinh(gap) * np.sin(angle / 2) ** 2
    half = np.arcsinh(np.sqrt(np.sinh((r - gap) / 2) ** 2 + across))
    rise = np.sinh(gap / 2) * np.sinh(gap / 2 - r) + across
    return 2 * np.arcsinh(ratio(rise, np.sinh(half + r / 2)))


def hyperbolic_slope(r: Array, gap: Array, angle: Array) -> Array:
    """Return the derivative of d by δ in hyperbolic space."""
    r = np.minimum(r, gap + HOROSPHERE)
    rise = np.sinh(gap - r) + 2 * np.sinh(r) * np.cosh(gap) * np.sin(angle / 2) ** 2
    return ratio(rise, np.sinh(distance(-1, r, gap, angle)))


def distance(curvature: int, r: Array, gap: Array, angle: Array) -> Array:
    """Return the distance d to the second centre, by the law of cosines."""
    if curvature < 0:
        return np.abs(r + hyperbolic_gain(r, gap, angle))
    if curvature == 0:
        return np.hypot(r - gap, 2 * np.sqrt(r * gap) * np.sin(angle / 2))
    spread = np.sin(r) * np.sin(gap)
    sine = np.sin((r - gap) / 2) ** 2 + spread * np.sin(angle / 2) ** 2
    cosine = np.cos((r + gap) / 2) ** 2 + spread * np.cos(angle / 2) ** 2
    return 2 * np.arctan2(np.sqrt(sine), np.sqrt(cosine))
