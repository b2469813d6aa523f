"""How spaces and metrics are pickled and copied.

A pickle holds the arguments of this package's constructor, and whatever else was set
on the object. What the constructor derives is derived again when first needed. That
cannot happen while loading: a space and its metric refer to each other, so one of
them is loaded while the other is still empty.
"""

import copy
import functools
import inspect
import numbers
import threading
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hpd_matrices import HPDMatrices
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.manifold import Manifold
from geomstats.geometry.nfold_manifold import NFoldManifold
from geomstats.geometry.poincare_ball import PoincareBall
from geomstats.geometry.product_manifold import ProductManifold, ProductRiemannianMetric
from geomstats.geometry.scalar_product_metric import ScalarProductMetric
from geomstats.geometry.spd_matrices import SPDMatrices

import geomstats_warped as gw
from geomstats_warped import _migration
from geomstats_warped._base.items import is_complex
from geomstats_warped._base.scaling import scaled_methods

#: The layout of the pickles written now. Those of format 1 carry no number.
FORMAT = 2
#: Constructors set these, but they can be replaced, so they are stored and not derived.
LINKS = "metric", "_space", "underlying_metric", "scale"
#: geomstats' standard spaces, and the attributes that hold their constructors' arguments.
_STANDARD: dict[type, tuple[str, ...]] = {
    **dict.fromkeys([Euclidean, Hypersphere, Hyperboloid, PoincareBall], ("dim",)),
    **dict.fromkeys([SPDMatrices, HPDMatrices], ("n",)),
    NFoldManifold: ("base_manifold", "n_copies"),
}
#: Threads that are first to use a loaded object may each build it; only one result is kept.
_ADOPTING = threading.Lock()


def is_current(state: dict[str, Any]) -> bool:
    """Remove the format's number from a state, and tell whether it needs no migration."""
    number = state.pop("_stored_format", 1)
    if number > FORMAT:
        raise ValueError(
            f"This pickle has format {number}, and this version of geomstats_warped reads "
            f"formats up to {FORMAT}; upgrade it."
        )
    return number == FORMAT


def _completed(space: Any) -> Any:
    """Return a standard space anew, with what it lacks if an older geomstats pickled it."""
    names = _STANDARD.get(type(space))
    if names is None:
        return space
    other = type(space)(*(getattr(space, name) for name in names), equip=False)
    vars(other).update(vars(space))
    return other


def _frozen_space(space: Any, metric: Any) -> Any:
    """Return a space of its own that has this metric."""
    if isinstance(metric, ScalarProductMetric):
        other = _frozen_space(space, metric.underlying_metric)
        return other.equip_with_metric(ScaledMetric._like(ScalarProductMetric(other, metric.scale)))
    # These two avoid geomstats' GeneralNormalDistributions, which holds a lambda.
    if type(metric) is ProductRiemannianMetric:
        factors = map(_frozen_space, space.factors, metric.factors, strict=True)
        return ProductManifold(list(factors), space.point_ndim)
    if isinstance(metric, gw.MultivariateNormalMetric):
        return gw.MultivariateNormalDistributions(space.sample_dim)
    other = copy.copy(space)
    if type(space) is NFoldManifold:
        other.base_manifold = _frozen(space.base_manifold)
    other = _completed(other)
    # A part of the metric that refers to the space is copied with it. The others are shared.
    shared = [part for part in vars(metric).values() if getattr(part, "_space", None) is not space]
    other.metric = copy.deepcopy(metric, {id(part): part for part in shared} | {id(space): other})
    other.metric._space = other
    # On geomstats' main branch this renews `connection`, which refers to the metric.
    return other.equip_with_metric(other.metric)


def _frozen(value: Any) -> Any:
    """Return an equivalent argument, safe from changed entries and from a change of metric."""
    if isinstance(value, Manifold) or is_complex(value):
        return _frozen_space(value, value.metric)
    if callable(value):
        return value
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_frozen(item) for item in value]
    return np.array(value, dtype=float) if np.ndim(value) else value


def recorded[Constructor: Callable[..., None]](constructor: Constructor) -> Constructor:
    """Make the constructor of a `Stored` class note its arguments, and what it derives."""
    signature = inspect.signature(constructor)

    @functools.wraps(constructor)
    def record(self: Stored, *args: Any, **kwargs: Any) -> None:
        before = dict(vars(self))
        constructor(self, *args, **kwargs)
        given = signature.bind(self, *args, **kwargs).arguments
        self._note_derived(
            {k: v for k, v in vars(self).items() if k not in before or before[k] is not v}
        )
        self._stored_arguments = {
            k: _frozen(v) for k, v in given.items() if k not in ("self", "space", "equip")
        }

    record.is_recorded = True  # type: ignore[attr-defined]
    return cast(Constructor, record)


class Stored:
    """Pickling and copying, for classes with a `recorded` constructor and their subclasses."""

    #: The constructor's arguments, or a function that reads them from a pickle of format 1.
    _stored_arguments: dict[str, Any] | Callable[[], dict[str, Any]]
    #: The attributes that the constructor set. A loaded object lacks this until it is used.
    _stored_derived: dict[str, Any]

    @classmethod
    def _recorded_class(cls) -> Any:
        """Return the nearest class with a recorded constructor, if there is one."""
        for base in cls.__mro__:
            if hasattr(vars(base).get("__init__"), "is_recorded"):
                return base
        return None

    def _given_arguments(self) -> dict[str, Any]:
        arguments = vars(self).get("_stored_arguments", {})
        if callable(arguments):
            self._stored_arguments = arguments = arguments()
        return arguments

    def _note_derived(self, attributes: dict[str, Any]) -> None:
        """Note what a constructor derived, and adopt what this object lacks of it."""
        kept = (*LINKS, "_stored_arguments", "_stored_derived")
        derived = {name: value for name, value in attributes.items() if name not in kept}
        # One update, so that no other thread finds the object half built.
        vars(self).update({**derived, **vars(self), "_stored_derived": derived})

    def _build_twin(self) -> Any:
        """Return a new object from the same arguments."""
        base = self._recorded_class()
        # An abstract base can be built only as the subclass that completes it.
        twin = object.__new__(type(self) if inspect.isabstract(base) else base)
        # Freezing again completes the spaces that an older geomstats pickled.
        arguments = {name: _frozen(value) for name, value in self._given_arguments().items()}
        base.__init__(twin, **arguments, equip=False)
        return twin

    def _finish_loading(self) -> None:
        if "_stored_arguments" in vars(self) and "_stored_derived" not in vars(self):
            twin = self._build_twin()
            with _ADOPTING:
                if "_stored_derived" not in vars(self):
                    self._note_derived(vars(twin))

    # Type checkers would take any name for an attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Finish a loaded object when an attribute is missing."""
            if not name.startswith("__") and name not in LINKS:
                self._finish_loading()
            return object.__getattribute__(self, name)

    def __dir__(self) -> Iterable[str]:
        """List the derived attributes too."""
        self._finish_loading()
        return super().__dir__()

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes that cannot be derived."""
        state = dict(vars(self))
        if "_stored_arguments" in state:
            state["_stored_arguments"] = self._given_arguments()
        for name, value in state.pop("_stored_derived", {}).items():
            if name in state and state[name] is value:
                del state[name]
        if "metric" in state:
            # geomstats' main branch wraps the metric in a class that its release cannot load.
            state.pop("connection", None)
        if type(state.get("metric")) is ScalarProductMetric:
            state["metric"] = ScaledMetric._like(state["metric"])
        return {**state, "_stored_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the attributes of any format."""
        state = dict(state)
        # A subclass that returns its whole __dict__ leaves out the number.
        if not is_current(state) and "_stored_arguments" not in state and self._recorded_class():
            _migration.space_or_metric(self._recorded_class(), state)
        vars(self).update(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """Copy all but the arguments and the internal state, which never change."""
        self._finish_loading()
        other = memo[id(self)] = object.__new__(type(self))
        derived = vars(self).get("_stored_derived", {})
        shared = [value for name, value in derived.items() if name.startswith("_")]
        memo.update({id(value): value for value in (self._given_arguments(), *shared)})
        other.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        other._note_derived(copy.deepcopy(derived, memo))
        return other

    def __copy__(self) -> Any:
        """Share every attribute but the metric, which must refer to its own space."""
        self._finish_loading()
        shared = [value for name, value in vars(self).items() if name != "metric"]
        return self.__deepcopy__({id(value): value for value in shared})


class StoredMetric(Stored):
    """Pickling and copying for metrics, and for their multiples."""

    _space: Any

    def _build_twin(self) -> Any:
        return self._recorded_class()(_completed(self._space), **self._given_arguments())

    def __mul__(self, scalar: float) -> Any:
        """Multiply inner products by a positive number, and so lengths by its root."""
        if not isinstance(scalar, numbers.Real):
            return NotImplemented
        if not 0 < scalar < np.inf:
            raise ValueError(f"The scale of a metric must be positive and finite; got {scalar}.")
        # geomstats would scale the metric that the space has now, which may be another.
        scaled = ScalarProductMetric(SimpleNamespace(metric=self), float(scalar))
        scaled._space = self._space
        return ScaledMetric._like(scaled)


class ScaledMetric(StoredMetric, ScalarProductMetric):
    """A metric times a number: geomstats' `ScalarProductMetric`, less the closures in pickles."""

    @classmethod
    def _like(cls, metric: ScalarProductMetric) -> ScaledMetric:
        scaled = object.__new__(cls)
        scaled.__dict__.update(vars(metric), _stored_arguments={})
        derived = {k: v for k, v in vars(scaled._build_twin()).items() if k not in LINKS}
        scaled.__dict__.update(derived)
        scaled._note_derived(derived)
        return scaled

    def _build_twin(self) -> ScalarProductMetric:
        # By now the space has this metric, not the one that it scales.
        twin = ScalarProductMetric(SimpleNamespace(metric=self.underlying_metric), self.scale)
        vars(twin).update(scaled_methods(self.underlying_metric, self.scale))
        return twin
