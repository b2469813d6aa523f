"""Estimators in the manner of scikit-learn that take a space as their first argument."""

from geomstats_warped.learning.kmeans import KMeans
from geomstats_warped.learning.mean import KarcherMean, karcher_mean
from geomstats_warped.learning.minimum_distance import MinimumDistanceToMean
from geomstats_warped.learning.mixture import Mixture
from geomstats_warped.learning.neighbors import KNeighborsClassifier
from geomstats_warped.learning.online import OnlineNaturalGradient
from geomstats_warped.learning.pairwise import pairwise_distances
from geomstats_warped.learning.simplifier import MixtureSimplifier
from geomstats_warped.learning.transformers import TangentCoordinates, WindowsToPoints

__all__ = [
    "KMeans",
    "KNeighborsClassifier",
    "KarcherMean",
    "MinimumDistanceToMean",
    "Mixture",
    "MixtureSimplifier",
    "OnlineNaturalGradient",
    "TangentCoordinates",
    "WindowsToPoints",
    "karcher_mean",
    "pairwise_distances",
]
