"""Warped manifolds and their metric."""
