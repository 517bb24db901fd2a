"""A log's episodes as the agent's own, each checked on the way."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from glamor.data.action_map import ActionMap
from glamor.data.preprocessing import Part
from glamor.data.spaces import Spaces
from glamor.data.trajectory import NO_ACTIONS, Array, Trajectory
from glamor.datasets.dataset import Dataset, Recorded
from glamor.errors import BadInput
from glamor.seeds import random_stream


class DatasetReader:
    """Goes through a log once, and keeps count of what it saw."""

    def __init__(self, log: Dataset, spaces: Spaces) -> None:
        self.log, self.spaces = log, spaces
        self.action_counts = np.zeros(spaces.n_actions, np.int64)
        self.rounded = 0  # actions that became the nearest of the agent's
        self.terminated = 0
        self.labels: dict[str, None] = {}
        self.lacks: set[str] = set()
        if log.spaces:
            _check_same_agent(log, log.spaces, spaces)
        self._actions = ActionMap.numbered(spaces.n_actions) if log.spaces else spaces.actions

    def __iter__(self) -> Iterator[Trajectory]:
        longest = max(self.log.lengths)
        for number, recorded in enumerate(self.log.episodes()):
            if self.log.lengths[number] == 0:
                continue
            try:
                episode = self._checked(recorded)
            except BadInput as error:
                raise BadInput(f"{self.log.path}, episode {number}: {error}") from None
            self._count(recorded, episode)
            if episode.terminated and recorded.unplayed is None:
                # What the logger might have gone on to do; without it, dying would cost nothing.
                odds = self.action_counts + 1
                rng, steps = random_stream(0, "unplayed", number), longest - len(episode)
                drawn = rng.choice(len(odds), min(steps, self.spaces.horizon), p=odds / odds.sum())
                episode = replace(episode, unplayed=drawn)
            yield episode

    def remarks(self) -> list[str]:
        """What a user should know, once it has been read."""
        lines = list(self.log.notes)
        if self.rounded:
            lines.append(
                f"{self.rounded / self.action_counts.sum():.0%} of its actions were rounded to the "
                f"nearest of the agent's {self.spaces.n_actions}; env.bins sets how fine those are"
            )
        if empty := self.log.lengths.count(0):
            lines.append(f"{empty:,} of its episodes have no step, and are left out")
        return lines

    def _count(self, recorded: Recorded, episode: Trajectory) -> None:
        np.add.at(self.action_counts, episode.actions, 1)
        self.terminated += episode.terminated
        self.labels |= dict.fromkeys(episode.labels)
        has = {
            "labels": bool(episode.labels),
            "rewards": recorded.rewards is not None,
            "probabilities": np.isfinite(episode.probabilities).all(),
            "endings": recorded.terminated is not None,
        }
        self.lacks |= {name for name, is_there in has.items() if not is_there}

    def _checked(self, recorded: Recorded) -> Trajectory:
        actions = self._numbered(recorded.actions)
        steps = len(actions)
        rewards = np.zeros(steps) if recorded.rewards is None else recorded.rewards
        rewards = _column("rewards", rewards, steps).astype(np.float32)
        _check_finite("rewards", rewards)
        return Trajectory(
            frames=self._frames(recorded.observations, steps + 1),
            actions=actions,
            rewards=rewards,
            labels=dict(_label_columns(recorded.labels, steps + 1)),
            terminated=bool(recorded.terminated),
            unplayed=NO_ACTIONS if recorded.unplayed is None else recorded.unplayed,
            reset_seed=recorded.reset_seed,
            probabilities=self._probabilities(recorded.probabilities, actions),
        )

    def _numbered(self, actions: Any) -> Array:
        given = np.stack(actions, axis=1) if isinstance(actions, tuple) else np.asarray(actions)
        _check_finite("actions", given)
        numbers, rounded = self._actions.nearest(given)
        self.rounded += rounded
        return numbers

    def _frames(self, observations: Any, count: int) -> Array:
        if found := {len(each) for each in _arrays(observations)} - {count}:
            raise BadInput(f"observations has {min(found)} rows for {count - 1} actions")
        if self.log.spaces:
            frames = np.asarray(observations, self.spaces.frame_dtype)
        else:
            rows = (_row(observations, step) for step in range(count))
            frames = np.array([self.spaces.frame(each, "field observations") for each in rows])
            for part in self.spaces.preprocessing.vectors if self.spaces.preprocessing else ():
                _check_choices(part, observations)
        _check_finite("observations", frames)
        return frames

    def _probabilities(self, given: Array | None, actions: Array) -> Array:
        if given is None:
            return np.full(len(actions), np.nan)
        if np.shape(given) == (len(actions), self.spaces.n_actions):
            given = given[np.arange(len(actions)), actions]
        chances = _column("probabilities", given, len(actions))
        if (is_wrong := (chances <= 0) | (chances > 1 + 1e-6)).any():
            step = int(is_wrong.argmax())
            raise BadInput(
                f"probabilities has {chances[step]:g} at step {step}; "
                "give the chance of the action taken, above 0 and at most 1"
            )
        return chances


def _check_same_agent(log: Dataset, logged: Spaces, spaces: Spaces) -> None:
    if difference := logged.difference(spaces, ("frame_shape", "frame_dtype", "n_actions", "hold")):
        raise BadInput(f"{log.path} does not fit this environment: {difference}")


def _arrays(observations: Any) -> Iterator[Any]:
    if not isinstance(observations, Mapping | tuple):
        yield observations
        return
    for each in observations.values() if isinstance(observations, Mapping) else observations:
        yield from _arrays(each)


def _row(observations: Any, step: int) -> Any:
    if isinstance(observations, Mapping):
        return {key: _row(each, step) for key, each in observations.items()}
    if isinstance(observations, tuple):
        return tuple(_row(each, step) for each in observations)
    return observations[step]


def _label_columns(labels: Mapping[str, Any], count: int) -> Iterator[tuple[str, Array]]:
    """Named as an environment's are: the numbers of a vector `p` are `p_0`, `p_1` and so on."""
    for name, values in labels.items():
        if isinstance(values, Mapping):
            yield from _label_columns({f"{name}_{k}": x for k, x in values.items()}, count)
        elif np.ndim(values) > 1:
            columns = enumerate(np.reshape(values, (len(values), -1)).T)
            yield from _label_columns({f"{name}_{n}": x for n, x in columns}, count)
        else:
            yield name, _column(f"the label {name!r}", values, count)


def _column(field: str, values: Any, count: int) -> Array:
    values = np.asarray(values)
    if values.dtype.kind not in "biuf" or values.size != count:
        raise BadInput(f"{field} is {values.dtype} of shape {values.shape}; give {count} numbers")
    column: Array = values.ravel().astype(np.float64)
    return column


def _check_choices(part: Part, observations: Any) -> None:
    """A value outside its space would be read as no value at all."""
    values = np.asarray(reduce(getitem, part.path, observations))
    columns = values.reshape(len(values), -1).T
    for column, (first, count) in zip(columns, part.one_hot, strict=False):
        if (is_outside := (column < first) | (column >= first + count)).any():
            step = is_outside.argmax()
            raise BadInput(
                f"observations has {column[step]} at step {step}; "
                f"the environment's are {first} to {first + count - 1}"
            )


def _check_finite(field: str, values: Array) -> None:
    if values.dtype.kind == "f" and not (is_finite := np.isfinite(values)).all():
        step = is_finite.reshape(len(values), -1).all(1).argmin()
        raise BadInput(f"{field} has NaN or infinity at step {step}")
