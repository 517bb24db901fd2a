"""Stepping environments: the same code runs in this process and in workers."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import gymnasium
import numpy as np

from glamor.data.trajectory import Array, Labels
from glamor.errors import RunFailed, describe

Env: TypeAlias = gymnasium.Env[Any, Any]
MakeEnv: TypeAlias = Callable[[], Env]


@dataclass(frozen=True)
class Order:
    """Reset if there is a seed, play the actions, and render the steps named in `film`."""

    actions: Array
    film: range
    reset_seed: int | None = None


@dataclass
class Footage:
    """What an environment returned, in order."""

    frames: list[Array] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    pictures: dict[int, Array] = field(default_factory=dict)
    terminated: bool = False
    truncated: bool = False

    def extend(self, more: "Footage") -> None:
        self.frames += more.frames
        self.labels += more.labels
        self.rewards += more.rewards
        self.pictures |= more.pictures
        self.terminated, self.truncated = more.terminated, more.truncated


class Stage:
    """Environments in numbered slots, each made when it is first needed."""

    def __init__(self, make_env: MakeEnv) -> None:
        self._make_env = make_env
        self._envs: dict[int, Env] = {}
        self._steps: dict[int, int] = {}

    def play(self, orders: Mapping[int, Order]) -> dict[int, Footage]:
        try:
            return {slot: self._play(slot, order) for slot, order in orders.items()}
        except Exception as error:
            failure = RunFailed(f"the environment raised {describe(error)}")
            failure.add_note(traceback.format_exc().rstrip())  # as text, it can leave a worker
            raise failure from None

    def _play(self, slot: int, order: Order) -> Footage:
        if slot not in self._envs:
            self._envs[slot] = self._make_env()
        env, footage = self._envs[slot], Footage()

        def record(frame: Array, info: dict[str, Any]) -> None:
            # Copies, because an environment may reuse its arrays and dicts.
            footage.frames.append(np.array(frame))
            footage.labels.append({name: float(x) for name, x in info.get("labels", {}).items()})
            if self._steps[slot] in order.film and env.render_mode == "rgb_array":
                footage.pictures[self._steps[slot]] = np.array(env.render())

        if order.reset_seed is not None:
            self._steps[slot] = 0
            record(*env.reset(seed=order.reset_seed))
        for action in order.actions.tolist():
            frame, reward, terminated, truncated, info = env.step(action)
            self._steps[slot] += 1
            record(frame, info)
            footage.rewards.append(float(reward))
            footage.terminated, footage.truncated = bool(terminated), bool(truncated)
            if terminated or truncated:
                break
        return footage

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()
