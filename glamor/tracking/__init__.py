"""Everything about Weights & Biases."""
