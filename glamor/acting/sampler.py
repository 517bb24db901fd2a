"""The one rollout path, for collection, goal generation and evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from glamor.acting.stage import Footage, MakeEnv, Order, Stage
from glamor.acting.workers import WorkerStage
from glamor.data.situation import Chunk, Situations
from glamor.data.spaces import Spaces
from glamor.data.trajectory import NO_ACTIONS, Array, Goal, Trajectory, latest_state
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


class TrajectorySampler:
    """Plays `batch_size` episodes side by side, in `workers` processes or, with 0, in this one."""

    def __init__(
        self, make_env: MakeEnv, spaces: Spaces, batch_size: int = 32, workers: int = 0
    ) -> None:
        self.spaces = spaces
        self.batch_size = batch_size
        self._stage = WorkerStage(make_env, workers) if workers else Stage(make_env)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stage.close()

    def sample(self, policy: Policy, episodes: Sequence[Episode]) -> Iterator[Trajectory]:
        """One trajectory for each episode, in order; only one batch is in memory at a time."""
        for first in range(0, len(episodes), self.batch_size):
            batch = episodes[first : first + self.batch_size]
            takes = [_Take(episode, self.spaces) for episode in batch]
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

    def _situations(self, takes: list["_Take"]) -> Situations:
        states = [latest_state(take.footage.frames, self.spaces.stack) for take in takes]
        return Situations(
            states=np.array(states, self.spaces.frame_dtype),
            goals=np.array([take.goal_frame for take in takes], self.spaces.frame_dtype),
            steps_left=np.array([self.spaces.horizon - take.steps for take in takes]),
            rngs=[take.rng for take in takes],
        )


class _Take:
    """An episode while it is being played."""

    def __init__(self, episode: Episode, spaces: Spaces) -> None:
        self.episode = episode
        self.spaces = spaces
        self.limit = spaces.horizon if episode.stop_after is None else episode.stop_after
        self.rng = random_stream(episode.seed, episode.stream, episode.number)
        self.reset_seed = draw_seed(self.rng)
        self.footage = Footage()
        self.ordered = [NO_ACTIONS]
        self.plans: dict[int, Array] = {}
        self.policy_is_done = False

    @property
    def steps(self) -> int:
        return len(self.footage.rewards)

    @property
    def goal_frame(self) -> Array:
        return self.episode.goal.frame if self.episode.goal else self.footage.frames[-1]

    @property
    def wants_actions(self) -> bool:
        ended = self.footage.terminated or self.footage.truncated
        return not (ended or self.policy_is_done) and self.steps < self.limit

    def opening(self) -> Order:
        return Order(NO_ACTIONS, self.episode.film, self.reset_seed)

    def order(self, chunk: Chunk) -> Order:
        self.plans[self.steps] = chunk.plan
        self.policy_is_done = chunk.ask_again_after is None
        self.ordered.append(chunk.actions[: self.limit - self.steps])
        return Order(self.ordered[-1], self.episode.film)

    def trajectory(self) -> Trajectory:
        footage, ordered = self.footage, np.concatenate(self.ordered)
        return Trajectory(
            frames=np.array(footage.frames, self.spaces.frame_dtype),
            actions=ordered[: self.steps],
            rewards=np.array(footage.rewards, np.float32),
            labels={
                name: np.array([labels[name] for labels in footage.labels])
                for name in footage.labels[0]
            },
            terminated=footage.terminated,
            unplayed=ordered[self.steps :] if footage.terminated else NO_ACTIONS,
            reset_seed=self.reset_seed,
            goal=self.episode.goal,
            plans=self.plans,
            pictures=footage.pictures,
        )
