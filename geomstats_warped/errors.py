"""The exceptions that this package adds to ``ValueError``."""


class ConvergenceError(RuntimeError):
    """A solver stopped short of its tolerance, so there is no value to return."""


class OutOfRangeError(ValueError):
    """A geodesic leaves the manifold, its supported scales, or float64."""
