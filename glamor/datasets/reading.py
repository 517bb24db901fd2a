"""Checking a dataset's episodes and converting them to the agent's frames and actions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from glamor.data.matching import Use, matched, reordered
from glamor.data.preprocessing import Part
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Trajectory
from glamor.datasets.actions import ActionReader
from glamor.datasets.dataset import Dataset, Recorded
from glamor.datasets.resets import MAX_ROWS, hidden_resets, sketch
from glamor.errors import BadInput
from glamor.seeds import random_stream


class DatasetReader:
    """One pass over a dataset, with counts of what it holds."""

    def __init__(self, dataset: Dataset, spaces: Spaces) -> None:
        self.dataset, self.spaces = dataset, spaces
        self.actions = ActionReader(spaces, dataset.spaces)
        self.terminated = 0
        self.labels: dict[str, None] = {}
        self.lacks: set[str] = set()
        self._hidden_resets = ""
        if dataset.spaces:
            check_fits(dataset, dataset.spaces, spaces)

    def __iter__(self) -> Iterator[Trajectory]:
        """The episodes for training. Refuses missed resets, and actions that bins would erase."""
        for episode in self.episodes():
            if self._hidden_resets:
                raise BadInput(f"{self.dataset.path}: {self._hidden_resets}")
            yield episode
        if lost := self.actions.lost_motion():
            raise BadInput(f"{self.dataset.path}: {lost}")

    def episodes(self) -> Iterator[Trajectory]:
        """The episodes for inspection. Missed resets only add to `remarks`."""
        lengths = self.dataset.lengths
        time_limit = max(*lengths, self.spaces.horizon)
        # A run's own episodes end where they should.
        rows_to_check = 0 if self.dataset.spaces else sum(each + 1 for each in lengths if each)
        rows_to_check, sketches = min(rows_to_check, MAX_ROWS), []
        for number, recorded in enumerate(self.dataset.episodes()):
            if lengths[number] == 0:
                continue
            try:
                episode = self._checked(recorded)
            except BadInput as error:
                raise BadInput(f"{self.dataset.path}, episode {number}: {error}") from None
            self._count(recorded, episode)
            if rows_to_check:
                sketches.append(sketch(episode.frames[:rows_to_check]))
                rows_to_check -= len(sketches[-1])
                if not rows_to_check and (found := hidden_resets(sketches)):
                    self._hidden_resets = (
                        f"{found}; to train on it, end each episode on the last observation "
                        "before a reset, also at a time limit"
                    )
            yield self._with_unplayed(episode, number, time_limit)

    def _with_unplayed(self, episode: Trajectory, number: int, time_limit: int) -> Trajectory:
        """Add what the behaviour policy might have done after a termination.

        Without those actions, dying would cost a plan nothing.
        """
        missing = min(time_limit - len(episode), self.spaces.horizon) - len(episode.unplayed)
        if not episode.terminated or missing <= 0:
            return episode
        drawn = self.actions.draw(missing, random_stream(0, "unplayed", number))
        return replace(episode, unplayed=np.concatenate([episode.unplayed, drawn]))

    def remarks(self) -> list[str]:
        """Notes for the user, complete once the dataset has been read."""
        lines = [*self.dataset.notes, *filter(None, (self._hidden_resets, self.actions.remark()))]
        if empty := self.dataset.lengths.count(0):
            lines.append(f"{empty:,} of its episodes have no step, and are left out")
        return lines

    def _count(self, recorded: Recorded, episode: Trajectory) -> None:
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
        given = recorded.actions
        given = np.stack(given, axis=1) if isinstance(given, tuple) else np.asarray(given)
        _check_finite("actions", given)
        actions = self.actions.played(given)
        steps = len(actions)
        rewards = np.zeros(steps) if recorded.rewards is None else recorded.rewards
        rewards = _column("rewards", rewards, steps).astype(np.float32)
        _check_finite("rewards", rewards)
        return Trajectory(
            frames=(frames := self._frames(recorded.observations, steps + 1)),
            actions=actions,
            rewards=rewards,
            labels=self.spaces.labels_in(frames) | dict(_label_columns(recorded.labels, steps + 1)),
            terminated=bool(recorded.terminated),
            unplayed=self.actions.unplayed(recorded.unplayed),
            reset_seed=recorded.reset_seed,
            probabilities=self._probabilities(recorded.probabilities, actions),
        )

    def _frames(self, observations: Any, count: int) -> Array:
        if found := {len(each) for each in _arrays(observations)} - {count}:
            raise BadInput(f"observations has {min(found)} rows for {count - 1} actions")
        if self.dataset.spaces:
            frames = np.asarray(observations, self.spaces.frame_dtype)
            frames = reordered(frames, self.dataset.spaces, self.spaces)
        elif recipe := self.spaces.preprocessing:
            try:
                frames = recipe.frame(observations, (count,))
            except BadInput as error:
                raise BadInput(f"the field observations {error}") from None
            for part in recipe.vectors:
                _check_choices(part, observations)
        else:
            self.spaces.frame(next(_arrays(observations))[0], "field observations")  # checks it
            frames = np.asarray(observations, self.spaces.frame_dtype)
        _check_finite("observations", frames)
        return frames

    def _probabilities(self, given: Array | None, actions: Array) -> Array:
        if given is None or self.spaces.is_continuous:
            return np.full(len(actions), np.nan)
        if np.shape(given) == (len(actions), self.spaces.n_actions):
            given = given[np.arange(len(actions)), actions]
        probabilities = _column("probabilities", given, len(actions))
        if (is_wrong := (probabilities <= 0) | (probabilities > 1 + 1e-6)).any():
            step = int(is_wrong.argmax())
            raise BadInput(
                f"probabilities has {probabilities[step]:g} at step {step}; "
                "give the probability of the action taken, above 0 and at most 1"
            )
        return probabilities


def check_fits(dataset: Dataset, recorded: Spaces, spaces: Spaces) -> None:
    """Refuse other spaces than a dataset's. The stack, the horizon and binning may differ."""
    advice = "give the env settings that it was recorded with"
    use = Use(f"{dataset.path} does not fit this environment", advice, ("stack", "horizon"))
    real = recorded.is_continuous or spaces.is_continuous
    matched(recorded.with_continuous_actions(real), spaces.with_continuous_actions(real), use)


def _arrays(observations: Any) -> Iterator[Any]:
    if not isinstance(observations, Mapping | tuple):
        yield observations
        return
    for each in observations.values() if isinstance(observations, Mapping) else observations:
        yield from _arrays(each)


def _label_columns(labels: Mapping[str, Any], count: int) -> Iterator[tuple[str, Array]]:
    """Labels as single columns, named as an environment's: a vector `p` gives `p_0`, `p_1`, ..."""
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
    """Refuse a discrete value outside its space, whose one-hot vector would be all zeros."""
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
