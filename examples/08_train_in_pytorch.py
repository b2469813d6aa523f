"""
Training with the exact distance
================================

A linear filter maps 64 pixels to 3 features. The features of each handwritten digit
have a normal law, and we train the filter to push those ten laws apart. The loss is
written with the exact distance, and then with Calvo and Oller's lower bound on it.

This needs PyTorch: ``pip install ".[torch]"``. The digits are Alpaydin and Kaynak's, from
the UCI repository, and come with scikit-learn.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold

import geomstats_warped as gw

pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
pixels = pixels / 16
space = gw.MultivariateNormalDistributions(3)
first, second = torch.triu_indices(10, 10, 1)


def class_laws(weights, rows):
    """Fit a normal to the features of each digit. Gradients pass through the fit."""
    membership = digits[rows] == torch.arange(10)[:, None]
    mean, cov = space.unpack(space.maximum_likelihood_fit(pixels[rows] @ weights, membership))
    # Noise on each pixel keeps the filter from relying on one that is nearly always blank.
    return space.pack(mean, cov + 0.01 * weights.T @ weights)


def train(dist, rows, seed):
    """Return a filter under which even the nearest digits are far apart."""
    torch.manual_seed(seed)
    weights = torch.randn(64, 3, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.Adam([weights], lr=0.2)
    for _ in range(200):
        laws = class_laws(weights, rows)
        loss = torch.logsumexp(-2 * dist(laws[first], laws[second]), 0)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return weights.detach()


# %%
# Each filter is trained on four fifths of the images. It then gives each of the others
# the digit whose law makes it most likely.

losses = {"exact distance": space.metric.dist, "Calvo–Oller bound": space.metric.approximate_dist}
folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(pixels, digits))
_, axes = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
for ax, (name, dist) in zip(axes, losses.items(), strict=True):
    scores, gaps = [], []
    for seed, (known, new) in enumerate(folds):
        weights = train(dist, known, seed)
        laws, features = class_laws(weights, known), pixels[new] @ weights
        scores.append((space.log_pdf(laws, features).argmax(0) == digits[new]).double().mean())
        gaps.append(space.metric.dist(laws[first], laws[second]).min())
    print(
        f"{name}: accuracy {np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f}, "
        f"nearest digits {np.mean(gaps):.2f} apart"
    )
    # The loss is the same for any mix of the three features, so view their most telling plane.
    plane = LinearDiscriminantAnalysis(n_components=2).fit(pixels[known] @ weights, digits[known])
    view = plane.transform(features)
    dots = ax.scatter(*view.T, c=digits[new], cmap="tab10", vmin=-0.5, vmax=9.5, s=12)
    ax.set(title=f"Trained with the {name}", xlabel="discriminant 1", ylabel="discriminant 2")
plt.suptitle("Unseen digits of the last fold, in two of the three dimensions")
plt.colorbar(dots, ax=axes, ticks=range(10), label="digit")
plt.show()

# %%
# The exact distance moves the nearest two digits a little further apart. The accuracies tie.
