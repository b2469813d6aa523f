"""Bounds, divergences and special distances between multivariate normals."""

from geomstats_warped.normal.pairs import (
    calvo_oller_bound,
    common_covariance_dist,
    fiber_bound,
    hellinger_dist,
    jeffreys_divergence,
    kl_divergence,
    mirrored_dist,
    upper_bound_1,
    upper_bound_2,
    upper_bound_3,
    upper_bound_123,
    wasserstein_dist,
)

__all__ = [
    "calvo_oller_bound",
    "common_covariance_dist",
    "fiber_bound",
    "hellinger_dist",
    "jeffreys_divergence",
    "kl_divergence",
    "mirrored_dist",
    "upper_bound_1",
    "upper_bound_2",
    "upper_bound_3",
    "upper_bound_123",
    "wasserstein_dist",
]
