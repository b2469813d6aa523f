"""The metric of warped manifolds and location-scale models."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.autodiff import methods_in_any_framework
from geomstats_warped._base.metric import Metric
from geomstats_warped._base.scaling import scalable
from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.geometry import State
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.geometry import WarpedGeometry
from geomstats_warped.numerics.warped.polar import PolarGeometry
from geomstats_warped.storage import recorded


@scalable
class Coefficients(NamedTuple):
    """The values of α and of the β_q."""

    alpha: Array
    betas: Array


def scales(
    geometry: WarpedGeometry | PolarGeometry, value: ArrayLike, name: str
) -> batching.Operand:
    """Wrap scales that must be supported."""
    return batching.plain(value, name)._replace(prepare=lambda rows: geometry.checked(rows[:, 0]))


@methods_in_any_framework
class WarpedMetric(Metric):
    """The metric ``α(σ)² dσ² + Σ β_q(σ)² Q_q``.

    Parameters
    ----------
    space : WarpedManifold, or any location-scale model of this package
    """

    _geometry: WarpedGeometry | PolarGeometry

    @recorded
    def __init__(self, space: Any):
        geometry = getattr(space, "_geometry", None)
        if not isinstance(geometry, WarpedGeometry | PolarGeometry):
            raise ValueError(
                f"space: {type(space).__name__} has no warping; build a WarpedManifold over it."
            )
        super().__init__(space, geometry)

    def warping(self, sigma: ArrayLike) -> Coefficients:
        """Return α(σ), of shape (...), and the β_q(σ), of shape (..., n_fibers)."""
        profile = self._geometry.profile
        both = batching.apply(
            lambda rows: np.column_stack(profile.scales(rows)),
            [scales(self._geometry, sigma, "sigma")],
            (1 + profile.n_parts,),
            profile.footprint,
        )
        return Coefficients(both[..., 0][()], both[..., 1:])

    def vertical_distance(self, sigma: ArrayLike, reference: Any = None) -> Array:
        """Return r(σ) = ∫ α, from the scale `reference` to `sigma`.

        `reference` is by default 1, and 0 for von Mises–Fisher laws.
        """
        profile = self._geometry.profile
        if reference is None:
            reference = 0.0 if isinstance(self._geometry, PolarGeometry) else 1.0

        def kernel(end: Array, start: Array) -> Array:
            nowhere = np.zeros((len(end), profile.n_parts))
            return np.sign(end - start) * profile.length(start, end, nowhere)

        operands = [
            scales(self._geometry, sigma, "sigma"),
            scales(self._geometry, reference, "reference"),
        ]
        return batching.apply(kernel, operands, (), profile.footprint)

    def mahalanobis_dist(
        self, location_a: ArrayLike, location_b: ArrayLike, sigma: ArrayLike
    ) -> Array:
        """Return the generalised Mahalanobis distance, ``√(Σ β_q(σ)² d_q²)``.

        Parameters
        ----------
        location_a, location_b : array-like
            Points of the base space, or of the fibre. With several fibres,
            their points flattened side by side.
        sigma : array-like, shape=[...]
            The scale that is held fixed.
        """
        fiber, profile = self._geometry.fiber, self._geometry.profile
        shape = self._space._location_shape

        def kernel(start: State, end: State, fixed: Array) -> Array:
            squares = fiber.part_squared_dists(start, end)
            return np.sqrt(dot(profile.scales(fixed)[1] ** 2, squares))

        operands = [
            batching.points(fiber, location_a, "location_a", shape),
            batching.points(fiber, location_b, "location_b", shape),
            scales(self._geometry, sigma, "sigma"),
        ]
        return batching.apply(kernel, operands, (), fiber.footprint)
