"""Geodesics and bounds of the multivariate normals."""
