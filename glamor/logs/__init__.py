"""Logged trajectories: reading them from files, checking them, and replaying them."""
