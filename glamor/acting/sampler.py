"""The one rollout path, for collection, goal generation and evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from glamor.acting.env_pool import MakeEnv, Pool, StepRequest, StepResult
from glamor.acting.isolation import MAX_PROCESSES, Isolation
from glamor.console import say
from glamor.data.situation import Chunk, Situations, View, view_of
from glamor.data.spaces import Spaces
from glamor.data.trajectory import NO_ACTIONS, Array, Goal, Trajectory, Verdict
from glamor.errors import RunFailed
from glamor.interfaces import Policy
from glamor.seeds import draw_seed, random_stream

ATTEMPTS = 4  # at an episode in which a value is not finite
RESET_ATTEMPTS = 12  # if that value is in its first observation
GLITCHES_NAMED = 5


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
    new_chances: bool = False  # reseed the environment's generator after the reset
    opening: tuple[Any, ...] = ()  # actions to play before the policy is asked
    film_end: bool = False  # render the last step, whichever that turns out to be
    task: int | None = None  # aim at the goal that the environment sets: a task's id, or 0 for any
    film_goal: bool = False  # render that goal


def keeps_glitching(glitch: str) -> RunFailed:
    """The error that ends a run whose environment gives too many values that are not finite."""
    return RunFailed(
        f"the environment keeps giving values that are not finite ({glitch}); "
        "fix it, and run the command again"
    )


class TrajectorySampler:
    """Plays `batch_size` episodes side by side, in `workers` processes or, with 0, in this one.

    Unless the environment is `trusted`, the sampler first tests whether its instances disturb
    each other, and if so gives each a process. An episode with a glitch, an observation or reward
    that is not finite, is played again; see `Trajectory.glitch`.
    """

    def __init__(
        self,
        make_env: MakeEnv,
        spaces: Spaces,
        batch_size: int = 32,
        workers: int = 0,
        can_film: bool = True,
        trusted: bool = False,
    ) -> None:
        self.can_film = can_film
        self.spaces = spaces
        self.batch_size = batch_size
        self._envs = Isolation(make_env, spaces, workers, can_film, trusted)
        self._glitches = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._envs.close()

    @property
    def interference(self) -> str:
        """How two instances in one process disturb each other, or an empty string."""
        return self._envs.interference

    def sample(self, policy: Policy, episodes: Sequence[Episode]) -> Iterator[Trajectory]:
        """One trajectory for each episode, in order; only one batch is in memory at a time."""
        size = self.batch_size
        if min(size, len(episodes)) > 1 and self.interference:
            size = min(size, MAX_PROCESSES)
        for first in range(0, len(episodes), size):
            batch = episodes[first : first + size]
            if not self.can_film:
                batch = [replace(x, film=range(0), film_end=False, film_goal=False) for x in batch]
            with self._envs.pool() as pool:
                trajectories = self._play_batch(pool, policy, batch)
            self._name_glitches(trajectories)
            yield from trajectories

    def _play_batch(self, pool: Pool, policy: Policy, batch: Sequence[Episode]) -> list[Trajectory]:
        states = {slot: _EpisodeState(episode, self.spaces) for slot, episode in enumerate(batch)}
        playing = states
        while playing:
            self._play(pool, policy, playing)
            playing = {slot: each.retry() for slot, each in playing.items() if each.needs_retry}
            states |= playing
            # A glitch may have damaged the instance for good, so the first retry gets a new one.
            pool.play({slot: None for slot, each in playing.items() if each.attempt == 1})
        return [state.trajectory() for state in states.values()]

    def _play(self, pool: Pool, policy: Policy, states: dict[int, "_EpisodeState"]) -> None:
        requests = {slot: state.first_request() for slot, state in states.items()}
        while requests:
            for slot, result in pool.play(requests).items():
                states[slot].result.extend(result)
            waiting = {slot: states[slot] for slot in requests if states[slot].wants_actions}
            chunks = policy.act(self._situations(list(waiting.values()))) if waiting else []
            requests = {
                slot: state.request(chunk)
                for (slot, state), chunk in zip(waiting.items(), chunks, strict=True)
            }

    def _situations(self, states: list["_EpisodeState"]) -> Situations:
        steps_left = [self.spaces.horizon - state.steps for state in states]
        return Situations.of([x.view() for x in states], steps_left, [x.rng for x in states])

    def _name_glitches(self, trajectories: list[Trajectory]) -> None:
        if all(each.ends_in_glitch for each in trajectories):
            return  # the caller ends the run, or has named these episodes already
        for each in trajectories:
            self._glitches += bool(each.glitch)
            if each.glitch and self._glitches <= GLITCHES_NAMED:
                rest = "; further glitches are only counted" * (self._glitches == GLITCHES_NAMED)
                outcome = "it came back in each replay" if each.ends_in_glitch else "played again"
                say(f"glitch in {each.glitch} ({outcome}){rest}")


class _EpisodeState:
    """One attempt at an episode, while it is being played."""

    def __init__(self, episode: Episode, spaces: Spaces) -> None:
        self.episode = episode
        self.spaces = spaces
        self.limit = spaces.horizon if episode.stop_after is None else episode.stop_after
        self.rng = random_stream(episode.seed, episode.stream, episode.number)
        drawn = draw_seed(self.rng)
        self.reset_seed = drawn if episode.reset_seed is None else episode.reset_seed
        self.chance_seed = drawn if episode.new_chances else None
        self.attempt, self.earlier_glitch = 0, ""
        self.result = StepResult()
        self.requested = [spaces.actions.plan(episode.opening)]
        self.rest_of_plan = self.requested[0][:0]
        self.probabilities = np.full(max(self.limit, len(episode.opening)), np.nan)
        self.plans: dict[int, Array] = {}
        self.policy_is_done = False

    @property
    def steps(self) -> int:
        return len(self.result.rewards)

    @property
    def wants_actions(self) -> bool:
        return not (self.result.has_ended or self.policy_is_done) and self.steps < self.limit

    @property
    def glitch(self) -> str:
        """The first glitch of any attempt, with the name of its episode."""
        name, own = f"{self.episode.stream} episode {self.episode.number}", self.result.glitch
        return self.earlier_glitch or (own and f"{name} with reset seed {self.reset_seed}, {own}")

    @property
    def needs_retry(self) -> bool:
        attempts = ATTEMPTS if self.result.frames else RESET_ATTEMPTS
        return bool(self.result.glitch) and self.attempt + 1 < attempts

    def retry(self) -> "_EpisodeState":
        """The next attempt. The first is an exact replay, so a passing fault changes no result.

        Later ones reseed the environment after the reset, and keep the start unless that failed.
        """
        episode, new = self.episode, _EpisodeState(self.episode, self.spaces)
        new.attempt, new.earlier_glitch = self.attempt + 1, self.glitch
        new.reset_seed = self.reset_seed
        if self.attempt:
            stream = f"{episode.stream} attempt {new.attempt}"
            seed = draw_seed(random_stream(episode.seed, stream, episode.number))
            if self.result.frames:
                new.chance_seed = seed
            elif episode.reset_seed is None:
                new.reset_seed = seed
        return new

    def view(self) -> View:
        frames, goal = self.result.frames, self.result.goal or self.episode.goal
        actions = np.concatenate(self.requested) if self.spaces.memory else NO_ACTIONS
        return view_of(frames, actions, goal.frame if goal else frames[-1], self.spaces)

    def first_request(self) -> StepRequest:
        episode, seeds = self.episode, (self.reset_seed, self.chance_seed)
        opening, is_last = self.requested[0], len(self.requested[0]) >= self.limit
        film_end, film_goal = episode.film_end, episode.film_goal
        return StepRequest(
            opening, episode.film, *seeds, film_end, is_last, episode.task, film_goal
        )

    def request(self, chunk: Chunk) -> StepRequest:
        if not isinstance(chunk, Chunk):
            raise TypeError(f"a policy gave a {type(chunk).__name__}; it must give Chunks")
        plan = self.spaces.actions.plan(chunk.plan)
        if self.spaces.is_continuous:  # a grid point's probability is not a density
            chunk = Chunk(plan, chunk.ask_again_after)
        self.plans[self.steps] = chunk.plan
        self.policy_is_done = chunk.ask_again_after is None
        self.requested.append(actions := chunk.actions[: self.limit - self.steps])
        self.rest_of_plan = chunk.plan[len(actions) : self.limit - self.steps]
        if chunk.probabilities is not None:
            self.probabilities[self.steps :][: len(actions)] = chunk.probabilities[: len(actions)]
        episode, room = self.episode, self.limit - self.steps - len(actions)
        if self.policy_is_done and episode.task is not None:  # no benchmark lets an agent stop
            self.requested.append(idle := self.spaces.idle_action.repeat(room, axis=0))
            actions = np.concatenate([actions, idle])
        is_last = self.policy_is_done or not room
        return StepRequest(
            actions, episode.film, film_end=episode.film_end, is_last=is_last, task=episode.task
        )

    def trajectory(self) -> Trajectory:
        result = self.result
        if not result.frames:
            raise keeps_glitching(self.glitch)
        frames, goal, verdict = np.array(result.frames, self.spaces.frame_dtype), result.goal, None
        if goal:
            verdict = Verdict(np.array([False, *result.hits]), result.is_at_goal)
        # The stored goal has a picture, but an environment that ignores its seed sets another.
        if not goal or (self.episode.goal and np.array_equal(self.episode.goal.frame, goal.frame)):
            goal = self.episode.goal
        return Trajectory(
            frames=frames,
            actions=np.concatenate(self.requested)[: self.steps],
            rewards=np.array(result.rewards, np.float32),
            labels=self.spaces.labels_in(frames)
            | {
                name: np.array([labels.get(name, np.nan) for labels in result.labels])
                for name in dict.fromkeys(name for labels in result.labels for name in labels)
            },
            terminated=result.terminated,
            unplayed=self._unplayed() if result.terminated else NO_ACTIONS,
            reset_seed=self.reset_seed,
            goal=goal,
            plans=self.plans,
            pictures=result.pictures,
            chance_seed=self.chance_seed,
            truncated=result.truncated or bool(result.glitch),
            probabilities=self.probabilities[: self.steps],
            glitch=self.glitch,
            ends_in_glitch=bool(result.glitch),
            verdict=verdict,
        )

    def _unplayed(self) -> Array:
        """The actions that termination cut off. Training on them gives dying its cost.

        A policy that would have been asked again is taken to finish its plan, and then to act at
        random up to the horizon.
        """
        planned = np.concatenate([*self.requested, self.rest_of_plan])
        missing = 0 if self.policy_is_done else max(self.limit - len(planned), 0)
        drawn = self.rng.integers(self.spaces.n_actions, size=missing)
        return np.concatenate([planned[self.steps :], self.spaces.actions.plan(drawn)])
