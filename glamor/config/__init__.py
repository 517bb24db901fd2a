"""The settings of a run: their schema, files and flags, and a run's identity."""
