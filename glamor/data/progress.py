"""A run's clock."""

from dataclasses import dataclass


@dataclass(eq=False)
class Progress:
    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
    glitched_episodes: int = 0  # played again or replaced, because a value was not finite
