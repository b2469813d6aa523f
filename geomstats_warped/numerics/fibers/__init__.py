"""The classical geometries that warped products are built over."""
