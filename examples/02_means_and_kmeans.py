# %% [markdown]
# # Means and k-means on muscle signals
#
# geomstats ships recordings from eight electrodes on a forearm, while the hand makes
# five gestures. A short window of such a signal is well described by a normal law.

# %%
import random

import matplotlib.pyplot as plt
import numpy as np
from geomstats.datasets.utils import load_emg
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.information_geometry.normal import GeneralNormalDistributions
from geomstats.learning.frechet_mean import FrechetMean
from geomstats.learning.kmeans import RiemannianKMeans
from geomstats.learning.mdm import RiemannianMinimumDistanceToMean
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import geomstats_warped as gw
from geomstats_warped import learning, plotting

LENGTH = 400
table = load_emg()
table = table[: len(table) // LENGTH * LENGTH]
windows = table.filter(regex=r"^c\d").to_numpy(float).reshape(-1, LENGTH, 8)
labels = table[["label", "exp"]].to_numpy(str).reshape(-1, LENGTH, 2)
one_gesture = (labels == labels[:, :1]).all(axis=(1, 2))
windows, (gestures, experiments) = windows[one_gesture], labels[one_gesture, 0].T

space = gw.MultivariateNormalDistributions(8)
points = space.maximum_likelihood_fit(windows)
print(len(points), "windows, each a point of length", points.shape[1])

# %% [markdown]
# ## geomstats' learners, unchanged
#
# Cluster the windows of one experiment under each metric, from the same five random
# starts, and compare the clusters with the gestures. A score of 1 is a perfect match.
# The windows have almost the same mean, and there the two metrics nearly agree.

# %%
default = GeneralNormalDistributions(8)
own, truth = points[experiments == "mg_s1"], gestures[experiments == "mg_s1"]
for name, each in {"geomstats' default": default, "Fisher-Rao": space}.items():
    random.seed(0)  # geomstats draws its starts from this generator
    runs = [RiemannianKMeans(each, 5).fit(own) for _ in range(5)]
    best = min(runs, key=lambda run: run.inertia_)
    score = adjusted_rand_score(truth, best.labels_)
    print(f"RiemannianKMeans, {name}: adjusted Rand index {score:.3f}")

# %% [markdown]
# ## Learners that converge
#
# `FrechetMean` stops early. `KarcherMean` goes on until the logarithms average to
# zero, and `KMeans` is built on it.

# %%
for learner in (FrechetMean(space), learning.KarcherMean(space)):
    mean = learner.fit(own).estimate_
    gradient = space.metric.norm(space.metric.log(own, mean).mean(axis=0), mean)
    print(f"{type(learner).__name__}: gradient norm {gradient:.1e}")

kmeans = learning.KMeans(space, 5, random_state=0).fit(own)
print(f"KMeans: adjusted Rand index {adjusted_rand_score(truth, kmeans.labels_):.3f}")

ax = plotting.plot_clusters(space, own, kmeans.labels_, kmeans.cluster_centers_, variables=(1, 6))
ax.set(xlabel="electrode 1", ylabel="electrode 6", title="Five clusters, seen on two electrodes")
plt.show()

# %% [markdown]
# ## Classification
#
# Hold out one experiment at a time, so that the test person or the placing of the
# electrodes is new. The third metric sees the covariances alone.

# %%
codes = np.unique(gestures, return_inverse=True)[1]
candidates = {
    "Fisher-Rao": (space, points),
    "geomstats' default": (default, points),
    "covariance only": (SPDMatrices(8), space.unpack(points)[1]),
}
print(f"{'accuracy':20}{'nearest mean':>14}{'5 neighbours':>14}{'tangent logistic':>18}")
for name, (each, X) in candidates.items():
    models = (
        RiemannianMinimumDistanceToMean(each),
        learning.KNeighborsClassifier(each, 5),
        make_pipeline(learning.TangentCoordinates(each), LogisticRegression(max_iter=1000)),
    )
    scores = [
        cross_val_score(model, X, codes, groups=experiments, cv=LeaveOneGroupOut()).mean()
        for model in models
    ]
    print("{:20}{:14.3f}{:14.3f}{:18.3f}".format(name, *scores))

# %% [markdown]
# With `WindowsToPoints` in front, one pipeline goes from raw windows to gestures.

# %%
pipeline = make_pipeline(learning.WindowsToPoints(space), learning.KNeighborsClassifier(space))
train = experiments != "mg_s2"
print(pipeline.fit(windows[train], gestures[train]).predict(windows[~train][::90]))
