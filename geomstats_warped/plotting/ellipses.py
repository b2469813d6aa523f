"""Normals as ellipses."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PolyCollection
from numpy.typing import ArrayLike

from geomstats_warped._base.arguments import as_count, as_real
from geomstats_warped._base.batching import points as as_points
from geomstats_warped.normal.space import MultivariateNormalDistributions
from geomstats_warped.normal.submanifolds import NormalSubmanifold
from geomstats_warped.numerics.normal.geometry import NormalGeometry
from geomstats_warped.numerics.rows import Array

CIRCLE = np.array([f(np.linspace(0, 2 * np.pi, 100)) for f in (np.cos, np.sin)])


def _marginals(space: Any, points: ArrayLike, variables: tuple[int, int]) -> tuple[Array, Array]:
    """Return the means and covariances of two variables, one row for each point."""
    n = getattr(space, "sample_dim", 0)
    if isinstance(space, NormalSubmanifold):
        points = space.embed(points)
    elif n < 2 or space.shape != (n + n * n,):
        raise ValueError(
            f"space must hold normals of two or more variables; got {type(space).__name__}."
        )
    chosen = [as_count(variable, "variables", 0, n - 1) for variable in variables]
    operand = as_points(NormalGeometry(n), points, "points")
    operand.load_all()
    means, covs = MultivariateNormalDistributions(n).unpack(operand.rows)
    return means[:, chosen], covs[:, chosen][:, :, chosen]


def plot_normals(
    space: Any,
    points: ArrayLike,
    *,
    variables: tuple[int, int] = (0, 1),
    n_std: float = 1.0,
    ax: Any = None,
    **style: Any,
) -> Any:
    """Draw normals as the ellipses at `n_std` standard deviations.

    Parameters
    ----------
    space : MultivariateNormalDistributions, or one of its submanifolds
    points : array-like, shape=[..., size]
    variables : (int, int)
        The two variables whose marginal is drawn.
    n_std : float
    ax : matplotlib Axes, optional
    **style
        For matplotlib's PolyCollection, such as `edgecolor`, `alpha` or `label`.
    """
    means, covs = _marginals(space, points, variables)
    outlines = means[:, None] + as_real(n_std, "n_std") * (np.linalg.cholesky(covs) @ CIRCLE).mT
    ax = ax or plt.gca()
    edge = style.pop("color", "C0")
    ax.add_collection(
        PolyCollection(list(outlines), **{"facecolor": "none", "edgecolor": edge, **style})
    )
    ax.autoscale_view()
    return ax


def plot_normal_geodesic(
    space: Any,
    start: ArrayLike,
    end: ArrayLike,
    *,
    n_steps: int = 11,
    variables: tuple[int, int] = (0, 1),
    n_std: float = 1.0,
    ax: Any = None,
) -> Any:
    """Draw the geodesic of the space's metric as a run of ellipses, with the path of the mean."""
    path = space.metric.geodesic(start, end)
    times = np.linspace(0, 1, as_count(n_steps, "n_steps", 2))
    colors = plt.get_cmap("viridis")(0.9 * times)
    ax = plot_normals(space, path(times), variables=variables, n_std=n_std, ax=ax, color=colors)
    means = _marginals(space, path(np.linspace(0, 1, 200)), variables)[0]
    ax.plot(*means.reshape(-1, 200, 2).T, color="0.3", linewidth=1, linestyle=":")
    return ax


def plot_clusters(
    space: Any,
    points: ArrayLike,
    labels: ArrayLike,
    centers: Any = None,
    *,
    variables: tuple[int, int] = (0, 1),
    n_std: float = 1.0,
    ax: Any = None,
) -> Any:
    """Draw normals in a colour for each label, with bold `centers` in the order of the labels."""
    names, groups = np.unique(labels, return_inverse=True)
    if groups.shape != np.shape(points)[:-1]:
        raise ValueError(f"labels must have one entry for each point; got shape {groups.shape}.")
    common: dict[str, Any] = {"variables": variables, "n_std": n_std, "ax": ax or plt.gca()}
    for index, name in enumerate(names):
        members, color = np.asarray(points)[groups == index], f"C{index}"
        plot_normals(
            space, members, color=color, alpha=0.3, linewidth=0.7, label=str(name), **common
        )
    if centers is not None:
        colors = [f"C{index}" for index in range(len(centers))]
        plot_normals(space, centers, color="black", linewidth=4, **common)
        plot_normals(space, centers, color=colors, linewidth=2.5, **common)
    return common["ax"]
