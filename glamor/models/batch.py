"""What a loss is computed from: a batch of tensors, and the features that the model made of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from torch import Tensor

from glamor.data.buffer import Segments
from glamor.models.compute import Compute


@dataclass(frozen=True)
class Batch:
    """Hindsight segments on the model's device: `actions[:length]` led from state to goal."""

    states: Tensor  # [B, S, ...] frames as stored, not yet normalised
    goals: Tensor  # [B, ...]
    actions: Tensor  # [B, horizon] action numbers, zero past each length
    lengths: Tensor  # [B], 0 where the state is the goal
    steps_left: Tensor  # [B], a deadline that is at least the length
    is_uniform: Tensor  # [B], false if it was picked because its goal differs from its state
    past: tuple[Tensor, ...] = ()  # with memory: earlier frames [B, M, ...] and actions [B, M]
    read_next_states: Callable[[], Tensor] | None = None

    @classmethod
    def of(cls, segments: Segments, compute: Compute) -> Self:
        tensor = compute.tensor
        return cls(
            states=tensor(segments.states),
            goals=tensor(segments.goals),
            actions=tensor(segments.actions),
            lengths=tensor(segments.lengths),
            steps_left=tensor(segments.deadlines),
            is_uniform=tensor(segments.is_uniform),
            past=tuple(map(tensor, segments.past)),
            read_next_states=lambda: tensor(segments.read_next_states()),
        )

    @cached_property
    def next_states(self) -> Tensor:
        """The states [B, S, ...] after `actions[:, 0]`; where the length is 0, the states again."""
        if self.read_next_states is None:
            raise RuntimeError("next_states cannot be read inside a CUDA graph")
        return self.read_next_states()

    def tensors(self) -> tuple[Tensor, ...]:
        """The flat list that a CUDA graph takes."""
        frames, numbers = (self.states, self.goals), (self.lengths, self.steps_left)
        return *frames, self.actions, *numbers, self.is_uniform, *self.past

    @classmethod
    def from_tensors(cls, *tensors: Tensor) -> Self:
        states, goals, actions, lengths, steps_left, is_uniform, *past = tensors
        return cls(states, goals, actions, lengths, steps_left, is_uniform, tuple(past))


class Features(NamedTuple):
    """A model's encoding of B states and their goals."""

    state: Tensor  # [B, model.features]
    goal: Tensor  # [B, model.features]
    context: Tensor  # [B, model.context], the two mixed
