"""The memory that a run's buffer takes, apart from the buffer because it needs no torch."""

from glamor.config.schema import Config
from glamor.data.spaces import Spaces


def bytes_per_step(config: Config, spaces: Spaces) -> int:
    # Hindsight replay keeps a state and two goals from before each step, and from after it.
    return spaces.frame_bytes * (2 * (spaces.stack + 2) if config.algo == "dqn-her" else 1)
