"""The frame buffer: each frame is stored once, and stacks are rebuilt on sampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from glamor.data.config import BufferConfig
from glamor.data.frame_store import FrameStore, PackedStore
from glamor.data.lengths import sample_lengths, sample_slack
from glamor.data.situation import no_action
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Trajectory, past_steps, stack_steps

CANDIDATES = 20  # segments that are drawn for each one that should have a change
LEAST_CHANGE = 0.05  # as a share of the spread of goals
VECTOR_STRETCH = 4096  # frames that are stored at once; a vector has no rows to share


@dataclass(frozen=True)
class Segments:
    """A batch of hindsight examples: playing `actions[:length]` from the state led to the goal."""

    states: Array  # [B, S, ...]
    goals: Array  # [B, ...]
    actions: Array  # [B, longest length, ...], zero past each length
    lengths: Array  # [B]
    deadlines: Array  # [B], each at least its length
    is_uniform: Array  # [B], false if it was picked for its outcome, which would bias the prior
    past: tuple[Array, ...]  # as in Situations
    read_next_states: Callable[[], Array]  # a function, because most losses never need them

    def followed_by(self, other: "Segments") -> "Segments":
        names = ("states", "goals", "actions", "lengths", "deadlines", "is_uniform")
        return Segments(
            **{name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names},
            past=tuple(map(np.concatenate, zip(self.past, other.past, strict=True))),
            read_next_states=lambda: np.concatenate([x.read_next_states() for x in (self, other)]),
        )


class FrameBuffer:
    """The replay buffer: the newest complete episodes that fit in `capacity` frames.

    Samples depend on which episodes are stored and never on where they lie in the ring, so
    appending the same episodes to a new buffer restores this one exactly.
    """

    def __init__(self, spaces: Spaces, config: BufferConfig) -> None:
        self.spaces = spaces
        self.capacity = config.frames_for(spaces.horizon, spaces.frame_bytes)
        self.config = config
        self.longest = min(config.lengths.longest or spaces.horizon, spaces.horizon)
        self.clear()

    def clear(self) -> None:
        shape, dtype = self.spaces.frame_shape, self.spaces.frame_dtype
        image = self.spaces.image_shape
        stretch = self.spaces.horizon + 1 if image else VECTOR_STRETCH
        self._frames = (
            PackedStore(image, shape[0], self.capacity, stretch)
            if self.spaces.recipe.packed
            else FrameStore(shape, dtype, self.capacity, stretch)
        )
        self._actions = self.spaces.actions.plan([])  # played and unplayed, episode after episode
        # Episode e has steps _step_edges[e]:_step_edges[e + 1], and likewise for actions.
        self._step_edges = np.zeros(1, np.int64)
        self._action_edges = np.zeros(1, np.int64)

    def __len__(self) -> int:
        """The number of steps in the buffer."""
        return int(self._step_edges[-1])

    def append(self, trajectories: Sequence[Trajectory]) -> None:
        if not trajectories:
            return
        if any(len(each) >= self.capacity for each in trajectories):
            raise ValueError(f"an episode does not fit in a buffer of {self.capacity} frames")
        actions = [np.concatenate([each.actions, each.unplayed]) for each in trajectories]
        self._actions = np.concatenate([self._actions, *actions], dtype=self._actions.dtype)
        self._step_edges = _extended(self._step_edges, [len(each) for each in trajectories])
        self._action_edges = _extended(self._action_edges, [len(each) for each in actions])

        frame_edges = self._step_edges + np.arange(len(self._step_edges))
        first = np.searchsorted(frame_edges, frame_edges[-1] - self.capacity)
        self._actions = self._actions[self._action_edges[first] :]
        self._step_edges = self._step_edges[first:] - self._step_edges[first]
        self._action_edges = self._action_edges[first:] - self._action_edges[first]
        self._frames.drop_oldest(min(int(frame_edges[first]), len(self._frames)))
        for trajectory in trajectories[-(len(self._step_edges) - 1) :]:
            self._frames.append(trajectory.frames)

    def sample(self, count: int, rng: np.random.Generator) -> Segments:
        starts, lengths = self._draw(count, rng)
        changed: Array = starts[:0]
        if wanted := int(self.config.lengths.changed_share * count):
            others = self._draw(CANDIDATES * wanted, rng)
            changed = np.flatnonzero(self._have_changed(*others))[:wanted]
            starts[: len(changed)], lengths[: len(changed)] = (each[changed] for each in others)
        segments = self.segments(starts, lengths, sample_slack(rng, count, self.spaces.horizon))
        segments.is_uniform[: len(changed)] = False
        if not self.config.goal_noise or self.spaces.image_shape:
            return segments
        noise = self.config.goal_noise * segments.goals.std(0)
        goals = segments.goals + noise * rng.standard_normal(segments.goals.shape, np.float32)
        return replace(segments, goals=goals)

    def _draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        starts = rng.integers(len(self), size=count)
        return starts, sample_lengths(self.config.lengths, rng, count, self.longest)

    def _have_changed(self, starts: Array, lengths: Array) -> Array:
        """Whether each segment's goal differs from its start, in the parts that the agent reads."""
        episode, parts = self._episodes_of(starts), self.spaces.goal_positions
        ends = np.minimum(starts + lengths, self._step_edges[episode + 1])
        frames = self._frames.take(np.stack([starts, ends]) + episode).reshape(2, len(starts), -1)
        first, last = (frames if parts is None else frames[:, :, parts]).astype(np.float32)
        changes: Array = np.square(last - first).sum(1) > LEAST_CHANGE**2 * first.var(0).sum()
        return changes

    def sample_frames(self, count: int, rng: np.random.Generator) -> Array:
        return self.frames_after(rng.integers(len(self), size=count))

    def frames_after(self, steps: Array) -> Array:
        """The frame that followed each of the stored `steps`."""
        return self._frames.take(steps + self._episodes_of(steps) + 1)

    def sample_ending_at(self, steps: Array, rng: np.random.Generator) -> Segments:
        """Segments that end with the stored `steps`, each starting up to a horizon earlier."""
        horizon, before = self.spaces.horizon, steps - self._step_edges[self._episodes_of(steps)]
        lengths = 1 + rng.integers(np.minimum(before + 1, self.longest))
        return self.segments(steps + 1 - lengths, lengths, sample_slack(rng, len(steps), horizon))

    def segments(self, starts: Array, lengths: Array, slack: Array | int = 0) -> Segments:
        """The segments that begin at the stored steps `starts`; step 0 is the oldest.

        A time limit cuts a segment short. Termination is absorbing: the segment runs on through
        the unplayed actions and its goal is the last frame, so that dying has a cost.
        """
        episode = self._episodes_of(starts)
        step = starts - self._step_edges[episode]
        first_action = self._action_edges[episode] + step
        lengths = np.minimum(lengths, self._action_edges[episode + 1] - first_action)
        goal_step = step + np.minimum(lengths, self._step_edges[episode + 1] - starts)

        offsets = np.arange(self.longest)
        actions = self._actions.take(first_action[:, None] + offsets, axis=0, mode="clip")
        actions[offsets >= lengths[:, None]] = 0
        first_frame = self._step_edges[episode] + episode

        def states_at(steps: Array) -> Array:
            return self._frames.take(first_frame[:, None] + stack_steps(steps, self.spaces.stack))

        return Segments(
            states=states_at(step),
            goals=self._frames.take(first_frame + goal_step),
            actions=actions,
            lengths=lengths,
            deadlines=np.minimum(lengths + slack, self.spaces.horizon),
            is_uniform=np.ones(len(starts), bool),
            past=self._past(episode, step) if self.spaces.memory else (),
            read_next_states=lambda: states_at(step + (lengths > 0)),
        )

    def _past(self, episode: Array, step: Array) -> tuple[Array, Array]:
        steps = past_steps(step, self.spaces.memory)
        known = np.maximum(steps, 0)
        frames = self._frames.take((self._step_edges[episode] + episode)[:, None] + known)
        actions = self._actions[self._action_edges[episode][:, None] + known]
        actions[steps < 0] = no_action(self.spaces)
        return frames, actions

    def _episodes_of(self, steps: Array) -> Array:
        return np.searchsorted(self._step_edges, steps, side="right") - 1


def _extended(edges: Array, sizes: list[int]) -> Array:
    return np.concatenate([edges, edges[-1] + np.cumsum(sizes, dtype=np.int64)])
