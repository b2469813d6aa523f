"""The steps of EM for von Mises–Fisher laws, each as one product with dense or sparse rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from geomstats_warped.learning._em.steps import Laws, Steps, common_floor
from geomstats_warped.models.von_mises_fisher import MAX_PLAIN_KAPPA, VonMisesFisherDistributions
from geomstats_warped.numerics import bessel
from geomstats_warped.numerics.arithmetic import dot
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.fibers.sphere import unit
from geomstats_warped.numerics.matrices.covariance import ROUNDING
from geomstats_warped.numerics.rows import Array

#: Below this, 1 − x·μ has lost four digits, and is found from the chord.
MIN_FALL = 1e-4
#: Numbers in a block of sparse rows that are made dense.
BLOCK_NUMBERS = 2**20


def sparse_directions(rows: sparse.csr_array) -> sparse.csr_array:
    """Validate sparse unit vectors, and remove the rounding of their norms."""
    lengths = row_norms(rows)
    require(np.isfinite(lengths), "contains NaN or infinity; drop or fill them")
    require(lengths > 0, "is zero, so it has no direction; drop it, or give it the weight 0")
    require(np.abs(lengths - 1) <= ROUNDING, "is not a unit vector; divide it by its norm")
    return sparse.csr_array(sparse.diags_array(1 / lengths) @ rows)


def dense(rows: Any) -> Array:
    """Return dense or sparse rows as an array."""
    return rows.toarray() if sparse.issparse(rows) else rows


def _falls(rows: Any, members: Array, direction: Array) -> Array:
    """Return 1 − x·μ at some rows, to relative accuracy."""
    blocks = np.array_split(members, 1 + len(members) * len(direction) // BLOCK_NUMBERS)
    chords = (dense(rows[block]) - direction for block in blocks)
    return np.concatenate([dot(chord, chord) / 2 for chord in chords])


def log_pdf(space: VonMisesFisherDistributions, points: Array, rows: Any) -> Array:
    """Return the log density of every law at every unit row."""
    directions, kappas, at_mode = space._law(points)
    table = np.ascontiguousarray(points @ rows.T)
    table += (at_mode - kappas)[:, None]
    for law in np.flatnonzero(kappas > MAX_PLAIN_KAPPA):
        near = np.flatnonzero(table[law] > at_mode[law] - MIN_FALL * kappas[law])
        table[law, near] = at_mode[law] - kappas[law] * _falls(rows, near, directions[law])
    return table


class DirectionSteps(Steps):
    """Each component has its own concentration."""

    space: VonMisesFisherDistributions

    def _prepare(self) -> None:
        self.sketch = rows = self.samples
        # One coordinate that varies shows the resolution.
        ends = dense(rows[[0, rows.shape[0] // 2, -1]])
        column = (np.abs(ends).sum(axis=0) if sparse.issparse(rows) else np.ptp(ends, 0)).argmax()
        self._most = min(
            common_floor(dense(rows[:, [column]])) ** -2, self.space.scale_bounds[1] / 2
        )

    def log_pdf(self, points: Array) -> Array:
        return log_pdf(self.space, points, self.samples)

    def _pooled(self, values: Array, totals: Array, size: int) -> Array:
        """Return for each component the value that sets its κ."""
        return values

    def maximize(self, masses: Array, points: Array | None, size: int) -> Laws:
        totals, n = masses.sum(axis=1), self.space.sample_dim
        directions, lengths = unit(masses @ self.samples / totals[:, None])
        deficits = 1 - lengths
        for law in np.flatnonzero(deficits < MIN_FALL):
            members = np.flatnonzero(masses[law])
            falls = _falls(self.samples, members, directions[law])
            deficits[law] = falls @ masses[law, members] / totals[law]
        lengths, deficits = (self._pooled(own, totals, size) for own in (lengths, deficits))
        # For a large κ, the deficit is (n − 1)/2κ.
        floored = deficits < (n - 1) / (2 * self._most)
        kappas = np.where(floored, self._most, bessel.inverse_ratio(n, lengths, deficits))
        points = kappas[:, None] * directions
        return Laws(points, floored, self.log_pdf(points))


class SharedDirectionSteps(DirectionSteps):
    """The components of a run have one concentration."""

    def _pooled(self, values: Array, totals: Array, size: int) -> Array:
        means = np.average(values.reshape(-1, size), axis=1, weights=totals.reshape(-1, size))
        return means.repeat(size)
