"""
Units, geodesics and bounds
===========================

Why does the exact metric differ from geomstats' default, and how near do the published bounds
come to it? We look at normals of two variables. The irises are Anderson's, as
published by Fisher (1936), and come with scikit-learn.
"""

import matplotlib.pyplot as plt
import numpy as np
from geomstats.information_geometry.normal import GeneralNormalDistributions
from sklearn.datasets import load_iris

import geomstats_warped as gw
from geomstats_warped import normal, plotting

# %%
# The default depends on the units
# --------------------------------
# Fit a normal to the petals of each species, in three units, and measure from *versicolor* to the
# other two. By default even the ratio of the two distances changes. One call gives geomstats' own
# space the exact metric, and every learner that takes the space then uses it.

space = gw.MultivariateNormalDistributions(2)
default = GeneralNormalDistributions(2)
swapped = GeneralNormalDistributions(2).equip_with_metric(gw.MultivariateNormalMetric)

petals = load_iris().data[:, 2:].reshape(3, 50, 2)  # length and width, for three species
print(f"{'':14}{'geomstats default':>28}{'Fisher-Rao':>28}")
print(f"{'':14}" + f"{'setosa':>18}{'virginica':>10}" * 2)
for unit, factor in {"metres": 0.01, "centimetres": 1, "millimetres": 10}.items():
    laws = space.maximum_likelihood_fit(factor * petals)
    cells = (each.metric.dist(laws[1], laws[[0, 2]]) for each in (default, swapped))
    print(f"{unit:14}" + "".join(f"{a:18.3f}{b:10.3f}" for a, b in cells))

# %%
# Bounds
# ------
# Pinele, Strapasson and Costa (2020) bound the distance from the standard normal to one that is
# shifted and tilted. Here are their Figures 1 to 3 again, with the exact distance. The lower bound
# is Calvo and Oller's. It is tight for near laws, which are those that vote as neighbours.

origin = space.pack([0, 0], np.eye(2))


def tilted(shift, angle):
    """Return normals with the mean (shift, 0), and variances 2 and 0.5 at an angle."""
    axis = np.stack([np.cos(angle), -np.sin(angle)], axis=-1)
    cov = 0.5 * np.eye(2) + 1.5 * axis[..., :, None] * axis[..., None, :]
    return space.pack(np.multiply.outer(shift, [1, 0]), cov)


separate = {"UB1": normal.upper_bound_1, "UB2": normal.upper_bound_2, "UB3": normal.upper_bound_3}
combined = {"UB123": normal.upper_bound_123, "fibre bound": normal.fiber_bound}
angles, shifts = np.linspace(0, np.pi / 2, 60), np.linspace(0, 10, 60)
panels = [
    ("Figure 1: shift 1", "angle", angles, tilted(1, angles), separate),
    ("Figure 2: shift 10", "angle", angles, tilted(10, angles), separate),
    ("Figure 3a: angle π/4", "shift", shifts, tilted(shifts, np.pi / 4), separate),
    ("Figure 3b: angle π/4", "shift", shifts, tilted(shifts, np.pi / 4), combined),
]
figure, axes = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
lower = {"lower bound": normal.calvo_oller_bound}
colors = {name: f"C{index}" for index, name in enumerate(lower | separate | combined)}
for ax, (title, variable, values, points, bounds) in zip(axes.flat, panels, strict=True):
    ax.plot(values, space.metric.dist(origin, points), "k", linewidth=3, label="exact")
    for name, bound in (lower | bounds).items():
        ax.plot(values, bound(origin, points), "--", color=colors[name], label=name)
    ax.set(title=title, xlabel=variable, ylabel="distance")
curves = {line.get_label(): line for ax in axes.flat for line in ax.lines}
figure.legend(curves.values(), curves.keys(), loc="outside lower center", ncols=len(curves))
plt.show()

# %%
# Geodesics
# ---------
# Moving a wide law is cheap, so a geodesic widens along the way that the mean has to go. Even
# between equal covariances it does so, and is shorter than the Mahalanobis distance. Between
# mirror images the mean runs along a hyperbola. Both kinds of pair have a closed form. These are
# the paper's Figures 4 and 6.

cov = [[1.1, 0.9], [0.9, 1.1]]
fixed, means = gw.FixedCovarianceNormalDistributions(cov), [[-1, 0], [6, 3]]
common = fixed.embed(means)
mirrored = space.pack(
    [[-2, 0], [2, 0]], [[[0.55, -0.45], [-0.45, 0.55]], [[0.55, 0.45], [0.45, 0.55]]]
)
print(f"Mahalanobis: {fixed.metric.dist(*means):.5f}")
for special, pair in (normal.common_covariance_dist, common), (normal.mirrored_dist, mirrored):
    print(f"{special.__name__}: {special(*pair):.5f}, solver {space.metric.dist(*pair):.5f}")

_, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
geodesics = [
    ("Among all normals", space, common),
    ("With the covariance fixed", fixed, means),
    ("Mirror images", space, mirrored),
]
for ax, (title, each, ends) in zip(axes, geodesics, strict=True):
    plotting.plot_normal_geodesic(each, *ends, ax=ax)
    ax.set(title=f"{title}: length {each.metric.dist(*ends):.2f}", xlabel="x₁", ylabel="x₂")
    ax.set_aspect("equal", adjustable="datalim")
plt.show()
