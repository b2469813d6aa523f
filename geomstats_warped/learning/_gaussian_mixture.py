"""Converting between scikit-learn's GaussianMixture, components, and points."""

from typing import Any

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted

from geomstats_warped._base.arguments import as_array
from geomstats_warped.learning._data import as_weight_vector, load, load_weighted, valid_rows
from geomstats_warped.models.isotropic_normal import IsotropicNormalDistributions
from geomstats_warped.normal.pairs import sample_dim_of
from geomstats_warped.normal.space import MultivariateNormalDistributions
from geomstats_warped.normal.submanifolds import DiagonalNormalDistributions
from geomstats_warped.numerics.learners.mixture.components import Components, precisions, roots
from geomstats_warped.numerics.rows import Array


def to_points(mixture: Components, kind: str) -> tuple[Any, Array]:
    """Return the space of a covariance type, and the components as its points."""
    _, means, covs = mixture
    if kind == "spherical":
        return IsotropicNormalDistributions(means.shape[1]), np.hstack(
            [means, np.sqrt(covs[:, :1])]
        )
    space = DiagonalNormalDistributions if kind == "diag" else MultivariateNormalDistributions
    return space(means.shape[1]), np.hstack([means, covs.reshape(len(covs), -1)])


def from_points(space: Any, points: Array, weights: Array) -> Components:
    """Return the components that points of a space of normals stand for."""
    means, covs = space.unpack(points)
    if isinstance(space, IsotropicNormalDistributions):
        covs = np.outer(covs**2, np.ones(space.sample_dim))
    return Components(weights, means, covs)


def _read_points(X: Any, weights: Any, name: str) -> Components:
    """Return points as components; an invalid one of weight 0 becomes NaN."""
    points = as_array(X, "X")
    space = MultivariateNormalDistributions(sample_dim_of(points, "X"))
    geometry = space._geometry
    load_weighted(geometry, space.shape, points, weights, name)
    rows, valid = valid_rows(geometry, space.shape, points)
    whole = np.full(points.shape, np.nan)
    whole[valid] = geometry.to_tangent(rows, rows)
    means, covs = map(np.ascontiguousarray, geometry.split(whole))
    return Components(as_weight_vector(weights, name, len(points)), means, covs)


def read(X: Any, weights: Any, name: str) -> tuple[Components, str]:
    """Return the components and the covariance type of a mixture, or of points."""
    if not hasattr(X, "covariance_type"):
        return _read_points(X, weights, name), "full"
    check_is_fitted(X, "covariances_")
    if weights is not None:
        raise ValueError(f"{name}: a GaussianMixture has its own; pass weights only with points.")
    kind, means, covs = (
        X.covariance_type,
        np.array(X.means_, float),
        np.array(X.covariances_, float),
    )
    if kind == "spherical":
        covs = covs[:, None] + 0 * means
    elif kind == "tied":
        covs = np.tile(covs, (len(means), 1, 1))
    mixture = Components(as_weight_vector(X.weights_, "X.weights_", len(means)), means, covs)
    with np.errstate(invalid="ignore"):
        load(*to_points(mixture, kind))
    return mixture, kind


def write(
    mixture: Components, kind: str, random_state: Any, feature_names: Array | None
) -> GaussianMixture:
    """Return a fitted GaussianMixture with these components."""
    weights, means, covs = mixture
    inverse = roots(covs)[1]
    upper = inverse if inverse.ndim == 2 else inverse.mT
    own: Any = {"spherical": (slice(None), 0), "tied": 0}.get(kind, ...)
    model = GaussianMixture(len(weights), covariance_type=kind, random_state=random_state)
    model.weights_, model.means_, model.covariances_ = (
        weights / weights.sum(),
        means.copy(),
        covs[own].copy(),
    )
    model.precisions_cholesky_ = upper[own].copy()
    model.precisions_ = precisions(inverse)[own].copy()
    model.converged_, model.n_iter_, model.lower_bound_, model.n_features_in_ = (
        True,
        0,
        -np.inf,
        means.shape[1],
    )
    if feature_names is not None:
        model.feature_names_in_ = feature_names
    return model
