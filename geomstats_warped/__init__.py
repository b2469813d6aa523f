"""Exact Fisher–Rao geometry for geomstats.

Spaces and metrics are here. Bounds and divergences between normals are in
`geomstats_warped.normal`, estimators in `geomstats_warped.learning`, and
pictures in `geomstats_warped.plotting`.
"""

import importlib
from types import ModuleType

from geomstats_warped import _migration, normal
from geomstats_warped._base.family import Family
from geomstats_warped._base.metric import Metric
from geomstats_warped._base.space import Space
from geomstats_warped.errors import ConvergenceError, OutOfRangeError
from geomstats_warped.models.base import LocationScaleFamily, WarpedFamily
from geomstats_warped.models.isotropic_normal import IsotropicNormalDistributions
from geomstats_warped.models.location_scale import LocationScaleDistributions
from geomstats_warped.models.riemannian_gaussian import (
    GeneralizedMahalanobisMetric,
    RiemannianGaussianDistributions,
)
from geomstats_warped.models.von_mises_fisher import VonMisesFisherDistributions
from geomstats_warped.normal.complex import (
    CenteredComplexNormalDistributions,
    ComplexNormalDistributions,
)
from geomstats_warped.normal.metric import ComplexNormalMetric, MultivariateNormalMetric
from geomstats_warped.normal.space import MultivariateNormalDistributions
from geomstats_warped.normal.submanifolds import (
    AxisNormalDistributions,
    DiagonalNormalDistributions,
    FixedCovarianceNormalDistributions,
    FixedMeanNormalDistributions,
)
from geomstats_warped.numerics.warped.warping import Warping
from geomstats_warped.warped.metric import WarpedMetric
from geomstats_warped.warped.space import WarpedManifold, WarpedSpace

__version__ = "0.1.0"
__all__ = [
    "AxisNormalDistributions",
    "CenteredComplexNormalDistributions",
    "ComplexNormalDistributions",
    "ComplexNormalMetric",
    "ConvergenceError",
    "DiagonalNormalDistributions",
    "Family",
    "FixedCovarianceNormalDistributions",
    "FixedMeanNormalDistributions",
    "GeneralizedMahalanobisMetric",
    "IsotropicNormalDistributions",
    "LocationScaleDistributions",
    "LocationScaleFamily",
    "Metric",
    "MultivariateNormalDistributions",
    "MultivariateNormalMetric",
    "OutOfRangeError",
    "RiemannianGaussianDistributions",
    "Space",
    "VonMisesFisherDistributions",
    "WarpedFamily",
    "WarpedManifold",
    "WarpedMetric",
    "WarpedSpace",
    "Warping",
    "normal",
]

_migration.add_stand_ins()


def __getattr__(name: str) -> ModuleType:
    """Import `learning` and `plotting` when first used: their dependencies load slowly."""
    if name in ("learning", "plotting"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
