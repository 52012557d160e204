"""Users' own features: their functions, the frames that they read, and their values by fold."""
