"""Measurements of accuracy, time and memory. Run them with ``make bench``."""
