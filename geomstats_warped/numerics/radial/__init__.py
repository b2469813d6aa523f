"""Laws whose density depends on a distance and a scale, from the user's log density."""
