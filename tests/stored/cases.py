"""The objects that the stored pickles hold, and the questions put to them.

This module also runs under the commit that wrote the pickles, and they name its
functions and classes.
"""

import autograd.numpy as anp
import numpy as np
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.hyperboloid import Hyperboloid
from geomstats.geometry.hypersphere import Hypersphere
from geomstats.geometry.poincare_ball import PoincareBall
from geomstats.geometry.product_manifold import ProductManifold
from geomstats.geometry.spd_matrices import SPDLogEuclideanMetric, SPDMatrices
from geomstats.information_geometry.normal import GeneralNormalDistributions
from sklearn.mixture import GaussianMixture

import geomstats_warped as gw
from geomstats_warped import learning

Normals, Gaussians = gw.MultivariateNormalDistributions, gw.RiemannianGaussianDistributions
COV = [[2, 0.5], [0.5, 1]]


def inverse(sigma):
    return 1 / sigma


def inverse_root(sigma):
    return sigma**-0.5


def student(r, sigma):
    return -3.5 * anp.log1p((r / sigma) ** 2 / 5)


class Cone(gw.WarpedManifold):
    """A subclass with its own constructor, whose functions are its own methods."""

    def __init__(self, slope):
        self._slope = slope
        super().__init__(Euclidean(2), inverse, self.beta)

    def beta(self, sigma):
        return self._slope / sigma


class Labelled(gw.MultivariateNormalMetric):
    def __init__(self, space, label):
        super().__init__(space)
        self.label = label


class Nearest(learning.KNeighborsClassifier):
    def __init__(self, space):
        super().__init__(space, 1)


def annotated():
    space = Normals(2).equip_with_metric(Labelled, label="mine")
    space.mean, space._note, space.metric.sigma = "of the user", [1, 2], 3.0
    return space


def general():
    return GeneralNormalDistributions(2, equip=False).equip_with_metric(gw.MultivariateNormalMetric)


def mahalanobis():
    return SPDMatrices(2).equip_with_metric(gw.GeneralizedMahalanobisMetric, sigma=0.7)


def warped(*fibers):
    return gw.WarpedManifold(fibers, inverse, [inverse] * len(fibers))


SPACES = {
    "normal": lambda: Normals(2),
    "fixed_cov": lambda: gw.FixedCovarianceNormalDistributions(COV),
    "fixed_mean": lambda: gw.FixedMeanNormalDistributions([1, -2]),
    "diagonal": lambda: gw.DiagonalNormalDistributions(2),
    "axis": lambda: gw.AxisNormalDistributions(3, axis=1),
    "isotropic": lambda: gw.IsotropicNormalDistributions(2),
    "vmf": lambda: gw.VonMisesFisherDistributions(3),
    "gaussian_spd": lambda: Gaussians(SPDMatrices(2)),
    "gaussian_listed": lambda: Gaussians([SPDMatrices(2)]),
    "gaussian_flat": lambda: Gaussians(Euclidean(2)),
    "gaussian_list": lambda: Gaussians([PoincareBall(2), Hyperboloid(2), Euclidean(1)]),
    "gaussian_stack": lambda: Gaussians(ProductManifold([SPDMatrices(2), SPDMatrices(2)])),
    "student": lambda: gw.LocationScaleDistributions(Euclidean(2), student, (0.3, 3)),
    "warped": lambda: gw.WarpedManifold(
        [Hypersphere(2), SPDMatrices(2)], inverse, [inverse, inverse_root], (0.01, 100)
    ),
    "warped_product": lambda: warped(ProductManifold([Euclidean(2), PoincareBall(2)])),
    "warped_foreign": lambda: warped(SPDMatrices(2).equip_with_metric(SPDLogEuclideanMetric)),
    "warped_normals": lambda: warped(
        general(),
        mahalanobis(),
        *(SPACES[name]() for name in ("fixed_cov", "fixed_mean", "axis", "diagonal")),
    ),
    "warped_models": lambda: warped(
        *(SPACES[name]() for name in ("vmf", "isotropic", "gaussian_spd", "student")), Cone(2.0)
    ),
    "mahalanobis": mahalanobis,
    "product": lambda: ProductManifold([Normals(1), Hyperboloid(2)], point_ndim=1),
    "subclass": lambda: Cone(0.5),
    "annotated": annotated,
}


def _points(space, count):
    """Return points near enough to each other for every solver to be exact."""
    center = space.random_point()
    return np.array(
        [space.metric.exp(0.3 * _direction(space, center), center) for _ in range(count)]
    )


def _direction(space, point):
    vector = space.random_tangent_vec(point)
    return vector / space.metric.norm(vector, point)


def _space(name):
    space = SPACES[name]()
    return space, _points(space, 2)


def _metric(name):
    space, X = _space(name)
    return space.metric, X


def _on_points(make, name):
    space = SPACES[name]()
    X = _points(space, 8)
    return make(space).fit(X[:6], list("abcabc")), X[6:]


def _on_samples(make, name, count):
    space = SPACES[name]()
    X = space.sample(space.random_point(), count + 15, random_state=0)
    return make(space).fit(X[:count]), X[count:]


def _windows():
    return learning.WindowsToPoints(Normals(2), shrinkage=0.1), np.random.normal(size=(2, 4, 2))


def _simplifier(kind, method):
    source = GaussianMixture(5, covariance_type=kind, random_state=0)
    source.fit(np.random.normal(size=(200, 2)) ** 3)
    source.weights_[1] = 0
    source.feature_names_in_ = np.array(["x", "y"], dtype=object)
    return learning.MixtureSimplifier(3, method=method, random_state=0).fit(source), np.zeros(0)


def _neighbors(space):
    return learning.KNeighborsClassifier(space, 3, weights="distance")


#: For each name, a function that returns an object and its inputs, and that function's arguments.
CASES = {
    **{name: (_space, name) for name in SPACES},
    **{f"metric_{name}": (_metric, name) for name in ("normal", "axis", "vmf", "mahalanobis")},
    **{
        f"neighbors_{name}": (_on_points, _neighbors, name)
        for name in (
            *("normal", "axis", "vmf", "isotropic", "gaussian_list", "mahalanobis"),
            *("product", "warped", "warped_foreign", "warped_normals"),
        )
    },
    "neighbors_subclass": (_on_points, Nearest, "subclass"),
    "kmeans": (_on_points, lambda space: learning.KMeans(space, 2, random_state=0), "normal"),
    "mean": (_on_points, learning.KarcherMean, "vmf"),
    "tangent": (_on_points, learning.TangentCoordinates, "diagonal"),
    "mixture": (_on_samples, lambda space: learning.Mixture(space, 2, random_state=0), "vmf", 60),
    "online": (_on_samples, learning.OnlineNaturalGradient, "normal", 30),
    "online_warming": (_on_samples, learning.OnlineNaturalGradient, "isotropic", 10),
    "windows": (_windows,),
    "simplifier_refined": (_simplifier, "full", "refined"),
    "simplifier_linkage": (_simplifier, "spherical", "average"),
    "unfitted": (lambda: (learning.KNeighborsClassifier(Normals(1), 2), _points(Normals(1), 3)),),
}


def build(name):
    """Return an object, and inputs for `answers`."""
    np.random.seed(0)
    function, *arguments = CASES[name]
    return function(*arguments)


def answers(model, X):
    """Return named arrays that depend on all that a space, metric or estimator stores."""
    if isinstance(model, learning.KNeighborsClassifier):
        if not hasattr(model, "classes_"):
            model.fit(X, [0, 1, 0])
        dists, indices = model.kneighbors(X)
        among = model.kneighbors()[0]
        return {"dists": dists, "indices": indices, "among": among, "p": model.predict_proba(X)}
    if isinstance(model, learning.KMeans | learning.TangentCoordinates):
        return {"transform": model.transform(X), "width": len(model.get_feature_names_out())}
    if isinstance(model, learning.KarcherMean):
        return {"dist": model.space.metric.dist(model.estimate_, X)}
    if isinstance(model, learning.Mixture):
        return {"score_samples": model.score_samples(X)}
    if isinstance(model, learning.OnlineNaturalGradient):
        return {"estimate": model.partial_fit(X).estimate_, "seen": model.n_samples_seen_}
    if isinstance(model, learning.WindowsToPoints):
        return {"transform": model.transform(X)}
    if isinstance(model, learning.MixtureSimplifier):
        other, labels = model.simplify(2)
        return {
            "fitted": model.mixture_.covariances_,
            "means": other.means_,
            "covariances": other.covariances_,
            "labels": labels,
            "names": other.feature_names_in_ == ["x", "y"],
        }
    metric = getattr(model, "metric", model)
    is_scaled = hasattr(model, "scale_bounds") and not isinstance(
        model, gw.VonMisesFisherDistributions
    )
    found = {"dist": metric.dist(*X), "log": metric.log(*X)}
    if hasattr(model, "unpack"):
        found.update({f"part {i}": part for i, part in enumerate(model.unpack(X[0]))})
    if is_scaled:
        found["inside"] = model.belongs([np.r_[X[0, :-1], sigma] for sigma in (0.005, 50)])
    if hasattr(model, "log_pdf"):
        x = model.unpack(X[1])[0] if is_scaled else _unit(model.sample_dim)
        found["log_pdf"] = model.log_pdf(X, x)
    return found


def _unit(n):
    return np.full(n, n**-0.5)
