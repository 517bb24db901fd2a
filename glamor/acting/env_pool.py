"""Stepping environments. The same code runs in this process and in workers."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import gymnasium
import numpy as np

from glamor.data.finite import LARGEST, describe_value, frame_fault
from glamor.data.images import resized, shrunk_size
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Goal, Labels
from glamor.errors import RunFailed, describe

Env: TypeAlias = gymnasium.Env[Any, Any]
MakeEnv: TypeAlias = Callable[[], Env]

PICTURE_SIDE = 320


@dataclass(frozen=True)
class StepRequest:
    """What an environment is to do: reset if there is a seed, play `actions`, render `film`."""

    actions: Array
    film: range = range(0)
    reset_seed: int | None = None
    chance_seed: int | None = None  # reseeds the environment's generator after the reset
    film_end: bool = False  # also render the episode's last step
    is_last: bool = False  # no further request will come in this episode
    task: int | None = None  # aim at the goal that the environment sets: a task's id, or 0 for any
    film_goal: bool = False


@dataclass
class StepResult:
    """What an environment returned, in order. All frames and rewards are finite."""

    frames: list[Array] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    pictures: dict[int, Array] = field(default_factory=dict)
    terminated: bool = False
    truncated: bool = False
    glitch: str = ""  # names a value that was not finite; the episode ends before its step
    goal: Goal | None = None  # that the environment set at the reset, if it was asked for
    hits: list[bool] = field(default_factory=list)  # its own test of that goal, for each step
    is_at_goal: bool = False  # by that test, after the latest step

    @property
    def has_ended(self) -> bool:
        return self.terminated or self.truncated or bool(self.glitch)

    def extend(self, more: "StepResult") -> None:
        self.frames += more.frames
        self.labels += more.labels
        self.rewards += more.rewards
        self.pictures |= more.pictures
        self.goal = self.goal or more.goal
        self.hits += more.hits
        self.is_at_goal = more.is_at_goal if more.hits else self.is_at_goal
        self.terminated, self.truncated, self.glitch = more.terminated, more.truncated, more.glitch


class Pool(Protocol):
    """Environments in numbered slots, each made when it is first needed."""

    def play(self, requests: Mapping[int, StepRequest | None]) -> dict[int, StepResult]:
        """Answer each slot's request. None closes the slot's environment."""

    def close(self) -> None:
        """Close all environments. The pool can be used again."""


class EnvPool:
    """A pool whose environments live in this process."""

    def __init__(self, make_env: MakeEnv, spaces: Spaces) -> None:
        self._make_env = make_env
        self._spaces = spaces
        self._envs: dict[int, Env] = {}
        self._steps: dict[int, int] = {}

    def play(self, requests: Mapping[int, StepRequest | None]) -> dict[int, StepResult]:
        try:
            for slot in [s for s in self._envs if s in requests and requests[s] is None]:
                self._envs.pop(slot).close()
            return {slot: self.step(slot, each) for slot, each in requests.items() if each}
        except Exception as error:
            failure = RunFailed(f"the environment raised {describe(error)}")
            failure.add_note(traceback.format_exc().rstrip())  # as text, it can leave a worker
            raise failure from None

    def step(self, slot: int, request: StepRequest) -> StepResult:
        if slot not in self._envs:
            self._envs[slot] = self._make_env()
        env, spaces, result = self._envs[slot], self._spaces, StepResult()

        def record(observation: Any, info: dict[str, Any], reward: float = 0.0) -> bool:
            """Keep copies, as an environment may reuse its arrays. False for a glitch."""
            observation = env.render() if spaces.is_rendered else observation
            with np.errstate(over="ignore"):
                frame = spaces.frame(observation)
            if fault := _observation_fault(frame, spaces) or _reward_fault(reward):
                result.glitch = f"step {self._steps[slot]}: {fault}"
                return False
            result.frames.append(frame)
            result.labels.append({name: float(x) for name, x in info.get("labels", {}).items()})
            if self._steps[slot] in request.film:
                film()
            return True

        def film() -> None:
            if env.render_mode == "rgb_array" and self._steps[slot] not in result.pictures:
                result.pictures[self._steps[slot]] = picture_from(env)

        own, aims = spaces.own_goals, request.task is not None
        if request.reset_seed is not None:
            self._steps[slot] = 0
            film_goal = request.film_goal and env.render_mode == "rgb_array"
            options = own.options(request.task or 0, film_goal) if own and aims else None
            first = env.reset(seed=request.reset_seed, **({"options": options} if options else {}))
            if aims:
                result.goal = goal = _own_goal(env, spaces, *first, request, film_goal)
                if fault := frame_fault(goal.frame, "the goal"):
                    result.glitch = f"step 0: {fault}"
            if result.glitch or not record(*first):
                return result
        if request.chance_seed is not None:
            bits = env.np_random.bit_generator  # changed in place, as others may hold it too
            bits.state = type(bits)(request.chance_seed).state
        for action in request.actions.tolist():
            total, is_hit = 0.0, False
            for _ in range(spaces.hold):
                seen, reward, terminated, truncated, info = env.step(spaces.env_action(action))
                total += float(reward)
                if own and (is_at_goal := bool(info.get(own.test))):
                    is_hit = True
                    if terminated or (aims and own.rule == "first"):
                        # Only this goal ends it here, so hindsight must not take it for a death.
                        terminated, truncated = False, True
                if terminated or truncated:
                    break
            self._steps[slot] += 1
            if not record(seen, info, total):
                return result
            result.rewards.append(total)
            if aims:
                result.hits.append(is_hit)
                result.is_at_goal = is_at_goal
            result.terminated, result.truncated = bool(terminated), bool(truncated)
            if terminated or truncated:
                break
        if request.film_end and (request.is_last or result.has_ended):
            film()
        return result

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()


def _own_goal(
    env: Env, spaces: Spaces, seen: Any, info: dict[str, Any], request: StepRequest, film: bool
) -> Goal:
    """The goal that a reset has just set. A robot's picture of it is the scene with its marker."""
    assert spaces.own_goals is not None
    goal, picture = spaces.own_goals.goal(seen, info), None
    frame = spaces.frame(goal, "goal")
    labels = {name: float(x[0]) for name, x in spaces.labels_in(frame[None]).items()}
    is_robot = spaces.own_goals.source == "desired_goal"  # the rest of its goal is the start
    known = {"achieved_goal": goal["achieved_goal"]} if is_robot else goal
    labels |= attribute(env, "labels_in", lambda _: {})(known)
    if film and is_robot:
        picture = picture_from(env)
    elif film and info.get("goal_rendered") is not None:
        picture = _kept(info["goal_rendered"])
    return Goal(frame, labels, picture, request.reset_seed, request.task)


def _observation_fault(frame: Array, spaces: Spaces) -> str:
    """Name a frame's first value that is not finite, by its part of the observation."""
    if not (fault := frame_fault(frame)) or not spaces.preprocessing or spaces.is_image:
        return fault
    for part in reversed(spaces.preprocessing.vectors):  # a frame ends with its vectors
        frame, values = frame[: -part.features], frame[-part.features :]
        if own := frame_fault(values, repr(part.name) if part.path else "the observation"):
            fault = own
    return (frame_fault(frame.reshape(spaces.image_shape)) if len(frame) else "") or fault


def _reward_fault(reward: float) -> str:
    return "" if abs(reward) <= LARGEST else f"the reward is {describe_value(reward)}"


def attribute(env: Env, name: str, default: Any) -> Any:
    """The attribute `name` of the environment or of any wrapper around it."""
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else default


def picture_from(env: Env) -> Array:
    """The picture that `env` renders, shrunk so that many can be kept."""
    return _kept(env.render())


def _kept(rendered: Any) -> Array:
    picture = np.asarray(rendered)
    is_unit_range = picture.dtype.kind == "f" and picture.max() <= 1
    picture = np.array(picture * 255 if is_unit_range else picture, np.uint8)
    return resized(picture, *shrunk_size(picture.shape[0], picture.shape[1], PICTURE_SIDE))
