"""A run that learns from a log, with or without an environment."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium

from glamor.config.overrides import with_dotted
from glamor.config.schema import Config, GoalsConfig
from glamor.data.labels import Tolerances, check_label_names, tolerances_of_values, with_periods
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Trajectory, joined_labels
from glamor.datasets.dataset import Dataset
from glamor.datasets.opening import open_dataset
from glamor.envs.config import GymConfig
from glamor.errors import BadInput
from glamor.jobs.hardware import free_memory
from glamor.runner.probe import Probe, as_numbers, probe_env


def probe_run(config: Config, earlier: Spaces | None = None) -> tuple[Probe, Dataset | None]:
    """A log and a parent are opened only for a run that has not begun, and has no spaces yet."""
    if earlier:
        return probe_env(config, earlier) if config.has_env else Probe(earlier), None
    log = open_dataset(Path(config.data.path), free_memory()) if config.data.path else None
    if not config.parent.path:
        return _probe(config, log, hold=0), log

    from glamor.runner.parent import check_same_interface, parent_spaces

    old = parent_spaces(config.parent)
    probe = _probe(config, log, old.hold)
    check_same_interface(old, probe.spaces, f"fine-tuning {config.parent.path}")
    return probe, log


def _probe(config: Config, log: Dataset | None, hold: int) -> Probe:
    if log is None:
        return probe_env(config, hold=hold)
    if not config.has_env:
        assert isinstance(config.env, GymConfig)
        return Probe(replace(spaces_of_dataset(config.env, log), memory=config.memory))
    probe = probe_env(config, hold=(hold := log.spaces.hold if log.spaces else 1))
    if probe.spaces.hold != hold:
        raise BadInput(f"env.hold must be {hold} or left out: a log is read at its own pace")
    return probe


def given_env(config: Config, spaces: Spaces) -> tuple[Config, Probe]:
    """An environment that is named only now, for an agent that took its `spaces` from a log."""
    pace = {"env.horizon": spaces.horizon * spaces.hold, "env.stack": spaces.stack}
    probe = probe_env(config := with_dotted(config, pace), hold=spaces.hold)
    difference = spaces.difference(probe.spaces, ("frame_shape", "frame_dtype", "hold"))
    ours, theirs = spaces.actions.values, probe.spaces.actions.values
    if len(ours) != len(theirs) or any(
        own[0] < other[0] or own[-1] > other[-1] for own, other in zip(ours, theirs, strict=True)
    ):
        difference = difference or f"its actions were {ours}, and the environment's are {theirs}"
    if difference:
        raise BadInput(
            f"{config.env.id} does not fit the log ({difference}); give its settings as they were "
            "when it was logged, or train again with both --data and --env.id"
        )
    return config, replace(probe, spaces=spaces)


def spaces_of_dataset(config: GymConfig, log: Dataset) -> Spaces:
    """As an environment with the log's spaces and its longest episode would have."""
    if own := log.spaces:
        horizon = -(-config.horizon // own.hold) or own.horizon
        return replace(own, horizon=horizon, stack=config.stack or own.stack)
    if config.hold > 1 or config.observation == "render":
        raise BadInput("a log is read as it is; leave env.hold and env.observation render out")
    env = gymnasium.Env[Any, Any]()
    env.observation_space, env.action_space = log.observation_space, log.action_space
    limited = gymnasium.wrappers.TimeLimit(env, config.horizon or max(log.lengths))
    return config.spaces(limited, hold=1)


def tolerances_in(episodes: Sequence[Trajectory], goals: GoalsConfig) -> Tolerances:
    """With no environment: the settings' own, or a tenth of each label's range in `episodes`."""
    ranges = tolerances_of_values(joined_labels(episodes), goals.periods)
    ranges = {name: each for name, each in ranges.items() if math.isfinite(each)}
    check_label_names([*goals.labels, *goals.tolerances, *goals.periods], ranges)
    within = ranges | as_numbers(goals.tolerances)
    return with_periods({name: within[name] for name in goals.labels or ranges}, goals.periods)
