"""
Who is speaking? Japanese vowels
================================

Nine men each say /ae/ many times. An utterance is a run of 7 to 29 frames, and a frame has 12
cepstral coefficients. We describe each utterance by a normal law, and recognise the speaker by
the distances between those laws.

The data are from Kudo, Toyama and Shimbo, *Multidimensional curve classification using
passing-through regions* (Pattern Recognition Letters 20, 1999), by way of the UCI repository.
They come with aeon: ``pip install ".[examples]"``.
"""

# %%
# From ragged windows to points
# -----------------------------
# An utterance of 12 frames or fewer has a singular covariance. ``shrinkage="auto"`` repairs it.
# Each point here depends on its own utterance alone, so we may fit them before cross-validating.

import random

import matplotlib.pyplot as plt
import numpy as np
from aeon.datasets import load_japanese_vowels
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.information_geometry.normal import GeneralNormalDistributions
from geomstats.learning.frechet_mean import FrechetMean
from geomstats.learning.kmeans import RiemannianKMeans
from scipy.optimize import linear_sum_assignment
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import StratifiedKFold, cross_val_score

import geomstats_warped as gw
from geomstats_warped import learning, plotting

utterances, speakers = load_japanese_vowels()  # each utterance has the shape (12, n_frames)
space = gw.MultivariateNormalDistributions(12)
to_points = learning.WindowsToPoints(space, shrinkage="auto", channels_first=True)
points = to_points.fit_transform(utterances)

n_short = sum(utterance.shape[1] <= 12 for utterance in utterances)
print(f"{len(points)} utterances, of which {n_short} have 12 frames or fewer")

# %%
# geomstats' learners, unchanged
# ------------------------------
# They take our space as they take their own. ``FrechetMean`` finds each speaker's typical law,
# and ``RiemannianKMeans`` groups the utterances without their labels. An adjusted Rand index
# (ARI) of 1 means that the groups are the speakers, and 0 is chance.

typical = np.array([FrechetMean(space).fit(points[speakers == s]).estimate_ for s in "123456789"])

random.seed(0)  # geomstats draws its start from this generator
groups = RiemannianKMeans(space, 9).fit(points).labels_
print(f"RiemannianKMeans from one random start: ARI {adjusted_rand_score(speakers, groups):.2f}")

# %%
# Against other distances
# -----------------------
# geomstats' default adds the squared distance between means, which has units, to that between
# covariances, which has none. So we also try it on the data times 10. Calvo and Oller embed a
# normal in a matrix with one more row, where the distance is, up to a factor, a lower bound on
# the exact one.

default = GeneralNormalDistributions(12)
means, covs = space.unpack(points)
extended = np.column_stack([means, np.ones(len(means))])
embedded = np.pad(covs, [(0, 0), (0, 1), (0, 1)]) + extended[:, :, None] * extended[:, None]
candidates = {
    "Fisher-Rao": (space, points),
    "geomstats' default": (default, points),
    "geomstats' default, data x 10": (default, space.pack(10 * means, 100 * covs)),
    "covariance only": (SPDMatrices(12), covs),
    "mean only": (Euclidean(12), means),
    "Calvo-Oller bound": (SPDMatrices(13), embedded),
}

# %%
# The plain baseline needs no geometry. Quadratic discriminant analysis (QDA) fits one normal to
# all the frames of a speaker, and an utterance goes to the speaker who best explains its frames.


def qda_accuracy(train, test):
    frames = np.hstack([utterances[i] for i in train]).T
    owners = np.repeat(speakers[train], [utterances[i].shape[1] for i in train])
    qda = QuadraticDiscriminantAnalysis(priors=np.full(9, 1 / 9)).fit(frames, owners)
    evidence = [qda.decision_function(utterances[i].T).sum(axis=0) for i in test]
    return np.mean(qda.classes_[np.argmax(evidence, axis=1)] == speakers[test])


# %%
# Accuracies are over five folds. One random start of k-means is often poor, so the ARI is over
# five runs of our ``KMeans``, which seeds by k-means++. Each cell is a mean and a standard
# deviation.


def cell(scores):
    return f"{np.mean(scores):9.3f} +/- {np.std(scores, ddof=1):.3f}"


folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(points, speakers))
clusters = {}
print(f"{'':29}{'nearest mean':>19}{'5 neighbours':>19}{'k-means ARI':>19}")
for name, (each, X) in candidates.items():
    models = learning.MinimumDistanceToMean(each), learning.KNeighborsClassifier(each, 5)
    columns = [cross_val_score(model, X, speakers, cv=folds) for model in models]
    runs = [learning.KMeans(each, 9, n_init=1, random_state=seed).fit(X) for seed in range(5)]
    columns.append([adjusted_rand_score(speakers, run.labels_) for run in runs])
    clusters[name] = min(runs, key=lambda run: run.inertia_).labels_
    print(f"{name:29}" + "".join(map(cell, columns)))
print(f"{'QDA on the frames':29}" + cell([qda_accuracy(*fold) for fold in folds]))

# %%
# The exact metric beats geomstats' default and the covariances alone by ten points or more. It
# does not beat everything. In luckier units the default ties with it on five neighbours, though
# you have to find those units. The Calvo–Oller bound, which is cheaper, ties with it in every
# column, and QDA is a point ahead.
#
# What the laws and the clusters look like
# ----------------------------------------
# Speakers differ in their means, and that is when the exact metric helps. Each ellipse shows
# one standard deviation.

figure, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
for index, speaker in enumerate("123456789"):
    ax.scatter(*means[speakers == speaker, :2].T, s=8, color=f"C{index}", alpha=0.5, label=speaker)
    plotting.plot_normals(space, typical[index], color=f"C{index}", linewidth=2, ax=ax)
ax.set(
    title="The mean of each utterance, and the Fréchet mean of each speaker's laws",
    xlabel="coefficient 1",
    ylabel="coefficient 2",
)
figure.legend(title="speaker", loc="outside right center", markerscale=2)

# %%
# Of the five runs of k-means, take the one of least inertia. A perfect run would fill only the
# diagonal.

figure, axes = plt.subplots(1, 2, figsize=(9, 4.6), layout="constrained")
for ax, name in zip(axes, ("geomstats' default", "Fisher-Rao"), strict=True):
    counts = contingency_matrix(speakers, clusters[name])
    counts = counts[:, linear_sum_assignment(counts, maximize=True)[1]]
    ax.imshow(counts, cmap="Blues", vmin=0, vmax=200, extent=(0.5, 9.5, 9.5, 0.5))
    for row, column in np.argwhere(counts):
        ax.text(column + 1, row + 1, counts[row, column], ha="center", va="center")
    ax.set(xlabel="cluster", ylabel="speaker", xticks=range(1, 10), yticks=range(1, 10))
    ax.set_title(f"{name}: {counts.trace()} of {counts.sum()} on the diagonal")
figure.suptitle("Utterances by speaker and by k-means cluster")
plt.show()
