"""A run's counters."""

from dataclasses import dataclass


@dataclass(eq=False)
class Progress:
    """How far a run has come, in environment steps, episodes and gradient updates."""

    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
    glitched_episodes: int = 0  # played again or replaced, because a value was not finite
