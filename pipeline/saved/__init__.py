"""The saved run, which scores new rows later."""
