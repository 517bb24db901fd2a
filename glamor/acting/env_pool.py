"""Stepping environments: the same code runs in this process and in workers."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import gymnasium
import numpy as np

from glamor.data.images import resized, shrunk_size
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Labels
from glamor.errors import RunFailed, describe

Env: TypeAlias = gymnasium.Env[Any, Any]
MakeEnv: TypeAlias = Callable[[], Env]

PICTURE_SIDE = 320


@dataclass(frozen=True)
class StepRequest:
    """Reset if there is a seed, play the actions, and render the steps named in `film`."""

    actions: Array
    film: range
    reset_seed: int | None = None
    chance_seed: int | None = None  # for what happens after the reset, if not `reset_seed`
    film_end: bool = False  # also render the episode's last step
    is_last: bool = False  # no further order will come


@dataclass
class StepResult:
    """What an environment returned, in order."""

    frames: list[Array] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    pictures: dict[int, Array] = field(default_factory=dict)
    terminated: bool = False
    truncated: bool = False

    def extend(self, more: "StepResult") -> None:
        self.frames += more.frames
        self.labels += more.labels
        self.rewards += more.rewards
        self.pictures |= more.pictures
        self.terminated, self.truncated = more.terminated, more.truncated


class EnvPool:
    """Environments in numbered slots, each made when it is first needed."""

    def __init__(self, make_env: MakeEnv, spaces: Spaces) -> None:
        self._make_env = make_env
        self._spaces = spaces
        self._envs: dict[int, Env] = {}
        self._steps: dict[int, int] = {}

    def play(self, orders: Mapping[int, StepRequest]) -> dict[int, StepResult]:
        try:
            return {slot: self.step(slot, order) for slot, order in orders.items()}
        except Exception as error:
            failure = RunFailed(f"the environment raised {describe(error)}")
            failure.add_note(traceback.format_exc().rstrip())  # as text, it can leave a worker
            raise failure from None

    def step(self, slot: int, order: StepRequest) -> StepResult:
        if slot not in self._envs:
            self._envs[slot] = self._make_env()
        env, spaces, footage = self._envs[slot], self._spaces, StepResult()

        def record(observation: Any, info: dict[str, Any]) -> None:
            # Copies, because an environment may reuse its arrays and dicts.
            footage.frames.append(spaces.frame(env.render() if spaces.is_rendered else observation))
            footage.labels.append({name: float(x) for name, x in info.get("labels", {}).items()})
            if self._steps[slot] in order.film:
                film()

        def film() -> None:
            if env.render_mode == "rgb_array" and self._steps[slot] not in footage.pictures:
                footage.pictures[self._steps[slot]] = picture_from(env)

        if order.reset_seed is not None:
            self._steps[slot] = 0
            record(*env.reset(seed=order.reset_seed))
        if order.chance_seed is not None:
            bits = env.np_random.bit_generator  # changed in place, as others may hold it too
            bits.state = type(bits)(order.chance_seed).state
        for action in order.actions.tolist():
            footage.rewards.append(0.0)
            for _ in range(spaces.hold):
                seen, reward, terminated, truncated, info = env.step(spaces.env_action(action))
                footage.rewards[-1] += float(reward)
                if terminated or truncated:
                    break
            self._steps[slot] += 1
            record(seen, info)
            footage.terminated, footage.truncated = bool(terminated), bool(truncated)
            if terminated or truncated:
                break
        if order.film_end and (order.is_last or footage.terminated or footage.truncated):
            film()
        return footage

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()


def attribute(env: Env, name: str, default: Any) -> Any:
    """What the environment, or any wrapper around it, has under `name`."""
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else default


def picture_from(env: Env) -> Array:
    """What `env` renders, small enough to keep many of."""
    picture = np.asarray(env.render())
    is_shares = picture.dtype.kind == "f" and picture.max() <= 1
    picture = np.array(picture * 255 if is_shares else picture, np.uint8)
    return resized(picture, *shrunk_size(picture.shape[0], picture.shape[1], PICTURE_SIDE))
