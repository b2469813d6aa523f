"""Drawing r with density ∝ exp(−|r|²/2σ²) ∏_{i<j} sinh(|rᵢ − rⱼ|/2).

These are the log eigenvalues of a Riemannian Gaussian matrix. Two rejection
methods are exact, one for small σ and one for large; between them lies
Hamiltonian Monte Carlo, with an independent chain for every draw.
"""

import numpy as np

from geomstats_warped.errors import OutOfRangeError
from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.matrices import linalg, stacks
from geomstats_warped.numerics.rejection import rejection_sample
from geomstats_warped.numerics.rows import Array

#: Below this acceptance rate, rejection costs more than a chain.
MIN_RATE = 1 / 200
#: Moves of a chain, and leapfrog steps in each. Twenty moves leave a visible bias.
MOVES, LEAPS = 60, 8
#: Step sizes, in units of the spread of the target.
STEP_RANGE = 0.1, 0.3
MODE_STEPS = 40
#: The log condition number of a draw exceeds σ²(n − 1). Past this value float64
#: holds no draw, and the chains would no longer mix.
MAX_LOG_CONDITION = 45.0
#: Numbers in the working arrays of one call.
MAX_NUMBERS = 2**17


def _differences(r: Array) -> Array:
    """Return rⱼ − rᵢ for i < j."""
    first, second = np.triu_indices(r.shape[1], 1)
    return r[:, second] - r[:, first]


def _narrow(n: int, sigma: Array, rng: np.random.Generator) -> Array:
    """Propose eigenvalues of a Gaussian symmetric matrix: sinh x ≤ x exp(x²/6)."""
    scale = 1 / np.sqrt(1 / sigma**2 - n / 12)

    def propose(rows: Array) -> tuple[Array, Array]:
        r = stacks.eigh(linalg.sym(rng.standard_normal((len(rows), n, n))), False)[0]
        r *= scale[rows, None]
        x = _differences(r) / 2
        return r, (np.log(np.sinh(x) / x) - x * x / 6).sum(axis=1)

    return rejection_sample(propose, len(sigma), rng)


def _wide(n: int, sigma: Array, rng: np.random.Generator) -> Array:
    """Propose independent normals with spaced means: 2 sinh x ≤ exp x."""

    def propose(rows: Array) -> tuple[Array, Array]:
        own = sigma[rows, None]
        r = own * (own * (np.arange(n) - (n - 1) / 2) + rng.standard_normal((len(rows), n)))
        return r, np.log(-np.expm1(-np.maximum(_differences(r), 0))).sum(axis=1)

    return rejection_sample(propose, len(sigma), rng)


class _Gaps:
    """The law of u, the logs of the gaps between sorted and centred r, for one σ."""

    def __init__(self, n: int, sigma: float):
        self._sigma = sigma
        steps = np.tri(n, n - 1, -1)
        self.positions = steps - steps.mean(axis=0)
        first, second = np.triu_indices(n, 1)
        self._pairs = steps[second] - steps[first]

    def log_density(self, u: Array) -> Array:
        r = np.exp(u) @ self.positions.T
        x = _differences(r)
        repulsion = (x / 2 + np.log(-np.expm1(-x))).sum(axis=1)
        return repulsion - dot(r, r) / (2 * self._sigma**2) + u.sum(axis=1)

    def gradient(self, u: Array) -> Array:
        gaps = np.exp(u)
        r = gaps @ self.positions.T
        # coth((rᵢ − rⱼ)/2) = (wᵢ + wⱼ)/(wᵢ − wⱼ) with w = exp r, which needs n exponentials.
        w = np.exp(r)
        pull = w[:, :, None] - w[:, None, :]
        np.einsum("rii->ri", pull)[:] = np.inf
        by_r = w * np.reciprocal(pull, out=pull).sum(axis=2) - r / self._sigma**2
        return gaps * (by_r @ self.positions) + 1

    def laplace(self) -> tuple[Array, Array]:
        """Return the mode, and a factor of the inverse Hessian there."""
        n = len(self.positions)
        u = np.full((1, n - 1), np.log(self._sigma**2 + 2 * self._sigma / np.sqrt(n)))
        for _ in range(MODE_STEPS):
            gaps = np.exp(u[0])
            stiffness = (self._pairs.T / (2 * np.sinh(self._pairs @ gaps / 2)) ** 2) @ self._pairs
            stiffness += self.positions.T @ self.positions / self._sigma**2
            hessian = stiffness * np.outer(gaps, gaps) + np.eye(n - 1)
            step = np.linalg.solve(hessian, self.gradient(u)[0])
            u += step / max(1.0, np.abs(step).max())
            if np.abs(step).max() < 1e-3:
                break
        return u, np.linalg.inv(np.linalg.cholesky(hessian))


def _chains(n: int, sigma: Array, rng: np.random.Generator) -> Array:
    """Run a chain for each draw, from the normal approximation at the mode."""
    result = np.empty((len(sigma), n))
    for value in np.unique(sigma):
        rows, law = np.flatnonzero(sigma == value), _Gaps(n, value)
        mode, factor = law.laplace()
        u = mode + rng.standard_normal((len(rows), n - 1)) @ factor
        density, force = law.log_density(u), law.gradient(u) @ factor.T
        for _ in range(MOVES):
            step = rng.uniform(*STEP_RANGE, (len(rows), 1))
            momentum = rng.standard_normal(u.shape)
            energy, trial, pull = dot(momentum, momentum) / 2 - density, u, force
            for _ in range(LEAPS):
                momentum = momentum + step / 2 * pull
                trial = trial + step * momentum @ factor
                pull = law.gradient(trial) @ factor.T
                momentum = momentum + step / 2 * pull
            found = law.log_density(trial)
            rise = dot(momentum, momentum) / 2 - found - energy
            keep = rise < rng.standard_exponential(len(rows))
            u[keep], density[keep], force[keep] = trial[keep], found[keep], pull[keep]
        result[rows] = np.exp(u) @ law.positions.T
    return result


def log_eigenvalues(
    n: int, sigma: Array, narrow_rate: Array, wide_rate: Array, rng: np.random.Generator
) -> Array:
    """Draw r for each σ, given the log acceptance rates of the exact methods."""
    best = np.argmax([narrow_rate, wide_rate, np.full(len(sigma), np.log(MIN_RATE))], axis=0)
    require(
        (best < 2) | (sigma**2 * (n - 1) < MAX_LOG_CONDITION),
        "draws at this σ are singular in float64",
        OutOfRangeError,
    )
    r = np.empty((len(sigma), n))
    for index, method in enumerate((_narrow, _wide, _chains)):
        rows = np.flatnonzero(best == index)
        for start in range(0, len(rows), size := max(1, MAX_NUMBERS // n**2)):
            at = rows[start : start + size]
            r[at] = method(n, sigma[at], rng)
    r -= r.mean(axis=1, keepdims=True)
    return r + (sigma * rng.standard_normal(len(sigma)))[:, None] / np.sqrt(n)
