"""Normalisers and samplers of Riemannian Gaussians, one factor at a time."""
