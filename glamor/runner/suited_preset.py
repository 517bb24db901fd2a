"""The one place where `gym` hands a run over to the preset that suits its environment."""

import json
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from glamor.algorithms.lookup import with_algorithm
from glamor.config.overrides import as_table, flatten, with_dotted
from glamor.config.presets import preset_behind
from glamor.config.schema import Config
from glamor.envs.config import GymConfig
from glamor.errors import BadInput
from glamor.jobs.hardware import free_memory

# The settings that the choice depends on.
TASK_KEYS = r"(env|data|goals|options|outcome)\b|algo$|.*\.search$"


def start_of(config: Config) -> Config:
    """The preset behind `config`, with the defaults of its algorithm."""
    start = preset_behind(config)
    return start if config.algo == start.algo else with_algorithm(start, config.algo)


def suited_preset(config: Config, given: Collection[str]) -> str:
    """The name of the preset for `config`, in which the user has set the `given` keys."""
    from glamor.runner.compatibility import takes_continuous_actions

    if config.preset != "gym" or not isinstance(config.env, GymConfig):
        return config.preset
    return _suited(
        json.dumps(as_table(config)["env"]),
        config.data.path,
        own_goals=config.goals.kind == "env" or not {"goals", "goals.kind"} & set(given),
        continuous=takes_continuous_actions(config),
    )


def with_preset(config: Config, name: str, given: Collection[str]) -> Config:
    """`config` with the values of the named preset, but for the keys that the user has `given`."""
    if name == config.preset:
        return config
    kept = (*given, "env.id", "script", "options")
    own = {
        key: value
        for key, value in flatten(as_table(config))
        if any(f"{key}.".startswith(f"{each}.") for each in kept)
    }
    return with_dotted(start_of(replace(config, preset=name)), own)


@lru_cache  # a sweep asks once for each run
def _suited(settings: str, data: str, own_goals: bool, continuous: bool) -> str:
    """The preset for these environment settings or, without an id, for the dataset."""
    env: Any = with_dotted(Config(), {"env": json.loads(settings)}).env
    source, has_floats = "", False
    if env.id:
        with suppress(Exception):  # the run itself names any fault
            source, has_floats = _env_traits(env)
    elif data and continuous:
        with suppress(BadInput):
            has_floats = _has_float_actions(Path(data).expanduser())
    if own_goals and source:
        return "ogbench" if data and source == "goal" else "robotics"
    return "continuous" if continuous and has_floats else "gym"


def _env_traits(config: GymConfig) -> tuple[str, bool]:
    """Where an environment sets goals that the agent can read, and whether actions are floats."""
    from glamor.acting.isolation import close_idle_envs
    from glamor.data.action_map import ActionMap
    from glamor.envs.own_goals import own_goals_of

    close_idle_envs()
    with closing(config.make()) as env:
        own = config.observation != "render" and own_goals_of(env)
        is_read = own and (
            own.source == "goal" or not config.keys or "achieved_goal" in config.keys
        )
        return own.source if own and is_read else "", ActionMap.of(env.action_space).is_float


def _has_float_actions(path: Path) -> bool:
    from glamor.datasets.opening import open_dataset
    from glamor.runner.offline import spaces_of_dataset

    spaces = spaces_of_dataset(GymConfig(), open_dataset(path, free_memory()))
    return spaces.with_continuous_actions().is_continuous
