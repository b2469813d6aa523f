"""
Land cover from the air: Indian Pines
=====================================

A hyperspectral image of farmland in Indiana has 145 × 145 pixels of 200 bands, and half of them
are labelled with one of 16 kinds of cover. We describe each pixel by the normal law of the
5 × 5 patch around it, and give it the label of the nearest laws.

The data are from Baumgardner, Biehl and Landgrebe, *220 Band AVIRIS Hyperspectral Image Data Set:
June 12, 1992 Indian Pine Test Site 3* (Purdue University Research Repository, 2015,
doi:10.4231/R7RX991C, CC BY 3.0). They come with TensorLy: ``pip install ".[examples]"``.
"""

# %%
# A law for each pixel
# --------------------
# 25 pixels cannot estimate a covariance of 200 bands, so we keep five principal components.
# That step is unsupervised: it sees the whole image, and no label.

import matplotlib.pyplot as plt
import numpy as np
from geomstats.geometry.spd_matrices import SPDMatrices
from geomstats.information_geometry.normal import GeneralNormalDistributions
from matplotlib.colors import ListedColormap
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter, uniform_filter
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_predict
from tensorly.datasets import load_indian_pines

import geomstats_warped as gw
from geomstats_warped import learning

scene = load_indian_pines()
image, cover = scene.tensor, scene.ticks[0]
labelled = cover > 0
labels = cover[labelled]

components = PCA(5).fit_transform(image.reshape(-1, 200)).reshape(145, 145, 5)
padded = np.pad(components, [(2, 2), (2, 2), (0, 0)], mode="reflect")
patches = sliding_window_view(padded, (5, 5), axis=(0, 1))[labelled].reshape(-1, 5, 25)

space = gw.MultivariateNormalDistributions(5)
to_points = learning.WindowsToPoints(space, shrinkage="auto", channels_first=True)
points = to_points.fit_transform(patches)

# %%
# Folds that share no pixel
# -------------------------
# Neighbouring patches overlap, so random folds would test on pixels that they had trained on.
# Instead, deal 25 square blocks into five folds, and train only on pixels at least five rows or
# columns from every test block. A large field can still lie on both sides of that buffer.

row, column = np.indices(cover.shape) // 29
fold_of = (row + 2 * column) % 5
tested = [fold_of == fold for fold in range(5)]
trained = [~maximum_filter(blocks, size=9) for blocks in tested]
folds = [
    (np.flatnonzero(train[labelled]), np.flatnonzero(test[labelled]))
    for train, test in zip(trained, tested, strict=True)
]

# %%
# Five neighbours, under each distance
# ------------------------------------
# The rivals are those of the first tutorial. The plain baseline is linear discriminant analysis
# (LDA) on the mean of the patch, with our five components and then with every band.

means, covs = space.unpack(points)
extended = np.column_stack([means, np.ones(len(means))])
embedded = np.pad(covs, [(0, 0), (0, 1), (0, 1)]) + extended[:, :, None] * extended[:, None]
spectra = uniform_filter(image, size=(5, 5, 1), mode="mirror")[labelled]

neighbours, default = learning.KNeighborsClassifier, GeneralNormalDistributions(5)
candidates = {
    "Fisher-Rao": (neighbours(space), points),
    "geomstats' default": (neighbours(default), points),
    "geomstats' default, data / 1000": (neighbours(default), space.pack(means / 1e3, covs / 1e6)),
    "covariance only": (neighbours(SPDMatrices(5)), covs),
    "Calvo-Oller bound": (neighbours(SPDMatrices(6)), embedded),
    "LDA, 5 components": (LinearDiscriminantAnalysis(), means),
    "LDA, 200 bands": (LinearDiscriminantAnalysis(), spectra),
}
predictions = {}
print(f"{'':32}{'accuracy':>8}   in each fold")
for name, (model, X) in candidates.items():
    predictions[name] = cross_val_predict(model, X, labels, cv=folds)
    right = predictions[name] == labels
    print(f"{name:32}{right.mean():8.3f}  ", *(f"{right[test].mean():.2f}" for _, test in folds))

# %%
# The exact metric beats the default and the covariances alone by about 11 points, and ties with
# the Calvo–Oller bound. LDA loses to it on the same five components, but wins with all the bands.
#
# These figures are far below those that random folds give. A cover that lies mostly in one
# block, as hay does, is almost absent from training when that block is tested.
#
# The map
# -------
# Each pixel is predicted by the fold that held its block out.

COVERS = (
    "alfalfa; corn, no till; corn, minimum till; corn; pasture; grass and trees; mowed pasture; "
    "hay; oats; soybean, no till; soybean, minimum till; soybean, clean; wheat; woods; "
    "buildings and drives; stone and steel towers"
)
figure, axes = plt.subplots(2, 2, figsize=(9.5, 8), layout="constrained")
roles = np.select([tested[0], trained[0]], [0, 2], 1)
axes[0, 1].imshow(roles, cmap=ListedColormap(["0.2", "0.6", "0.92"]))
axes[0, 1].set_title("One fold: test (dark), buffer, training")

maps = {"Ground truth": labels}
for name in ("geomstats' default", "Fisher-Rao"):
    maps[f"{name}: {np.mean(predictions[name] == labels):.0%} right"] = predictions[name]
palette = ListedColormap(plt.get_cmap("tab20").colors[:16])
for ax, (title, values) in zip(axes.flat[[0, 2, 3]], maps.items(), strict=True):
    picture = np.full(cover.shape, np.nan)
    picture[labelled] = values
    shown = ax.imshow(picture, cmap=palette, vmin=0.5, vmax=16.5, interpolation="nearest")
    ax.set_title(title)
plt.setp(axes, xticks=[], yticks=[])
figure.colorbar(shown, ax=axes, shrink=0.8).set_ticks(range(1, 17), labels=COVERS.split("; "))
figure.suptitle("Land cover at Indian Pines; white is unlabelled")
plt.show()
