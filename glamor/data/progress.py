"""A run's clock."""

from dataclasses import dataclass


@dataclass(eq=False)
class Progress:
    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
