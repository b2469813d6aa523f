# %% [markdown]
# # Bounds and special pairs
#
# Pinele, Strapasson and Costa (2020) bound the distance between normals, and check
# their bounds by shooting geodesics. Here are their Figures 1 to 4 and 6 again, with
# the exact distance.

# %%
import matplotlib.pyplot as plt
import numpy as np

import geomstats_warped as gw
from geomstats_warped import normal, plotting

space = gw.MultivariateNormalDistributions(2)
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
_, axes = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
for ax, (title, variable, values, points, bounds) in zip(axes.flat, panels, strict=True):
    ax.plot(values, space.metric.dist(origin, points), "k", linewidth=3, label="exact")
    for name, bound in {"lower bound": normal.calvo_oller_bound, **bounds}.items():
        ax.plot(values, bound(origin, points), "--", label=name)
    ax.set(title=title, xlabel=variable, ylabel="distance")
    ax.legend(fontsize="small")
plt.show()

# %% [markdown]
# ## Special pairs
#
# Between equal covariances the geodesic leaves the normals of that covariance, so it
# is shorter than the Mahalanobis distance. Between mirror images the mean runs along
# a hyperbola.

# %%
cov = [[1.1, 0.9], [0.9, 1.1]]
fixed, means = gw.FixedCovarianceNormalDistributions(cov), [[-1, 0], [6, 3]]
common = fixed.embed(means)
mirrored = space.pack(
    [[-2, 0], [2, 0]], [[[0.55, -0.45], [-0.45, 0.55]], [[0.55, 0.45], [0.45, 0.55]]]
)
print(f"Mahalanobis: {fixed.metric.dist(*means):.5f}")
for special, pair in (normal.common_covariance_dist, common), (normal.mirrored_dist, mirrored):
    print(f"{special.__name__}: {special(*pair):.5f}, solver {space.metric.dist(*pair):.5f}")

_, axes = plt.subplots(1, 3, figsize=(12, 3), layout="constrained")
geodesics = [
    ("Figure 4a: among all normals", space, common),
    ("Figure 4b: with the covariance fixed", fixed, means),
    ("Figure 6: mirror images", space, mirrored),
]
for ax, (title, each, ends) in zip(axes, geodesics, strict=True):
    plotting.plot_normal_geodesic(each, *ends, ax=ax).set(title=title, aspect="equal")
plt.show()
