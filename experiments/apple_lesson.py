"""The two-weight learner of AppleRetrieval: P(left) = sigmoid(w · s), taught the right action."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, StringConstraints

from glamor.data.situation import Chunk, Situations
from glamor.data.trajectory import Array
from glamor.envs.apple import LEFT, RIGHT, AppleRetrieval
from glamor.seeds import random_stream
from glamor.settings import Settings, setting, split_commas

TASKS = ("phase1", "phase2", "full")
Stage = Annotated[str, StringConstraints(pattern=r"^(phase1|phase2|full):[1-9][0-9]{0,5}$")]


@dataclass(frozen=True)
class Lesson(Settings):
    stages: Annotated[tuple[Stage, ...], BeforeValidator(split_commas)] = setting(
        ("phase2:500", "phase1:500"), "Tasks to train on, in order, as TASK:STEPS.", min_length=1
    )
    cue: float = setting(0.5, "The observation is [1, −cue] out and [1, cue] back.", ge=0, le=100)
    distance: int = setting(20, "Steps from home to the apple.", ge=1, le=100)
    horizon: int = setting(50, "Most steps in an episode.", ge=1, le=250)
    rate: float = setting(0.05, "Of SGD.", gt=0, le=100)
    bias: bool = setting(True, "Show the constant 1.")
    position: bool = setting(False, "Also show the position, which adds a weight.")
    seed: int = setting(0, "Of the learner's own episodes.", ge=0, lt=2**63)
    every: int = setting(20, "Steps between rows.", ge=1)

    def env(self, task: str) -> AppleRetrieval:
        return AppleRetrieval(task, self.distance, self.cue, self.bias, self.position)

    def stage_steps(self) -> list[tuple[str, int]]:
        return [(each.split(":")[0], int(each.split(":")[1])) for each in self.stages]


LESSONS = {
    "forgetting": Lesson(),
    "no-forgetting": Lesson(cue=1),
    "interference": Lesson(("phase2:500", "full:2000")),
    "scratch": replace(Lesson(), stages=("full:2000",)),
}


class TwoWeights:
    """A policy too: it draws one action and asks again."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        self.weights = np.zeros(len(lesson.env("full").observe(0, False)))

    def chance_of_left(self, observation: Array) -> float:
        return float(1 + np.tanh(self.weights @ observation / 2)) / 2

    def act(self, situations: Situations) -> list[Chunk]:
        episodes = zip(situations.states[:, -1], situations.rngs, strict=True)
        return [Chunk(np.array([self._draw(state, rng)]), 1) for state, rng in episodes]

    def train(self) -> Iterator[float]:
        """One SGD step for each step of its own episodes; yields that step's loss."""
        rng = random_stream(self.lesson.seed, "lesson")
        for task, steps in self.lesson.stage_steps():
            env, steps_left = self.lesson.env(task), 0
            for _ in range(steps):
                if steps_left == 0:
                    (observation, _), steps_left = env.reset(), self.lesson.horizon
                is_left, action = env.right_action() == LEFT, self._draw(observation, rng)
                loss = np.logaddexp(0, self.weights @ observation * (-1 if is_left else 1))
                error = self.chance_of_left(observation) - is_left
                self.weights = self.weights - self.lesson.rate * error * observation.astype(float)
                observation, _, is_done, _, _ = env.step(np.int64(action))
                steps_left = 0 if is_done else steps_left - 1
                yield float(loss)

    def success(self, task: str) -> float:
        """The exact chance of finishing within the horizon, summed over all ways."""
        env = self.lesson.env(task)
        left_at = cache(lambda state: self.chance_of_left(env.observe(*state)))
        chances, finished = {env.start: 1.0}, 0.0
        for _ in range(self.lesson.horizon):
            later = defaultdict[tuple[int, bool], float](float)
            for state, chance in chances.items():
                later[env.after(*state, LEFT)] += chance * left_at(state)
                later[env.after(*state, RIGHT)] += chance * (1 - left_at(state))
            finished += later.pop(env.end, 0)
            chances = later
        return min(finished, 1)

    def _draw(self, observation: Array, rng: np.random.Generator) -> int:
        return LEFT if rng.random() < self.chance_of_left(observation) else RIGHT
