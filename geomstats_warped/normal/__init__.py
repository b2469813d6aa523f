"""Multivariate normal distributions, their submanifolds and their bounds."""
