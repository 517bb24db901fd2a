"""The common form in which every dataset format is read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium

from glamor.data.action_map import ActionMap
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.errors import BadInput


@dataclass(frozen=True)
class Recorded:
    """An unchecked episode of T steps. Fields that the dataset lacks are None."""

    observations: Any  # T + 1, as an array or nested dicts and tuples of them
    actions: Any  # T
    rewards: Array | None = None
    labels: Mapping[str, Array] = field(default_factory=dict)
    probabilities: Array | None = None  # of the action taken [T], or of every action [T, A]
    terminated: bool | None = None
    unplayed: Array | None = None
    reset_seed: int = 0


@dataclass(frozen=True)
class Dataset:
    """An opened dataset: its spaces and episode lengths, and a function that reads it."""

    path: Path
    kind: str  # in words
    lengths: list[int]  # steps in each episode
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]
    episodes: Callable[[], Iterator[Recorded]]
    spaces: Spaces | None = None  # of a run, if the dataset holds its frames and actions
    notes: tuple[str, ...] = ()  # remarks for the user
    declared: bool = True  # false if the two spaces were inferred from the values
    action_map: ActionMap | None = None  # the choices, where no Gymnasium space can list them
    held_out: frozenset[int] = frozenset()  # episodes that it sets aside for validation itself

    def __post_init__(self) -> None:
        if not any(self.lengths):
            raise BadInput(f"{self.path} holds no step; an episode needs at least two observations")


def own_spaces(spaces: Spaces) -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
    """The Gymnasium spaces of an agent's frames and actions."""
    dtype: Any = spaces.frame_dtype
    low, high = (0, 255) if dtype == "uint8" else (float("-inf"), float("inf"))
    frames = gymnasium.spaces.Box(low, high, spaces.frame_shape, dtype)
    if spaces.is_continuous:
        return frames, gymnasium.spaces.Box(*spaces.actions.bounds)
    return frames, gymnasium.spaces.Discrete(spaces.n_actions)
