"""Geometries for the spaces of geomstats."""

import math
from collections.abc import Iterator
from typing import Any

from geomstats.geometry.euclidean import EuclideanMetric
from geomstats.geometry.hpd_matrices import HPDAffineMetric
from geomstats.geometry.hyperboloid import HyperboloidMetric
from geomstats.geometry.hypersphere import HypersphereMetric
from geomstats.geometry.manifold import Manifold
from geomstats.geometry.nfold_manifold import NFoldMetric
from geomstats.geometry.poincare_ball import PoincareBallMetric
from geomstats.geometry.product_manifold import ProductRiemannianMetric
from geomstats.geometry.scalar_product_metric import ScalarProductMetric
from geomstats.geometry.spd_matrices import SPDAffineMetric

from geomstats_warped._base import items, overrides
from geomstats_warped._base.delegation import Foreign
from geomstats_warped._base.metric import Metric
from geomstats_warped.numerics.fibers.euclidean import Euclidean
from geomstats_warped.numerics.fibers.hpd import HPD
from geomstats_warped.numerics.fibers.hyperbolic import Hyperboloid, PoincareBall
from geomstats_warped.numerics.fibers.product import product
from geomstats_warped.numerics.fibers.spd import SPD
from geomstats_warped.numerics.fibers.sphere import Sphere
from geomstats_warped.numerics.fibers.weighted import Dilated
from geomstats_warped.numerics.geometry import Geometry


def factors(space: Any, name: str, split: bool = False) -> Iterator[Geometry]:
    """Yield a geometry for each factor of an equipped space, or of a list of them.

    The classical spaces get our own geometries, which keep their digits for
    near and for opposite points. With `split`, SPD matrices have two parts.
    """
    if isinstance(space, list | tuple):
        for factor in space:
            yield from factors(factor, name, split)
        return
    if not hasattr(space, "metric"):
        raise ValueError(f"{name} must be a geomstats manifold with a metric; got {space!r}.")
    yield from _factors(space, space.metric, name, split)


def _is_hermitian(metric: Any) -> bool:
    """Tell whether a metric of a complex space has a geometry of ours."""
    if isinstance(metric, ScalarProductMetric):
        return _is_hermitian(metric.underlying_metric)
    return type(metric) is HPDAffineMetric or isinstance(metric, Metric)


def _require_support(space: Any, metric: Any, name: str) -> None:
    """Say why an equipped space cannot be used, if so."""
    if items.is_complex(space) and not _is_hermitian(metric):
        cause = "has complex points, of which only HPDMatrices with its affine metric is supported"
    elif not (isinstance(space, Manifold) or items.is_complex(space)):
        cause = "has a metric, but is no Manifold; only smooth spaces of arrays are supported"
    elif getattr(metric, "signature", (0, 0))[1]:
        cause = f"has the indefinite {type(metric).__name__}, and needs a Riemannian one"
    elif isinstance(metric, Metric) and (names := overrides.replaced(metric, overrides.ALL)):
        cause = (
            f"has a {type(metric).__name__} that overrides {', '.join(names)}, which would be "
            "bypassed here; use geomstats' learners, or the metric's dist_pairwise"
        )
    else:
        return
    raise ValueError(f"{name}: {type(space).__name__} {cause}.")


def _factors(space: Any, metric: Any, name: str, split: bool = False) -> Iterator[Geometry]:
    """Yield the factors under `metric`, which need not be the one that the space has now."""
    _require_support(space, metric, name)
    kind, size = type(metric), math.prod(space.shape)
    if isinstance(metric, Metric):
        yield metric._geometry
    elif isinstance(metric, ScalarProductMetric):
        yield Dilated(product(list(_factors(space, metric.underlying_metric, name))), metric.scale)
    elif kind is ProductRiemannianMetric:
        for factor, own in zip(space.factors, metric.factors, strict=True):
            yield from _factors(factor, own, name, split)
    elif kind is NFoldMetric:
        base = geometry_of(space.base_manifold, name)
        if metric.scales is None:
            yield product([base] * space.n_copies)
        else:
            yield product([Dilated(base, scale) for scale in metric.scales])
    elif isinstance(metric, EuclideanMetric) and kind.__name__ == "CanonicalEuclideanMetric":
        yield Euclidean(size)
    elif kind is HypersphereMetric and size > space.dim:
        yield Sphere(size)
    elif kind is HyperboloidMetric:
        yield Hyperboloid(space.dim)
    elif kind is PoincareBallMetric:
        yield PoincareBall(space.dim)
    elif kind is SPDAffineMetric:
        yield SPD(space.n, split)
    elif kind is HPDAffineMetric:
        yield HPD(space.n, split)
    else:
        yield Foreign(space, metric)


def geometry_of(space: Any, name: str) -> Geometry:
    """Return the geometry of an equipped space, on flattened points."""
    return product(list(factors(space, name)))
