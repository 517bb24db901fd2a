"""The training loop and its update step."""
