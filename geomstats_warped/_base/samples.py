"""Sets of weighted samples, as fits take them."""

import numpy as np

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import broadcast
from geomstats_warped.numerics import chunks
from geomstats_warped.numerics.geometry import Geometry
from geomstats_warped.numerics.rows import Array, require, rows_of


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
