"""Warped metrics along their scale."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base.arguments import as_finite
from geomstats_warped.numerics.rows import take
from geomstats_warped.numerics.warped.polar import PolarGeometry
from geomstats_warped.warped.metric import WarpedMetric, scales

N_TIMES = 201


def plot_warped_geodesics(
    space: Any, start: ArrayLike, end: ArrayLike, *, ax: Any = None, **style: Any
) -> Any:
    """Draw geodesics in the plane of σ and the distance run in the fibres.

    `space` is a `WarpedManifold` or a location-scale model; `style` goes to `Axes.plot`.
    """
    metric = WarpedMetric(space)
    paths = metric.geodesic(start, end)(np.linspace(0, 1, N_TIMES))
    locations, sigma = metric._geometry.prepare(paths.reshape(-1, *space.shape))
    origins = take(locations, np.arange(len(sigma)) // N_TIMES * N_TIMES)
    run = np.sqrt(metric._geometry.fiber.squared_dist(origins, locations))
    ax = ax or plt.gca()
    marks = {"marker": "o", "markevery": N_TIMES - 1, "markersize": 4}
    ax.plot(run.reshape(-1, N_TIMES).T, sigma.reshape(-1, N_TIMES).T, **{**marks, **style})
    ax.set(xlabel="distance in the fibre", ylabel=_scale_name(metric))
    return ax


def plot_curvature(
    space: Any, sigma: ArrayLike, *, ax: Any = None, label: str = "", **style: Any
) -> Any:
    """Draw curvature against the scale: radial (solid) and of the surface (dashed).

    Radial planes hold the direction of σ, and there is a curve for each fibre.
    Surface planes lie in the fibres, and are drawn where those have constant
    curvature. `style` goes to `Axes.plot`.
    """
    metric, sigma = WarpedMetric(space), as_finite(sigma, "sigma").ravel()
    geometry, fiber = metric._geometry, metric._geometry.fiber
    alpha, betas = metric.warping(sigma)
    _, slopes, radial = geometry.profile.jets(scales(geometry, sigma, "sigma").load_all())
    ax, prefix = ax or plt.gca(), f"{label}, " if label else ""
    for index, curve in enumerate(radial.T):
        name = f"radial, fibre {index + 1}" if fiber.n_parts > 1 else "radial"
        (line,) = ax.plot(sigma, curve, label=prefix + name, **style)
    if fiber.constant_curvature is not None and fiber.dim > 1:
        if isinstance(geometry, PolarGeometry):
            surface = geometry.warping.sectional(sigma)[0]
        else:
            surface = fiber.constant_curvature / betas[:, 0] ** 2 - (slopes[:, 0] / alpha) ** 2
        ax.plot(
            sigma,
            surface,
            **{**style, "color": line.get_color(), "linestyle": "--"},
            label=prefix + "surface",
        )
    ax.set(xlabel=_scale_name(metric), ylabel="sectional curvature")
    return ax


def _scale_name(metric: WarpedMetric) -> str:
    return "κ" if isinstance(metric._geometry, PolarGeometry) else "σ"
