"""Distances of the built-in warped models, from Clairaut's integrals in mpmath.

The metric is dr² + Σ Q_q/u_q, over one or two fibres. A geodesic with momenta c_q has the
potential V = Σ c_q² u_q. It runs ∫ c_q u_q dr/√(1 − V) in fibre q, and when those runs are the
distances d_q its length is Σ c_q d_q + ∫ √(1 − V) dr. That sum is stationary in c, so momenta
that are right to float64 give it in full.

Heights s are signed so that every u_q rises with s. So a geodesic turns at most once, above both
ends. These models have no positive curvature, so any geodesic is the shortest.
"""

import functools
import itertools
import math

import mpmath as mp
import numpy as np
from scipy.optimize import brentq

from studies.references import normalizers

#: Second differences lose 24 digits, and 1 − V next to a turning point up to 20.
DIGITS = 60
NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
#: The edges of the panels, by their distance in s from the top, where 1 − V may vanish.
EDGES = 0, 1 / 64, 1 / 8, *range(1, 100, 2)


def _rule(metric, top, bottom):
    """Return the weight dr and the u_q at each node. Nodes are Gauss' in √(top − s)."""
    edges = [mp.sqrt(x) for x in (*(x for x in EDGES if x < top - bottom), top - bottom)]
    rule = []
    for low, high in itertools.pairwise(edges):
        for node, weight in zip(NODES.tolist(), WEIGHTS.tolist(), strict=True):
            root = (low + high + (high - low) * node) / 2
            rate, us = metric(top - root**2)
            rule.append((weight * (high - low) * root * rate, us))
    return rule


def _root(function):
    """Return the zero of a rising function, from a bracket that widens from 0."""
    function = functools.cache(function)
    near, far = 0.0, 1.0 if function(0.0) < 0 else -1.0
    while function(near) * function(far) > 0:
        near, far = far, 2 * far
    return brentq(function, near, far, xtol=1e-10)


def distance(metric, ends, dists):
    """Return the distance between two heights; `metric(s)` gives dr/ds and the list of u_q."""
    metric, (low, high) = functools.cache(metric), sorted(ends)
    moving = [q for q, dist in enumerate(dists) if dist]
    if not moving:
        return mp.fsum(dr for dr, _ in _rule(metric, high, low))

    def shoot(top, peak):
        """Return log(run/d) and the length, if V is `peak` at `top` and the runs go as the d_q."""
        rule, top_us = _rule(metric, top, low) + _rule(metric, top, high), metric(top)[1]

        def follow(tilt):
            squares = [mp.exp(q * tilt) if q in moving else 0 for q in range(len(dists))]
            scale = peak / mp.fdot(squares, top_us)
            squares = [scale * square for square in squares]
            speeds = [mp.sqrt(1 - mp.fdot(squares, us)) for _, us in rule]
            momenta = [mp.sqrt(square) for square in squares]
            times = [dr / speed for (dr, _), speed in zip(rule, speeds, strict=True)]
            runs = {q: momenta[q] * mp.fdot(times, (us[q] for _, us in rule)) for q in moving}
            length = mp.fdot(momenta, dists) + mp.fdot(speeds, (dr for dr, _ in rule))
            return [float(mp.log(runs[q] / dists[q])) for q in moving], length

        tilt = _root(lambda tilt: np.diff(follow(tilt)[0]).item()) if len(moving) == 2 else 0
        excesses, length = follow(tilt)
        return excesses[0], length

    # The geodesic that arrives level at the higher end parts those that turn from the rest.
    turns = low == high or shoot(high, 1)[0] < 0

    def trial(x):
        return shoot(high + mp.exp(x), 1) if turns else shoot(high, 1 / (1 + mp.exp(-x)))

    return trial(_root(lambda x: trial(x)[0]))[1]


@mp.workdps(DIGITS)
def vmf_row(row):
    """Return the distance between von Mises–Fisher laws, with s = −log η."""

    def metric(s):
        eta = mp.exp(-s)
        A, psi2 = normalizers.vmf_slopes(row["n"], eta)
        return eta * mp.sqrt(psi2), [1 / (eta * A)]

    ends = [-mp.log(row["eta1"]), -mp.log(row["eta2"])]
    if row["angle"] == math.pi:
        # Antipodes are joined through η = 0, which is within 1e-20 of s = 50.
        return {"dist": sum(distance(metric, [end, mp.mpf(50)], [0]) for end in ends)}
    return {"dist": distance(metric, ends, [row["angle"]])}


@mp.workdps(DIGITS)
def gaussian_row(row):
    """Return the distance between Riemannian Gaussians, with s = log σ.

    The metric has α² = ψ″/σ⁶ and β_q² = ψ_q′/(σ⁴ dim_q). In SPD(n), the flat fibre of the
    determinant takes σ² of ψ′.
    """
    size, is_spd = int(row["space"].strip("SPDH^()")), row["space"].startswith("SPD")
    psi = functools.partial(normalizers.spd if is_spd else normalizers.hyperbolic, size)

    def metric(s):
        sigma = mp.exp(s)
        _, psi1, psi2, _ = normalizers.derivatives(psi, sigma)
        parts = [(1, sigma**2), (math.comb(size + 1, 2) - 1, psi1 - sigma**2)]
        parts = parts if is_spd else [(size, psi1)]
        return mp.sqrt(psi2) / sigma**2, [dim * sigma**4 / part for dim, part in parts]

    ends = [mp.log(row["sigma1"]), mp.log(row["sigma2"])]
    return {"dist": distance(metric, ends, row["fibre_dists"])}
