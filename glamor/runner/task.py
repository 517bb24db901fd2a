"""The task of a run: its goal sets and tolerances, made once and then kept in its folder."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from glamor.acting import goal_search, goal_sets
from glamor.acting.sampler import TrajectorySampler
from glamor.config.schema import Config
from glamor.data.finite import frame_fault
from glamor.data.labels import (
    Tolerances,
    check_label_names,
    tolerances_from,
    width_of,
    with_periods,
)
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Goal
from glamor.envs.config import GymConfig
from glamor.errors import BadInput
from glamor.runner.goal_cache import cache_entry
from glamor.runner.probe import Probe
from glamor.runs.files import Damaged, is_array_file, write_atomically
from glamor.runs.goal_files import read_goals, write_goals
from glamor.runs.goal_pictures import picture_files, read_goal_picture

NAMES = ("train", "test")


@dataclass(frozen=True)
class Task:
    env: str  # its id
    goals: dict[str, list[Goal]]  # by NAMES
    tolerances: Tolerances  # of the scored labels
    spaces: Spaces | None = None  # that made the goals' frames, if they are new

    @classmethod
    def read(cls, directory: Path, env: str) -> Self:
        goals = {name: read_goals(directory / f"{name}.goals", env) for name in NAMES}
        return cls(env, goals, read_tolerances(directory))

    def write(self, directory: Path) -> None:
        for name, goals in self.goals.items():
            write_goals(directory / f"{name}.goals", goals, self.env, self.spaces)
        # Last, since it marks the directory as complete.
        text = json.dumps(self.tolerances, default=asdict)
        write_atomically(directory / "tolerances.json", text.encode())

    def tolerances_of(self, name: str) -> Tolerances:
        """A set's tolerances; empty if its goals have no labels, as success is then unknown."""
        return self.tolerances if any(goal.labels for goal in self.goals[name]) else {}


def read_tolerances(directory: Path) -> Tolerances:
    path = directory / "tolerances.json"
    try:
        return tolerances_from(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, AttributeError):
        raise Damaged(f"{path} is missing or damaged; restore it from a copy") from None


def task_in(directory: Path, env: str, make: Callable[[], Task]) -> Task:
    """The task stored in `directory`. If there is none yet, `make` creates it."""
    if not (directory / "tolerances.json").exists():
        make().write(directory)
    return Task.read(directory, env)


def make_task(config: Config, probe: Probe, sampler: TrajectorySampler) -> Task:
    """The goal sets and tolerances of a config. Those of shipped environments are cached.

    A user's environment may depend on anything, so no key could tell when its goals are stale.
    """
    if config.goals.kind == "listed" or config.goals.files or isinstance(config.env, GymConfig):
        return _new_task(config, probe, sampler)
    with cache_entry([asdict(config.env), asdict(config.goals)], sampler) as entry:
        with suppress(Damaged, OSError):
            return Task.read(entry, config.env.id)
        task = _new_task(config, probe, sampler)
        with suppress(OSError):  # compute nodes often have a read-only home
            task.write(entry)
        return task


def _new_task(config: Config, probe: Probe, sampler: TrajectorySampler) -> Task:
    test = make_goals(config, probe, sampler, "test")
    is_one_set = config.goals.kind == "every" and not config.goals.files
    train = test if is_one_set else make_goals(config, probe, sampler, "train")
    tolerances = make_tolerances(config, probe, sampler)
    for name, tolerance in tolerances.items():
        values = [
            width_of(tolerance),
            *(goal.labels.get(name, math.nan) for goal in test if goal.labels),
        ]
        if not all(map(math.isfinite, values)):
            raise BadInput(
                f"the label {name!r} is NaN or missing at a goal, which could then never be "
                "reached; fix it, or leave it out of goals.labels"
            )
    return Task(config.env.id, {"train": train, "test": test}, tolerances, probe.spaces)


def make_goals(config: Config, probe: Probe, sampler: TrajectorySampler, name: str) -> list[Goal]:
    """The "train" or "test" goal set. Only test goals get rendered pictures."""
    goals, stream, pictures = config.goals, f"{name} goals", name == "test"
    count = goals.test if name == "test" else goals.train
    if name in goals.files:
        given = goals_from(Path(goals.files[name]), config.env.id, probe.spaces, probe.scored)
        return given if name == "test" else [replace(goal, task=None) for goal in given]
    if goals.kind == "env":
        return goal_sets.own_goals(sampler, count, goals.seed, stream, pictures)
    if goals.kind == "listed":
        return probe.listed_goals
    if goals.kind == "every":
        return goal_search.every_goal(sampler, goals.seed, probe.scored, pictures)
    if goals.kind == "terminal" or not probe.scored:
        return goal_sets.terminal_goals(sampler, count, goals.seed, stream, pictures)
    return goal_sets.diverse_goals(sampler, count, goals.seed, stream, probe.scored, pictures)


def goals_from(path: Path, env: str, spaces: Spaces, scored: tuple[str, ...]) -> list[Goal]:
    """The goals in a .goals file, a picture or a folder, checked against the spaces."""
    if is_array_file(path) or path.suffix.lower() == ".goals":
        goals = read_goals(path, env, spaces)
    else:
        files = picture_files(path) if path.is_dir() else [path]
        goals = [read_goal_picture(file, spaces, env) for file in files]
        if len({bool(goal.labels) for goal in goals}) > 1:
            plain = next(file for file, goal in zip(files, goals, strict=True) if not goal.labels)
            raise BadInput(
                f"{plain} has no labels and other pictures there have, so the set could not be "
                "scored; keep exported and plain pictures in separate folders"
            )
    if (shape := goals[0].frame.shape) != spaces.frame_shape:
        raise BadInput(
            f"the goals in {path} have shape {shape}, not {spaces.frame_shape}; "
            "give goals from the same environment and settings"
        )
    if goals[0].labels:
        check_label_names(scored, goals[0].labels)
    for number, goal in enumerate(goals):
        if fault := frame_fault(goal.frame):
            raise BadInput(f"in goal {number} of {path}, {fault}; make the goals again")
    if not spaces.own_goals:
        goals = [replace(goal, task=None) for goal in goals]
    return [replace(goal, frame=goal.frame.astype(spaces.frame_dtype)) for goal in goals]


def make_tolerances(
    config: Config,
    probe: Probe,
    sampler: TrajectorySampler,
    rollouts: int = goal_sets.TOLERANCE_ROLLOUTS,
) -> Tolerances:
    within, periods = probe.tolerances, probe.periods
    own = {name: x for name, x in probe.own_tolerances.items() if name not in within}
    if not set(probe.scored) <= {*within, *own}:
        measured = goal_sets.measure_tolerances(sampler, config.goals.seed, periods, rollouts)
        within = dict.fromkeys(probe.scored, math.nan) | measured | within
    found = {**with_periods(within, periods), **own}
    return {name: found[name] for name in probe.scored}
