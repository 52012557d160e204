"""Leaving out the columns that will not hold on the test file."""
