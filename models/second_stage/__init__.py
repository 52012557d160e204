"""Models that learn the Gaussian model's errors: trees, networks and attention."""
