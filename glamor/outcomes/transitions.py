"""A dataset as a table: equal states share a number. N is episodes, M distinct transitions."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Trajectory, past_steps, stack_steps


@dataclass(frozen=True)
class Transitions:
    """Episodes of numbered states. The arrays hold −1 past an episode's end."""

    states: Array  # [N, T + 1]
    actions: Array  # [N, T]
    is_terminal: Array  # for each state
    n_actions: int

    @classmethod
    def of(cls, episodes: Sequence[Trajectory], spaces: Spaces, labels: Iterable[str]) -> Self:
        """Two states are equal if the agent sees the same, and their `labels` and endings agree."""
        frames: dict[bytes, int] = {}
        names = list(labels)
        rows = np.concatenate([_describe(each, spaces, names, frames) for each in episodes])
        distinct, numbers = np.unique(rows, axis=0, return_inverse=True)
        lengths = np.array([len(each) for each in episodes])[:, None]
        steps = np.arange(lengths.max() + 1)
        states = np.full((len(episodes), len(steps)), -1)
        actions = states[:, 1:].copy()
        states[steps <= lengths] = numbers.ravel()
        actions[steps[1:] <= lengths] = np.concatenate([each.actions for each in episodes])
        return cls(states, actions, distinct[:, -1] == 1, spaces.n_actions)

    @property
    def n_states(self) -> int:
        return len(self.is_terminal)

    @cached_property
    def is_played(self) -> Array:
        """[N, T]: whether the episode has this step."""
        return self.actions >= 0

    @cached_property
    def pairs(self) -> Array:
        """[N, T]: the number of each step's state-action pair; negative past the end."""
        return np.where(self.is_played, self.states[:, :-1] * self.n_actions + self.actions, -1)

    @cached_property
    def distinct(self) -> tuple[Array, Array, Array]:
        """The pair [M] (sorted) and next state [M] of each transition, and each step's index."""
        keys = (self.pairs * self.n_states + self.states[:, 1:])[self.is_played]
        keys, indices = np.unique(keys, return_inverse=True)
        return keys // self.n_states, keys % self.n_states, indices

    def unrepeated_share(self) -> float:
        """The share of steps that start in a state which no other step starts in."""
        visited = self.states[:, :-1][self.is_played]
        return float((np.bincount(visited) == 1).sum() / len(visited))


def _describe(
    episode: Trajectory, spaces: Spaces, labels: list[str], frames: dict[bytes, int]
) -> Array:
    """A row of integers for each state of an episode. New frames are numbered in `frames`."""
    digests = (hashlib.sha256(each.tobytes()).digest() for each in episode.frames)
    seen = np.array([frames.setdefault(each, len(frames)) for each in digests])
    steps = np.arange(len(seen))
    past = past_steps(steps, spaces.memory)
    return np.column_stack(
        [
            seen[stack_steps(steps, spaces.stack)],
            seen[past.clip(0)],
            np.where(past < 0, -1, episode.actions[past.clip(0)]),
            *(episode.labels[name].astype(np.float64).view(np.int64) for name in labels),
            (steps == len(episode)) & episode.terminated,
        ]
    )
