"""The models that a preset names, of every kind, behind one interface."""
