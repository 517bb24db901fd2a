"""Evaluators: they return plain values and know no logger."""
