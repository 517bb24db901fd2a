"""The tasks of a meta-learning run: its environment, each time with other dynamics."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np

from glamor.acting.env_pool import Env, MakeEnv
from glamor.config.overrides import Table, with_table
from glamor.config.schema import Config
from glamor.data.trajectory import Goal
from glamor.envs.config import GridConfig
from glamor.envs.grid_layouts import DIRECTIONS, built_in_layout, read_layout
from glamor.errors import BadInput
from glamor.seeds import draw_seed, random_stream
from glamor.training.collection import Collection
from glamor.training.config import MetaConfig

TASKS = 24  # in each built-in family
WIND_PROBABILITIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
WALL_SHARE = 0.2


def task_settings(config: Config) -> list[Table]:
    """What each task changes in `env`. The held-out ones come last."""
    meta, rng = config.meta, random_stream(config.goals.seed, "family")
    tables = list(meta.tasks)
    if not tables:
        if not isinstance(config.env, GridConfig):
            raise BadInput("meta.family is for grid worlds; list your own tasks in meta.tasks")
        built_in = _family(meta.family, config.env, rng)
        tables = [built_in[number] for number in rng.permutation(TASKS)]
    if len(tables) <= meta.held_out:
        raise BadInput(
            f"meta.held_out is {meta.held_out}, which leaves none of {len(tables)} tasks"
        )
    return tables


def task_configs(config: Config) -> list[Config]:
    """Each task's config, as an ordinary run would have it."""
    plain = replace(config, meta=MetaConfig())
    return [
        with_table(plain, {"env": table}, f"task {number} of meta.tasks".format)
        for number, table in enumerate(task_settings(config))
    ]


def _family(name: str, env: GridConfig, rng: np.random.Generator) -> list[Table]:
    if name == "controls":
        return [{"controls": list(each)} for each in itertools.permutations(DIRECTIONS)]
    if name == "wind":
        return [{"wind": x, "wind_to": side} for x in WIND_PROBABILITIES for side in DIRECTIONS]
    return [{"layout": _walled(env.layout or built_in_layout(env.id), rng)} for _ in range(TASKS)]


def _walled(layout: str, rng: np.random.Generator) -> str:
    """The map with more walls. Cells that they cut off become walls too."""
    from scipy import ndimage

    cells = read_layout(layout)
    cells[(cells == ".") & (rng.random(cells.shape) < WALL_SHARE)] = "#"
    regions, _ = ndimage.label(cells != "#")
    cells[regions != regions[cells == "S"]] = "#"
    return " ".join("".join(row) for row in cells)


class Pooled(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Several environments as one: each episode's reset seed picks which it is played in."""

    def __init__(self, makers: Sequence[MakeEnv], trusted: bool = True) -> None:
        self._makers, self._trusted = makers, trusted
        self._made: dict[int, Env] = {0: makers[0]()}
        super().__init__(self._made[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if (number := (seed or 0) % len(self._makers)) not in self._made:
            while self._made and not self._trusted:  # instances may share a simulator
                self._made.popitem()[1].close()
            self._made[number] = self._makers[number]()
        self.env = self._made[number]
        return self.env.reset(seed=seed, options=options)

    def close(self) -> None:
        for env in self._made.values():
            env.close()


@dataclass(frozen=True)
class PooledCollection(Collection):
    """Collects in a `Pooled` environment, each episode towards a goal of its own task."""

    task_goals: Sequence[Sequence[Goal]] = ()

    def goal(self, number: int) -> Goal:
        reset_seed = draw_seed(random_stream(self.seed, "collection", number))  # as the sampler's
        goals = self.task_goals[reset_seed % len(self.task_goals)]
        return goals[int(random_stream(self.seed, "goal choice", number).integers(len(goals)))]
