"""The steps of EM for normals, each as one product with the monomials of the samples."""

from typing import Any

import numpy as np

from geomstats_warped._base.items import from_rows
from geomstats_warped.learning._em.steps import Laws, Steps, common_floor, median, width_floor
from geomstats_warped.models.base import LocationScaleFamily
from geomstats_warped.normal.submanifolds import (
    DiagonalNormalDistributions,
    FixedCovarianceNormalDistributions,
    NormalSubmanifold,
)
from geomstats_warped.numerics.arithmetic import dot, ratio
from geomstats_warped.numerics.learners.mixture.components import precisions, spread
from geomstats_warped.numerics.matrices import covariance, linalg
from geomstats_warped.numerics.matrices.realification import lift, to_pairs
from geomstats_warped.numerics.normal import density
from geomstats_warped.numerics.rows import Array

#: Monomials are kept up to this many numbers; past it, each component is worked out alone.
MAX_MONOMIALS = 2**25
#: A component is worked out alone too if its monomials cancel by more than these factors,
#: which leave seven digits for one on the floor, and ten for any other.
MAX_CANCELLATION = 1e9, 1e6
#: The floor includes this share of each variance, so that float64 can factor the result.
MIN_UNEXPLAINED = 1e-10
#: Numbers in a block of samples, when a component is worked out alone.
BLOCK_NUMBERS = 2**16


class NormalSteps(Steps):
    """Covariances are matrices, or for diagonal and isotropic normals their diagonals."""

    space: Any

    def _prepare(self) -> None:
        space, x = self.space, self.samples
        n, self._is_isotropic = x.shape[1], isinstance(space, LocationScaleFamily)
        self._is_diagonal = self._is_isotropic or isinstance(space, DiagonalNormalDistributions)
        self._center = median(x)
        offsets = np.subtract(x.T, self._center[:, None], order="C")
        if self._is_isotropic:
            self.sketch, floor = offsets.T, np.full(n, common_floor(x))
        else:
            # These models do not depend on the units, so neither may their starts.
            self.sketch, floor = ratio(offsets.T, np.sqrt(offsets**2 @ self.shares)), width_floor(x)
        self._floor = floor**2
        self._pairs = (np.arange(n),) * 2 if self._is_diagonal else np.triu_indices(n)
        self._monomials = None
        if (1 + n + len(self._pairs[0])) * len(x) <= MAX_MONOMIALS:
            rows = range(n)
            squares = (
                [offsets**2] if self._is_diagonal else [offsets[i] * offsets[i:] for i in rows]
            )
            self._monomials = np.vstack([np.ones(len(x)), offsets, *squares])

    def _variances(self, covs: Array) -> Array:
        return covs if self._is_diagonal else linalg.diagonal(covs)

    def _moments(self, masses: Array) -> tuple[Array, Array]:
        """Return means and covariances from one product; NaN without monomials."""
        n = len(self._center)
        covs = np.full((len(masses), n) if self._is_diagonal else (len(masses), n, n), np.nan)
        if self._monomials is None:
            return np.full((len(masses), n), np.nan), covs
        sums = masses @ self._monomials.T
        means, squares = np.hsplit(sums[:, 1:] / sums[:, :1], [n])
        if self._is_diagonal:
            covs = squares
        else:
            first, second = self._pairs
            covs[:, first, second] = covs[:, second, first] = squares
        return self._center + means, covs - spread(means, covs)

    def _own_moments(self, masses: Array) -> tuple[Array, Array]:
        """Return one mean and covariance, from the offsets of the samples that have mass."""
        members = np.flatnonzero(masses)
        weights = masses[members] / masses.sum()
        (mean,), (offsets,) = density.center(self.samples[members][None], weights[None])
        offsets *= np.sqrt(weights)[:, None]
        return mean, dot(offsets.T, offsets.T) if self._is_diagonal else offsets.T @ offsets

    def _constrained(self, means: Array, covs: Array) -> tuple[Array, Array]:
        """Return the laws of the model that are most likely under these moments."""
        space, n = self.space, means.shape[1]
        if self._is_isotropic:
            return means, covs.mean(axis=1, keepdims=True).repeat(n, axis=1)
        if isinstance(space, FixedCovarianceNormalDistributions):
            return means, np.tile(space.cov, (len(means), 1, 1))
        if isinstance(space, NormalSubmanifold):
            is_free = np.isin(np.arange(n), space._positions)
            allowed = np.where(is_free, means, space._fixed if len(space._fixed) else 0.0)
            return allowed, covs + spread(means - allowed, covs)
        return means, covs

    def _whitening(self, covs: Array) -> tuple[Array, Array]:
        """Return inverse roots, and the diagonals of the precisions; NaN where singular."""
        if self._is_diagonal:
            return covs**-0.5, np.where(covs > 0, 1 / covs, np.nan)
        factored, valid = covariance.try_factor(covs)
        inverse = factored.inverse
        return inverse, np.where(valid[:, None], dot(inverse.mT, inverse.mT), np.nan)

    def _floored(self, covs: Array) -> tuple[Array, Array, Array]:
        """Return covariances with the floor added, which ones need it, and rough precisions."""
        floor = self._floor + MIN_UNEXPLAINED * self._variances(covs)
        raised = covs + (floor if self._is_diagonal else floor[:, None] * np.eye(len(floor.T)))
        precision = self._whitening(raised)[1]
        # The floor is needed if it may be half of the variance in some direction.
        return raised, ~(dot(precision, floor) < 0.5), precision

    def maximize(self, masses: Array, points: Array | None, size: int) -> Laws:
        moments = self._moments(masses)
        means, covs = self._constrained(*moments)
        raised, floored, precision = self._floored(covs)
        reach = (means - self._center) ** 2 + np.abs(self._variances(covs))
        is_alone = ~(dot(precision, reach) < np.where(floored, *MAX_CANCELLATION))
        if is_alone.any():
            for row in np.flatnonzero(is_alone):
                moments[0][row], moments[1][row] = self._own_moments(masses[row])
            means, covs = self._constrained(*moments)
            raised, floored, _ = self._floored(covs)
        floored &= not isinstance(self.space, FixedCovarianceNormalDistributions)
        covs[floored] = raised[floored]
        table = self._table(means, self._whitening(covs)[0], is_alone)
        return Laws(self._points(means, covs), floored, table)

    def _points(self, means: Array, covs: Array) -> Array:
        if self._is_isotropic:
            return np.hstack([means, np.sqrt(covs[:, :1])])
        if self._is_diagonal:
            return self.space._geometry.join(means, covs)
        whole = np.hstack([means, linalg.sym(covs).reshape(len(covs), -1)])
        return whole[:, getattr(self.space, "_positions", slice(None))]

    def _table(self, means: Array, inverse: Array, is_alone: Array) -> Array:
        """Return the log densities at the samples."""
        count, n = self.samples.shape
        if self._monomials is None:
            table = np.empty((len(means), count))
        else:
            offsets, (first, second) = means - self._center, self._pairs
            precision = precisions(inverse)
            pull = density.transform(precision, offsets[:, :, None])[:, :, 0]
            curve = precision if self._is_diagonal else precision[:, first, second]
            at_center = density.log_pdf(means, inverse, self._center[None])
            terms = at_center, pull, curve * np.where(first == second, -0.5, -1)
            table = np.column_stack(terms) @ self._monomials
        step = BLOCK_NUMBERS // n + 1
        for row in np.flatnonzero(is_alone):
            for start in range(0, count, step):
                block = slice(start, start + step)
                table[row, block] = density.log_pdf(
                    means[[row]], inverse[[row]], self.samples[block]
                )
        return table

    def log_pdf(self, points: Array) -> Array:
        return self.space.log_pdf(points, from_rows(self.samples, self.space.support_shape))


class CircularSteps(NormalSteps):
    """Complex normals, as real ones in the real and imaginary parts."""

    def _prepare(self) -> None:
        super()._prepare()
        self._floor = self._floor.reshape(-1, 2).max(axis=1).repeat(2)

    def _constrained(self, means: Array, covs: Array) -> tuple[Array, Array]:
        points = self.space._match(means, covs)
        return to_pairs(self.space._means(points)), lift(self.space._covariances(points)) / 2

    def _points(self, means: Array, covs: Array) -> Array:
        return self.space._match(means, linalg.sym(covs))
