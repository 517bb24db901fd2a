"""The spaces and tolerances of a run on a dataset, with or without an environment."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium

from glamor.config.overrides import with_dotted
from glamor.config.schema import Config, GoalsConfig
from glamor.data.action_map import ActionMap
from glamor.data.labels import Tolerances, check_label_names, tolerances_of_values, with_periods
from glamor.data.matching import Use, check_goal_parts, matched, new_task, with_actions_of
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Trajectory, joined_labels
from glamor.datasets.dataset import Dataset
from glamor.datasets.reading import check_fits
from glamor.envs.config import GymConfig
from glamor.errors import BadInput
from glamor.runner.budget import open_data
from glamor.runner.probe import Probe, as_configured, as_numbers, probe_env


def probe_run(config: Config, earlier: Spaces | None = None) -> tuple[Probe, Dataset | None]:
    """A run's probe, and its dataset if the run is new. `earlier` are a resumed run's spaces."""
    if earlier:
        return probe_env(config, earlier) if config.has_env else Probe(earlier), None
    dataset = open_data(config.data) if config.data.path else None
    parent, use = None, new_task(f"fine-tuning {config.parent.path}")
    if config.parent.path:
        from glamor.runner.parent import parent_spaces

        parent = parent_spaces(config.parent)
    if dataset is None:
        return probe_env(config, parent, use), None
    if not config.has_env:
        assert isinstance(config.env, GymConfig)
        spaces = as_configured(spaces_of_dataset(config.env, dataset), config, parent)
        if parent:
            spaces = matched(parent, spaces, use)
            check_goal_parts(parent, spaces)
        return Probe(spaces), dataset
    probe = probe_env(config, parent, use, hold=dataset.spaces.hold if dataset.spaces else 1)
    check_fits(dataset, _recorded_with(dataset, config, probe.spaces), probe.spaces)
    return probe, dataset


def _recorded_with(dataset: Dataset, config: Config, env: Spaces) -> Spaces:
    """`env`, changed by whatever the dataset states of the spaces that it was recorded with."""
    if dataset.spaces:
        return dataset.spaces
    space = dataset.action_space
    is_bounded = dataset.declared and isinstance(space, gymnasium.spaces.Box) and space.is_bounded()
    if is_bounded and isinstance(config.env, GymConfig):
        recorded = ActionMap.of(space, config.env.bins, config.env.combine)
        env = replace(env, action_map=recorded).with_continuous_actions(env.is_continuous)
    return replace(env, hold=1)


def given_env(config: Config, spaces: Spaces) -> tuple[Config, Probe, Probe]:
    """Fit an environment to an agent that trained on a dataset without one.

    The first probe has the environment's own actions, for goals and reference policies. The second
    has the agent's, which may be fewer.
    """
    advice = "give the env settings that it was recorded with, or train with --data and --env.id"
    use = Use(f"{config.env.id} does not fit the dataset", advice, fewer_actions=True)
    pace = {"env.horizon": spaces.horizon * spaces.hold, "env.stack": spaces.stack}
    if config.goals.kind == "env":  # whose time limit is part of the task
        use, pace = replace(use, ignored=("horizon",)), {"env.stack": spaces.stack}
    probe = probe_env(config := with_dotted(config, pace), spaces, use)
    if (acting := with_actions_of(spaces, probe.spaces)) == probe.spaces:
        return config, probe, probe
    return config, probe, replace(probe, spaces=acting, action_names=list(acting.action_names))


def spaces_of_dataset(config: GymConfig, dataset: Dataset) -> Spaces:
    """The spaces of an agent that has no environment. The horizon follows the longest episode."""
    if own := dataset.spaces:
        horizon = -(-config.horizon // own.hold) or own.horizon
        if own.is_continuous and config.bins:
            box = gymnasium.spaces.Box(*own.actions.bounds)
            bins = ActionMap.of(box, config.bins, config.combine)
            bins = replace(bins, shape=own.actions.shape, dtype=own.actions.dtype)
            own = replace(own, n_actions=bins.count, action_map=bins)
        return replace(own, horizon=horizon, stack=config.stack or own.stack)
    if config.hold > 1 or config.observation == "render":
        raise BadInput("a dataset is read as it is; leave env.hold and env.observation render out")
    env = gymnasium.Env[Any, Any]()
    env.observation_space, env.action_space = dataset.observation_space, dataset.action_space
    limited = gymnasium.wrappers.TimeLimit(env, config.horizon or max(dataset.lengths))
    spaces = replace(config.spaces(limited, hold=1), declared=dataset.declared)
    if choices := dataset.action_map:
        return replace(spaces, n_actions=choices.count, action_map=choices)
    return spaces


def tolerances_in(episodes: Sequence[Trajectory], goals: GoalsConfig) -> Tolerances:
    """Tolerances without an environment: the settings', or a tenth of each label's range."""
    ranges = tolerances_of_values(joined_labels(episodes), goals.periods)
    ranges = {name: each for name, each in ranges.items() if math.isfinite(each)}
    check_label_names([*goals.labels, *goals.tolerances, *goals.periods], ranges)
    within = ranges | as_numbers(goals.tolerances)
    return with_periods({name: within[name] for name in goals.labels or ranges}, goals.periods)
