"""Pictures on matplotlib. Every function takes `ax` and returns it."""

from geomstats_warped.plotting.directions import plot_vmf_geodesics, plot_vmf_laws
from geomstats_warped.plotting.ellipses import plot_clusters, plot_normal_geodesic, plot_normals
from geomstats_warped.plotting.profiles import plot_curvature, plot_warped_geodesics

__all__ = [
    "plot_clusters",
    "plot_curvature",
    "plot_normal_geodesic",
    "plot_normals",
    "plot_vmf_geodesics",
    "plot_vmf_laws",
    "plot_warped_geodesics",
]
