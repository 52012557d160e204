"""The stages of a run. Each takes values and returns a frozen one."""
