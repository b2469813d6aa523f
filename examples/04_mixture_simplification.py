"""
Simplifying a Gaussian mixture
==============================

Fit 32 normals to the colours of a photograph, and cut them down without going back
to the pixels. This follows §4.3 of Pinele, Strapasson and Costa (2020). The photograph
is by the Flickr user vultilion (CC BY 2.0), and comes with scikit-learn.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_image
from sklearn.mixture import GaussianMixture

from geomstats_warped.learning import MixtureSimplifier

image = load_sample_image("flower.jpg")[::2, ::2] / 255
pixels = image.reshape(-1, 3)
mixture = GaussianMixture(32, covariance_type="diag", random_state=0).fit(pixels[::7])

# %%
# ``mixture_`` is an ordinary ``GaussianMixture``, and ``simplify`` gives other sizes from
# the same fit. Paint each pixel with the mean of its component.

simplifier = MixtureSimplifier(8, random_state=0).fit(mixture)
print(f"8 components: KL = {simplifier.kl_divergence_:.3f}")

_, axes = plt.subplots(2, 2, figsize=(8, 5.8), layout="constrained")
simplified = [simplifier.simplify(4)[0], simplifier.mixture_, simplifier.simplify(16)[0]]
for ax, simple in zip(axes.flat, simplified, strict=False):
    ax.imshow(simple.means_[simple.predict(pixels)].reshape(image.shape).clip(0, 1))
    ax.set_title(f"{simple.n_components} colours")
axes[1, 1].imshow(image)
axes[1, 1].set_title("photograph")
for ax in axes.flat:
    ax.set_axis_off()
plt.show()

# %%
# Which method?
# -------------
# The paper clusters the components by their Fisher–Rao distances, which ignores their
# weights. Runnalls' greedy merge uses the weights, and the default improves on it.

methods = {
    "complete linkage, Galperin centroid": {"method": "complete", "centroid": "galperin"},
    "complete linkage, Karcher centroid": {"method": "complete", "centroid": "karcher"},
    "complete linkage, Bregman centroid": {"method": "complete"},
    "average linkage, Bregman centroid": {"method": "average"},
    "single linkage, Bregman centroid": {"method": "single"},
    "Runnalls": {"method": "runnalls"},
}
sizes, fresh = [4, 8, 16], mixture.sample(20_000)[0]
results = {"refined (default)": simplified}
for name, options in methods.items():
    fitted = MixtureSimplifier(random_state=0, **options).fit(mixture)
    results[name] = [fitted.simplify(size)[0] for size in sizes]

figure, ax = plt.subplots(figsize=(9, 4), layout="constrained")
original = mixture.score(fresh)
for name, mixtures in results.items():
    divergences = [original - simple.score(fresh) for simple in mixtures]
    ax.plot(sizes, divergences, marker=".", label=name)
    print(f"{name:38} KL at 4, 8, 16:", *(f"{value:.3f}" for value in divergences))
ax.set(title="What simplifying loses; lower is better", xlabel="components kept", xticks=sizes)
ax.set(ylabel="KL divergence from the 32 components", ylim=(0, None))
figure.legend(loc="outside right center")
plt.show()

# %%
# Or name the divergence that you can bear, and get the smallest mixture within it.

smallest = MixtureSimplifier(max_kl=0.2, method="runnalls", random_state=0).fit(mixture)
print(f"KL at most 0.2 takes {smallest.n_components_} components by Runnalls' method")
