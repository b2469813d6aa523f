"""Location-scale models, one to a file."""
