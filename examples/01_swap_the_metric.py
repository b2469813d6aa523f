# %% [markdown]
# # Swap the metric
#
# geomstats measures normals by the Euclidean distance between their means and the
# affine-invariant distance between their covariances. Means have units and that
# second distance has none, so the answer depends on the units. The Fisher–Rao
# metric does not.

# %%
import matplotlib.pyplot as plt
import numpy as np
from geomstats.information_geometry.normal import GeneralNormalDistributions
from sklearn.datasets import load_iris

import geomstats_warped as gw
from geomstats_warped import plotting

iris = load_iris()
petals = iris.data[:, 2:].reshape(3, 50, 2)  # length and width, for three species

space = gw.MultivariateNormalDistributions(2)
default = GeneralNormalDistributions(2)

# %% [markdown]
# Fit a normal to each species, in three units, and measure from *versicolor* to the
# other two. By default even the ratio of the two distances changes.

# %%
print(f"{'':14}{'geomstats default':>28}{'Fisher-Rao':>28}")
print(f"{'':14}" + f"{'setosa':>18}{'virginica':>10}" * 2)
for unit, factor in {"metres": 0.01, "centimetres": 1, "millimetres": 10}.items():
    setosa, versicolor, virginica = space.maximum_likelihood_fit(factor * petals)
    others = np.array([setosa, virginica])
    cells = (each.metric.dist(versicolor, others) for each in (default, space))
    print(f"{unit:14}" + "".join(f"{a:18.3f}{b:10.3f}" for a, b in cells))

# %% [markdown]
# One line equips geomstats' own space with the new metric, and every learner that
# takes the space then uses it.

# %%
swapped = GeneralNormalDistributions(2).equip_with_metric(gw.MultivariateNormalMetric)
setosa, versicolor, virginica = space.maximum_likelihood_fit(petals)
print("setosa to virginica:", swapped.metric.dist(setosa, virginica))

# %% [markdown]
# The geodesics differ too. Moving a wide law is cheap, so the Fisher–Rao geodesic
# widens along the way that the mean has to go.

# %%
_, axes = plt.subplots(1, 2, figsize=(9, 3), sharex=True, sharey=True, layout="constrained")
for ax, each, title in zip(
    axes, (default, space), ("geomstats' default", "Fisher–Rao"), strict=True
):
    ax.scatter(*petals[[0, 2]].reshape(-1, 2).T, s=6, color="0.7")
    plotting.plot_normal_geodesic(each, setosa, virginica, ax=ax)
    ax.set(title=f"{title} geodesic", xlabel="petal length, cm")
axes[0].set_ylabel("petal width, cm")
plt.show()
