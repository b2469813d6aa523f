"""Fits of normals that repair singular covariances."""

import functools
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_finite, as_real, check
from geomstats_warped._base.family import IDENTICAL, Family, require_spread
from geomstats_warped.numerics.normal import moments
from geomstats_warped.numerics.rows import Array, RowError, require

#: Under "auto", a constant variable gets this share of its squared scale. It is the same for
#: all sets, so that a variable that never moves adds nothing to their distances.
AUTO_SHARE = 0.01
#: A correlation matrix that is shrunk this much is far from singular, up to 10,000 variables.
SAFE_SHRINKAGE = 1e-6


def as_shrinkage(value: Any) -> float | str:
    """Return "auto", or a number from 0 to 1."""
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f'shrinkage must be "auto" or a number from 0 to 1; got {value!r}.')
        return value
    return as_real(value, "shrinkage", 0, 1)


class ShrinkableFamily(Family):
    """Normals whose fit offers shrinkage."""

    sample_dim: int
    #: Where a point holds its variances.
    _variances: slice

    def maximum_likelihood_fit(
        self,
        samples: ArrayLike,
        weights: Any = None,
        shrinkage: float | str = 0.0,
        *,
        scales: Any = None,
    ) -> Array:
        """Return the mean and covariance of each set of samples, as a point.

        Parameters
        ----------
        samples : array-like, shape=[..., n_samples, n]
        weights : array-like, shape=[..., n_samples], optional
            Non-negative; only their ratios matter. A sample of weight 0 may be invalid.
        shrinkage : float from 0 to 1, or "auto"
            Correlations are multiplied by ``1 - shrinkage``, which makes a singular
            covariance valid whatever the units. "auto" chooses it for each set, from
            its correlations and its number of samples. A variable that is constant in
            a set gets the variance ``shrinkage * scale**2``; under "auto",
            ``0.01 * scale**2``.
        scales : array-like, shape=[n], optional
            A positive scale for each variable. By default it is the standard deviation
            over all sets of this call, so a set with a constant variable depends on the
            others. For a variable that never moves it is the absolute value, or 1 for 0.

        Returns
        -------
        point : array, shape=[..., size]
        """
        shrinkage = as_shrinkage(shrinkage)
        if scales is not None:
            scales = as_finite(scales, "scales")
            if scales.shape != self.support_shape:
                raise ValueError(
                    f"scales must have shape {self.support_shape}; got {scales.shape}."
                )
            check(scales > 0, "scales", "must be positive")
        return self._fill(self._draft(samples, weights, shrinkage), shrinkage, scales, "samples")

    def _means(self, points: Array) -> Array:
        return points[:, : self.sample_dim]

    @abstractmethod
    def _match(self, mean: Array, cov: Array) -> Array:
        """Return the points under which samples with these moments are most likely."""

    def _estimate(self, samples: Array, weights: Array, shrinkage: float | str) -> Array:
        """Return points that may be singular."""
        points, n = self._match(*moments.moments(samples, weights)), self.sample_dim
        if shrinkage:
            cov, variances = points[:, -n * n :], points[:, self._variances].copy()
            if isinstance(shrinkage, str):
                cov *= 1 - moments.intensity(cov.reshape(-1, n, n), weights)[:, None]
            else:
                cov *= 1 - shrinkage
            points[:, self._variances] = variances
        return points

    def _fit(self, samples: Array, weights: Array) -> Array:
        points = self._estimate(samples, weights, 0.0)
        variances = points[:, self._variances]
        if not variances.all() and not variances.any(axis=1).all():
            require_spread(samples, weights)
        self._geometry.prepare(points)
        return points

    def _draft(self, samples: Any, weights: Any, shrinkage: float | str) -> Array:
        """Fit sets of samples, each on its own. With shrinkage, `_fill` must follow."""

        def unshrunk(samples: Array, weights: Array) -> Array:
            try:
                return self._fit(samples, weights)
            except RowError as error:
                cause = f'{error.cause}, or pass shrinkage="auto"'
                raise RowError(error.row, cause, error.kind) from None

        shrunk = functools.partial(self._estimate, shrinkage=shrinkage)
        return self._fit_sets(
            shrunk if shrinkage else unshrunk, self._fit_pullback, samples, weights
        )

    def _scales(self, drafts: Array) -> Array:
        """Return the default scales of the variables, from rows of `_draft`."""
        means = self._means(drafts)
        scales = moments.pooled_scales(means, drafts[:, self._variances])
        require(np.array([scales.any()]), IDENTICAL)
        return np.where(scales > 0, scales, np.where(means[0] ** 2 > 0, np.abs(means[0]), 1.0))

    def _fill(self, drafts: Array, shrinkage: float | str, scales: Any, name: str) -> Array:
        """Give constant variables a variance, in place, and return valid points."""
        if not shrinkage:
            return drafts
        rows = drafts.reshape(-1, *self.shape)
        share = AUTO_SHARE if isinstance(shrinkage, str) else shrinkage
        variances = rows[:, self._variances]
        has_constants = not variances.all()
        if has_constants:
            with batching.blame(name, drafts.shape[:-1]):
                scales = self._scales(rows) if scales is None else scales
                np.copyto(variances, share * scales**2, where=variances == 0)
        if has_constants or share < SAFE_SHRINKAGE:
            batching.validate([batching.points(self._geometry, drafts, name)])
        return drafts
