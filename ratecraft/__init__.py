"""Ratings and side tables in; a validated leaderboard, a report and a submission out."""
