"""Von Mises–Fisher laws on the unit sphere."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_count
from geomstats_warped._base.autodiff import differentiable, is_traced, methods_in_any_framework
from geomstats_warped._base.family import require_spread
from geomstats_warped.models.base import WarpedFamily
from geomstats_warped.numerics import bessel
from geomstats_warped.numerics.arithmetic import dot, norm, ratio
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.fibers import sphere
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.rejection import rejection_sample
from geomstats_warped.numerics.rows import Array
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


def _across(vectors: Array, direction: Array) -> Array:
    """Remove the component along μ; twice, as a large κ magnifies what rounding leaves of it."""
    return sphere.reject(sphere.reject(vectors, direction), direction)


def _separation(law_a: Law, law_b: Law) -> tuple[Array, Array, Array]:
    """Return κ_b − κ_a, μ_b − μ_a times the greater κ, and the μ of the lesser κ."""
    (a, unit_a, kappa_a), (b, unit_b, kappa_b) = law_a, law_b
    # Differences of the points keep digits that those of their norms and directions lose.
    step = ratio(dot(b - a, b + a), kappa_a + kappa_b)
    lesser = np.where((kappa_a < kappa_b)[:, None], unit_a, unit_b)
    return step, b - a - step[:, None] * lesser, lesser


@functools.lru_cache(maxsize=32)
def _geometry(n: int) -> PolarGeometry:
    return PolarGeometry(n, VonMisesFisherWarping(n))


@methods_in_any_framework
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

    def _normalizer_slopes(self, sigma: Array) -> tuple[Array, Array]:
        over_x, _, first, _ = bessel.ratio(self.sample_dim, sigma)
        return sigma * over_x, first

    def _covariance_times(self, direction: Array, kappa: Array, vectors: Array) -> Array:
        """Apply Cov x, the Hessian of ψ: A′ along μ, and A/κ across it."""
        over_x, _, first, _ = bessel.ratio(self.sample_dim, kappa)
        along = (first * dot(vectors, direction))[:, None] * direction
        return along + over_x[:, None] * _across(vectors, direction)

    def _pulled(self, kernel: Callable[..., Array], point: Array, cotangent: Array) -> list[Array]:
        """Return a gradient by the points, from their μ and κ, and their cotangents."""
        operands = [
            batching.points(self._geometry, point, "point"),
            batching.plain(cotangent, "gradient", cotangent.shape[-1:]),
        ]
        size = self.sample_dim
        return [batching.apply(lambda law, rows: kernel(*law, rows), operands, (size,), size)]

    def pack(self, direction: ArrayLike, kappa: ArrayLike) -> Array:
        """Return points from unit vectors (..., n) and concentrations (...)."""

        def checked(rows: Array) -> Array:
            self._geometry.checked(rows[:, 0])
            return rows

        def forward(direction: ArrayLike, kappa: ArrayLike) -> Array:
            operands = [
                self._observations(direction, "direction"),
                batching.plain(kappa, "kappa")._replace(prepare=checked),
            ]
            return batching.apply(np.multiply, operands, self.shape, self.sample_dim)

        def backward(cotangent: Array, _: Array, direction: Array, kappa: Array) -> list[Array]:
            unit = forward(direction, 1.0)
            along = dot(cotangent, unit)
            return [np.expand_dims(kappa, -1) * (cotangent - along[..., None] * unit), along]

        return differentiable(forward, backward, direction, kappa)

    def unpack(self, point: ArrayLike) -> tuple[Array, Array]:
        """Return mean directions and concentrations; the first axis for κ = 0.

        There the direction has no derivative, and that of κ is taken to be 0.
        """

        def forward(point: ArrayLike) -> tuple[Array, Array]:
            rows = self._copy(point)
            direction, kappa = sphere.unit(rows.reshape(-1, self.sample_dim))
            return direction.reshape(rows.shape), kappa.reshape(rows.shape[:-1])[()]

        def by_direction(direction: Array, kappa: Array, rows: Array) -> Array:
            require((kappa > 0) | ~rows.any(axis=1), "the direction has no derivative at κ = 0")
            return ratio(sphere.reject(rows, direction), kappa[:, None])

        def by_kappa(direction: Array, kappa: Array, rows: Array) -> Array:
            return rows * direction * (kappa > 0)[:, None]

        if not is_traced(point):
            return forward(point)
        return (
            differentiable(
                lambda point: forward(point)[0],
                lambda cotangent, _, point: self._pulled(by_direction, point, cotangent),
                point,
            ),
            differentiable(
                lambda point: forward(point)[1],
                lambda cotangent, _, point: self._pulled(by_kappa, point, cotangent[..., None]),
                point,
            ),
        )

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
        size = self.sample_dim
        return differentiable(
            lambda point: batching.apply(self._expectation, [self._laws(point)], (size,), size),
            lambda cotangent, _, point: self._pulled(self._covariance_times, point, cotangent),
            point,
        )

    def _entropy(self, law: Law) -> Array:
        _, kappa, at_mode = law
        return kappa * bessel.ratio(self.sample_dim, kappa)[1] - at_mode

    def _entropy_gradient(self, law: Law) -> Array:
        direction, kappa, _ = law
        return (-kappa * bessel.ratio(self.sample_dim, kappa)[2])[:, None] * direction

    def _compared(self, points: Array) -> tuple[Array, Array, Array]:
        return points, *self._geometry.prepare(points)

    def _kl_divergence(self, law_a: Law, law_b: Law) -> Array:
        """Add A(κ_a) κ_b (1 − cos θ) to the divergence between laws of one direction."""
        (step, sweep, _), kappa_a, kappa_b = _separation(law_a, law_b), law_a[2], law_b[2]
        chord = ratio(norm(sweep), np.maximum(kappa_a, kappa_b))
        length = kappa_a * bessel.ratio(self.sample_dim, kappa_a)[0]
        radial = bessel.remainder(self.sample_dim, kappa_a, kappa_b, step)
        return radial + length * kappa_b * chord**2 / 2

    def _kl_gradients(self, law_a: Law, law_b: Law) -> tuple[Array, Array]:
        """Return Cov_a x times a − b, and E_b x − E_a x."""
        (a, unit_a, kappa_a), (b, _, kappa_b), n = law_a, law_b, self.sample_dim
        (step, sweep, lesser), greater = _separation(law_a, law_b), np.maximum(kappa_a, kappa_b)
        # The two remainders add up to step · (A(κ_b) − A(κ_a)), and do not cancel.
        both = bessel.remainder(n, kappa_a, kappa_b, step)
        both += bessel.remainder(n, kappa_b, kappa_a, -step)
        turn, length = ratio(sweep, greater[:, None]), self._normalizer_slopes(greater)[0]
        # Along the lesser μ the turn is half its square, which keeps more digits.
        bow = np.where(kappa_a < kappa_b, -0.5, 0.5) * dot(turn, turn)
        along = ratio(both, step) + length * bow
        by_b = along[:, None] * lesser + length[:, None] * _across(turn, lesser)
        return self._covariance_times(unit_a, kappa_a, a - b), by_b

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

    def _fit_pullback(
        self, samples: Array, weights: Array, points: Array, covectors: Array
    ) -> tuple[Array, Array]:
        """Differentiate Σ wᵢ λ·xᵢ with (Cov x) λ = covector, as a fit solves E x = Σ wᵢxᵢ."""
        direction, kappa = self._geometry.prepare(points)
        over_x, _, first, _ = bessel.ratio(self.sample_dim, kappa)
        along = (dot(covectors, direction) / first)[:, None, None]
        across = (_across(covectors, direction) / over_x[:, None])[:, None]
        # On the sphere μ·x is 1 − |x − μ|²/2, which keeps its digits for a large κ.
        x = samples / norm(samples)[:, :, None]
        offsets = x - direction[:, None]
        pull = across - along * offsets
        pull -= dot(pull, x)[:, :, None] * x
        return weights[:, :, None] * pull, dot(across - along / 2 * offsets, offsets)
