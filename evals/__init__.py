"""Evaluators, which measure or film the agent and return plain values for the sinks to write."""
