"""What location-scale models share."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from geomstats_warped._base import batching, foreign, items
from geomstats_warped._base.autodiff import methods_in_any_framework
from geomstats_warped._base.family import Family
from geomstats_warped.numerics.arithmetic import ratio
from geomstats_warped.numerics.failures import rows_of
from geomstats_warped.numerics.fibers.product import product
from geomstats_warped.numerics.fitting import implicit
from geomstats_warped.numerics.fitting.kernel import Kernel
from geomstats_warped.numerics.geometry import Geometry, State
from geomstats_warped.numerics.learners import karcher
from geomstats_warped.numerics.radial.directions import in_blocks
from geomstats_warped.numerics.radial.information import Laws
from geomstats_warped.numerics.radial.mass import Mass
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.rules.derivatives import UserFunction
from geomstats_warped.numerics.warped.engine import Engine
from geomstats_warped.numerics.warped.geometry import Scaled, WarpedGeometry
from geomstats_warped.numerics.warped.profile import Profile
from geomstats_warped.numerics.warped.warping import Warping
from geomstats_warped.storage import recorded
from geomstats_warped.warped.metric import scales
from geomstats_warped.warped.space import WarpedSpace

#: Laws, with the logarithms of their normalisers.
Law = tuple[Scaled, Array]


def location_shape(base_space: Any, base: Geometry) -> items.Shape:
    """Return the shape of a point of a base space; that of a list of spaces is flat."""
    return items.shape_of(base_space) if hasattr(base_space, "shape") else (base.size,)


@methods_in_any_framework
class WarpedFamily(WarpedSpace, Family):
    """Laws with a location and a scale, whose Fisher–Rao metric is warped."""

    @abstractmethod
    def _log_normalizer(self, sigma: Array) -> Array:
        """Return log Z for scales of shape (rows,)."""

    @abstractmethod
    def _normalizer_slopes(self, sigma: Array) -> tuple[Array, Array]:
        """Return the first and the second derivative of log Z."""

    def log_normalizer(self, sigma: ArrayLike) -> Array:
        """Return log Z(σ), for the Riemannian volume of the base space.

        For von Mises–Fisher laws, `sigma` is the concentration κ.
        """
        return batching.scalar_function(
            self._log_normalizer,
            lambda rows: self._normalizer_slopes(rows)[:1],
            lambda sigma: [scales(self._geometry, sigma, "sigma")],
            [sigma],
            self._geometry.profile.footprint,
        )


@methods_in_any_framework
class LocationScaleFamily(WarpedFamily):
    """Laws on a base space whose log density is f(distance to the mean, σ) − log Z(σ).

    A subclass names its base space and its warping. It defines `_log_normalizer`,
    `_kernel_slopes`, `_draw` and `_fit`, and `_log_kernel` unless f is −d²/2σ².
    On a base of constant curvature, `entropy` and `kl_divergence` follow by quadrature,
    with their derivatives. On any base, the derivative of a fit follows from f.

    Parameters
    ----------
    base_space : geomstats manifold, or a list of them
        With several β, there is one for each factor; SPD matrices count as two.
    warping : Warping
    equip : bool
        Whether to equip the space with `WarpedMetric`.
    """

    _geometry: WarpedGeometry

    @recorded
    def __init__(self, base_space: Any, warping: Warping, equip: bool = True):
        if not isinstance(warping, Warping):
            raise ValueError(f"warping must be a Warping; got {type(warping).__name__}.")
        split = warping.n_parts > 1
        base = product(list(foreign.factors(base_space, "base_space", split)), split)
        if base.n_parts != warping.n_parts:
            raise ValueError(
                f"warping has {warping.n_parts} parts, but base_space has {base.n_parts}."
            )
        self._chart = warping.chart
        self._set_up(base, location_shape(base_space, base), Engine(warping), equip)

    def _set_up(
        self, base: Geometry, shape: tuple[int, ...], profile: Profile, equip: bool
    ) -> None:
        self._support, self._fiber_shapes = base, [shape]
        self.support_shape = self._location_shape = shape
        super().__init__(WarpedGeometry(base, profile), equip)

    @abstractmethod
    def _draw(self, sigma: Array, count: int, rng: np.random.Generator) -> Array:
        """Return `count` logarithms at the mean for each σ, in orthonormal coordinates."""

    @abstractmethod
    def _fit(self, samples: Array, weights: Array) -> Array:
        """Return a point for each set of flat samples (sets, n, size); weights sum to 1."""

    def _log_kernel(self, squares: Array, sigma: Array) -> Array:
        """Return f at squared distances; by default that of a Gaussian."""
        return squares * (-0.5 / sigma**2)

    @abstractmethod
    def _kernel_slopes(self, squares: Array, sigma: Array) -> tuple[Array, Array]:
        """Return −(∂f/∂r)/r, and the derivative of f − log Z by σ."""

    def _normalizer_slopes(self, sigma: Array) -> tuple[Array, Array]:
        return UserFunction(self._log_normalizer, "_log_normalizer").jet(sigma, *self._chart)[1:]

    def pack(self, mean: ArrayLike, sigma: ArrayLike) -> Array:
        """Return points from locations in the base space and scales of shape (...)."""
        return batching.concatenate(mean=(mean, self.support_shape), sigma=(sigma, ()))

    def _law(self, points: Array) -> Law:
        state = self._geometry.prepare(points)
        return state, self._log_normalizer(state.sigma)

    def _log_pdf(self, law: Law, x: State) -> Array:
        (location, sigma), log_z = law
        squares = self._support.cross_squared_dists(location, x)
        return self._log_kernel(squares, sigma[:, None]) - log_z[:, None]

    def _score(self, law: Law, x: State) -> Array:
        base, (location, sigma) = self._support, law[0]
        forth = base.log(location, x)
        pull, by_sigma = self._kernel_slopes(base.inner(location, forth, forth), sigma)
        return np.column_stack([pull[:, None] * base.flat(location, forth), by_sigma])

    def _score_by_x(self, law: Law, x: State) -> Array:
        base, (location, sigma) = self._support, law[0]
        back = base.log(x, location)
        pull = self._kernel_slopes(base.inner(x, back, back), sigma)[0]
        return pull[:, None] * base.flat(x, back)

    def _sample(self, law: Law, count: int, rng: np.random.Generator) -> Array:
        base, (location, sigma) = self._support, law[0]
        owners = np.arange(len(sigma)).repeat(count)
        means = take(location, owners)
        with rows_of(owners):
            return base.exp(means, base.unwhiten(means, self._draw(sigma, count, rng)))

    def _by_scale_alone(self, slope: Array) -> Array:
        """Return the gradients of a function that has this slope in σ, and ignores the mean."""
        return np.column_stack([np.zeros((len(slope), self._support.size)), slope])

    def _mass(self) -> Mass:
        if (curvature := self._support.constant_curvature) is None:
            raise NotImplementedError(
                f"{type(self).__name__} must define _entropy and _kl_divergence itself, and for "
                "derivatives _entropy_gradient and _kl_gradients, as its base space does "
                "not have constant curvature."
            )
        kernel = UserFunction(self._kernel().function, "_log_kernel")
        return Mass(kernel, self._support.dim, curvature)

    def _entropy(self, law: Law) -> Array:
        """Return entropies. A law is ((location, σ), log Z), with a row for each."""
        mass, sigma = self._mass(), law[0].sigma
        return in_blocks(lambda *own: Laws(mass, *own).entropy(), np.isfinite(sigma), sigma, law[1])

    def _entropy_gradient(self, law: Law) -> Array:
        """Return the derivatives of `_entropy` by the points."""
        mass, sigma = self._mass(), law[0].sigma
        slope = in_blocks(
            lambda own, alpha: Laws(mass, *own).entropy_slope(self._kernel_slopes, alpha),
            np.isfinite(sigma),
            (sigma, law[1]),
            self._geometry.profile.scales(sigma)[0],
        )
        return self._by_scale_alone(slope)

    def _kl_divergence(self, law_a: Law, law_b: Law) -> Array:
        """Return KL(a ‖ b), row by row."""
        mass, a, b = self._mass(), law_a[0], law_b[0]
        gap = np.sqrt(self._support.squared_dist(a.location, b.location))
        return in_blocks(
            lambda one, other, gap: Laws(mass, *one).kl_divergence(Laws(mass, *other), gap),
            (gap > 0) | (a.sigma != b.sigma),
            (a.sigma, law_a[1]),
            (b.sigma, law_b[1]),
            gap,
        )

    def _kl_gradients(self, law_a: Law, law_b: Law) -> tuple[Array, Array]:
        """Return the derivatives of `_kl_divergence` by both points; they are 0 at equal ones."""
        mass, a, b, profile = self._mass(), law_a[0], law_b[0], self._geometry.profile
        squares, by_a, by_b = self._support.dist_gradients(a.location, b.location)
        gap, (alpha, betas) = np.sqrt(squares), profile.scales(a.sigma)
        by_gap, slope_a, slope_b = in_blocks(
            lambda one, other, gap, rates: Laws(mass, *one).kl_slopes(
                Laws(mass, *other), gap, self._kernel_slopes, rates
            ),
            (gap > 0) | (a.sigma != b.sigma),
            (a.sigma, law_a[1]),
            (b.sigma, law_b[1]),
            gap,
            np.column_stack([betas[:, 0], alpha, profile.scales(b.sigma)[0]]),
            outputs=(3,),
        )
        rate = ratio(by_gap, 2 * gap)[:, None]
        return np.column_stack([rate * by_a, slope_a]), np.column_stack([rate * by_b, slope_b])

    def _kernel(self) -> Kernel:
        """Return f as a function of r and σ."""
        return Kernel(
            lambda r, sigma: self._log_kernel(r * r, sigma), self._chart, self._normalizer_slopes
        )

    def _fit_pullback(
        self, samples: Array, weights: Array, points: Array, covectors: Array
    ) -> tuple[Array, Array]:
        return implicit.pullback(
            self._geometry, self._kernel(), samples, weights, points, covectors
        )

    def _grouped(self, samples: Array, weights: Array) -> tuple[State, csr_array, Array]:
        """Return the samples that have weight, their averaging, and cheap centres."""
        sets, positions = np.nonzero(weights)
        points = samples[sets, positions]
        average = karcher.averaging(sets, weights[sets, positions], len(samples))
        return self._support.prepare(points), average, self._support.centroid(points, average)
