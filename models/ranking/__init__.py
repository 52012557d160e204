"""Models that rank items for a user."""
