"""How far a Riemannian Gaussian on HPD(n) lies from another mean, exactly.

For x drawn around I, and a matrix B with log eigenvalues b, the spherical transform gives

    E[d²(x, B) − d²(x, I)] = |b|² + 2 m·∇ₛ log(det[exp(bᵢsⱼ)] / ∏_{i<j} (sⱼ − sᵢ))

at s = (0, …, n − 1), for b of sum 0. Here mⱼ = h(j) − h(n − 1 − j), where h(j) sums
(y + y coth y − 1)/k over y = kσ²/2 for k = 1, …, j.

The determinant cancels badly. But its log derivative by sⱼ is the coefficient of zʲ in the
polynomial that interpolates zʲ log z at exp b, and log z is an integral of 1/(z + eᵘ). That
turns the second term, the surplus, into

    2 ∫ (E W(N_b) − E W(N_0)) du,    W(k) = −(m₀ + … + m_{k−1}) ≥ 0,

where N_b counts the heads of n coins with chances pᵢ = 1/(1 + exp(bᵢ − u)) = 1 − qᵢ.
Below, `log_spectrum` is b, in falling order and of any sum, and `drift` is m.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit

from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules import legendre

#: The error of the trapezoidal rule in u falls as exp(−π²/STEP), and the integrands
#: as exp(−REACH) beyond the range of b. Both are then below rounding.
STEP, REACH = 0.25, 40.0
#: Rows need different numbers of nodes, which they get in panels of so many.
PANEL = 32
#: Numbers in the working arrays of one call.
MAX_NUMBERS = 2**19
#: If b spans less than this, the two expectations cancel, and the gradient is integrated
#: from 0 to b instead. Its poles are at a span of 2πi, so these nodes reach rounding.
NEAR_SPAN, NEAR_NODES = 1.0, 6


def _integrals(integrand: Callable[[Array, Array, Array], Array], log_spectrum: Array) -> Array:
    """Integrate n − 1 functions of the row numbers, p and q. Arrays are (coins, rows, nodes)."""
    count, n = log_spectrum.shape
    panels = np.ceil((np.ptp(log_spectrum, axis=1) + 2 * REACH) / (STEP * PANEL)).astype(int)
    owners = np.arange(count).repeat(panels)
    places = np.arange(len(owners)) - (panels.cumsum() - panels)[owners]
    heights, result = (log_spectrum - log_spectrum[:, -1:]).T, np.zeros((count, n - 1))
    for start in range(0, len(owners), size := max(1, MAX_NUMBERS // (n * n * PANEL))):
        rows, place = owners[start : start + size], places[start : start + size]
        u = STEP * (PANEL * place[:, None] + np.arange(PANEL)) - REACH
        odds = u - heights[:, rows, None]
        np.add.at(result, rows, integrand(rows, expit(odds), expit(-odds)).sum(axis=2).T)
    return STEP * result


def _head_counts(p: Array, q: Array) -> Iterator[Array]:
    """Yield the law of the number of heads among the first 0, 1, …, n coins."""
    law = np.ones((1, *p.shape[1:]))
    yield law
    for heads, tails in zip(p, q, strict=True):
        before, law = law, np.zeros((len(law) + 1, *heads.shape))
        law[:-1] = tails * before
        law[1:] += heads * before
        yield law


def surplus_gradient(log_spectrum: Array, drift: Array) -> Array:
    """Return the derivatives ∂ᵢ of `surplus` by b.

    They sum to 0. For neighbours i and k, with N the heads among the other coins,

        ∂ᵢ − ∂ₖ = 2 ∫ (pᵢ − pₖ) E[qᵢqₖ m(N) − pᵢpₖ m(N + 1)] du,

    and pᵢ − pₖ = qᵢpₖ expm1(bₖ − bᵢ) keeps its digits however close they are.
    """

    def integrand(rows: Array, p: Array, q: Array) -> Array:
        # `ahead` is the mean of m over the coins after k, given the heads up to there.
        ahead, found = drift[rows].T[:, :, None], np.empty_like(p[1:])
        for i, law in reversed(list(enumerate(_head_counts(p[:-2], q[:-2])))):
            k = i + 1
            low, high = q[k] * ahead[:-1], p[k] * ahead[1:]
            found[i] = q[i] * p[k] * (law * (q[i] * low - p[i] * high)).sum(axis=0)
            ahead = low + high
        return found

    steps = -2 * np.expm1(np.diff(log_spectrum, axis=1)) * _integrals(integrand, log_spectrum)
    gradient = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
    return gradient - gradient.mean(axis=1, keepdims=True)


def _far_surplus(log_spectrum: Array, drift: Array) -> Array:
    def integrand(rows: Array, p: Array, q: Array) -> Array:
        *_, law = _head_counts(p, q)
        return law[1:-1]

    n, k = log_spectrum.shape[1], np.arange(1, log_spectrum.shape[1])
    return 2 * dot(
        n / (k * (n - k)) - _integrals(integrand, log_spectrum), drift.cumsum(axis=1)[:, :-1]
    )


def _near_surplus(log_spectrum: Array, drift: Array) -> Array:
    rule, log_spectrum = (
        legendre.rule(NEAR_NODES),
        log_spectrum - log_spectrum.mean(axis=1, keepdims=True),
    )
    slopes = np.column_stack(
        [dot(log_spectrum, surplus_gradient(t * log_spectrum, drift)) for t in rule.nodes]
    )
    return (slopes * rule.weights).sum(axis=1)


def surplus(log_spectrum: Array, drift: Array) -> Array:
    """Return what the excess has over |b|². It is linear in `drift`."""
    result, near = np.empty(len(log_spectrum)), np.ptp(log_spectrum, axis=1) < NEAR_SPAN
    for rows, method in (near, _near_surplus), (~near, _far_surplus):
        if rows.any():
            result[rows] = method(log_spectrum[rows], drift[rows])
    return result
