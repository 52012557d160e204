"""All that knows a data set by name."""
