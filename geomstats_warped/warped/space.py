"""Warped products of geomstats manifolds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching, items
from geomstats_warped._base.autodiff import methods_in_any_framework
from geomstats_warped._base.foreign import geometry_of
from geomstats_warped._base.space import Space
from geomstats_warped.numerics.fibers.product import product
from geomstats_warped.numerics.rows import Array
from geomstats_warped.numerics.warped.functions import FunctionEngine, FunctionWarping
from geomstats_warped.numerics.warped.geometry import WarpedGeometry
from geomstats_warped.numerics.warped.polar import PolarGeometry
from geomstats_warped.numerics.warped.warping import Chart
from geomstats_warped.storage import recorded
from geomstats_warped.warped.metric import WarpedMetric


def as_chart(scale_range: Any) -> Chart | None:
    """Return the chart of a range (low, high) of scales, if one is given."""
    if scale_range is None:
        return None
    ends = np.asarray(scale_range, dtype=float)
    if ends.shape != (2,) or not 0 <= ends[0] < ends[1]:
        raise ValueError(
            f"scale_range must be (low, high) with 0 <= low < high; got {scale_range!r}."
        )
    return Chart(*map(float, ends))


@methods_in_any_framework
class WarpedSpace(Space):
    """A space whose points have a location in each fibre, and a scale σ."""

    _geometry: WarpedGeometry | PolarGeometry
    #: The shape of each fibre, and of all together.
    _fiber_shapes: Sequence[tuple[int, ...]]
    _location_shape: tuple[int, ...]

    @staticmethod
    def default_metric() -> type[WarpedMetric]:
        """Return the class of the warped metric."""
        return WarpedMetric

    @property
    def scale_bounds(self) -> tuple[float, float]:
        """The least and the greatest σ that the space supports."""
        return self._geometry.bounds

    def unpack(self, point: ArrayLike) -> tuple[Array, ...]:
        """Return the location in each fibre, in that fibre's shape, and then σ."""
        return self._split(point, *self._fiber_shapes, ())


@methods_in_any_framework
class WarpedManifold(WarpedSpace):
    """Fibres M₁ × … × M_k and a scale σ, under ``α(σ)² dσ² + Σ β_q(σ)² Q_q``.

    A point is ``[x₁.ravel(), …, x_k.ravel(), σ]``.

    Parameters
    ----------
    fibers : geomstats manifold, or a list of them
        Each equipped with its metric Q_q.
    alpha : callable
    betas : callable, or a list with one for each fibre
        Smooth positive functions of an array of scales, written in any way.
    scale_range : (float, float), optional
        The open interval of σ. By default it is the interval around σ = 1 where
        all the functions are positive.
    equip : bool
        Whether to equip the space with `WarpedMetric`.

    Examples
    --------
    The plane in polar coordinates:

    >>> from geomstats.geometry.hypersphere import Hypersphere
    >>> plane = WarpedManifold(Hypersphere(1), alpha=lambda r: 1, betas=lambda r: r)
    >>> round(float(plane.metric.dist([1, 0, 3], [0, 1, 4])), 10)
    5.0
    """

    @recorded
    def __init__(
        self,
        fibers: Any,
        alpha: Callable[[Any], Any],
        betas: Callable[[Any], Any] | Sequence[Callable[[Any], Any]],
        scale_range: tuple[float, float] | None = None,
        equip: bool = True,
    ):
        fibers = list(fibers) if isinstance(fibers, list | tuple) else [fibers]
        functions: list[Any] = list(betas) if isinstance(betas, Sequence) else [betas]
        if not fibers or len(functions) != len(fibers):
            raise ValueError(f"betas must hold one function for each fibre; got {len(functions)}.")
        geometries = [geometry_of(fiber, f"fibers[{q}]") for q, fiber in enumerate(fibers)]
        self._fiber_shapes = [items.shape_of(fiber) for fiber in fibers]
        fiber = product(geometries, split=True)
        self._location_shape = self._fiber_shapes[0] if len(fibers) == 1 else (fiber.size,)
        warping = FunctionWarping(alpha, functions, as_chart(scale_range))
        super().__init__(WarpedGeometry(fiber, FunctionEngine(warping)), equip)

    def pack(self, *parts: ArrayLike) -> Array:
        """Return points from the location in each fibre, followed by σ."""
        if len(parts) != len(self._fiber_shapes) + 1:
            raise ValueError(f"pack takes a location for each fibre, then σ; got {len(parts)}.")
        locations = {
            f"location {q}": (parts[q], shape) for q, shape in enumerate(self._fiber_shapes)
        }
        return batching.concatenate(**locations, sigma=(parts[-1], ()))
