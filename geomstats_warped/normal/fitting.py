"""Fits of normals that repair singular covariances."""

import functools
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geomstats_warped._base import batching
from geomstats_warped._base.arguments import as_finite, as_real, check
from geomstats_warped._base.autodiff import differentiable, methods_in_any_framework
from geomstats_warped._base.family import IDENTICAL, Family, require_spread
from geomstats_warped.numerics.failures import RowError, require
from geomstats_warped.numerics.matrices import linalg
from geomstats_warped.numerics.matrices.realification import lift, to_pairs
from geomstats_warped.numerics.normal import moments
from geomstats_warped.numerics.rows import Array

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


@methods_in_any_framework
class ShrinkableFamily(Family):
    """Normals whose fit offers shrinkage."""

    sample_dim: int
    #: Where a point holds its variances.
    _variances: slice
    #: The variables whose means are fitted. A point starts with those means.
    _free = slice(None)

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

        Notes
        -----
        The fit has derivatives by `samples` and `weights`. It jumps when a constant variable
        starts to vary, so there they hold along the moves that keep it constant.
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

    def _covariances(self, points: Array) -> Array:
        """Return a view of the matrices of points that hold full ones."""
        n = self.sample_dim
        return points[:, -n * n :].reshape(-1, n, n)

    @abstractmethod
    def _match(self, mean: Array, cov: Array) -> Array:
        """Return the points under which samples with these moments are most likely."""

    def _estimate(self, samples: Array, weights: Array, shrinkage: float | str) -> Array:
        """Return points that may be singular."""
        points = self._match(*moments.moments(samples, weights))
        if shrinkage:
            cov, variances = self._covariances(points), points[:, self._variances].copy()
            if isinstance(shrinkage, str):
                cov *= 1 - moments.intensity(cov, weights)[:, None, None]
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

    def _fit_pullback(
        self,
        samples: Array,
        weights: Array,
        points: Array,
        covectors: Array,
        shrinkage: float | str = 0.0,
    ) -> tuple[Array, Array]:
        n, free, means = self.sample_dim, self._free, self._means(points)
        # Where the means are complex, samples and covectors hold each number as two.
        samples, covectors = (
            np.ascontiguousarray(a).view(means.dtype) for a in (samples, covectors)
        )
        offsets, by_mean = samples - means[:, None], np.zeros((len(points), n), means.dtype)
        # Far from the origin, a fitted mean is rounded by much more than the offsets are.
        offsets[:, :, free] -= (weights[:, None] @ offsets)[:, :, free]
        by_mean[:, free], by_cov = np.hsplit(covectors, [len(range(n)[free])])
        direct: Array | float = 0.0
        if by_cov.shape[1] == n * n:
            by_cov = linalg.sym(by_cov.reshape(-1, n, n))
            by_cov, direct = moments.shrinkage_pullback(offsets, weights, by_cov, shrinkage)
        if np.iscomplexobj(means):
            offsets, by_mean, by_cov = to_pairs(offsets), to_pairs(by_mean), lift(by_cov)
        by_samples, by_weights = moments.pullback(offsets, weights, by_mean, by_cov)
        return by_samples, by_weights + direct

    def _draft(self, samples: Any, weights: Any, shrinkage: float | str) -> Array:
        """Fit sets of samples, each on its own. With shrinkage, `_fill` must follow."""

        def unshrunk(samples: Array, weights: Array) -> Array:
            try:
                return self._fit(samples, weights)
            except RowError as error:
                cause = f'{error.cause}, or pass shrinkage="auto"'
                raise RowError(error.row, cause, error.kind) from None

        shrunk = functools.partial(self._estimate, shrinkage=shrinkage)
        pull = functools.partial(self._fit_pullback, shrinkage=shrinkage)
        return self._fit_sets(shrunk if shrinkage else unshrunk, pull, samples, weights)

    def _scales(self, drafts: Array) -> Array:
        """Return the default scales of the variables, from rows of `_draft`."""
        means = self._means(drafts)
        scales, level = moments.pooled_scales(means, drafts[:, self._variances]), np.abs(means[0])
        require(np.array([scales.any()]), IDENTICAL)
        return np.where(scales > 0, scales, np.where(level**2 > 0, level, 1.0))

    def _scales_pullback(self, drafts: Array, by_squares: Array) -> Array:
        """Return the derivative of ``by_squares · _scales²`` by the rows of `_draft`."""
        means, gradient = self._means(drafts), np.zeros(drafts.shape)
        is_pooled = moments.pooled_scales(means, drafts[:, self._variances]) > 0
        offsets, share = means - means[0], by_squares / len(drafts)
        by_means = 2 * share * np.where(is_pooled, offsets - offsets.mean(axis=0), means)
        by_free = np.ascontiguousarray(by_means[:, self._free]).view(float)
        gradient[:, : by_free.shape[1]], gradient[:, self._variances] = by_free, share * is_pooled
        return gradient

    def _fill(self, drafts: Array, shrinkage: float | str, scales: Any, name: str) -> Array:
        """Give constant variables a variance, in place unless traced, and return valid points."""
        if not shrinkage:
            return drafts
        share = AUTO_SHARE if isinstance(shrinkage, str) else shrinkage

        def forward(drafts: Array) -> Array:
            rows = drafts.reshape(-1, *self.shape)
            variances = rows[:, self._variances]
            has_constants = not variances.all()
            if has_constants:
                with batching.blame(name, drafts.shape[:-1]):
                    own = self._scales(rows) if scales is None else scales
                    np.copyto(variances, share * own**2, where=variances == 0)
            if has_constants or share < SAFE_SHRINKAGE:
                batching.validate([batching.points(self._geometry, drafts, name)])
            return drafts

        def backward(cotangent: Array, _: None, drafts: Array) -> list[Array]:
            rows = drafts.reshape(-1, *self.shape)
            constant = rows[:, self._variances] == 0
            if not constant.any():
                return [cotangent]
            gradient = cotangent.reshape(rows.shape).astype(float)
            by_variances = gradient[:, self._variances]
            by_squares = share * by_variances.sum(axis=0, where=constant)
            by_variances[constant] = 0.0
            if scales is None:
                gradient += self._scales_pullback(rows, by_squares)
            return [gradient.reshape(drafts.shape)]

        return differentiable(
            forward, backward, drafts, keeping=lambda d: (forward(d.copy()), None)
        )
