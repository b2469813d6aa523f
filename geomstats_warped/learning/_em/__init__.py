"""Expectation–maximisation, for many starts at once.

`runs` holds the iteration, and `search` chooses where to run it, from the partitions of
`starts` and `merging`. What depends on the model is a `Steps`, from `normal`, `directions`
or `scaled`.
"""
