"""Trajectories, goals, labels and the buffer: plain numpy values."""
