"""The normaliser ψ of the von Mises–Fisher law on the unit sphere of ℝⁿ.

Its derivative is the ratio of Bessel functions A = I_{n/2} / I_{n/2−1}, which
underflow apart in high dimension, so it comes from Perron's continued fraction.
"""

import functools

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from geomstats_warped.numerics.compiled.jit import kernel, record
from geomstats_warped.numerics.divergence import taylor_remainder
from geomstats_warped.numerics.rows import Array

#: Terms of the continued fraction: enough for a rounding error at any n and κ.
TERMS = 64
#: From Banerjee's approximation of κ, this many steps reach rounding.
NEWTON_STEPS = 5
#: From this order, ten terms of Debye's expansion are exact to rounding.
DEBYE_ORDER, DEBYE_TERMS = 30, 10
#: Below the first κ the series of ψ is short; above the second, so is Hankel's.
SERIES_KAPPA, HANKEL_KAPPA = 2.0, 1e8

RATIO = record(over_x=float, rest=float, first=float, second=float)


@kernel
def _continued_fraction(results: Array, n: float, values: Array) -> None:
    for index, x in enumerate(values):
        T = T1 = T2 = 0.0
        for k in range(TERMS, 0, -1):
            a, u = n + 2 * k - 1, n + k - T
            r, N = 1 / (u + 2 * x), u + x * T1
            T, T1, T2 = a * x * r, a * N * r * r, a * (x * T2 - 2 * N * (2 - T1) * r) * r * r
        D, result = n - T, results[index]
        q = x + D
        result.over_x, result.rest, result.first = 1 / q, D / q, (D + x * T1) / (q * q)
        result.second = x * T2 / (q * q) - 2 * (1 - T1) * result.first / q


def ratio(n: int, x: Array) -> tuple[Array, ...]:
    """Return A/x, 1 − A, A′ and A″ at κ = x. For small x, A″ has absolute accuracy."""
    results = np.empty(len(x), RATIO)
    _continued_fraction(results, float(n), x)
    return tuple(results.view(float).reshape(-1, 4).T)


def curvature_terms(n: int, x: Array) -> tuple[Array, Array, Array, Array]:
    """Return A/x, A′, A″ and f = (A − xA′)/(xA), all to relative accuracy.

    The recurrence A = x/(n + xB), with B the ratio at n + 2, avoids the
    cancellations at small x.
    """
    over_x, _, first, second = ratio(n, x)
    b_over_x, _, b1, b2 = ratio(n + 2, x)
    total, g1, g2 = n + x * x * b_over_x, x * (b_over_x + b1), 2 * b1 + x * b2
    small = -x * g2 / total**2 - 2 * g1 * first / total
    return over_x, first, np.where(x < n, small, second), g1 / total


@functools.cache
def _debye_polynomials() -> list[Polynomial]:
    t, terms = Polynomial([0, 1]), [Polynomial([1])]
    for _ in range(DEBYE_TERMS):
        last = terms[-1]
        terms.append(t**2 * (1 - t**2) * last.deriv() / 2 + ((1 - 5 * t**2) * last).integ() / 8)
    return terms


@functools.cache
def _debye_sum(order: float) -> Polynomial:
    terms = (term / order**k for k, term in enumerate(_debye_polynomials()))
    return sum(terms, Polynomial([0]))


def log_normalizer_less_kappa(n: int, x: Array) -> Array:
    """Return ψ(κ) − κ at κ = x, for the surface measure."""
    order, constant = n / 2 - 1, n / 2 * np.log(2 * np.pi)
    if order >= DEBYE_ORDER:
        root = np.hypot(order, x)
        series = _debye_sum(order)(order / root) / np.sqrt(2 * np.pi * root)
        return constant + order**2 / (root + x) - order * np.log(order + root) + np.log(series)
    small, large = np.minimum(x, SERIES_KAPPA), np.maximum(x, SERIES_KAPPA)
    series = np.log(special.hyp0f1(n / 2, small**2 / 4)) - small
    series -= order * np.log(2) + special.gammaln(n / 2)
    square = 4 * order**2
    hankel = 1 - (square - 1) / (8 * large) * (1 - (square - 9) / (16 * large))
    scaled = np.where(
        large < HANKEL_KAPPA,
        special.ive(order, np.minimum(large, HANKEL_KAPPA)),
        hankel / np.sqrt(2 * np.pi * large),
    )
    return constant + np.where(x < SERIES_KAPPA, series, np.log(scaled) - order * np.log(large))


def remainder(n: int, start: Array, end: Array, step: Array) -> Array:
    """Return ψ(end) − ψ(start) − step A(start), given their difference `step`."""
    result = log_normalizer_less_kappa(n, end) - log_normalizer_less_kappa(n, start)
    result += step * ratio(n, start)[1]
    # The poles of A lie on the imaginary axis, beyond n/2.
    near = np.abs(step) < np.hypot(np.minimum(start, end), n / 2)
    result[near] = taylor_remainder(
        lambda x: ratio(n, x.ravel())[2].reshape(x.shape), start[near], step[near]
    )
    return result


def inverse_ratio(n: int, length: Array, deficit: Array) -> Array:
    """Return the κ at which A is `length`, given 1 − `length` to relative accuracy too."""
    kappa = length * (n - length**2) / (deficit * (1 + length))
    for _ in range(NEWTON_STEPS):
        # Newton's method on A/(1 − A), which is nearly linear in κ.
        over_x, rest, first, _ = ratio(n, kappa)
        kappa = kappa - (kappa * over_x / rest - length / deficit) * rest**2 / first
    return kappa
