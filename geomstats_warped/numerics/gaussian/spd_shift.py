"""How far a Riemannian Gaussian on SPD(n) lies from another mean, by Monte Carlo."""

import functools

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics import linalg, stacks
from geomstats_warped.numerics.gaussian.factor import Factor
from geomstats_warped.numerics.rows import Array, RowError, dot, ratio

#: Draws go on until the standard error is this share of the result.
STANDARD_ERROR = 1e-3
#: A round has up to so many numbers, and enough draws to tell their variance.
ROUND_NUMBERS, MIN_DRAWS, MAX_DRAWS = 2**15, 64, 1024
#: Wide laws with far means, which vary the most, need about a tenth of these.
MAX_ROUNDS = 1000


@functools.lru_cache(maxsize=32)
def _draws(factor: Factor, n: int, sigma: float, seed: int) -> tuple[Array, Array]:
    count = min(max(ROUND_NUMBERS // n**2, MIN_DRAWS), MAX_DRAWS)
    logs = factor.draw(np.full(count, sigma), np.random.default_rng(seed))
    return stacks.eigh(linalg.from_coordinates(logs, n))


def over_second_order(factor: Factor, sigma: float, logs: Array) -> float:
    """Return E[d²(x, b) − d²(x, I)] over its second-order term, for b = diag(exp logs).

    Each draw x = U exp(R) Uᵀ is paired with its inverse, which cancels the odd orders. Its
    second-order term Σ (Uᵀ log b U)ᵢⱼ² hᵢⱼ coth hᵢⱼ, with hᵢⱼ = (rᵢ − rⱼ)/2, is the control.
    """
    whole, second, shrink = np.empty(0), np.empty(0), np.exp(-logs / 2)
    for seed in range(MAX_ROUNDS):
        r, basis = _draws(factor, len(logs), sigma, seed)
        half, turned = (r[:, :, None] - r[:, None]) / 2, basis.mT * logs @ basis
        second = np.r_[second, linalg.frobenius(turned**2, ratio(half, np.tanh(half), 1.0))]
        ends = (np.exp(sign * r / 2)[:, :, None] * basis.mT * shrink for sign in (1, -1))
        squares = sum(2 * (np.log(stacks.svd(end)[1]) ** 2).sum(axis=1) for end in ends)
        whole = np.r_[whole, squares - dot(r, r)]
        result = whole.sum() / second.sum()
        error = np.linalg.norm(whole - result * second) / whole.sum()
        # An overflow ends the search too, and is reported as such.
        if not error > STANDARD_ERROR:
            return result
    raise RowError(0, "the Monte Carlo estimate did not converge", ConvergenceError)
