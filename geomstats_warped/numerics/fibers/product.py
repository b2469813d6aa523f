"""Products of geometries."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import autograd.numpy as anp
import numpy as np

from geomstats_warped.numerics.geometry import Geometry, Pull, State
from geomstats_warped.numerics.rows import Array


def _slices(widths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]


def _side_by_side(pairs: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    firsts, seconds = zip(*pairs, strict=True)
    return np.hstack(firsts), np.hstack(seconds)


class Product(Geometry):
    """Points are those of the factors, side by side.

    With `split`, the parts of the factors stay apart; otherwise there is one.
    """

    def __init__(self, factors: Sequence[Geometry], split: bool = False):
        self.factors, self._split = tuple(factors), split
        self.size, self.dim = sum(f.size for f in factors), sum(f.dim for f in factors)
        self.n_parts = sum(f.n_parts for f in factors) if split else 1
        self.is_hadamard = all(f.is_hadamard for f in factors)
        self.is_costly = any(f.is_costly for f in factors)
        self.is_open = all(f.is_open for f in factors)
        self._columns = _slices([f.size for f in factors])

    @property
    def footprint(self) -> int:
        return sum(f.footprint for f in self.factors)

    @property
    def transport_footprint(self) -> int:
        return sum(f.transport_footprint for f in self.factors)

    @property
    def typical_curvature(self) -> float:
        return min(f.typical_curvature for f in self.factors)

    @property
    def independent_factors(self) -> tuple[Geometry, ...]:
        return tuple(own for f in self.factors for own in f.independent_factors)

    def _each(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method of every factor on its share of the states and the rows."""

        def share(argument: Any, index: int) -> Any:
            if isinstance(argument, tuple):
                return argument[index]
            return argument[:, self._columns[index]] if np.ndim(argument) == 2 else argument

        return [
            getattr(factor, method)(*(share(argument, index) for argument in arguments))
            for index, factor in enumerate(self.factors)
        ]

    def prepare(self, points: Array) -> State:
        return tuple(self._each("prepare", points))

    def contains(self, points: Array, tolerance: float) -> Array:
        return np.all(self._each("contains", points, tolerance), axis=0)

    def project(self, points: Array) -> Array:
        return np.hstack(self._each("project", points))

    def random(self, count: int, bound: float) -> Array:
        return np.hstack(self._each("random", count, bound))

    def to_tangent(self, vectors: Array, points: Array) -> Array:
        return anp.concatenate(self._each("to_tangent", vectors, points), axis=1)

    def is_tangent(self, vectors: Array, points: Array, tolerance: float) -> Array:
        return np.all(self._each("is_tangent", vectors, points, tolerance), axis=0)

    def tangent(self, state: State, vectors: Array) -> Array:
        return np.hstack(self._each("tangent", state, vectors))

    def whiten(self, state: State, vectors: Array) -> Array:
        return np.hstack(self._each("whiten", state, vectors))

    def unwhiten(self, state: State, coordinates: Array) -> Array:
        shares = zip(self.factors, state, _slices([f.dim for f in self.factors]), strict=True)
        return np.hstack([f.unwhiten(own, coordinates[:, at]) for f, own, at in shares])

    def flat(self, state: State, vectors: Array) -> Array:
        return np.hstack(self._each("flat", state, vectors))

    def sharp(self, state: State, covectors: Array) -> Array:
        return np.hstack(self._each("sharp", state, covectors))

    def inner(self, state: State, left: Array, right: Array) -> Array:
        return np.sum(self._each("inner", state, left, right), axis=0)

    def connection(self, state: State, v: Array, w: Array) -> Array:
        return np.hstack(self._each("connection", state, v, w))

    def curvature(self, state: State, a: Array, b: Array, c: Array) -> Array:
        return np.hstack(self._each("curvature", state, a, b, c))

    def exp(self, state: State, velocity: Array) -> Array:
        return np.hstack(self._each("exp", state, velocity))

    def log(self, start: State, end: State) -> Array:
        return np.hstack(self._each("log", start, end))

    def squared_dist(self, start: State, end: State) -> Array:
        return np.sum(self._each("squared_dist", start, end), axis=0)

    def transport(self, state: State, velocity: Array, vectors: Array) -> Array:
        return np.hstack(self._each("transport", state, velocity, vectors))

    def exp_pullback(self, state: State, velocity: Array, covector: Array) -> tuple[Array, Array]:
        return _side_by_side(self._each("exp_pullback", state, velocity, covector))

    def log_pullback(self, start: State, end: State) -> tuple[Array, Pull]:
        velocities, pulls = zip(*self._each("log_pullback", start, end), strict=True)

        def pull(vectors: Array) -> tuple[Array, Array]:
            shares = zip(pulls, self._columns, strict=True)
            return _side_by_side([own(vectors[:, at]) for own, at in shares])

        return np.hstack(velocities), pull

    def dist_gradients(self, start: State, end: State) -> tuple[Array, Array, Array]:
        found = self._each("dist_gradients", start, end)
        return np.sum([own[0] for own in found], axis=0), *_side_by_side([own[1:] for own in found])

    def part_squared_dists(self, start: State, end: State) -> Array:
        if not self._split:
            return super().part_squared_dists(start, end)
        return np.hstack(self._each("part_squared_dists", start, end))

    def part_inner(self, state: State, left: Array, right: Array) -> Array:
        if not self._split:
            return super().part_inner(state, left, right)
        return np.hstack(self._each("part_inner", state, left, right))

    def scale_parts(self, state: State, vectors: Array, weights: Array) -> Array:
        if not self._split:
            return vectors * weights
        parts = _slices([f.n_parts for f in self.factors])
        shares = zip(self.factors, state, self._columns, parts, strict=True)
        return np.hstack(
            [f.scale_parts(own, vectors[:, at], weights[:, of]) for f, own, at, of in shares]
        )

    def centroid(self, points: Array, average: Any) -> Array:
        shares = zip(self.factors, self._columns, strict=True)
        return np.hstack([f.centroid(points[:, at], average) for f, at in shares])

    def sketch(self, state: State, center: State) -> Array:
        return np.hstack(self._each("sketch", state, center))


def product(factors: Sequence[Geometry], split: bool = False) -> Geometry:
    """Return the product, or the only factor."""
    return factors[0] if len(factors) == 1 else Product(factors, split)
