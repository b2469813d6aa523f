"""
Populations of covariance matrices
==================================

A Riemannian Gaussian describes a population of SPD matrices by a mean matrix and a
spread σ. geomstats ships 86 brain connectomes of size 28 × 28, from people with and
without schizophrenia, out of the MLSP 2014 Schizophrenia Classification Challenge.
"""

import matplotlib.pyplot as plt
import numpy as np
from geomstats.datasets.utils import load_connectomes
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.learning.mdm import RiemannianMinimumDistanceToMean
from sklearn.model_selection import RepeatedStratifiedKFold

import geomstats_warped as gw
from geomstats_warped import learning

matrices, _, labels = load_connectomes()
spd = SPDMatrices(28)
space = gw.RiemannianGaussianDistributions(spd)


def fit_classes(matrices, labels):
    """Fit a law to each class: a row of weights picks out its members."""
    return space.maximum_likelihood_fit(matrices, weights=[labels == 0, labels == 1])


laws = fit_classes(matrices, labels)
means, sigmas = space.unpack(laws)
print("spreads:", sigmas.round(4))
print(f"Fisher-Rao distance between the two laws: {space.metric.dist(*laws):.2f}")

# %%
# Three classifiers
# -----------------
# Minimum distance to mean ignores σ. The generalised Mahalanobis distance divides by
# it, and the likelihood also charges each class for its volume.

scores = {"minimum distance to mean": [], "generalised Mahalanobis": [], "likelihood": []}
for train, test in RepeatedStratifiedKFold(n_repeats=4, random_state=0).split(matrices, labels):
    fitted = fit_classes(matrices[train], labels[train])
    centers, spreads = space.unpack(fitted)
    predictions = (
        RiemannianMinimumDistanceToMean(spd)
        .fit(matrices[train], labels[train])
        .predict(matrices[test]),
        space.metric.mahalanobis_dist(matrices[test, None], centers, spreads).argmin(axis=1),
        space.log_pdf(fitted, matrices[test]).argmax(axis=0),
    )
    for results, predicted in zip(scores.values(), predictions, strict=True):
        results.append(np.mean(predicted == labels[test]))
for name, results in scores.items():
    print(f"{name:26} accuracy {np.mean(results):.3f}, sd over folds {np.std(results):.3f}")

# %%
# geomstats' minimum distance to mean wins, though by less than the spread over folds.
#
# Does the model fit?
# -------------------
# Draw from the fitted law and compare distances to the mean. The real matrices vary
# more in distance than one isotropic law allows.

draws = space.sample(laws[0], 500, random_state=0)
_, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
for name, sample in {"connectomes": matrices[labels == 0], "draws": draws}.items():
    ax.hist(spd.metric.dist(means[0], sample), bins=15, density=True, alpha=0.6, label=name)
ax.set(title="Class 0 and its fitted law", xlabel="distance to the mean", ylabel="density")
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()

# %%
# Learning from a stream
# ----------------------
# The natural gradient estimates a law one sample at a time, and reaches the
# Cramér–Rao bound: a mean squared Fisher–Rao error of dim / t.

small = gw.RiemannianGaussianDistributions(SPDMatrices(3))
truth, stops, errors = small.pack(means[0, :3, :3], 0.8), 25 * 2 ** np.arange(8), []
for stream in small.sample(np.tile(truth, (30, 1)), stops[-1], random_state=0):
    online = learning.OnlineNaturalGradient(small)
    estimates = [online.partial_fit(piece).estimate_ for piece in np.split(stream, stops[:-1])]
    errors.append(small.metric.squared_dist(estimates, truth))
print("error over the bound:", (np.mean(errors, axis=0) * stops / small.dim).round(2))

_, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
ax.loglog(stops, np.mean(errors, axis=0), "o", label="online estimate, mean of 30 runs")
ax.loglog(stops, small.dim / stops, label="Cramér–Rao bound")
ax.set(title="Online estimation on SPD(3)", xlabel="samples", ylabel="squared error")
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()
