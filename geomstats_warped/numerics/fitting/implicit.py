"""The derivative of a maximum of the likelihood, from the equation that it solves.

A fit θ = [x̄, σ] solves Σ wᵢ scoreᵢ(θ) = 0. With H the Hessian of the loss, and Hλ the gradient
by θ, the derivatives by the samples and the weights are those of Σ wᵢ ⟨λ, scoreᵢ⟩ at a fixed θ.

Where the density has a cusp at its centre, a sample may hold x̄, as a median does. Then x̄ moves
with that sample, and only σ solves its equation.
"""

import functools

import numpy as np

from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.fitting.kernel import Kernel
from geomstats_warped.numerics.learners import conjugate
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.warped.geometry import WarpedGeometry

#: A mean score of a greater Fisher norm is not that of a smooth maximum; fits reach 1e-9.
MAX_SCORE = 1e-6
#: The Hessian is about the Fisher information. If it is this much smaller, it may be rounding.
MIN_BEND = 1e-6


def pullback(
    geometry: WarpedGeometry,
    kernel: Kernel,
    samples: Array,
    weights: Array,
    points: Array,
    covectors: Array,
) -> tuple[Array, Array]:
    """Differentiate ``covectors · points`` by the samples (sets, n, size) and their weights."""
    base, laws = geometry.fiber, geometry.prepare(points)
    owners = np.arange(len(points)).repeat(weights.shape[1])
    starts, shares = take(laws.location, owners), weights.ravel()

    def total(rows: Array) -> Array:
        return (weights[:, None] @ rows.reshape(*weights.shape, -1))[:, 0]

    with rows_of(owners):
        offsets, pull = base.log_pullback(starts, base.prepare(samples.reshape(len(owners), -1)))
    distances = np.sqrt(base.inner(starts, offsets, offsets)).reshape(weights.shape)
    alpha, betas = geometry.profile.scales(laws.sigma)
    beta = betas.max(axis=1)
    f = kernel.derivatives(distances, weights, laws.sigma, beta)

    force = total(f.attraction[:, None] * offsets)
    strength = np.sqrt(base.inner(laws.location, force, force))
    holds = (f.cusp * shares).reshape(weights.shape)
    is_held = holds.any(axis=1)
    require(
        ~is_held
        | (np.count_nonzero(holds, axis=1) == 1)
        & (holds.sum(axis=1) - strength > MAX_SCORE * beta),
        "the fit has no derivative: it lies on a cusp of the density, and no single sample "
        "holds it there firmly",
    )
    require(
        np.hypot(~is_held * strength / beta, total(f.score)[:, 0] / alpha) < MAX_SCORE,
        "the fit has no derivative: the scores do not add up to 0 there, as on a kink or an "
        "edge of the density",
    )
    is_free = np.ones(points.shape, bool)
    is_free[is_held, :-1] = False

    def differentiate(vectors: Array) -> tuple[Array, Array, Array]:
        """Return ⟨λ, scoreᵢ⟩, its derivative by each sample, and Hλ."""
        shift, rescale = vectors[owners, :-1], vectors[owners, -1]
        toward = base.inner(starts, shift, offsets)
        radial = f.stiffening * toward + f.coupling * rescale
        with rows_of(owners):
            by_start, by_end = pull(f.attraction[:, None] * shift + radial[:, None] * offsets)
        by_sigma = total(f.coupling * toward - f.score_slope * rescale)
        image = np.hstack([-base.flat(laws.location, total(by_start)), by_sigma])
        return f.attraction * toward + f.score * rescale, by_end, image

    def hessian(vectors: Array) -> Array:
        return geometry.sharp(laws, is_free * differentiate(vectors)[2])

    inner = functools.partial(geometry.inner, laws)
    target = geometry.sharp(laws, is_free * covectors)
    multipliers = conjugate.solve(hessian, inner, target)
    require(
        MIN_BEND**2 * inner(multipliers, multipliers) <= inner(target, target),
        "the fit has no derivative: the likelihood is level there, so its maximum is not unique",
    )
    by_weights, by_samples, image = differentiate(multipliers)
    by_samples = (shares[:, None] * by_samples).reshape(samples.shape)
    # The sample that holds x̄ gets the gradient by x̄, both direct and through σ.
    rest = base.flat(laws.location, base.sharp(laws.location, (covectors - image)[:, :-1]))
    by_samples[holds > 0] = rest[is_held]
    return by_samples, by_weights.reshape(weights.shape)
