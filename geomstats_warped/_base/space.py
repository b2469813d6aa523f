"""The geomstats face of a geometry's manifold."""

from collections.abc import Callable
from typing import Any

import geomstats.backend as gs
import numpy as np
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.manifold import Manifold
from numpy.typing import ArrayLike

from geomstats_warped._base import batching, items
from geomstats_warped._base.arguments import as_array, as_count, as_real, broadcast
from geomstats_warped._base.autodiff import (
    detached,
    differentiable,
    methods_in_any_framework,
)
from geomstats_warped._base.tangents import project_vectors, random_vectors
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array
from geomstats_warped.storage import Stored


def _as_items(rows: Any, shape: items.Shape) -> Any:
    return differentiable(
        lambda own: items.from_rows(detached(own), shape)[()],
        lambda cotangent, *_: [items.to_rows(cotangent, shape)],
        rows,
    )


@methods_in_any_framework
class Space(Stored, Manifold):
    """The methods that every space of this package has.

    Points and tangent vectors are array-likes of shape (..., size). Tolerances
    are relative, and by default as wide as those of the metric: they admit
    float32 rounding.
    """

    def __init__(self, geometry: Geometry, equip: bool = True):
        self._geometry = geometry
        # A ProductManifold splits its points by this. Its metric would hold size² numbers.
        self.embedding_space = Euclidean(geometry.size, equip=False)
        super().__init__(
            dim=geometry.dim,
            shape=(geometry.size,),
            intrinsic=geometry.dim == geometry.size,
            equip=equip,
        )

    def _copy(self, point: ArrayLike) -> Array:
        return np.array(as_array(point, "point", self.shape), dtype=float)

    def _split(self, point: Any, *shapes: tuple[int, ...]) -> tuple[Any, ...]:
        """Cut points into parts of these shapes, which any framework can follow."""
        rows = differentiable(self._copy, lambda cotangent, *_: [cotangent], point)
        start, parts = 0, []
        for shape in shapes:
            stop = start + items.width(shape)
            parts.append(_as_items(rows[..., start:stop], shape))
            start = stop
        return tuple(parts)

    def _verdict(self, test: Callable[..., Array], **arguments: Any) -> Array:
        """Apply a test to finite rows of the right length; other rows fail it."""
        arrays = {name: as_array(detached(value), name) for name, value in arguments.items()}
        shape = broadcast(**{name: array.shape[:-1] for name, array in arrays.items()})
        verdict = np.full(shape, all(a.shape[-1:] == self.shape for a in arrays.values()))
        for array in arrays.values():
            verdict &= np.isfinite(np.atleast_1d(array)).all(axis=-1)
        if verdict.any():
            operands = [
                batching.plain(np.broadcast_to(a, shape + self.shape)[verdict], name, self.shape)
                for name, a in arrays.items()
            ]
            verdict[verdict.copy()] = batching.apply(test, operands, (), self.shape[0])
        return verdict[()]

    def belongs(self, point: ArrayLike, atol: float = ROUNDING) -> Array:
        """Tell which points are valid."""
        return self._verdict(lambda rows: self._geometry.contains(rows, atol), point=point)

    def is_tangent(
        self, vector: ArrayLike, base_point: Any = None, atol: float = ROUNDING
    ) -> Array:
        """Tell which vectors are tangent at `base_point`."""
        return self._verdict(
            lambda rows, points: self._geometry.is_tangent(rows, points, atol),
            vector=vector,
            base_point=self._some_point(base_point),
        )

    def to_tangent(self, vector: ArrayLike, base_point: Any = None) -> Array:
        """Project vectors onto the tangent space at `base_point`."""
        return project_vectors(self._geometry, vector, self._some_point(base_point))

    def _some_point(self, base_point: Any) -> Any:
        """Stand in for a missing base point, where every tangent space is the same."""
        if base_point is None and self._geometry.is_open:
            return self._geometry.project(np.ones((1, *self.shape)))[0]
        return base_point

    def projection(self, point: ArrayLike) -> Array:
        """Return a valid point near each row. Valid points stay where they are."""

        def forward(value: Any) -> Array:
            operand = batching.plain(value, "point", self.shape)
            return batching.apply(self._geometry.project, [operand], self.shape, self.shape[0])

        def backward(cotangent: Array, _: Array, value: Array) -> list[Array]:
            if not self.belongs(value).all():
                raise NotImplementedError("projection has a derivative at valid points only.")
            rows, covectors = (a.reshape(-1, *self.shape).astype(float) for a in (value, cotangent))
            return [
                self._geometry.to_tangent_pullback(rows, rows, covectors)[0].reshape(value.shape)
            ]

        return differentiable(forward, backward, point)

    def random_point(self, n_samples: int = 1, bound: float = 1.0) -> Array:
        """Draw points whose spread grows with `bound`, from NumPy's global generator."""
        count = as_count(n_samples, "n_samples", 0)
        points = self._geometry.random(count, as_real(bound, "bound"))
        return gs.from_numpy(points[0] if count == 1 else points)

    def random_tangent_vec(self, base_point: Any = None, n_samples: int = 1) -> Array:
        """Draw tangent vectors of norm about 1, with no preferred direction."""
        vectors = random_vectors(
            self._geometry, self._some_point(base_point), n_samples, self.shape
        )
        return gs.from_numpy(vectors) if base_point is None else vectors
