"""Runnable experiment scripts. Each `train_*.py` defines the preset of its name."""
