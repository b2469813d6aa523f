"""Two derivatives of a log density f(r, σ) − log Z(σ), at the samples of a fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np

from geomstats_warped.numerics.arithmetic import EPS, TINY
from geomstats_warped.numerics.failures import require
from geomstats_warped.numerics.rows import Array, take
from geomstats_warped.numerics.rules import stencils
from geomstats_warped.numerics.rules.derivatives import UserFunction
from geomstats_warped.numerics.rules.stencils import Estimate
from geomstats_warped.numerics.warped.warping import Chart

#: A fit cannot tell a sample within this multiple of 1/β from its centre.
CENTER = 1e-8
#: Within this multiple of 1/β autograd's slope may cancel, so it is checked against the values.
CORE = 1e-3
#: A sample's weight times the error of f″ may be this share of β² + |f″|, which is about the error
#: of the fit's derivative. A centre is smooth if f″ and f′/r agree as well as that.
MAX_DOUBT = 1e-6


class Derivatives(NamedTuple):
    """A row for each sample. Primes are derivatives by r.

    A sample on a cusp at the centre has only the last three. One outside the support has none.
    """

    #: −f′/r, its derivative by r over r, and ∂f′/∂σ over r.
    attraction: Array
    stiffening: Array
    coupling: Array
    #: The first two derivatives of f − log Z by σ.
    score: Array
    score_slope: Array
    #: The steepness of the cusp on which the sample lies, or 0.
    cusp: Array


class Kernel(NamedTuple):
    """The function f, the `chart` of its σ, and the first two derivatives of log Z.

    Autograd's derivatives of f are checked against its values, unless it `is_traceable`.
    """

    function: Callable[[Any, Any], Any]
    chart: Chart
    normalizer_slopes: Callable[[Array], tuple[Array, Array]]
    is_traceable: bool = False

    def _on_line(self, t: Any, r: Array, sigma: Array, dr: Array, dsigma: Array) -> Any:
        """Return f along lines that pass (r, σ) at t = 1, and go on through the centre."""
        return self.function(anp.abs(r + (t - 1) * dr), sigma + (t - 1) * dsigma)

    def _along(self, is_core: Array, *lines: Array) -> Estimate:
        """Return the first two derivatives of `_on_line`."""
        function, t = UserFunction(self._on_line, "log_density"), np.ones(len(is_core))
        exact = np.array([function.traced(t, *lines, order=order) for order in (1, 2)])
        rows = np.flatnonzero(is_core | ~np.isfinite(exact).all(axis=0) | (not self.is_traceable))
        errors, doubtful = np.zeros(exact.shape), take(lines, rows)
        # A log density that is near 0 may have cancelled, and has the rounding of 1 at least.
        lift = np.copysign(1.0, function(t[rows], *doubtful))
        found = stencils.widening(
            lambda t, at: function(t, *take(doubtful, at)) + lift[at], t[rows], 0, 2
        )
        agrees = np.logical_and.accumulate(found.admits(exact[:, rows]))
        exact[:, rows], errors[:, rows] = np.where(agrees, exact[:, rows], found.value), found.error
        # Equal values are doubted for a coarse rounding. If no others fit, they are a plateau.
        errors[:, ~exact.any(axis=0)] *= EPS / stencils.COARSEST_ROUNDING
        return Estimate(exact, errors)

    def derivatives(self, r: Array, weights: Array, sigma: Array, beta: Array) -> Derivatives:
        """Differentiate at distances (sets, n), for laws with these σ and β."""
        count = r.shape[1]
        z_slope, z_bend = (own.repeat(count) for own in self.normalizer_slopes(sigma))
        r, sigma, beta = r.ravel(), sigma.repeat(count), beta.repeat(count)
        is_inside = UserFunction(self.function, "log_density")(r, sigma) > -np.inf
        apart, is_core, zero = np.maximum(r, CENTER / beta), r < CORE / beta, np.zeros(len(r))
        dr, dsigma = np.maximum(r, 1 / beta), self.chart.stretch(sigma)

        by_r = self._along(is_core, apart, sigma, dr, zero)
        by_sigma = self._along(is_core, r, sigma, zero, dsigma)
        diagonal = self._along(is_core, apart, sigma, dr, -dsigma)
        (slope, bend), (score, score_slope) = by_r.value, by_sigma.value
        mixed = (bend + score_slope - diagonal.value[1]) / (2 * dr * dsigma)
        # Near a smooth centre f′/r is lost in rounding, and f″ is its limit.
        is_limit = is_core & Estimate(slope, by_r.error[0]).admits(bend * apart / dr)
        attraction, bend = -np.where(is_limit, bend / dr, slope / apart) / dr, bend / dr**2
        allowed = MAX_DOUBT * (beta**2 + np.abs(bend))
        doubt = (by_r.error[1] + diagonal.error[1]) / dr**2
        is_cusp = (r < apart) & ~(doubt + np.abs(bend + attraction) <= allowed)

        is_smooth = is_inside & ~is_cusp
        found = Derivatives(
            np.where(is_smooth, attraction, 0.0),
            np.where(is_smooth, -(bend + attraction) / apart**2, 0.0),
            np.where(is_smooth, mixed / apart, 0.0),
            np.where(is_inside, score / dsigma - z_slope, 0.0),
            np.where(is_inside, score_slope / dsigma**2 - z_bend, 0.0),
            np.where(is_inside & is_cusp, np.maximum(np.abs(slope / dr), TINY), 0.0),
        )
        is_clear = is_cusp | (weights.ravel() * doubt <= allowed)
        is_known = np.isfinite(found).all(axis=0) & is_inside & is_clear
        require(
            (weights == 0) | is_known.reshape(weights.shape),
            "the fit has no derivative: a sample lies where the log density is not smooth, or "
            "where its values are too flat to tell; writing it with autograd.numpy may help",
        )
        return found
