"""Sets of weighted samples, as fits take them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geomstats_warped._base import batching, items
from geomstats_warped._base.arguments import as_array, as_weights, broadcast
from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.failures import require, rows_of
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array

#: Stands in for the NaN or infinity of an ignored sample. From here on, squares overflow.
UNUSABLE = 1e150
#: Takes samples (sets, n, size), weights that sum to 1, their estimates and covectors on those.
#: It returns the derivatives by the samples and by the weights.
type Pullback = Callable[[Array, Array, Array, Array], tuple[Array, Array]]


def which_count(weights: Array, shape: tuple[int, ...]) -> Array:
    """Tell which samples, of batch shape `shape`, have weight in some set that they serve."""
    whole = (*broadcast(samples=shape[:-1], weights=weights.shape[:-1]), shape[-1])
    padded = (1,) * (len(whole) - len(shape)) + shape
    shared = tuple(axis for axis, length in enumerate(padded) if length == 1)
    return np.reshape(np.broadcast_to(weights > 0, whole).any(axis=shared), shape)


def validate(support: Geometry, samples: Array, counts: Array) -> None:
    """Raise for the first invalid one among the flat samples that count."""
    rows, kept = samples.reshape(-1, support.size), np.flatnonzero(counts)

    def task(selection: slice) -> None:
        own = rows[kept[selection]].astype(float, copy=False)
        require(np.isfinite(own), "contains NaN or infinity; drop or fill them")
        support.prepare(own)

    with batching.blame("samples", counts.shape), rows_of(kept):
        chunks.run(task, len(kept), support.size, costly=False)


def without_idle(samples: Array, counts: Array) -> Array:
    """Replace each flat sample that does not count by one of its set that does."""
    spare = np.take_along_axis(samples, counts.argmax(axis=-1)[..., None, None], axis=-2)
    return np.where(counts[..., None], samples, spare)


def backward(
    pull: Pullback,
    support: Geometry,
    sample_shape: tuple[int, ...],
    shape: tuple[int, ...],
    cotangent: Array,
    estimates: Array,
    samples: Any,
    weights: Any,
) -> list[Any]:
    """Differentiate estimates of the given `shape` by their samples and weights.

    A valid sample of weight 0 has a derivative by its weight. An invalid one has the
    derivative 0, as it is ignored.
    """
    given = batching.points(support, samples, "samples", sample_shape)
    count, size = given.shape[-1], support.size
    shares = as_weights(weights, "weights", count)

    def kernel(rows: Array, shares: Array, points: Array, covectors: Array) -> list[Array]:
        rows, valid = rows.reshape(-1, count, size), shares > 0
        if not valid.all():
            doubtful = ~valid & (np.abs(rows) < UNUSABLE).all(axis=2)
            if doubtful.any():
                valid[doubtful] = support.contains(rows[doubtful], ROUNDING)
            rows = without_idle(rows, valid)
        by_samples, by_shares = pull(rows, shares, points, covectors)
        return [by_samples, (by_shares - dot(shares, by_shares)[:, None]) * valid]

    finite = np.where(np.isfinite(given.rows), given.rows.astype(float), UNUSABLE)
    operands = [
        batching.Operand("samples", finite.reshape(-1, count * size), given.shape[:-1]),
        batching.plain(shares, "weights", (count,)),
        batching.plain(estimates, "estimate", shape),
        batching.plain(cotangent, "gradient", shape),
    ]
    tails = [items.stacked(count, sample_shape), (count,)]
    footprint = count * support.footprint
    by_samples, by_shares = batching.apply_all(kernel, operands, tails, footprint, costly=True)
    return [by_samples, lambda: by_shares / as_array(weights, "weights").sum(-1, float)[..., None]]
