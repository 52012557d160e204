"""Matrix factorisation by SGD, with and without side features."""
