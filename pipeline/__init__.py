"""The command line, the stages, and every file that is read or written."""
