"""The outcome model, and off-policy estimates of success."""
