"""Folds, and what each fold lets a model see."""
