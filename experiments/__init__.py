"""Presets, and the one place that builds a run's parts from a config."""
