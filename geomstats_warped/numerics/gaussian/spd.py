"""The normaliser of Riemannian Gaussians on SPD(n), for the Riemannian volume.

By de Bruijn's identity, with c = n(n² − 1)/24,

    Z = 2^{n(n−1)/4} π^{n²/2} / Γₙ(n/2) · (2πσ²)^{n/2} · e^{cσ²} · Pf[erf((j − i)σ/2)].

The Pfaffian cancels badly for small σ. It equals a Hankel determinant of a
positive measure, which the Lanczos process evaluates stably.
"""

import functools

import numpy as np
from scipy.interpolate import PPoly
from scipy.special import multigammaln

from geomstats_warped.errors import ConvergenceError
from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.gaussian import spd_sampling, spd_shift
from geomstats_warped.numerics.gaussian.factor import Excess, Factor, flat_cumulants
from geomstats_warped.numerics.gaussian.hyperbolic import QUADRATIC_BELOW, HyperbolicFactor
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.matrices.principal import diagonalize
from geomstats_warped.numerics.matrices.stacks import dual_frame
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.rules.piecewise import SPARSE, tabulate

#: The range of log σ to tabulate. Above it the Pfaffian is 1 to rounding.
LOG_RANGE = -21, 3


def log_pfaffian(n: int, sigma: float) -> Array:
    """Return log Pf and its three derivatives by η, over σ², σ⁴ and σ⁶."""
    half, reach = n // 2, np.sqrt(2 * n) + 7
    period = int(np.ceil(n / 2 + reach / sigma)) + 1
    step = np.pi / period
    k = np.arange(int(np.ceil(reach * sigma / step)))
    t = (k + 0.5) * step
    square = 2 * (t / sigma) ** 2
    mass = 2 * step / np.pi * np.exp(-square / 2) * np.sin(t) / t
    # The variable y is periodic and even in t, so the nodes fold onto one half period.
    folded = np.minimum(k % (2 * period), 2 * period - 1 - k % (2 * period))
    moments = np.array([np.bincount(folded, mass * square**p) for p in range(4)])
    y = 4 * np.sin((np.arange(moments.shape[1]) + 0.5) * step / 2) ** 2
    kept = moments[0] > 0
    y, moments = y[kept], (moments * y ** (n % 2))[:, kept]

    basis, vector, value = np.empty((half, len(y))), np.sqrt(moments[0]), 0.0
    for i in range(half):
        for _ in range(2):
            vector = vector - basis[:i] @ vector @ basis[:i]
        length = np.linalg.norm(vector)
        value += 2 * (half - i) * np.log(length)
        basis[i] = vector / length
        vector = y * basis[i]
    G1, G2, G3 = (basis * (moments[1:, None] / moments[0])) @ basis.T
    second = np.trace(G2) - np.vdot(G1, G1)
    third = np.trace(G3) - 3 * np.vdot(G1, G2) + 2 * np.vdot(G1 @ G1, G1)
    return np.array([value, np.trace(G1), second, third])


@functools.lru_cache(maxsize=32)
def _pfaffian_table(n: int) -> PPoly:
    def columns(log_sigma: Array) -> Array:
        return np.transpose([log_pfaffian(n, sigma) for sigma in np.exp(log_sigma)]) / _scales(n)

    table = tabulate(columns, *LOG_RANGE, SPARSE)
    if table is None or tuple(table.edges[[0, -1]]) != LOG_RANGE:
        raise ConvergenceError(f"The normaliser on SPD({n}) could not be tabulated.")
    return table.spline()


def _scales(n: int) -> Array:
    """Return the sizes of the terms that cancel in each result of `log_pfaffian`."""
    return np.array([[n**2], [n**2], [4 * n**3], [16 * n**4]])


def by_matrices(
    mean: State, other: State, halves: Array, frame: Array, by_logs: Array
) -> tuple[Array, Array]:
    """Turn derivatives by the log eigenvalues, 2 · `halves`, into those by both matrices."""
    # Each dual frame comes from its own matrix, so that it keeps its digits in any units.
    dual = dual_frame(mean.inverse, frame)
    other_dual = dual_frame(other.inverse, frame * np.exp(halves)[:, None])
    by_mean, by_other = (
        linalg.sym(linalg.from_spectrum(values, axes)).reshape(len(frame), -1)
        for values, axes in ((-by_logs, dual), (by_logs, other_dual))
    )
    return by_mean, by_other


class SPDFactor(Factor):
    """SPD(n) for n ≥ 2, as its log-determinant and its matrices of determinant 1."""

    def __init__(self, n: int):
        self.n, self.dims = n, (1, n * (n + 1) // 2 - 1)

    def _pfaffian(self, sigma: Array) -> Array:
        log_sigma = np.log(sigma)
        return np.where(
            log_sigma < LOG_RANGE[1], _pfaffian_table(self.n)(log_sigma).T * _scales(self.n), 0.0
        )

    def cumulants(self, sigma: Array) -> Array:
        n = self.n
        shape = flat_cumulants(n - 1, sigma) + self._pfaffian(sigma)
        shape += np.array([[1], [2], [8], [48]]) * (n * (n * n - 1) / 24 * sigma**2)
        shape[0] += n * (n - 1) / 4 * np.log(2) + n * n / 2 * np.log(np.pi) - multigammaln(n / 2, n)
        return np.stack([flat_cumulants(1, sigma), shape], axis=1)

    def draw(self, sigma: Array, rng: np.random.Generator) -> Array:
        n, slack = self.n, 1 / sigma**2 - self.n / 12
        narrow_rate = self.cumulants(sigma)[0, 1] + self.dims[1] / 2 * np.log(
            np.maximum(slack, 0) / (2 * np.pi)
        )
        log_spectrum = spd_sampling.log_eigenvalues(
            n, sigma, narrow_rate, self._pfaffian(sigma)[0], rng
        )
        # The signs that QR leaves on the columns do not matter here.
        rotations = np.linalg.qr(rng.standard_normal((len(sigma), n, n)))[0]
        return linalg.to_coordinates(linalg.from_spectrum(log_spectrum, rotations))

    def excess(self, geometry: Geometry, mean: State, other: State, sigma: Array) -> Array:
        log_spectrum = 2 * diagonalize(mean, other).logs
        dilation = log_spectrum.mean(axis=1)
        log_spectrum -= dilation[:, None]
        squares = dot(log_spectrum, log_spectrum)
        if self.n == 2:
            # Matrices of determinant 1 form a hyperbolic plane of curvature −½.
            shape = 2 * HyperbolicFactor(2).excess_at(squares / 2, sigma / np.sqrt(2))
        else:
            shape = squares * self.cumulants(sigma)[1, 1] / self.dims[1]
            for row in np.flatnonzero(squares > QUADRATIC_BELOW**2):
                with rows_of(range(row, row + 1)):
                    shape[row] *= spd_shift.over_second_order(self, sigma[row], log_spectrum[row])
        return self.n * dilation**2 + shape

    def excess_gradients(
        self, geometry: Geometry, mean: State, other: State, sigma: Array
    ) -> Excess:
        _, halves, frame = diagonalize(mean, other, with_frame=True)
        dilation = 2 * halves.mean(axis=1, keepdims=True)
        shape, by_logs, by_sigma = self._shape_slopes(2 * halves - dilation, sigma)
        by_mean, by_other = by_matrices(mean, other, halves, frame, by_logs + 2 * dilation)
        return Excess(self.n * dilation[:, 0] ** 2 + shape, by_mean, by_other, by_sigma)

    def _shape_slopes(self, log_spectrum: Array, sigma: Array) -> tuple[Array, Array, Array]:
        """Return the excess for log eigenvalues of sum 0, and its derivatives by them and by σ."""
        squares = dot(log_spectrum, log_spectrum)
        if self.n == 2:
            value, slope, by_sigma = HyperbolicFactor(2).excess_slopes(squares / 2, sigma / 2**0.5)
            return 2 * value, 2 * slope[:, None] * log_spectrum, 2**0.5 * by_sigma
        _, c1, c2, _ = self.cumulants(sigma)[:, 1]
        # These are the second-order term and its derivatives by `log_spectrum` and by log σ.
        found = np.column_stack([squares, 2 * log_spectrum, squares * (c2 / c1 - 2)])
        for row in np.flatnonzero(squares > QUADRATIC_BELOW**2):
            with rows_of(range(row, row + 1)):
                found[row] = spd_shift.corrected(self, sigma[row], log_spectrum[row], found[row])
        found *= (c1 / self.dims[1])[:, None]
        return found[:, 0], found[:, 1:-1], found[:, -1] / sigma
