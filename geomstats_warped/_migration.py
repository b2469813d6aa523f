"""Reading pickles of format 1, which hold every attribute of an object.

Their internal objects serve as records only: constructor arguments and fitted arrays
are read from their fields, and none of their methods is called. So an inert stand-in
does as well as the class that wrote them.
"""

import importlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.poincare_ball import PoincareBall
from geomstats.geometry.product_manifold import ProductManifold, ProductRiemannianMetric
from geomstats.geometry.spd_matrices import SPDMatrices

import geomstats_warped as gw


class Record:
    """Stands in for a class that was pickled as its attributes."""

    #: What `Engine` reads of its warping, if it outlives the warping's class.
    n_parts, is_hadamard = 1, False


class Row(tuple):
    """Stands in for a named tuple."""

    def __new__(cls, *fields: Any) -> Row:
        return super().__new__(cls, fields)


class Call:
    """Stands in for a class that was pickled as a call with its warping."""

    def __init__(self, warping: Any):
        self.warping = warping


#: Every internal name that format 1 can hold. Any of them may be deleted, but a class that
#: keeps or takes one of these names must accept what its stand-in does.
INTERNAL: dict[str, dict[str, type]] = {
    "_base.foreign": {"Foreign": Record},
    "models.von_mises_fisher": {"VonMisesFisherWarping": Record},
    "numerics.covariance": {"Factored": Row},
    "numerics.fibers.euclidean": {"Euclidean": Record},
    "numerics.fibers.hyperbolic": {"Ball": Row, "Hyperboloid": Record, "PoincareBall": Record},
    "numerics.fibers.product": {"Product": Record},
    "numerics.fibers.spd": {"SPD": Record},
    "numerics.fibers.sphere": {"Sphere": Record},
    "numerics.fibers.weighted": {"Weighted": Record},
    "numerics.gaussian.factor": {"FlatFactor": Record},
    "numerics.gaussian.hyperbolic": {"HyperbolicFactor": Record},
    "numerics.gaussian.spd": {"SPDFactor": Record},
    "numerics.gaussian.warping": {"GaussianWarping": Record},
    "numerics.mixture.components": {"Components": Row},
    "numerics.mixture.refinement": {"Sample": Row},
    "numerics.nearest": {"Cloud": Row},
    "numerics.normal.diagonal": {"Diagonal": Row, "DiagonalGeometry": Record},
    "numerics.normal.geometry": {"NormalGeometry": Record},
    "numerics.normal.reduction": {"Normals": Row},
    "numerics.radial": {"RadialLaw": Record},
    "numerics.table": {"Table": Record},
    "numerics.warped.engine": {"Engine": Call},
    "numerics.warped.functions": {"FunctionWarping": Record},
    "numerics.warped.geometry": {"Scaled": Row, "WarpedGeometry": Record},
    "numerics.warped.half_plane": {"HalfSpace": Record},
    "numerics.warped.polar": {"Polar": Row, "PolarGeometry": Record},
    "numerics.warped.warping": {"Chart": Row},
}

_METRIC = "_geometry _shape signature"
_SPACE = "_geometry dim shape intrinsic point_ndim"
_FAMILY = f"{_SPACE} _support support_shape"
_NORMALS = f"{_FAMILY} sample_dim full_space _fixed _positions"
_SCALED = f"{_FAMILY} _fiber_shapes _location_shape"
#: For each class, the attributes that were its arguments, and the others that it set.
LAYOUTS = {
    "MultivariateNormalMetric": ("", _METRIC),
    "NormalSubmanifoldMetric": ("", _METRIC),
    "WarpedMetric": ("", _METRIC),
    "GeneralizedMahalanobisMetric": ("sigma", _METRIC),
    "MultivariateNormalDistributions": ("sample_dim", _FAMILY),
    "FixedCovarianceNormalDistributions": ("cov", f"{_NORMALS} _cov"),
    "FixedMeanNormalDistributions": ("mean", _NORMALS),
    "DiagonalNormalDistributions": ("sample_dim", f"{_NORMALS} is_totally_geodesic"),
    "AxisNormalDistributions": ("sample_dim axis", f"{_NORMALS} is_totally_geodesic _free"),
    "VonMisesFisherDistributions": ("sample_dim", f"{_FAMILY} _location_shape"),
    "IsotropicNormalDistributions": ("sample_dim", _SCALED),
    "RiemannianGaussianDistributions": ("", f"{_SCALED} _warping"),
    "LocationScaleDistributions": ("", f"{_SCALED} _radial"),
    "WarpedManifold": ("", f"{_SPACE} _fiber_shapes _location_shape"),
}


def _module(name: str) -> ModuleType:
    """Import a module of this package, or register an empty one if it is gone."""
    if name != gw.__name__:
        _module(name.rpartition(".")[0])
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        return sys.modules.setdefault(name, ModuleType(name))


def add_stand_ins() -> None:
    """Give `pickle.load` something to find under each internal name that no longer exists."""
    for path, classes in INTERNAL.items():
        module = _module(f"{gw.__name__}.{path}")
        for name, base in classes.items():
            if not hasattr(module, name):
                setattr(module, name, type(name, (base,), {"__module__": module.__name__}))


def _kind(record: Any) -> str:
    return type(record).__name__


# Spaces and metrics


def _space(geometry: Any, shape: tuple[int, ...] = ()) -> Any:
    """Return a space that has this geometry, and if given, points of this shape."""
    space: Any
    match _kind(geometry):
        case "Euclidean" if geometry._factor is None:
            space = Euclidean(geometry.size)
        case "Euclidean":
            space = gw.FixedCovarianceNormalDistributions(geometry._factor @ geometry._factor.T)
        case "Sphere":
            space = Hypersphere(geometry.dim)
        case "Hyperboloid":
            space = Hyperboloid(geometry.dim)
        case "PoincareBall":
            space = PoincareBall(geometry.dim)
        case "SPD":
            space = SPDMatrices(geometry.n)
        case "Product":
            return ProductManifold([_space(f) for f in geometry.factors], len(shape) or 1)
        case "Foreign":
            space = object.__new__(type(geometry._space))
            vars(space).update(vars(geometry._space), metric=geometry._metric)
        case "NormalGeometry":
            space = gw.MultivariateNormalDistributions(geometry.n)
        case "DiagonalGeometry" if geometry.free.start is None:
            space = gw.DiagonalNormalDistributions(geometry.n)
        case "DiagonalGeometry":
            space = gw.AxisNormalDistributions(geometry.n, geometry.free.start)
        case "Weighted" if geometry._betas.tolist() == [[np.sqrt(0.5)]] and len(shape) < 2:
            space = gw.FixedMeanNormalDistributions(np.zeros(geometry._base.n))
        case "Weighted":
            space = SPDMatrices(geometry._base.n)
            space.equip_with_metric(
                gw.GeneralizedMahalanobisMetric, sigma=1 / geometry._betas[0, 0]
            )
        case "PolarGeometry":
            space = gw.VonMisesFisherDistributions(geometry.size)
        case "WarpedGeometry":
            cls, arguments = _warped(geometry, [()] * geometry.dim)
            space = cls(**arguments)
        case other:
            raise ValueError(f"A pickle of format 1 with the geometry {other} cannot be read.")
    return space if shape in ((), space.shape) else ProductManifold([space], len(shape))


def _warped(geometry: Any, shapes: list[tuple[int, ...]]) -> tuple[type, dict[str, Any]]:
    """Return the class and the arguments of a warped geometry whose fibres have these shapes."""
    fiber = geometry.fiber
    warping: Any = getattr(geometry.profile, "warping", None)
    if _kind(warping) == "FunctionWarping":
        alpha, *betas = warping._functions
        return gw.WarpedManifold, {
            "fibers": list(
                map(_space, fiber.factors if len(betas) > 1 else [fiber], shapes, strict=False)
            ),
            "alpha": alpha,
            "betas": betas,
            "scale_range": tuple(warping.chart),
        }
    if _kind(warping) == "RadialLaw":
        return gw.LocationScaleDistributions, {
            "base_space": _space(fiber),
            "log_density": warping._function,
            "scale_range": tuple(warping.chart),
        }
    return gw.RiemannianGaussianDistributions, {"base_space": _space(fiber, shapes[0])}


def space_or_metric(cls: type, state: dict[str, Any]) -> None:
    """Replace in `state` what the constructor of `cls` had set by that constructor's arguments."""
    names, derived = (names.split() for names in LAYOUTS[cls.__name__])
    if "_fiber_shapes" in derived and not names:
        # Read later: a geometry is still empty here if one of its functions refers to the space.
        geometry, shapes = state["_geometry"], state["_fiber_shapes"]
        state["_stored_arguments"] = lambda: _warped(geometry, shapes)[1]
    else:
        state["_stored_arguments"] = {name: state[name] for name in names}
    for name in names + derived:
        state.pop(name, None)


# Estimators


def _leaves(space: Any) -> Iterator[Any]:
    """Yield the factors of a space that each have one state."""
    arguments: dict[str, Any] = getattr(space, "_given_arguments", dict)()
    inner = arguments.get("fibers") or arguments.get("base_space")
    if isinstance(space, list):
        for factor in space:
            yield from _leaves(factor)
    elif type(space.metric) is ProductRiemannianMetric:
        yield from _leaves(list(space.factors))
    elif isinstance(space.metric, gw.WarpedMetric) and inner:
        yield from _leaves(inner)
    else:
        yield space


def _points(state: Any, leaves: Iterator[Any]) -> Any:
    """Return the flat points that have this state."""
    if _kind(state) == "Scaled":
        return np.column_stack([_points(state[0], leaves), state[1]])
    if _kind(state) == "tuple":
        return np.hstack([_points(part, leaves) for part in state])
    space = next(leaves)
    match _kind(state):
        case "Factored":
            return state[0].reshape(len(state[0]), -1)
        case "Normals":
            return np.hstack([state[0], state[1][0].reshape(len(state[0]), -1)])
        case "Diagonal" if isinstance(space, gw.AxisNormalDistributions):
            return np.column_stack([state[0][:, space.axis], state[1]])
        case "Diagonal":
            return np.hstack(state[:2])
        case "Polar":
            return state[0] * state[1][:, None]
        case "Ball" if space.shape[0] > space.dim:
            return np.hstack([2 / state[1] - 1, 2 * state[0] / state[1]])
        case "Ball":
            return state[0]
    return state


def estimator(model: Any, state: dict[str, Any]) -> None:
    """Replace in `state` the private fitted attributes of `model` by public ones."""
    learning: Any = gw.learning
    if any(name.endswith("_") for name in state) and "space" in state:
        takes_samples = isinstance(model, learning.Mixture | learning.OnlineNaturalGradient)
        space = state["space"]
        state["n_features_in_"] = (space.support_shape if takes_samples else space.shape)[0]
    if isinstance(model, learning.KMeans | learning.TangentCoordinates):
        state.pop("_n_features_out", None)
    elif isinstance(model, learning.OnlineNaturalGradient) and "_kept" in state:
        state["warmup_samples_"], state["open_block_"] = state.pop("_kept"), None
    elif isinstance(model, learning.KNeighborsClassifier) and "_known" in state:
        points = _points(state.pop("_known")[0], _leaves(state["space"]))
        state["points_"] = points.reshape(-1, *state["space"].shape)
        state["targets_"] = state.pop("_targets")
        del state["_origin"]
    elif isinstance(model, learning.MixtureSimplifier) and "_whole" in state:
        names = "source_weights_", "source_means_", "source_covariances_"
        state.update(zip(names, state.pop("_whole"), strict=True))
        state["covariance_type_"] = state.pop("_kind")
        state["source_feature_names_"] = state.pop("_names", None)
        state["seed_"] = state.pop("_seed", None)
        for name in ("_mixture", "_judge"):
            state.pop(name, None)
