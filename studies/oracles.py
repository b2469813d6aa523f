"""Distances from N(0, I) to N(mean, diag(std²)), by methods that leave nothing out."""

import heapq
import itertools

import mpmath as mp
import numpy as np

from geomstats_warped.numerics.normal.descent import descend


def every_cut(mean, logs):
    """Return the lengths from all 2ⁿ⁻¹ sets of cuts; `logs` = log std must be falling."""
    count, n = mean.shape
    cuts = np.array(list(itertools.product([0.0], *[[0.0, 1.0]] * (n - 1))))
    groups = np.tile(cuts.cumsum(axis=1), (count, 1))
    found = descend(*(np.repeat(x, len(cuts), axis=0) for x in (mean, logs)), groups, 60, False)[0]
    # A descent that stopped short is still the length of a path.
    ceiling = found.value + np.where(np.isfinite(found.error), found.error, 0.0)
    return np.sqrt(np.nan_to_num(ceiling, nan=np.inf)).reshape(count, -1)


def _objective(trace, det):
    """Return Σ 2 arcsinh² √λ over the roots of λ² − trace λ + det, real or not."""
    larger = (trace + mp.sqrt(trace**2 - 4 * det)) / 2
    roots = (larger, det / larger) if larger else ()
    return mp.re(sum(2 * mp.asinh(mp.sqrt(root)) ** 2 for root in roots))


def in_the_plane(mean, std, tolerance=1e-11):
    """Return the distance for n = 2, by branch and bound on the one entry k of K.

    f is a mixture of log(1 + c·trace + c²·det) over c > 0, for the trace and determinant of
    YYᵀ. So it is increasing and concave in these two. On an interval of k, put a line below
    each; then f is no less than at the ends of these lines.
    """
    with mp.workdps(90):
        (m1, m2), (s1, s2) = (map(mp.mpf, map(float, pair)) for pair in (mean, std))

        def squared_terms(k):
            """Return the entries of Y and its 2 × 2 minors, whose squares sum to trace and det."""
            a, b = (1 - s1**2 + m1**2 / 2) / (2 * s1), (m1 * m2 / 2 - k) / (2 * s2)
            c, d = (m1 * m2 / 2 + k) / (2 * s1), (1 - s2**2 + m2**2 / 2) / (2 * s2)
            u, v = m1 / mp.sqrt(2), m2 / mp.sqrt(2)
            return (a, b, c, d, u, v), (a * d - b * c, a * v - u * c, b * v - u * d)

        def line_below(left, middle, right):
            """Return the ends of a line below Σ g², from each quadratic g at three points."""
            level = slope = 0
            for low, g, high in zip(left, middle, right, strict=True):
                level += g * g + min(0, g * (low + high - 2 * g))
                slope += g * (high - low)
            return (level - slope, level + slope) if level >= abs(slope) else (0, 0)

        def visit(center, radius):
            """Return a lower bound on an interval, and the value at its centre."""
            samples = [squared_terms(center + side * radius) for side in (-1, 0, 1)]
            traces, dets = (line_below(*terms) for terms in zip(*samples, strict=True))
            value = _objective(*(mp.fdot(terms, terms) for terms in samples[1]))
            return min(map(_objective, traces, dets, strict=True)), value

        best = visit(0, 0)[1]
        # Further out, one entry of Y alone makes f larger than it is at k = 0.
        queue = [(0, mp.mpf(0), abs(m1 * m2) + 2 * min(s1, s2) * mp.sinh(mp.sqrt(best / 2)))]
        while queue[0][0] < best * (1 - tolerance):
            _, center, radius = heapq.heappop(queue)
            for half in (center - radius / 2, center + radius / 2):
                bound, value = visit(half, radius / 2)
                best = min(best, value)
                heapq.heappush(queue, (bound, half, radius / 2))
        return float(mp.sqrt(best))
