"""The ranking track: top-N lists and the ordering of given items."""
