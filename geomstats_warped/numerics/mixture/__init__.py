"""Simplifying Gaussian mixtures."""
