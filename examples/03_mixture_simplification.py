# %% [markdown]
# # Simplifying a Gaussian mixture
#
# Fit 32 normals to the colours of a photograph, and cut them down without going back
# to the pixels. This follows §4.3 of Pinele, Strapasson and Costa (2020).

# %%
import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_image
from sklearn.mixture import GaussianMixture

from geomstats_warped.learning import MixtureSimplifier

image = load_sample_image("china.jpg")[::2, ::2] / 255
pixels = image.reshape(-1, 3)
mixture = GaussianMixture(32, covariance_type="diag", random_state=0).fit(pixels[::3])

# %% [markdown]
# `mixture_` is an ordinary `GaussianMixture`, and `simplify` gives other sizes from
# the same fit. Paint each pixel with the mean of its component.

# %%
simplifier = MixtureSimplifier(8, random_state=0).fit(mixture)
print(f"8 components: KL = {simplifier.kl_divergence_:.3f}")

_, axes = plt.subplots(1, 5, figsize=(13, 2.2), layout="constrained")
for ax, size in zip(axes, (2, 4, 8, 16), strict=False):
    simple, _ = simplifier.simplify(size)
    ax.imshow(simple.means_[simple.predict(pixels)].reshape(image.shape).clip(0, 1))
    ax.set_title(f"{size} colours")
axes[-1].imshow(image)
axes[-1].set_title("photograph")
for ax in axes:
    ax.set_axis_off()
plt.show()

# %% [markdown]
# ## Which method?
#
# The paper clusters the components by their Fisher–Rao distances, which ignores their
# weights. Runnalls' greedy merge uses the weights, and the default improves on it.

# %%
methods = {
    "complete linkage, Galperin centroid": {"method": "complete", "centroid": "galperin"},
    "complete linkage, Karcher centroid": {"method": "complete", "centroid": "karcher"},
    "complete linkage, Bregman centroid": {"method": "complete"},
    "average linkage, Bregman centroid": {"method": "average"},
    "single linkage, Bregman centroid": {"method": "single"},
    "Runnalls": {"method": "runnalls"},
    "refined (default)": {},
}
sizes, fresh = [1, 2, 4, 6, 8, 12, 16, 24, 32], mixture.sample(50_000)[0]
_, ax = plt.subplots(layout="constrained")
for name, options in methods.items():
    fitted = MixtureSimplifier(random_state=0, **options).fit(mixture)
    divergences = [mixture.score(fresh) - fitted.simplify(size)[0].score(fresh) for size in sizes]
    ax.plot(sizes, divergences, marker=".", label=name)
    print(f"{name:38} KL at 4, 8, 16:", *(f"{divergences[i]:.3f}" for i in (2, 4, 6)))
ax.set(xlabel="components", ylabel="KL(f‖g)", ylim=(0, 4))
ax.legend()
plt.show()

# %% [markdown]
# Or name the divergence that you can bear, and get the smallest mixture within it.

# %%
smallest = MixtureSimplifier(max_kl=0.2, random_state=0).fit(mixture)
print(f"KL at most 0.2 takes {smallest.n_components_} components")
