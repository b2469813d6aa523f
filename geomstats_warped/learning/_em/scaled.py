"""The steps of EM for location-scale models, which climb instead of maximising."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from geomstats_warped.learning._em.steps import Laws, Steps, common_floor
from geomstats_warped.models.base import LocationScaleFamily
from geomstats_warped.numerics.arithmetic import TINY, ratio
from geomstats_warped.numerics.learners import karcher
from geomstats_warped.numerics.rows import Array, take

#: A sample with less of its weight than this in a component does not pull on it.
MIN_RESPONSIBILITY = 1e-3
#: The relative change of σ or of d² over which the log density is differenced.
DIFFERENCE = 1e-3
#: The longest step in log σ.
MAX_RESCALING = 1.5
#: A step that lowers the likelihood is tried again at these shares of its length.
STEP_SHARES = 1.0, 0.4, 0.1, 0.02
#: A mean log density that falls by this much has not fallen.
ROUNDING = 1e-9
#: Scales at which the width 1/β is tabulated, and scales that a start tries.
N_WIDTHS, N_TRIED = 256, 24
#: The most negative curvature of any base space.
LEAST_CURVATURE = -1.0


class ScaledSteps(Steps):
    """Each step moves σ by Newton's method, and the location as in reweighted least squares."""

    space: LocationScaleFamily
    is_partial = True

    def _prepare(self) -> None:
        super()._prepare()
        # A model's σ need not be a length, but 1/β is one.
        low, high = self.space.scale_bounds
        sigma = np.geomspace(low * (1 + 2 * DIFFERENCE), high / (1 + 2 * DIFFERENCE), N_WIDTHS)
        widths = -np.log(self.space._geometry.profile.scales(sigma)[1][:, -1])
        floor, extent = common_floor(self.sketch), np.ptp(self.sketch, axis=0).sum()
        wanted = np.linspace(np.log(floor), np.log(floor + extent), N_TRIED)
        order = widths.argsort()
        self._tried = np.exp(np.interp(wanted, widths[order], np.log(sigma[order])))
        self._tried_normalizers = self.space._log_normalizer(self._tried)
        self._least, widest = self._tried[0], sigma[order[-1]]
        self._range = sorted([self._least, widest])

    def _fitness(self, average: csr_array, owners: Array, squares: Array, sigma: Array) -> Array:
        """Return the mean log density of each law, from the squared distances of its members."""
        kernel = self.space._log_kernel(squares, sigma[owners])
        return np.fmax(average @ kernel - self.space._log_normalizer(sigma), -np.inf)

    def _rescaling(self, fitness: Callable[[Array], Array], sigma: Array) -> tuple[Array, Array]:
        """Return the fitness at σ, and Newton's step for it in log σ."""
        here, narrower, wider = (fitness(sigma * np.exp(k * DIFFERENCE)) for k in (0, -1, 1))
        bend = np.maximum(2 * here - narrower - wider, TINY)
        step = np.nan_to_num(DIFFERENCE * (wider - narrower) / (2 * bend))
        return here, np.clip(step, -MAX_RESCALING, MAX_RESCALING)

    def _centers(self, members: csr_array) -> Array:
        """Return the means of the sketches, as points. Outliers pull less than on a centroid."""
        base, means = self.space._support, members @ self.sketch
        if not base.is_hadamard:
            return base.project(means)
        origin = base.prepare(self._center.repeat(len(means), axis=0))
        return base.exp(origin, base.unwhiten(origin, means))

    def _first_scales(self, average: csr_array, owners: Array, squares: Array) -> Array:
        """Return the best of a few scales, improved by a step of Newton's method."""
        kernels = self.space._log_kernel(squares[:, None], self._tried)
        table = np.fmax(average @ kernels - self._tried_normalizers, -np.inf)
        sigma = self._tried[table.argmax(axis=1)]
        fitness = partial(self._fitness, average, owners, squares)
        here, rescaling = self._rescaling(fitness, sigma)
        trial = np.clip(sigma * np.exp(rescaling), *self._range)
        return np.where(fitness(trial) > here, trial, sigma)

    def maximize(self, masses: Array, points: Array | None, size: int) -> Laws:
        base, count = self.space._support, len(masses)
        pulling = masses >= np.minimum(MIN_RESPONSIBILITY * self.shares, masses.max(1)[:, None])
        members = csr_array(pulling * masses / (pulling * masses).sum(axis=1, keepdims=True))
        location = base.prepare(self._centers(members) if points is None else points[:, :-1])
        pulls = karcher.Pulls(base, self._state, members)
        average, owners, offsets, squares = pulls(location, np.arange(count))
        sigma = self._first_scales(average, owners, squares) if points is None else points[:, -1]
        here, rescaling = self._rescaling(partial(self._fitness, average, owners, squares), sigma)

        kernel, own = self.space._log_kernel, sigma[owners]
        fall = kernel(squares * (1 - DIFFERENCE), own) - kernel(squares, own)
        pull = ratio(fall, squares)
        move = ratio(average @ (pull[:, None] * offsets), (average @ np.abs(pull))[:, None])
        curvature = LEAST_CURVATURE * (base.constant_curvature not in (0, 1))
        move = np.nan_to_num(move) * karcher.compliance(squares, average, curvature)[:, None]

        points, table = np.empty((count, base.size + 1)), np.empty(masses.shape)
        left = np.arange(count)
        for share in (*STEP_SHARES, 0.0):
            moved = base.exp(take(location, left), share * move[left])
            scales = np.clip(sigma[left] * np.exp(share * rescaling[left]), *self._range)
            points[left] = np.column_stack([moved, scales])
            table[left] = self.log_pdf(points[left])
            fitness = average @ table[owners, members.indices]
            left = left[~(fitness[left] >= here[left] - ROUNDING)]
            if not left.size:
                break
        return Laws(points, points[:, -1] == self._least, table)
