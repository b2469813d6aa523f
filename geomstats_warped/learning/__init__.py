"""Estimators in the manner of scikit-learn that take a space as their first argument."""

from geomstats_warped.learning.kmeans import KMeans
from geomstats_warped.learning.mean import KarcherMean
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
    "Mixture",
    "MixtureSimplifier",
    "OnlineNaturalGradient",
    "TangentCoordinates",
    "WindowsToPoints",
    "pairwise_distances",
]
