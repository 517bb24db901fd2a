"""Offline datasets: reading each format, checking it, and replaying it."""
