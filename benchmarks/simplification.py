"""KL(f‖g) of the default simplification, over that of Runnalls' merge.

f has 32 components and is fitted to an image's colours. The divergences come
from fresh samples of f. The method was tuned on other images: scikit-learn's
china and flower, and scikit-image's astronaut.
"""

import numpy as np
from common import header, rng, row, seconds
from skimage import data
from sklearn.mixture import GaussianMixture

import geomstats_warped as gw
from geomstats_warped.learning import MixtureSimplifier

IMAGES = ("chelsea", "coffee", "rocket", "immunohistochemistry", "hubble_deep_field", "retina")
SIZES = 4, 8, 16

header("image", "covariance", *(f"to {size}" for size in SIZES), "seconds each")
for kind in ("diag", "full"):
    ratios = []
    for name in IMAGES:
        pixels = rng.choice(getattr(data, name)().reshape(-1, 3), 20_000) / 255
        original = GaussianMixture(32, covariance_type=kind, random_state=0).fit(pixels)
        fresh, times = original.sample(200_000)[0], []
        for size in SIZES:
            ours = MixtureSimplifier(size, random_state=0)
            times.append(seconds(lambda: ours.fit(original), repeat=1))  # noqa: B023
            theirs = MixtureSimplifier(size, method="runnalls").fit(original)
            scores = [model.score(fresh) for model in (original, ours.mixture_, theirs.mixture_)]
            ratios.append((scores[0] - scores[1]) / (scores[0] - scores[2]))
        row(name, kind, *ratios[-3:], np.mean(times))
    row(f"mean {np.mean(ratios):.3f}, worst {max(ratios):.3f}", kind, "", "", "", "")

header("kernel density estimate", "seconds", "KL", "Runnalls' KL")
kernels = gw.MultivariateNormalDistributions(3).pack(pixels[:2000], 0.02**2 * np.eye(3))
ours, theirs = MixtureSimplifier(20, random_state=0), MixtureSimplifier(20, method="runnalls")
elapsed = seconds(lambda: ours.fit(kernels), repeat=1)
row("2000 components to 20", elapsed, ours.kl_divergence_, theirs.fit(kernels).kl_divergence_)
