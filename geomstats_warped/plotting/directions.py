"""Von Mises–Fisher laws."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base.arguments import as_finite, as_real
from geomstats_warped.models.von_mises_fisher import VonMisesFisherDistributions
from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.fibers.sphere import perpendicular
from geomstats_warped.numerics.rows import Array
from geomstats_warped.plotting.ellipses import CIRCLE


def plot_vmf_geodesics(start: ArrayLike, end: ArrayLike, *, ax: Any = None, **style: Any) -> Any:
    """Draw geodesics between von Mises laws on the circle, in the plane of κ·direction.

    `start` and `end` have shape (..., 2); `style` goes to `Axes.plot`.
    """
    paths = VonMisesFisherDistributions(2).metric.geodesic(start, end)(np.linspace(0, 1, 201))
    ax = ax or plt.gca()
    ax.plot(
        *paths.reshape(-1, 201, 2).T, **{"marker": "o", "markevery": 200, "markersize": 4, **style}
    )
    ax.plot(0, 0, "+", color="black")
    ax.set(aspect="equal", xlabel="κ cos θ", ylabel="κ sin θ")
    return ax


def plot_vmf_laws(
    points: ArrayLike, samples: Any = None, *, mass: float = 0.9, ax: Any = None
) -> Any:
    """Draw laws on a map of the sphere: modes, in the circles that hold `mass`.

    Parameters
    ----------
    points : array-like, shape=[..., 3]
    samples : array-like, shape=[n_samples, 3], optional
        Unit vectors to draw as dots.
    mass : float from 0 to 1
    ax : matplotlib Axes, optional
        They get longitude and latitude in radians. By default a new Mollweide map.
    """
    rows = as_finite(points, "points", (3,)).reshape(-1, 3)
    modes, kappas = VonMisesFisherDistributions(3).unpack(rows)
    mass = as_real(mass, "mass", 0, 1 - 1e-12)
    heights = 1 + ratio(np.log1p(mass * np.expm1(-2 * kappas)), kappas, -2 * mass)
    ax = ax or plt.figure(layout="constrained").add_subplot(projection="mollweide")
    if samples is not None:
        ax.scatter(*_on_map(as_finite(samples, "samples", (3,)).reshape(-1, 3).T), s=6, color="0.3")
    for mode, side, height in zip(modes, perpendicular(modes), heights, strict=True):
        ring = np.column_stack([side, np.cross(mode, side)]) @ CIRCLE
        outline = _on_map(height * mode[:, None] + np.sqrt(1 - height**2) * ring)
        # Lift the pen where the circle crosses the edge of the map.
        jumps = np.flatnonzero(np.abs(np.diff(outline[0])) > np.pi) + 1
        (line,) = ax.plot(*np.insert(outline, jumps, np.nan, axis=1))
        ax.plot(*_on_map(mode), "*", color=line.get_color(), markersize=9)
    ax.grid(True, color="0.9")
    ax.set_axisbelow(True)
    ax.tick_params(labelsize="x-small", labelcolor="0.5")
    return ax


def _on_map(columns: Array) -> Array:
    """Return the longitude and the latitude of unit vectors, in radians."""
    x, y, z = columns
    return np.array([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
