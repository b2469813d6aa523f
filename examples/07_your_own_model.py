"""
Your own model, your own metric
===============================

Any law that depends only on a distance and a scale has a warped Fisher–Rao metric,
α(σ)² dσ² + β(σ)² dx². Give the density, and the library finds α and β.

The wines are those of Forina et al., from the UCI repository, and come with scikit-learn.
"""

import matplotlib.pyplot as plt
import numpy as np
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hypersphere import Hypersphere
from sklearn.datasets import load_wine

import geomstats_warped as gw
from geomstats_warped import learning, plotting


def student(distance, sigma):
    """Student's t with 3 degrees of freedom, in two variables, up to a constant."""
    return -2.5 * np.log1p((distance / sigma) ** 2 / 3)


students = gw.LocationScaleDistributions(Euclidean(2), student)
normals = gw.IsotropicNormalDistributions(2)
alpha, beta = students.metric.warping(1.0)
print(f"alpha^2 = {alpha**2:.6f} (12/7), beta^2 = {beta[0] ** 2:.6f} (5/7)")

# %%
# It is a full space, with a density, a sampler and a fit. Fit both models to the
# malic acid and flavanoids of one cultivar of wine, before and after a slipped
# decimal point in one row.

wine = load_wine()
clean = wine.data[wine.target == 0][:, [1, 6]]
slipped = np.vstack([10 * clean[:1], clean[1:]])
for name, space in {"normal": normals, "Student": students}.items():
    before, after = space.maximum_likelihood_fit([clean, slipped])
    print(f"{name:8} fit moves by {space.metric.dist(before, after):.3f}")

# %%
# A warped metric from scratch
# ----------------------------
# ``WarpedManifold`` takes any geomstats fibres, and α and β as plain functions. With a
# circle, α = 1 and β = sin, it is the sphere; σ runs from pole to pole.

globe = gw.WarpedManifold(Hypersphere(1), alpha=lambda s: 1, betas=np.sin)
latitude, longitude = np.radians(np.array([[48.857, 35.676], [2.352, 139.650]]))
paris, tokyo = globe.pack(np.stack([np.cos(longitude), np.sin(longitude)], 1), np.pi / 2 - latitude)
print(f"Paris to Tokyo: {6371 * globe.metric.dist(paris, tokyo):.0f} km")

# %%
# A β with a narrow neck draws long geodesics to it. The learners work here as anywhere.

neck = gw.WarpedManifold(Euclidean(1), alpha=lambda s: 1, betas=lambda s: np.cosh(s - 1))
start, ends = neck.pack([0], 2.5), neck.pack(np.arange(1, 8)[:, None], 2.5)
print("mean of the ends:", learning.KarcherMean(neck).fit(ends).estimate_.round(3))

_, axes = plt.subplots(1, 3, figsize=(12, 3.3), layout="constrained")
plotting.plot_warped_geodesics(
    students, [0, 0, 1], [[x, 0, 1] for x in range(1, 8)], ax=axes[0], color="C0"
)
plotting.plot_warped_geodesics(neck, start, ends, ax=axes[1], color="C1")
plotting.plot_curvature(
    gw.LocationScaleDistributions(Hypersphere(2), student), np.geomspace(0.02, 5, 200), ax=axes[2]
)
for ax, title in zip(
    axes,
    ("Geodesics of Student laws", "Geodesics for β = cosh(σ − 1)", "Student laws on the sphere"),
    strict=True,
):
    ax.set_title(title)
axes[2].set_xscale("log")
axes[2].legend(loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()
