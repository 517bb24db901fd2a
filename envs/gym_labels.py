"""Labels for any Gymnasium environment, gathered into `info["labels"]`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from glamor.acting.env_pool import Env, attribute
from glamor.data.labels import EXACT
from glamor.data.preprocessing import choices
from glamor.data.trajectory import Labels
from glamor.errors import BadInput, unknown
from glamor.plugins import is_plugin, load_plugin

MAX_LABELS = 256
ROOTS = ("info", "observation", "achieved_goal", "minigrid")


def minigrid(env: Env, observation: Any, info: dict[str, Any]) -> dict[str, int]:
    """The agent's cell and heading."""
    world: Any = env.unwrapped
    return {"x": world.agent_pos[0], "y": world.agent_pos[1], "direction": world.agent_dir}


class Source:
    """One entry of `env.labels`: `[NAME=]PLACE`, where PLACE is a dotted path or a function."""

    def __init__(self, text: str) -> None:
        name, _, self.place = (each.strip() for each in text.rpartition("="))
        self.path = self.place.split(".")
        self.function = minigrid if self.place == "minigrid" else None
        if is_plugin(self.place):
            self.function = load_plugin(self.place, "env.labels")
        elif self.path[0] not in ROOTS:
            fix = f"for a key of info give info.{self.place}; a function is module:name"
            raise unknown("label source", self.place, ROOTS, otherwise=fix)
        elif self.path[0] == "achieved_goal":
            self.path.insert(0, "observation")
        self.name = name
        self.was_found = self.function is not None or self.place == "info.labels"  # is optional
        self.fault = ""

    def read(self, env: Env, observation: Any, info: dict[str, Any]) -> Labels:
        """This source's labels. A missing key gives none, as is common after a reset."""
        if self.function:
            return self._named(self.function(env, observation, info), "label")
        value: Any = {"info": info, "observation": observation}
        for key in self.path:
            try:
                value = value[key if isinstance(value, Mapping) else int(key)]
            except (KeyError, IndexError, TypeError, ValueError):
                keys = ", ".join(map(str, value)) if isinstance(value, Mapping) else ""
                self.fault = f"no {key!r} in {self.place}{f'; there are {keys}' if keys else ''}"
                return {}
        self.was_found = True
        return self._named(value, "_".join(self.path[-2 if self.path[-1].isdecimal() else -1 :]))

    def exact(self, env: Env) -> Iterator[str]:
        """The names of this source's labels that are known to be discrete."""
        if self.function is minigrid:
            yield from self._named(dict.fromkeys(("x", "y", "direction"), 0), "")
        elif not self.function and self.path[0] == "observation":
            marked = _marked(env.observation_space)
            labels = self.read(env, marked, {})
            yield from (name for name, value in labels.items() if value == 0)

    def _named(self, value: Any, default: str) -> Labels:
        """Name the numbers in `value`. A dict's keep their keys, after any name of the source."""
        return dict(_numbers(self.name or ("" if isinstance(value, Mapping) else default), value))


def _marked(space: gymnasium.Space[Any]) -> Any:
    """An observation whose discrete parts are 0, and all others NaN."""
    if isinstance(space, gymnasium.spaces.Dict):
        return {key: _marked(each) for key, each in space.items()}
    if isinstance(space, gymnasium.spaces.Tuple):
        return [_marked(each) for each in space]
    return np.full(space.shape or (), 0 if choices(space) else np.nan)


def _numbers(name: str, value: Any) -> Iterator[tuple[str, float]]:
    """Each number in nested dicts and arrays, named by the keys and index that lead to it."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            if key != "desired_goal":
                joined = f"{name}_{key}" if name else str(key)
                # Dots and slashes would divide a setting's or a metric's name.
                yield from _numbers(re.sub("[./]", "_", joined), each)
        return
    try:
        numbers = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        raise BadInput(
            f"the label {name!r} is {value!r:.40}; labels must be numbers, so list only those in "
            "env.labels, as in info.labels.x"
        ) from None
    if numbers.size > MAX_LABELS:
        raise BadInput(f"the label {name!r} has {numbers.size} numbers; the limit is {MAX_LABELS}")
    for index, number in enumerate(numbers.ravel().tolist()):
        yield f"{name}_{index}" if numbers.ndim else name, number


class Labelled(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds `info["labels"]`, and makes the tolerances of discrete labels exact."""

    def __init__(self, env: Env, sources: Sequence[Source]) -> None:
        super().__init__(env)
        self._sources = sources
        exact = {name: EXACT for source in sources for name in source.exact(env)}
        self.tolerances = exact | attribute(env, "tolerances", {})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_labels(observation, info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = self._with_labels(observation, info)
        return observation, reward, terminated, truncated, info

    def check_label_sources(self) -> None:
        """Refuse a source that has given nothing so far."""
        for source in self._sources:
            if not source.was_found:
                raise BadInput(f"env.labels finds {source.fault}")

    def labels_in(self, observation: Any) -> Labels:
        """The labels that can be read from an observation alone, such as a goal."""
        sources = (each for each in self._sources if each.path[0] == "observation")
        return {k: x for each in sources for k, x in each.read(self.env, observation, {}).items()}

    def _with_labels(self, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        labels: Labels = {}
        for source in self._sources:
            more = source.read(self.env, observation, info)
            if twice := labels.keys() & more.keys():
                raise BadInput(f"env.labels gives {min(twice)!r} twice; name one, as NAME=PLACE")
            labels |= more
        return {**info, "labels": labels}
