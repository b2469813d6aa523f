"""Bounds, divergences and special distances between multivariate normals.

Each function takes points ``[mean, cov.ravel()]`` whose batch shapes broadcast,
and returns an array of the common batch shape. Equation numbers are those of
Pinele, Strapasson and Costa (2020).

`calvo_oller_bound`, the divergences, `hellinger_dist` and `wasserstein_dist` have
derivatives by both points, which are 0 where those are equal. The others refuse traced points.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_array
from geomstats_warped._base.autodiff import any_framework, detached, is_traced
from geomstats_warped.numerics.normal import bounds, divergences, special
from geomstats_warped.numerics.normal.geometry import NormalGeometry
from geomstats_warped.numerics.normal.reduction import Normals
from geomstats_warped.numerics.rows import Array


def sample_dim_of(points: Array, name: str) -> int:
    """Return the n of points whose length is n + n²."""
    size = points.shape[-1] if points.ndim else 0
    n = math.isqrt(size)
    if not n or n + n * n != size:
        raise ValueError(
            f"{name} must hold [mean, cov.ravel()], of length n + n²; got shape {points.shape}."
        )
    return n


def _apply(
    kernel: Callable[[Normals, Normals], Array],
    point_a: ArrayLike,
    point_b: ArrayLike,
    gradients: Callable[[Normals, Normals], tuple[Array, Array]] | None = None,
) -> Array:
    first = as_array(detached(point_a), "point_a")
    geometry = NormalGeometry(sample_dim_of(first, "point_a"))
    points = point_a if is_traced(point_a) else first, point_b

    def wrap(a: ArrayLike, b: ArrayLike) -> list[batching.Operand]:
        return [batching.points(geometry, a, "point_a"), batching.points(geometry, b, "point_b")]

    if gradients is None:
        return batching.apply(kernel, wrap(*points), (), geometry.footprint, costly=True)
    return batching.scalar_function(
        kernel, gradients, wrap, points, geometry.footprint, costly=True
    )


def _in_diagonal_form(
    kernel: Callable[[Array, Array], Array], point_a: ArrayLike, point_b: ArrayLike
) -> Array:
    return _apply(lambda a, b: kernel(*bounds.diagonal_form(a, b)), point_a, point_b)


@any_framework
def common_covariance_dist(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return the distance between normals with equal covariances (Proposition 3).

    Other pairs raise a ValueError.
    """
    return _apply(special.common_covariance, point_a, point_b)


@any_framework
def mirrored_dist(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return the distance between mirror images (Propositions 4 and 5).

    One reflection must swap both the means and the covariances; it may be
    oblique, so the units do not matter. Other pairs raise a ValueError.
    """
    return _apply(special.mirrored, point_a, point_b)


@any_framework
def calvo_oller_bound(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return the lower bound (25), the distance between embeddings in SPD(n + 1)."""
    return _apply(bounds.calvo_oller, point_a, point_b, bounds.calvo_oller_gradients)


@any_framework
def fiber_bound(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return the upper bound at K = 0, exact for equal means or equal covariances."""
    return _in_diagonal_form(bounds.fiber, point_a, point_b)


@any_framework
def upper_bound_1(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return UB1 (26), the distance among normals that both are diagonal with."""
    return _in_diagonal_form(bounds.upper_1, point_a, point_b)


@any_framework
def upper_bound_2(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return UB2 (30): the best path that moves the mean first, and then keeps it."""
    return _in_diagonal_form(lambda *form: bounds.Detour(*form).upper_2(), point_a, point_b)


@any_framework
def upper_bound_3(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return UB3 (32): the path of that kind whose first leg is shortest."""
    return _in_diagonal_form(lambda *form: bounds.Detour(*form).upper_3(), point_a, point_b)


@any_framework
def upper_bound_123(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return the least of UB1, UB2 and UB3 (34)."""

    def kernel(mean: Array, logs: Array) -> Array:
        # The search for UB2 starts at UB3.
        return np.minimum(bounds.upper_1(mean, logs), bounds.Detour(mean, logs).upper_2())

    return _in_diagonal_form(kernel, point_a, point_b)


@any_framework
def kl_divergence(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return the Kullback–Leibler divergence KL(a ‖ b)."""
    return _apply(divergences.kl, point_a, point_b, divergences.kl_gradients)


@any_framework
def jeffreys_divergence(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return KL(a ‖ b) + KL(b ‖ a), whose square root is at least the distance."""
    return _apply(divergences.jeffreys, point_a, point_b, divergences.jeffreys_gradients)


@any_framework
def hellinger_dist(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return the Hellinger distance H, from 0 to 1: H² = ½ ∫ (√p − √q)² = 1 − ∫ √(pq)."""
    return _apply(divergences.hellinger, point_a, point_b, divergences.hellinger_gradients)


@any_framework
def wasserstein_dist(point_a: ArrayLike, point_b: ArrayLike) -> Array:
    """Return the 2-Wasserstein distance, which is in the units of the data.

    Its square is ``|mean_a − mean_b|² + tr(A + B − 2 (A^½ B A^½)^½)``.
    """
    return _apply(divergences.wasserstein, point_a, point_b, divergences.wasserstein_gradients)
