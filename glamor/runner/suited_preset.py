"""The one place where `gym` hands a run over to the preset that suits its environment."""

import json
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from glamor.algorithms.lookup import with_algorithm
from glamor.config.overrides import as_table, flatten, with_dotted
from glamor.config.presets import preset_behind
from glamor.config.schema import Config
from glamor.envs.config import GymConfig
from glamor.jobs.hardware import free_memory

if TYPE_CHECKING:
    from glamor.data.spaces import Spaces

# The settings that the choice depends on.
TASK_KEYS = r"(env|data|goals|options|outcome)\b|algo$|.*\.search$"


def start_of(config: Config) -> Config:
    """The preset behind `config`, with the defaults of its algorithm."""
    start = preset_behind(config)
    return start if config.algo == start.algo else with_algorithm(start, config.algo)


class Choice(NamedTuple):
    preset: str
    kept: tuple[str, ...] = ()  # the keys of `gym`'s settings that stay

    def applied(self, config: Config, given: Collection[str]) -> Config:
        """`config` with the preset's values, but for the keys that the user has `given`."""
        if self.preset == config.preset:
            return config
        kept = (*given, *self.kept, "env.id", "script", "options")
        own = {
            key: value
            for key, value in flatten(as_table(config))
            if any(f"{key}.".startswith(f"{each}.") for each in kept)
        }
        return with_dotted(start_of(replace(config, preset=self.preset)), own)


def suited_preset(config: Config, given: Collection[str]) -> Choice:
    """The preset for `config`, in which the user has set the `given` keys."""
    from glamor.runner.compatibility import takes_continuous_actions

    if config.preset != "gym" or not isinstance(config.env, GymConfig):
        return Choice(config.preset)
    spaces, source = _inspected(json.dumps(as_table(config)["env"]), config.data.path)
    # The other presets' batches are sized for vectors, and pictures cost many times more.
    kept = ("loop.batch_size", "loop.replay_ratio") if spaces and spaces.image_shape else ()
    if source and (config.goals.kind == "env" or not {"goals", "goals.kind"} & set(given)):
        return Choice("ogbench" if config.data.path and source == "goal" else "robotics", kept)
    has_floats = spaces and spaces.actions.is_float
    return Choice("continuous" if has_floats and takes_continuous_actions(config) else "gym", kept)


@lru_cache  # a sweep asks once for each run
def _inspected(settings: str, data: str) -> tuple["Spaces | None", str]:
    """The spaces of the environment or else the dataset, and where it sets any readable goals."""
    from glamor.acting.isolation import close_idle_envs
    from glamor.datasets.opening import open_dataset
    from glamor.envs.own_goals import own_goals_of
    from glamor.runner.offline import spaces_of_dataset

    config: Any = with_dotted(Config(), {"env": json.loads(settings)}).env
    with suppress(Exception):  # the run itself names any fault
        if data and not config.id:
            dataset = open_dataset(Path(data).expanduser(), free_memory())
            return spaces_of_dataset(config, dataset), ""
        close_idle_envs()
        with closing(config.make()) as env:
            spaces = config.spaces(env, hold=1)
            own = None if spaces.is_rendered else own_goals_of(env)
            is_read = not config.keys or "achieved_goal" in config.keys
            return spaces, own.source if own and (own.source == "goal" or is_read) else ""
    return None, ""
