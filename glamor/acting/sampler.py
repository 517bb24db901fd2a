"""The one rollout path, for collection, goal generation and evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glamor.acting.env_pool import EnvPool, MakeEnv, StepRequest, StepResult
from glamor.acting.subproc_env_pool import SubprocEnvPool
from glamor.data.situation import Chunk, Situations, View, view_of
from glamor.data.spaces import Spaces
from glamor.data.trajectory import NO_ACTIONS, Array, Goal, Trajectory
from glamor.interfaces import Policy
from glamor.seeds import draw_seed, random_stream


@dataclass(frozen=True)
class Episode:
    """An episode to play. All of its randomness comes from (seed, stream, number)."""

    seed: int
    stream: str
    number: int
    goal: Goal | None = None
    stop_after: int | None = None  # steps; the policy is not told, so it acts as it would have
    film: range = range(0)  # the steps to render
    reset_seed: int | None = None  # by default it is drawn
    new_chances: bool = False  # draw what happens after the reset, rather than follow its seed
    opening: tuple[int, ...] = ()  # actions to play before the policy is asked
    film_end: bool = False  # render the last step, whichever that turns out to be


class TrajectorySampler:
    """Plays `batch_size` episodes side by side, in `workers` processes or, with 0, in this one."""

    def __init__(
        self,
        make_env: MakeEnv,
        spaces: Spaces,
        batch_size: int = 32,
        workers: int = 0,
        can_film: bool = True,
    ) -> None:
        self.can_film = can_film
        self.spaces = spaces
        self.batch_size = batch_size
        self._stage = (
            SubprocEnvPool(make_env, spaces, workers) if workers else EnvPool(make_env, spaces)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stage.close()

    def sample(self, policy: Policy, episodes: Sequence[Episode]) -> Iterator[Trajectory]:
        """One trajectory for each episode, in order; only one batch is in memory at a time."""
        for first in range(0, len(episodes), self.batch_size):
            batch = episodes[first : first + self.batch_size]
            if not self.can_film:
                batch = [replace(episode, film=range(0), film_end=False) for episode in batch]
            takes = [_EpisodeState(episode, self.spaces) for episode in batch]
            orders = {slot: take.opening() for slot, take in enumerate(takes)}
            while orders:
                for slot, footage in self._stage.play(orders).items():
                    takes[slot].footage.extend(footage)
                waiting = {slot: takes[slot] for slot in orders if takes[slot].wants_actions}
                chunks = policy.act(self._situations(list(waiting.values()))) if waiting else []
                orders = {
                    slot: take.order(chunk)
                    for (slot, take), chunk in zip(waiting.items(), chunks, strict=True)
                }
            yield from [take.trajectory() for take in takes]

    def _situations(self, takes: list["_EpisodeState"]) -> Situations:
        steps_left = [self.spaces.horizon - take.steps for take in takes]
        return Situations.of([x.view() for x in takes], steps_left, [x.rng for x in takes])


class _EpisodeState:
    """An episode while it is being played."""

    def __init__(self, episode: Episode, spaces: Spaces) -> None:
        self.episode = episode
        self.spaces = spaces
        self.limit = spaces.horizon if episode.stop_after is None else episode.stop_after
        self.rng = random_stream(episode.seed, episode.stream, episode.number)
        drawn = draw_seed(self.rng)
        self.reset_seed = drawn if episode.reset_seed is None else episode.reset_seed
        self.chance_seed = drawn if episode.new_chances else None
        self.footage = StepResult()
        self.ordered = [np.array(episode.opening, np.int64)]
        self.probabilities = np.full(max(self.limit, len(episode.opening)), np.nan)
        self.plans: dict[int, Array] = {}
        self.policy_is_done = False

    @property
    def steps(self) -> int:
        return len(self.footage.rewards)

    def view(self) -> View:
        frames, goal = self.footage.frames, self.episode.goal
        actions = np.concatenate(self.ordered) if self.spaces.memory else NO_ACTIONS
        return view_of(frames, actions, goal.frame if goal else frames[-1], self.spaces)

    @property
    def wants_actions(self) -> bool:
        ended = self.footage.terminated or self.footage.truncated
        return not (ended or self.policy_is_done) and self.steps < self.limit

    def opening(self) -> StepRequest:
        return StepRequest(self.ordered[0], self.episode.film, self.reset_seed, self.chance_seed)

    def order(self, chunk: Chunk) -> StepRequest:
        if not isinstance(chunk, Chunk):
            raise TypeError(f"a policy gave a {type(chunk).__name__}; it must give Chunks")
        if (
            len(chunk.plan)
            and not 0 <= chunk.plan.min() <= chunk.plan.max() < self.spaces.n_actions
        ):
            last = self.spaces.n_actions - 1
            raise ValueError(f"a policy planned {chunk.plan}; actions are numbered 0 to {last}")
        self.plans[self.steps] = chunk.plan
        self.policy_is_done = chunk.ask_again_after is None
        self.ordered.append(chunk.actions[: self.limit - self.steps])
        if chunk.probabilities is not None:
            count = len(self.ordered[-1])
            self.probabilities[self.steps :][:count] = chunk.probabilities[:count]
        is_last = self.policy_is_done or self.steps + len(self.ordered[-1]) == self.limit
        film, film_end = self.episode.film, self.episode.film_end
        return StepRequest(self.ordered[-1], film, film_end=film_end, is_last=is_last)

    def trajectory(self) -> Trajectory:
        footage, ordered = self.footage, np.concatenate(self.ordered)
        return Trajectory(
            frames=np.array(footage.frames, self.spaces.frame_dtype),
            actions=ordered[: self.steps],
            rewards=np.array(footage.rewards, np.float32),
            labels={
                name: np.array([labels.get(name, np.nan) for labels in footage.labels])
                for name in dict.fromkeys(name for labels in footage.labels for name in labels)
            },
            terminated=footage.terminated,
            unplayed=ordered[self.steps :] if footage.terminated else NO_ACTIONS,
            reset_seed=self.reset_seed,
            goal=self.episode.goal,
            plans=self.plans,
            pictures=footage.pictures,
            chance_seed=self.chance_seed,
            truncated=footage.truncated,
            probabilities=self.probabilities[: self.steps],
        )
