"""The normaliser and the Fisher information of radial laws, by adaptive quadrature.

Gauss–Legendre panels cover the frame of each mode, and are halved until every
integrand is a polynomial on them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from geomstats_warped.numerics.radial.mass import CROWDED, DISCONTINUOUS, USABLE, Frames, Mass
from geomstats_warped.numerics.rows import Array, least_per_group, take
from geomstats_warped.numerics.rules import legendre

#: Nodes of a panel, and panels over the mass of a mode at the start.
NODES, FIRST_PANELS = 16, 12
#: After so many halvings, the nodes of a panel are a few roundings apart.
MAX_HALVINGS = 42
#: A panel is done when its last Legendre coefficients are this share of the integral.
MAX_TAIL = 1e-11
#: A log density larger than this has rounding that no halving removes, in proportion.
LARGE_LOG = 100.0
#: A law that needs more panels at once than this, for each mode, is too rough to integrate.
MAX_PANELS = 48
#: On a mode this narrow in y, rounding the radius moves the density by more than `MAX_TAIL`.
#: It may have this many times the panels, which average that out; but only in flat space,
#: where one law mostly stands for all.
THIN, THIN_EFFORT = 1e-5, 4
#: The derivative of a continuous density integrates to 0, within this multiple of the tolerance.
MAX_IMBALANCE = 1e3

#: The integrands that panels must resolve. One more, the density's derivative, is only a check.
N_MOMENTS = 4

#: More reasons why a law cannot be used.
ROUGH, SINGULAR_CORE = CROWDED + 1, CROWDED + 2


def _panel_rule() -> tuple[Array, Array]:
    """Return nodes on [0, 1], and the matrix that gives an integral and then its errors.

    The ends are nodes of no weight. A kink between an end and the next node shows
    only in how the polynomial misses the value at that end.
    """
    rule = legendre.rule(NODES)
    inverse = np.linalg.inv(legvander(2 * rule.nodes - 1, NODES - 1))
    misses = np.pad(legvander(np.array([-1, 1]), NODES - 1) @ inverse, ((0, 0), (1, 1)))
    misses[[0, 1], [0, -1]] = -1
    summary = np.vstack([np.pad(rule.summary, ((0, 0), (1, 1))), rule.nodes[0] * misses])
    return np.r_[0, rule.nodes, 1], summary


PANEL_NODES, _SUMMARY = _panel_rule()


class Panels(NamedTuple):
    """Intervals of t, with the row of their frame."""

    frame: Array
    left: Array
    width: Array


class Cover(NamedTuple):
    """Panels that resolve laws, in order of law and radius, with y and the density at nodes."""

    frames: Frames
    panels: Panels
    y: Array
    density: Array


class Integrals(NamedTuple):
    """For each law: log ∫ exp f, per unit solid angle, Var ∂f/∂σ, and E (∂f/∂r)².

    They are NaN if there is a `fault`; `trouble` is the radius of a rough spot.
    """

    log_mass: Array
    scale_information: Array
    location_information: Array
    fault: Array
    trouble: Array


#: Takes r, σ, the position of the one by which to differentiate f, and the relative distance
#: within which f may vary.
Slope = Callable[[Array, Array, int, Array], Array]
#: Takes frames, t, y and densities, and returns integrands of shape (count, panels, nodes).
_Integrands = Callable[[Frames, Array, Array, Array], Array]


def first_panels(frames: Frames) -> Panels:
    """Return the panels from which halving starts."""
    edges = np.linspace(frames.first, frames.last, FIRST_PANELS + 1, axis=1)
    edges = np.column_stack([frames.innermost, edges])
    frame, place = np.nonzero(np.diff(edges) > 0)
    return Panels(frame, edges[frame, place], np.diff(edges)[frame, place])


def _tolerance(frames: Frames, count: int) -> Array:
    tolerance = np.full(count, MAX_TAIL)
    tolerance[frames.law] *= np.maximum(1, np.abs(frames.peak) / LARGE_LOG)
    return tolerance


class _Refined(NamedTuple):
    """For each law: integrals, those of the absolute values, and the y of a failure, or NaN."""

    cover: Cover
    totals: Array
    sizes: Array
    trouble: Array


def halve(
    evaluate: Callable[[Array, Array], tuple[Array, Array, Array]],
    panels: Panels,
    laws: Array,
    tolerance: Array,
    floor: Array | float = 0.0,
    effort: Array | None = None,
) -> tuple[list[Any], Array, Array, Array]:
    """Halve panels until they resolve integrands; return them, and the rest of `_Refined`.

    `evaluate` takes frames and nodes t, and returns y, the density and the integrands.
    `laws` has the law of each frame, and each law a `tolerance` and an absolute `floor`.
    `effort` multiplies the panels that each frame may have.
    """
    kept, count = [], len(tolerance)
    budget = MAX_PANELS * np.bincount(laws, effort, count)
    trouble, totals, sizes = np.full(count, np.nan), np.zeros(1), np.zeros(1)
    for halving in range(MAX_HALVINGS + 1):
        law, width = laws[panels.frame], panels.width[:, None]
        y, density, values = evaluate(panels.frame, panels.left[:, None] + width * PANEL_NODES)
        values = values * width
        sums, absolute = values @ _SUMMARY.T, np.abs(values) @ _SUMMARY[0]

        def by_law(parts: Array, law: Array = law) -> Array:
            return np.array([np.bincount(law, part, count) for part in parts])

        allowed = tolerance * (sizes + by_law(np.where(np.isfinite(absolute), absolute, 0.0)))
        errors = np.abs(sums[:, :, 1:]).sum(axis=2)
        done = (errors <= (allowed + floor)[:, law])[:N_MOMENTS].all(axis=0)
        totals = totals + by_law(np.where(done, sums[:, :, 0], 0.0))
        sizes = sizes + by_law(np.where(done, absolute, 0.0))
        kept.append(take((*panels, y, density), done))

        n_rough = np.bincount(law, ~done, count)
        hopeless = ~done & (n_rough > budget * (halving < MAX_HALVINGS))[law]
        trouble[law[hopeless]] = y[hopeless, NODES // 2]
        frame, left, width = take(panels, ~done & ~hopeless)
        if not frame.size:
            break
        panels = Panels(np.tile(frame, 2), np.r_[left, left + width / 2], np.tile(width / 2, 2))
    return kept, totals, sizes, trouble


def _refine(mass: Mass, frames: Frames, count: int, integrands: _Integrands) -> _Refined:
    """Resolve the integrands of `count` laws."""

    def evaluate(frame: Array, t: Array) -> tuple[Array, Array, Array]:
        own = take(frames, frame)
        y, density = mass.density(own, t)
        return y, density, integrands(own, t, y, density)

    tolerance = _tolerance(frames, count)
    effort = np.where((frames.width < THIN) & (mass.curvature == 0), THIN_EFFORT, 1)
    kept, *sums = halve(evaluate, first_panels(frames), frames.law, tolerance, effort=effort)
    frame, left, width, y, density = map(np.concatenate, zip(*kept, strict=True))
    resolved = take((Panels(frame, left, width), y, density), np.lexsort((left, frame)))
    return _Refined(Cover(frames, *resolved), *sums)


def cover(mass: Mass, sigma: Array) -> tuple[Cover, Array]:
    """Return panels that resolve the densities alone, and which laws they cover."""
    frames, faults = mass.frames(sigma)
    found, _, _, trouble = _refine(mass, frames, len(sigma), lambda *nodes: nodes[-1][None])
    return found, (faults == USABLE) & np.isnan(trouble)


def integrate(mass: Mass, slope: Slope, sigma: Array) -> tuple[Integrals, Cover]:
    """Return the integrals of a law for each σ, and the panels that gave them."""
    (frames, fault), count = mass.frames(sigma), len(sigma)
    # A variance keeps its digits if the score is measured from a typical value.
    center, peak = np.zeros((2, count))
    at_modes = slope(mass.radius(frames.mode), frames.sigma, 1, frames.width)
    masses = mass.density(frames, np.zeros((len(at_modes), 1)))[1][:, 0]
    main = least_per_group(-masses, frames.law)
    center[frames.law[main]], peak[frames.law] = np.nan_to_num(at_modes[main]), frames.peak

    def integrands(own: Frames, t: Array, y: Array, density: Array) -> Array:
        by_r, by_sigma = np.zeros((2, *y.shape))
        rows, _ = live = np.nonzero(density)
        r, detail = mass.radii(own, t)[live], own.width[rows] * np.cosh(t[live])
        by_r[live] = slope(r, own.sigma[rows], 0, detail)
        by_sigma[live] = slope(r, own.sigma[rows], 1, detail) - center[own.law[rows]]
        change = np.where(density > 0, density * mass.log_mass_slope(y, by_r), 0.0)
        first = density * by_sigma
        return np.array([density, first, first * by_sigma, density * by_r * by_r, change])

    found, (total, *moments), sizes, trouble = _refine(mass, frames, count, integrands)
    mean, square, location, imbalance = moments / total

    # At the least radius, the information for each unit of y must have died out.
    inner = take(frames, np.unique(frames.law, return_index=True)[1])
    rate, t = np.zeros(count), inner.innermost[:, None]
    rate[inner.law] = (integrands(inner, t, *mass.density(inner, t))[3] / np.cosh(t))[
        :, 0
    ] / inner.width
    tolerance = _tolerance(frames, count)
    fault = np.select(
        [
            fault != USABLE,
            rate > tolerance * location * total,
            np.isfinite(trouble),
            ~(np.abs(imbalance) <= MAX_IMBALANCE * tolerance * sizes[-1] / total),
        ],
        [fault, SINGULAR_CORE, ROUGH, DISCONTINUOUS],
        USABLE,
    )
    log_mass, scale, location = np.where(
        fault == USABLE, [peak + np.log(total), square - mean**2, location], np.nan
    )
    return Integrals(log_mass, scale, location, fault, mass.radius(trouble)), found


def quantiles(found: Cover, levels: Array) -> Array:
    """Return rough quantiles of y, a row for each covered law; level 1 is the last mass."""
    law = found.frames.law[found.panels.frame]
    heights = (found.density[:, 1:] + found.density[:, :-1]) / 2
    areas = heights * np.diff(PANEL_NODES) * found.panels.width[:, None]
    rows = []
    for own in np.split(np.arange(len(law)), np.flatnonzero(np.diff(law)) + 1):
        has_mass = areas[own] > 0
        below, y = areas[own][has_mass].cumsum(), found.y[own, 1:][has_mass]
        last = found.y[own][found.density[own] > 0].max()
        rows.append(np.minimum(np.interp(levels, below / below[-1], y), last))
    return np.array(rows)
