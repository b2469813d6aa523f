"""
Complex data: cross-spectra of muscle signals
=============================================

The Fourier coefficients of a real signal are complex. Within a band of frequencies they
follow a circular normal law of mean zero, whose covariance is the cross-spectrum. Its
imaginary part tells which electrodes lag behind which, and a real covariance loses that.

The recordings come with geomstats: eight electrodes on a forearm, while the hand makes five
gestures.
"""

import matplotlib.pyplot as plt
import numpy as np
from geomstats.datasets.utils import load_emg
from geomstats.geometry.hpd_matrices import HPDMatrices
from geomstats.geometry.nfold_manifold import NFoldManifold
from scipy.signal import ShortTimeFFT
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import geomstats_warped as gw
from geomstats_warped import learning

LENGTH = 400
table = load_emg()
table = table[: len(table) // LENGTH * LENGTH]
windows = table.filter(regex=r"^c\d").to_numpy(float).reshape(-1, LENGTH, 8)
labels = table[["label", "exp"]].to_numpy(str).reshape(-1, LENGTH, 2)
one_gesture = (labels == labels[:, :1]).all(axis=(1, 2))
windows, (gestures, experiments) = windows[one_gesture], labels[one_gesture, 0].T

# %%
# Cut each window into overlapping segments of 32 samples, and split the 15 frequencies
# between zero and the highest into three bands. Each band of a window then holds some
# hundred complex samples of the eight electrodes.

fourier = ShortTimeFFT.from_window("hann", fs=1, nperseg=32, noverlap=16)
spectra = fourier.stft(windows, p0=1, p1=25, axis=1)[:, 1:16]  # window, frequency, electrode, time
samples = spectra.mT.reshape(len(windows), 3, -1, 8)

centered = gw.CenteredComplexNormalDistributions(8)
laws = centered.maximum_likelihood_fit(samples)
(cross_spectra,) = centered.unpack(laws)
print("samples", samples.shape, "cross-spectra", cross_spectra.shape, cross_spectra.dtype)

# %%
# The lags of each gesture
# ------------------------
# Our estimators take geomstats' Hermitian matrices too. Here is the mean cross-spectrum of
# each gesture in one experiment, as the imaginary part of its correlations.

own = experiments == "mg_s1"
nearest_mean = learning.MinimumDistanceToMean(HPDMatrices(8))
nearest_mean.fit(cross_spectra[own, 1], gestures[own])
std = np.sqrt(nearest_mean.means_.diagonal(0, 1, 2).real)
lags = nearest_mean.means_.imag / (std[:, :, None] * std[:, None])

figure, axes = plt.subplots(1, 5, figsize=(12, 2.9), layout="constrained", sharey=True)
for ax, gesture, lag in zip(axes, nearest_mean.classes_, lags, strict=True):
    image = ax.imshow(lag, cmap="RdBu", vmin=-np.abs(lags).max(), vmax=np.abs(lags).max())
    ax.set(title=gesture, xlabel="electrode")
axes[0].set(ylabel="electrode")
figure.colorbar(image, ax=axes, label="imaginary coherency")
figure.suptitle("Mean cross-spectra in the middle band")
plt.show()

# %%
# Classification
# --------------
# Hold out one experiment at a time. The three bands are independent, so together they are
# a point of a product. The middle row has the bands too, but not the imaginary parts.

real = gw.FixedMeanNormalDistributions(np.zeros(8))
candidates = {
    "real covariances": (real, real.maximum_likelihood_fit(windows - windows.mean(1)[:, None])),
    "cross-spectra, real part": (NFoldManifold(real, 3), real.pack(cross_spectra.real)),
    "cross-spectra": (NFoldManifold(centered, 3), laws),
}
print(f"{'accuracy':26}{'nearest mean':>14}{'tangent logistic':>18}")
for name, (space, X) in candidates.items():
    models = (
        learning.MinimumDistanceToMean(space),
        make_pipeline(learning.TangentCoordinates(space), LogisticRegression(max_iter=1000)),
    )
    scores = [
        cross_val_score(model, X, gestures, groups=experiments, cv=LeaveOneGroupOut()).mean()
        for model in models
    ]
    print("{:26}{:14.3f}{:18.3f}".format(name, *scores))

# %%
# The real covariances win. The lags differ between gestures within one experiment, but neither
# they nor the bands help to classify a new one.
