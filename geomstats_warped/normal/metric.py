"""The Fisher–Rao metric on multivariate normal distributions."""

from typing import Any

from geomstats_warped._base.metric import Metric
from geomstats_warped.numerics.normal.geometry import NormalGeometry


class MultivariateNormalMetric(Metric):
    """The Fisher–Rao metric, ``|(u, V)|² = uᵀΣ⁻¹u + ½ tr (Σ⁻¹V)²``.

    It does not change under any affine map of the data. `exp` and the
    curvature are closed forms; `log` and `dist` solve for the shortest geodesic.

    Parameters
    ----------
    space : MultivariateNormalDistributions, or geomstats' GeneralNormalDistributions
    """

    def __init__(self, space: Any):
        n = getattr(space, "sample_dim", 0)
        if not n or space.shape != (n + n * n,) or not _stores_covariance(space):
            raise ValueError(
                f"space: {type(space).__name__} does not store points as [mean, "
                "cov.ravel()]; use MultivariateNormalDistributions(n) or geomstats' "
                "GeneralNormalDistributions(n)."
            )
        super().__init__(space, NormalGeometry(n))


def _stores_covariance(space: Any) -> bool:
    """Tell covariances from the standard deviations that some spaces hold for n = 1."""
    geometry = getattr(space, "_geometry", None)
    return (
        isinstance(geometry, NormalGeometry) or len(getattr(space, "factors", ())) == 2
    )
