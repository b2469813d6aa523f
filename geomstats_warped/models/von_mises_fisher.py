"""Von Mises–Fisher laws on the unit sphere."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_count
from geomstats_warped._base.family import require_spread
from geomstats_warped.models.base import WarpedFamily
from geomstats_warped.numerics import bessel
from geomstats_warped.numerics.fibers import sphere
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.rejection import rejection_sample
from geomstats_warped.numerics.rows import Array, dot, norm, ratio
from geomstats_warped.numerics.warped.polar import PolarGeometry, PolarWarping
from geomstats_warped.storage import recorded

#: Above this κ, κ(1 − x·μ) would lose the twelfth digit of a log density.
MAX_PLAIN_KAPPA = 1e4
#: Below this, 1 − |mean| has lost two digits, and comes from the variance of the samples.
MIN_PLAIN_DEFICIT = 1e-2

Law = tuple[Array, Array, Array]


class VonMisesFisherWarping(PolarWarping):
    """α² = A′ and β² = κA, where A is the derivative of the log normaliser."""

    extent, most = (1e-50, 1e14), 1e12
    is_hadamard = is_costly = True

    def __init__(self, n: int):
        self.n = n

    def scales(self, sigma: Array) -> tuple[Array, Array]:
        """Return α and β."""
        over_x, _, first, _ = bessel.ratio(self.n, sigma)
        return np.sqrt(first), (sigma * np.sqrt(over_x))[:, None]

    def jets(self, sigma: Array) -> tuple[Array, Array, Array]:
        """Return α′/α, β′/β and the radial curvature."""
        over_x, first, second, _ = bessel.curvature_terms(self.n, sigma)
        slope = (1 + first / over_x) / (2 * sigma)
        return second / (2 * first), slope[:, None], self.sectional(sigma)[1][:, None]

    def sectional(self, sigma: Array) -> tuple[Array, Array]:
        """Return the curvatures of tangential and of radial planes."""
        _, first, second, f = bessel.curvature_terms(self.n, sigma)
        return -(f**2) / (4 * first), f * (second / first + f) / (4 * first)

    def gradient_terms(self, sigma: Array) -> tuple[Array, Array, Array]:
        """Return (α²)′, T′ and (α² − T)/κ, where T = A/κ."""
        over_x, _, second, f = bessel.curvature_terms(self.n, sigma)
        return second, -f * over_x, -f * over_x


@functools.lru_cache(maxsize=32)
def _geometry(n: int) -> PolarGeometry:
    return PolarGeometry(n, VonMisesFisherWarping(n))


class VonMisesFisherDistributions(WarpedFamily):
    """Densities ``exp(κ μ·x − ψ(κ))`` on the unit sphere, under the Fisher–Rao metric.

    A point is ``κ·μ`` in ℝⁿ, with κ up to 1e12. The origin is the uniform law,
    and an ordinary point. Densities are for the surface measure.

    Parameters
    ----------
    sample_dim : int
        The length n of an observation, at least 2.
    equip : bool
        Whether to equip the space with `WarpedMetric`.

    Examples
    --------
    >>> space = VonMisesFisherDistributions(3)
    >>> round(float(space.log_pdf([0, 0, 0], [0, 0, 1])), 9)
    -2.531024247
    """

    _geometry: PolarGeometry

    @recorded
    def __init__(self, sample_dim: int, equip: bool = True):
        self.sample_dim = n = as_count(sample_dim, "sample_dim", 2)
        self._support = sphere.Sphere(n)
        self.support_shape = self._location_shape = (n,)
        super().__init__(_geometry(n), equip)

    def _log_normalizer(self, sigma: Array) -> Array:
        return sigma + bessel.log_normalizer_less_kappa(self.sample_dim, sigma)

    def pack(self, direction: ArrayLike, kappa: ArrayLike) -> Array:
        """Return points from unit vectors (..., n) and concentrations (...)."""

        def checked(rows: Array) -> Array:
            self._geometry.checked(rows[:, 0])
            return rows

        operands = [
            self._observations(direction, "direction"),
            batching.plain(kappa, "kappa")._replace(prepare=checked),
        ]
        return batching.apply(np.multiply, operands, self.shape, self.sample_dim)

    def unpack(self, point: ArrayLike) -> tuple[Array, Array]:
        """Return mean directions and concentrations; the first axis for κ = 0."""
        rows = self._copy(point)
        direction, kappa = sphere.unit(rows.reshape(-1, self.sample_dim))
        return direction.reshape(rows.shape), kappa.reshape(rows.shape[:-1])[()]

    def _law(self, points: Array) -> Law:
        direction, kappa = self._geometry.prepare(points)
        return direction, kappa, -bessel.log_normalizer_less_kappa(self.sample_dim, kappa)

    def _log_pdf(self, law: Law, x: Array) -> Array:
        direction, kappa, at_mode = law
        fall = 1 - direction @ x.T
        for row in np.flatnonzero(kappa > MAX_PLAIN_KAPPA):
            fall[row] = 0.5 * norm(x - direction[row]) ** 2
        return at_mode[:, None] - kappa[:, None] * fall

    def _score(self, law: Law, x: Array) -> Array:
        return x - self._expectation(law)

    def _score_by_x(self, law: Law, x: Array) -> Array:
        return sphere.reject(law[0] * law[1][:, None], x)

    def _expectation(self, law: Law) -> Array:
        direction, kappa, _ = law
        return (kappa * bessel.ratio(self.sample_dim, kappa)[0])[:, None] * direction

    def expectation(self, point: ArrayLike) -> Array:
        """Return the mean observation, E[x] = A(κ) μ, which lies inside the unit ball."""
        return batching.apply(self._expectation, [self._laws(point)], self.shape, self.sample_dim)

    def _entropy(self, law: Law) -> Array:
        _, kappa, at_mode = law
        return kappa * bessel.ratio(self.sample_dim, kappa)[1] - at_mode

    def _compared(self, points: Array) -> tuple[Array, Array, Array]:
        return points, *self._geometry.prepare(points)

    def _kl_divergence(self, law_a: Law, law_b: Law) -> Array:
        """Add A(κ_a) κ_b (1 − cos θ) to the divergence between laws of one direction."""
        (a, unit_a, kappa_a), (b, unit_b, kappa_b) = law_a, law_b
        # Differences of the points keep digits that those of their norms and directions lose.
        step = ratio(dot(b - a, b + a), kappa_a + kappa_b)
        lesser = np.where((kappa_a < kappa_b)[:, None], unit_a, unit_b)
        chord = ratio(norm(b - a - step[:, None] * lesser), np.maximum(kappa_a, kappa_b))
        length = kappa_a * bessel.ratio(self.sample_dim, kappa_a)[0]
        radial = bessel.remainder(self.sample_dim, kappa_a, kappa_b, step)
        return radial + length * kappa_b * chord**2 / 2

    def _sample(self, law: Law, count: int, rng: np.random.Generator) -> Array:
        """Use Wood's rejection method, on 1 − μ·x so that a large κ keeps its digits."""
        m = self.sample_dim - 1
        direction, kappa = law[0][:, None], law[1].repeat(count)
        b = m / (2 * kappa + np.hypot(2 * kappa, m))

        def propose(rows: Array) -> tuple[Array, Array]:
            z, own = rng.beta(m / 2, m / 2, len(rows)), b[rows]
            spread = 1 - (1 - own) * z
            fall = 2 * own * z / spread
            gain = kappa[rows] * (2 * own / (1 + own) - fall)
            return fall, gain + m * np.log((1 + own) / (2 * spread))

        fall = rejection_sample(propose, len(kappa), rng).reshape(-1, count, 1)
        x = rng.standard_normal((len(direction), count, m + 1))
        # A second pass removes what rounding leaves of a draw along the mode.
        for _ in range(2):
            x -= (x @ direction.mT) * direction
        x *= np.sqrt(fall * (2 - fall)) / norm(x)[:, :, None]
        x += (1 - fall) * direction
        return x

    def _fit(self, samples: Array, weights: Array) -> Array:
        require_spread(samples, weights)
        norms = norm(samples)
        direction, length = sphere.unit(((weights / norms)[:, None] @ samples)[:, 0])
        deficit = 1 - length
        if (tight := np.flatnonzero(deficit < MIN_PLAIN_DEFICIT)).size:
            offsets = density.center(samples[tight] / norms[tight, :, None], weights[tight])[1]
            deficit[tight] = dot(weights[tight], dot(offsets, offsets)) / (1 + length[tight])
        kappa = bessel.inverse_ratio(self.sample_dim, length, deficit)
        self._geometry.checked(kappa)
        return kappa[:, None] * direction
