"""How far a Riemannian Gaussian on SPD(n) lies from another mean, by Monte Carlo."""

import functools

import numpy as np

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.arithmetic import dot, ratio
from geomstats_warped.numerics.failures import RowError
from geomstats_warped.numerics.gaussian.factor import Factor
from geomstats_warped.numerics.matrices import linalg, stacks
from geomstats_warped.numerics.rows import Array

#: Draws go on until the standard error is this share of the result.
STANDARD_ERROR = 1e-3
#: The same for the gradient by log σ and the relative change of log b, whose draws vary more.
GRADIENT_ERROR = 1e-2
#: A round has up to so many numbers, and enough draws to tell their variance.
ROUND_NUMBERS, MIN_DRAWS, MAX_DRAWS = 2**15, 64, 1024
#: Wide laws with far means, which vary the most, need about a tenth of these.
MAX_ROUNDS = 1000
NOT_CONVERGED = "the Monte Carlo estimate did not converge"


@functools.lru_cache(maxsize=32)
def _draws(factor: Factor, n: int, sigma: float, seed: int) -> tuple[Array, Array]:
    count = min(max(ROUND_NUMBERS // n**2, MIN_DRAWS), MAX_DRAWS)
    offsets = factor.draw(np.full(count, sigma), np.random.default_rng(seed))
    return stacks.eigh(linalg.from_coordinates(offsets, n))


def _terms(
    r: Array, basis: Array, log_spectrum: Array, with_slopes: bool = False
) -> tuple[Array, Array]:
    """Return d²(x, b) − d²(x, I) for b = diag(exp log_spectrum), and its second-order term.

    Each draw x = U exp(R) Uᵀ is paired with its inverse, which cancels the odd orders. The
    second-order term is Σ (Uᵀ log b U)ᵢⱼ² hᵢⱼ coth hᵢⱼ, with hᵢⱼ = (rᵢ − rⱼ)/2. Each result
    is a column, which `with_slopes` extends by its derivatives by `log_spectrum`.
    """
    half, turned = (r[:, :, None] - r[:, None]) / 2, basis.mT * log_spectrum @ basis
    pull, shrunk = turned * ratio(half, np.tanh(half), 1.0), basis.mT * np.exp(-log_spectrum / 2)
    whole, second, by_logs = -dot(r, r), linalg.frobenius(turned, pull), np.zeros(r.shape)
    for sign in (1, -1):
        _, values, right = stacks.svd(np.exp(sign * r / 2)[:, :, None] * shrunk)
        values = np.log(values)
        whole += 2 * dot(values, values)
        if with_slopes:
            by_logs -= 2 * linalg.matvec(right.mT**2, values)
    if not with_slopes:
        return whole[:, None], second[:, None]
    return np.c_[whole, by_logs], np.c_[second, 2 * dot(basis @ pull, basis)]


def over_second_order(factor: Factor, sigma: float, log_spectrum: Array) -> float:
    """Return E[d²(x, b) − d²(x, I)] over its second-order term, which is the control."""
    terms = np.empty((2, 0, 1))
    for seed in range(MAX_ROUNDS):
        terms = np.hstack(
            [terms, _terms(*_draws(factor, len(log_spectrum), sigma, seed), log_spectrum)]
        )
        whole, second = terms[:, :, 0]
        result = whole.sum() / second.sum()
        error = np.linalg.norm(whole - result * second) / whole.sum()
        # An overflow ends the search too, and is reported as such.
        if not error > STANDARD_ERROR:
            return result
    raise RowError(0, NOT_CONVERGED, ConvergenceError)


def corrected(factor: Factor, sigma: float, log_spectrum: Array, known: Array) -> Array:
    """Estimate E[d²(x, b) − d²(x, I)] and its derivatives by `log_spectrum` and log σ, in a row.

    `known` has the same for the second-order term, in any unit. The draws are those of
    `over_second_order`. They jump with σ, so the derivative by it is a covariance with r²/σ².
    """
    n, mean_square = len(log_spectrum), factor.cumulants(np.array([sigma]))[1, 1, 0]
    terms, units = np.empty((2, 0, n + 2)), np.r_[np.full(n, np.linalg.norm(log_spectrum)), 1]
    for seed in range(MAX_ROUNDS):
        r, basis = _draws(factor, n, sigma, seed)
        score = n * r.var(axis=1) / sigma**2 - mean_square
        fresh = [
            np.c_[own, score * own[:, 0]]
            for own in _terms(r, basis, log_spectrum, with_slopes=True)
        ]
        whole, second = terms = np.hstack([terms, fresh])
        total = second[:, 0].sum()
        gain = whole[:, 0].sum() / total
        rests = (whole - gain * second) * (known[0] / total)
        result = gain * known + rests.sum(axis=0)
        # A draw moves the result by its own rest, and through the gain.
        shares = rests + np.outer(rests[:, 0], known / known[0] - second.sum(axis=0) / total)
        errors = np.sqrt(len(shares) * shares.var(axis=0))
        error, size = (np.linalg.norm(units * own[1:]) for own in (errors, result))
        if not (errors[0] > STANDARD_ERROR * result[0] or error > GRADIENT_ERROR * size):
            return result
    raise RowError(0, NOT_CONVERGED, ConvergenceError)
