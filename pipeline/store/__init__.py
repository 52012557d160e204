"""The output folder, the cache, and the stored form of values."""
