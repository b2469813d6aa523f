"""The ellipsoid method, for a maximum at which the likelihood is not smooth.

That is so on a kink of the density, and where a sample of tiny weight holds the
edge of a compact support. The method keeps an ellipsoid that contains the
maximum. Each gradient at its centre rules out one half, however abruptly
gradients change, and the least ellipsoid around the other half is the next.
"""

import numpy as np

from geomstats_warped.numerics.arithmetic import dot, norm
from geomstats_warped.numerics.fitting.likelihood import Likelihood, Sets, Steps
from geomstats_warped.numerics.rows import Array, take

#: It stops once the loss, or the log of a sample's distance from the centre over the support's
#: radius, can change by no more than this within the ellipsoid.
MAX_GAIN = 1e-13
#: The widths shrink by e in 2·dim² cuts; this many such rounds reach rounding.
MAX_ROUNDS = 40
#: A centre that would make σ negative stands for this multiple of the first σ.
LEAST_FACTOR = 1e-3
#: No more cuts than this are made, so that a fit in many dimensions fails in seconds.
MAX_CUTS = 20_000


def _edge_normal(likelihood: Likelihood, points: Array, sets: Sets) -> Array:
    """Return the direction in which the support soonest takes in the farthest sample."""
    base, sigma = likelihood.base, points[:, -1]
    r = likelihood.distances(points[:, None, :-1], sets.samples)[:, 0]
    farthest = sets.samples[np.arange(len(r)), r.argmax(axis=1)]
    toward = base.log(base.prepare(points[:, :-1]), base.prepare(farthest))
    log_sigma, log_radii = likelihood.law.log_quantiles
    growth = np.interp(np.log(sigma), log_sigma, np.gradient(log_radii[:, -1], log_sigma))
    alpha, beta = likelihood.rates(sigma)
    # This is minus the natural gradient of log r − log R(σ), for a support of radius R.
    return np.column_stack([toward / (beta * r.max(1))[:, None] ** 2, growth / sigma / alpha**2])


def minimize(
    likelihood: Likelihood, start: Array, sets: Sets, radius: Array
) -> tuple[Array, Array]:
    """Return the best points within the Fisher distance `radius`, and which converged."""
    steps, base = Steps(likelihood), likelihood.base
    count, dim = len(start), steps.dim
    origin, chart = steps.prepare(start), likelihood.law.chart
    alpha, beta = likelihood.rates(origin.sigma)
    center, axes = (
        np.zeros((count, dim)),
        radius[:, None, None] * np.eye(dim),
    )
    best, least, done = start.copy(), np.full(count, np.inf), np.zeros(count, bool)
    rows, own = np.arange(count), sets
    for _ in range(min(MAX_ROUNDS * 2 * dim**2, MAX_CUTS)):
        home = take(origin, rows)
        # The ellipsoid's last coordinate is linear in σ, in which a support's edge is straight.
        move, unit_change = steps.unwhiten(home, center[rows]), chart.stretch(home.sigma)
        factor = np.maximum(1 + move[:, -1] / unit_change, LEAST_FACTOR)
        move[:, -1] = unit_change * np.log(factor)
        points = steps.exp(home, move)
        location, sigma = laws = steps.prepare(points)
        loss, downhill = likelihood.assess(laws, own)
        is_inside = (loss < np.inf) & np.isfinite(downhill).all(axis=1)
        if not is_inside.all():
            downhill[~is_inside] = _edge_normal(likelihood, *take((points, own), ~is_inside))
        better = is_inside & (loss < least[rows])
        best[rows[better]], least[rows[better]] = points[better], loss[better]

        # Express the gradient in the orthonormal coordinates of the start.
        force = base.transport(location, base.log(location, home.location), downhill[:, :-1])
        alpha_here, beta_here = likelihood.rates(sigma)
        across = base.whiten(home.location, force) * (beta_here**2 / beta[rows])[:, None]
        stretch = chart.stretch(sigma) / (unit_change * factor)
        pull = np.column_stack([across, downhill[:, -1] * alpha_here**2 * stretch / alpha[rows]])

        reach = np.einsum("sij,si->sj", axes[rows], pull)
        gain = norm(reach)
        done[rows] = (least[rows] < np.inf) & (gain <= MAX_GAIN)
        going = ~done[rows] & np.isfinite(gain) & (gain > 0)
        if not going.all():
            rows, own, reach, gain = take((rows, own, reach, gain), going)
            if not rows.size:
                break
        unit = reach / gain[:, None]
        shift = dot(axes[rows], unit[:, None])
        center[rows] += shift / (dim + 1)
        squeezed = (
            axes[rows] - (1 - np.sqrt((dim - 1) / (dim + 1))) * shift[..., None] * unit[:, None]
        )
        axes[rows] = squeezed * dim / np.sqrt(dim**2 - 1)
    return best, done
