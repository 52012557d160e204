"""Metrics, paired intervals, the history of runs and the leaderboard."""
