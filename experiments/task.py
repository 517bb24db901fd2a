"""The task of a run: its goal sets and tolerances, made once and then kept in its folder."""

import inspect
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from glamor.acting import goal_sets
from glamor.acting.sampler import TrajectorySampler
from glamor.data.labels import check_label_names
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Goal, Labels
from glamor.errors import BadInput
from glamor.experiments.config import Config
from glamor.experiments.identity import digest
from glamor.runs.files import Damaged, write_atomically
from glamor.runs.goal_files import read_goals, write_goals


@dataclass(frozen=True)
class Probe:
    """What one short look at the environment tells."""

    spaces: Spaces
    scored: tuple[str, ...]
    own_tolerances: Labels
    listed_goals: list[Goal]
    step_seconds: float
    source: str


def probe_env(config: Config) -> Probe:
    """Also refuses settings that do not fit the environment."""
    goals = config.goals
    with closing(config.env.make()) as env:
        spaces = Spaces.of(env, config.env.horizon, config.env.stack)
        labels = env.reset(seed=0)[1].get("labels", {})
        scored = goals.labels or tuple(labels)
        check_label_names(scored, labels)
        if goals.tolerances:
            check_label_names(goals.tolerances, scored)
        list_goals = getattr(env.unwrapped, "list_goals", None) if goals.kind == "listed" else list
        if list_goals is None:
            raise BadInput(f"{config.env.id} lists no goals; set goals.kind to diverse or terminal")
        times: list[float] = []
        ended = False
        while not ended and len(times) < 10:
            started = time.perf_counter()
            ended = any(env.step(0)[2:4])
            times.append(time.perf_counter() - started)
        source = inspect.getsource(sys.modules[type(env.unwrapped).__module__])
        tolerances = getattr(env.unwrapped, "tolerances", {})
        return Probe(spaces, scored, tolerances, list_goals(), min(times), source)


@dataclass(frozen=True)
class Task:
    env: str  # its id
    goals: dict[str, list[Goal]]  # "train" and "test"
    tolerances: Labels  # of the scored labels

    @classmethod
    def read(cls, directory: Path, env: str) -> Self:
        goals = {name: read_goals(directory / f"{name}.goals", env) for name in ("train", "test")}
        path = directory / "tolerances.json"
        try:
            return cls(env, goals, json.loads(path.read_bytes()))
        except (OSError, ValueError):
            raise Damaged(f"{path} is missing or damaged; restore it from a copy") from None

    def write(self, directory: Path) -> None:
        for name, goals in self.goals.items():
            write_goals(directory / f"{name}.goals", goals, self.env)
        # Last, since it marks the directory as complete.
        write_atomically(directory / "tolerances.json", json.dumps(self.tolerances).encode())


def task_in(directory: Path, env: str, make: Callable[[], Task]) -> Task:
    """The task that is kept in `directory`; the first time, `make` gives it."""
    if not (directory / "tolerances.json").exists():
        make().write(directory)
    return Task.read(directory, env)


def make_task(config: Config, probe: Probe, sampler: TrajectorySampler) -> Task:
    """Generated goals cost many steps, so runs share them through a cache."""
    if config.goals.kind == "listed":
        goals = {"train": probe.listed_goals, "test": probe.listed_goals}
        return Task(config.env.id, goals, _tolerances(config, probe, sampler))
    key = digest(
        [asdict(config.env), asdict(config.goals), probe.source, inspect.getsource(goal_sets)]
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "glamor", key[:16])
    with suppress(Damaged, OSError):
        return Task.read(cache, config.env.id)
    goals = {name: _generate(config, probe, sampler, name) for name in ("train", "test")}
    task = Task(config.env.id, goals, _tolerances(config, probe, sampler))
    with suppress(OSError):  # compute nodes often have a read-only home
        task.write(cache)
    return task


def _generate(config: Config, probe: Probe, sampler: TrajectorySampler, name: str) -> list[Goal]:
    goals, stream, pictures = config.goals, f"{name} goals", name == "test"
    count = goals.test if name == "test" else goals.train
    if goals.kind == "terminal":
        return goal_sets.terminal_goals(sampler, count, goals.seed, stream, pictures)
    return goal_sets.diverse_goals(sampler, count, goals.seed, stream, probe.scored, pictures)


def _tolerances(config: Config, probe: Probe, sampler: TrajectorySampler) -> Labels:
    tolerances = probe.own_tolerances | config.goals.tolerances
    if not set(probe.scored) <= set(tolerances):
        tolerances = goal_sets.measure_tolerances(sampler, config.goals.seed) | tolerances
    return {name: tolerances[name] for name in probe.scored}
