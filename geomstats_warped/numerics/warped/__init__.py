"""Geodesics of warped metrics, from scales and fibre distances alone."""
