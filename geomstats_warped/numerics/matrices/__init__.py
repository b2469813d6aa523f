"""Algebra and decompositions on stacks of matrices."""
