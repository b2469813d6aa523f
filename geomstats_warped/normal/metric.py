"""The Fisher–Rao metric on real and on complex normal distributions."""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.autodiff import methods_in_any_framework
from geomstats_warped._base.metric import Metric
from geomstats_warped._base.scaling import scalable
from geomstats_warped.numerics.normal import bounds, circular
from geomstats_warped.numerics.normal.geometry import NormalGeometry
from geomstats_warped.numerics.rows import Array
from geomstats_warped.storage import recorded


@scalable
class Bounds(NamedTuple):
    """A lower and an upper bound on distances."""

    lower: Array
    upper: Array


@methods_in_any_framework
class BoundedMetric(Metric):
    """A metric between normals, whose distance has bounds in closed form."""

    #: The module that computes them.
    _bounds: Any

    def dist_bounds(self, point_a: ArrayLike, point_b: ArrayLike) -> Bounds:
        """Return a lower and an upper bound on `dist`, without iterating.

        The lower one is Calvo and Oller's. The upper one is the least of the
        fibre bound, UB1 and UB3. Both hold to rounding.
        """
        both = self._between(self._bounds.lower_and_upper, (2,), point_a=point_a, point_b=point_b)
        return Bounds(both[..., 0][()], both[..., 1][()])

    def approximate_dist(self, point_a: ArrayLike, point_b: ArrayLike) -> Array:
        """Return the Calvo–Oller distance: an approximation of `dist`, from below.

        It is a metric in its own right, is affine-invariant, and is tight for
        near pairs. For very far means it tends to `dist` over √2.
        """
        return batching.scalar_function(
            self._bounds.calvo_oller,
            self._bounds.calvo_oller_gradients,
            lambda a, b: [self._points(a, "point_a"), self._points(b, "point_b")],
            [point_a, point_b],
            self._geometry.footprint,
            costly=True,
        )


class MultivariateNormalMetric(BoundedMetric):
    """The Fisher–Rao metric, ``|(u, V)|² = uᵀΣ⁻¹u + ½ tr (Σ⁻¹V)²``.

    It does not change under any affine map of the data. `exp` and the
    curvature are closed forms; `log` and `dist` solve for the shortest geodesic.

    Parameters
    ----------
    space : MultivariateNormalDistributions, or geomstats' GeneralNormalDistributions
    """

    _bounds = bounds

    @recorded
    def __init__(self, space: Any):
        n = getattr(space, "sample_dim", 0)
        if not n or space.shape != (n + n * n,) or not _stores_covariance(space):
            raise ValueError(
                f"space: {type(space).__name__} does not store points as [mean, "
                "cov.ravel()]; use MultivariateNormalDistributions(n) or geomstats' "
                "GeneralNormalDistributions(n)."
            )
        super().__init__(space, NormalGeometry(n))


class ComplexNormalMetric(BoundedMetric):
    """The Fisher–Rao metric, ``|(u, V)|² = 2 uᴴΣ⁻¹u + tr (Σ⁻¹V)²``.

    It does not change under any complex affine map of the data. A pair is √2 times as far
    apart as a real pair in as many variables, so distances and bounds are those of that.

    Parameters
    ----------
    space : ComplexNormalDistributions
    """

    _bounds = circular

    @recorded
    def __init__(self, space: Any):
        if not isinstance(getattr(space, "_geometry", None), circular.CircularGeometry):
            name = type(space).__name__
            raise ValueError(f"space must be ComplexNormalDistributions; got {name}.")
        super().__init__(space)


def _stores_covariance(space: Any) -> bool:
    """Tell covariances from the standard deviations that some spaces hold for n = 1."""
    geometry = getattr(space, "_geometry", None)
    return isinstance(geometry, NormalGeometry) or len(getattr(space, "factors", ())) == 2
