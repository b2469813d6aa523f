"""
Directions
==========

A von Mises–Fisher law has a mean direction and a concentration κ. Their product is
the point, so the laws fill ℝⁿ, with the uniform law at the origin.

The hands are from the SHREC 2017 data set (De Smedt et al.), and the cities from SimpleMaps'
World Cities. Both come with geomstats.
"""

import matplotlib.pyplot as plt
import numpy as np
from geomstats.datasets.utils import load_cities, load_hands
from geomstats.learning.frechet_mean import FrechetMean
from geomstats.learning.kmeans import RiemannianKMeans
from sklearn.metrics import adjusted_rand_score

import geomstats_warped as gw
from geomstats_warped import learning, plotting

space = gw.VonMisesFisherDistributions(3)

# %%
# Hands
# -----
# Each of 52 hands either grabs or spreads. Fit one law to the directions of each
# hand's 21 bones: those of a spread hand agree more.

hands, poses, bones = load_hands()
directions = hands[:, bones[:, 1]] - hands[:, bones[:, 0]]
directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
laws = space.maximum_likelihood_fit(directions)

for pose in (0, 1):
    direction, kappa = space.unpack(FrechetMean(space).fit(laws[poses == pose]).estimate_)
    print(f"mean of pose {pose}: direction {direction.round(2)}, concentration {kappa:.1f}")

kmeans = RiemannianKMeans(space, 2, init=laws[[0, -1]]).fit(laws)
score = adjusted_rand_score(poses, kmeans.labels_)
print(f"RiemannianKMeans against the poses: adjusted Rand index {score:.3f}")

# %%
# Cities
# ------
# A mixture of such laws clusters directions. Choose its size by BIC, for the 50
# largest cities on Earth.

cities = load_cities()[0] * [-1, -1, 1]  # geomstats counts longitude from 180° west
mixtures = [learning.Mixture(space, k, n_init=5, random_state=0).fit(cities) for k in range(1, 7)]
best = min(mixtures, key=lambda mixture: mixture.bic(cities))
print("BIC by size:", [round(mixture.bic(cities), 1) for mixture in mixtures])

ax = plotting.plot_vmf_laws(best.components_, cities)
ax.figure.set_size_inches(8, 4.6)
ax.set_title(
    f"The 50 largest cities (dots), as {best.n_components} von Mises–Fisher laws\n"
    "A star is a mode, and its ring holds 90% of that law"
)
plt.show()

# %%
# The geometry
# ------------
# Turning a vague law is cheap, so geodesics bend towards the origin. The curvature is
# zero there, and tends to −1/(2(n − 1)): Figures 1 to 3 of Said, Bombrun and
# Berthoumieu (2017).

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
angles = np.linspace(0, 2 * np.pi, 17)[1:-1]
plotting.plot_vmf_geodesics(
    [10, 0], 10 * np.column_stack([np.cos(angles), np.sin(angles)]), ax=left, color="C0"
)
for n in (3, 4, 5):
    plotting.plot_curvature(
        gw.VonMisesFisherDistributions(n), np.linspace(0, 40, 300), label=f"n = {n}", ax=right
    )
left.set_title("Geodesics between laws on the circle, κ = 10")
right.set_title("Curvature of the laws in ℝⁿ")
right.legend(loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()
