"""Tables to a frozen competition: which file, which role, which type."""
