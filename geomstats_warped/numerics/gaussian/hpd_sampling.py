"""Drawing r with density ∝ exp(−|r|²/2σ²) ∏_{i<j} sinh²((rᵢ − rⱼ)/2), exactly.

These are the log eigenvalues of a Riemannian Gaussian Hermitian matrix. The density is
det[φₖ(rᵢ)]², for orthonormal functions φ₀, …, φ_{n−1}, so r is a determinantal process.
Given some of its points, the next has density ∝ |P φ(r)|², where P projects away from
the vectors φ of those points. Each is drawn by rejection, under a step function above |φ|².
"""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import chebyshev

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import dot, norm
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.rejection import rejection_sample
from geomstats_warped.numerics.rows import Array

#: The log condition number of a draw is about 2σ²(n − 1) or more, give or take √2 σ, and
#: float64 holds up to 37. Past this value, fewer than one draw in 1e19 would fit.
MAX_LOG_CONDITION = 150.0
#: The largest r has a mean below σ²(n − 1) + 2σ√n, and tails no heavier than a normal of
#: scale σ. It passes that by this many σ less than once in 1e17 draws.
TAIL = 9.0
#: Two steps for each point, and these for the tails, leave |φ|² under one wave in a step.
TAIL_STEPS = 48
#: These Chebyshev nodes then give it to 1e-4 even on the steep steps at the ends, and this
#: margin covers that.
NODES, MARGIN = 20, 1.01
#: Numbers in the working arrays of one call.
MAX_NUMBERS = 2**20


def functions(n: int, sigma: Array, r: Array) -> Iterator[Array]:
    """Yield each φₖ(r), times (2πσ²)^¼.

    With s = r + (n − 1)σ², that is exp(−s²/4σ²) times the Stieltjes–Wigert polynomial in
    x = eˢ. With Q = exp σ², those obey aₖ₊₁φₖ₊₁ = (x − bₖ)φₖ − aₖφₖ₋₁, where

        aₖ² = Q^{3k−2} (Qᵏ − 1),    bₖ = Q^{2k+½} + Q^{k−½} (Qᵏ − 1).
    """
    v = sigma**2
    s = r + (n - 1) * v
    # The first φ may underflow where later ones do not, so the scale is kept apart.
    before, now, log_scale = np.zeros_like(s), np.ones_like(s), -s * s / (4 * v)
    x_less_1, a = np.expm1(s), np.zeros_like(v)
    yield np.exp(log_scale)
    for k in range(n - 1):
        b_less_1 = np.expm1((2 * k + 0.5) * v) + np.exp((k - 0.5) * v) * np.expm1(k * v)
        after = (x_less_1 - b_less_1) * now - a * before
        a = np.exp((1.5 * k + 0.5) * v) * np.sqrt(np.expm1((k + 1) * v))
        after /= a
        size = np.abs(now) + np.abs(after)
        before, now, log_scale = now / size, after / size, log_scale + np.log(size)
        yield now * np.exp(log_scale)


def _step_count(n: int) -> int:
    return 2 * n + TAIL_STEPS


def envelope(n: int, sigma: Array) -> tuple[Array, Array]:
    """Return the width of equal steps, centred on r = 0, and a bound of |φ|² on each.

    A Chebyshev series is at most the sum of the sizes of its coefficients.
    """
    steps, nodes = _step_count(n), chebyshev.chebpts1(NODES)
    width = 2 * sigma * (sigma * (n - 1) + 2 * np.sqrt(n) + TAIL) / steps
    r = width[:, None, None] * (np.arange(steps)[:, None] + (nodes + 1 - steps) / 2)
    values = sum(phi * phi for phi in functions(n, sigma[:, None, None], r))
    series = values @ np.linalg.inv(chebyshev.chebvander(nodes, NODES - 1)).T
    return width, MARGIN * np.abs(series).sum(axis=2)


def _without(basis: Array, vector: Array) -> Array:
    """Return orthonormal rows for the part of `basis` normal to `vector`, given in that basis."""
    mirror = vector / norm(vector)[:, None]
    mirror[:, 0] += np.copysign(1.0, mirror[:, 0])
    along = linalg.matvec(basis.mT, mirror) / np.abs(mirror[:, :1])
    return basis[:, 1:] - linalg.outer(mirror[:, 1:], along)


def _points(n: int, sigma: Array, rng: np.random.Generator) -> Array:
    distinct, laws = np.unique(sigma, return_inverse=True)
    width, heights = envelope(n, distinct)
    masses = heights.cumsum(axis=1)
    basis, points = np.tile(np.eye(n), (len(sigma), 1, 1)), np.empty((len(sigma), n))

    def propose(rows: Array) -> tuple[Array, Array]:
        law, (pick, place) = laws[rows], rng.random((2, len(rows)))
        step = (masses[law] < (pick * masses[law, -1])[:, None]).sum(axis=1)
        r = width[law] * (step + place - _step_count(n) / 2)
        rest = linalg.matvec(basis[rows], np.column_stack([*functions(n, sigma[rows], r)]))
        return np.column_stack([r, rest]), np.log(dot(rest, rest) / heights[law, step])

    for i in range(n):
        found = rejection_sample(propose, len(sigma), rng)
        points[:, i], basis = found[:, 0], _without(basis, found[:, 1:])
    return points


def log_eigenvalues(n: int, sigma: Array, rng: np.random.Generator) -> Array:
    """Draw r for each σ."""
    require(
        2 * sigma**2 * (n - 1) < MAX_LOG_CONDITION,
        "draws at this σ are singular in float64",
        OutOfRangeError,
    )
    r, size = np.empty((len(sigma), n)), MAX_NUMBERS // (n * n + NODES * _step_count(n))
    for start in range(0, len(sigma), size):
        r[start : start + size] = _points(n, sigma[start : start + size], rng)
    return r
