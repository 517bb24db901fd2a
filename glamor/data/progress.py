"""A run's counters."""

from collections.abc import Sequence
from dataclasses import dataclass

from glamor.data.trajectory import Trajectory


@dataclass(eq=False)
class Progress:
    """How far a run has come, in environment steps, episodes and gradient updates."""

    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
    glitched_episodes: int = 0  # played again or replaced, because a value was not finite

    def count(self, collected: Sequence[Trajectory]) -> None:
        """Add newly collected episodes to the counts."""
        self.env_steps += sum(map(len, collected))
        self.episodes += len(collected)
        self.glitched_episodes += sum(bool(each.glitch) for each in collected)
