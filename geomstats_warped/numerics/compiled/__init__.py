"""What compiled solvers are written with: lanes, small matrices, and a cache."""
