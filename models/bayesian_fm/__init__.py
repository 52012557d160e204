"""The Bayesian factorisation machine and its Gibbs sampler."""
