"""Maximum likelihood for a location-scale model that is given by its log density."""
