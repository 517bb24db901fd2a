"""What the agent needs to know of an environment, as a value that can be saved."""

import math
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
import numpy as np

from glamor.errors import BadInput


@dataclass(frozen=True)
class Spaces:
    frame_shape: tuple[int, ...]  # (features,), (height, width) or (height, width, channels)
    frame_dtype: str
    n_actions: int
    horizon: int  # most steps in an episode
    stack: int = 1  # frames in a state

    @classmethod
    def of(cls, env: gymnasium.Env[Any, Any], horizon: int, stack: int = 1) -> Self:
        frames, actions = env.observation_space, env.action_space
        if not isinstance(frames, gymnasium.spaces.Box) or not 1 <= len(frames.shape) <= 3:
            raise BadInput(f"observations must be a Box of 1 to 3 dimensions, not {frames}")
        if not isinstance(actions, gymnasium.spaces.Discrete) or actions.start != 0:
            raise BadInput(f"actions must be Discrete and start at 0, not {actions}")
        return cls(frames.shape, np.dtype(frames.dtype).name, int(actions.n), horizon, stack)

    @property
    def is_image(self) -> bool:
        return len(self.frame_shape) > 1

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.frame_shape) * np.dtype(self.frame_dtype).itemsize
