"""Finds the runs under given paths, and reads what a comparison needs from each."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from glamor.config.identity import experiment_settings, first_table
from glamor.config.overrides import flatten
from glamor.data.metric_keys import EvalKey
from glamor.data.trajectory import Array
from glamor.errors import BadInput
from glamor.runs.folder import FREE_TO_CHANGE, RunFolder

Settings: TypeAlias = Mapping[str, Any]  # by dotted key
REWARD_KEY = "reward_from_labels"  # not a real setting, but listed with them
STEPS, SECONDS, VALUE = range(3)  # the columns of a series


@dataclass(frozen=True, eq=False)
class Run:
    """What a comparison reads from one run folder."""

    folder: RunFolder
    name: str
    id: str
    settings: Settings  # empty if a script assembled it
    keys: frozenset[str]  # every key that the run logged
    series: dict[str, Array]  # by key, a line for each row where it is finite
    records: dict[str, Path]  # by goal set, the latest file of scored episodes

    @property
    def last_step(self) -> int:
        return max((int(each[-1, STEPS]) for each in self.series.values()), default=-1)

    @property
    def is_rewarded(self) -> bool:
        return bool(self.settings.get(REWARD_KEY))

    @property
    def counts_updates(self) -> bool:
        return bool(self.settings.get("data.counts_updates"))

    @property
    def experiment(self) -> dict[str, Any]:
        """The settings that the run shares with the other seeds of its experiment."""
        return experiment_settings(self.settings)


def find_runs(paths: Sequence[str], say: Callable[[str], None]) -> list[RunFolder]:
    """The runs at `paths` or directly inside them, once each. Files are skipped."""
    found: dict[Path, RunFolder] = {}
    empty = []
    for path in map(Path, paths):
        if not path.exists():
            raise BadInput(f"{path} does not exist; give a run folder, or a folder of runs")
        if path.is_dir():
            inside = [path] if RunFolder(path).holds_run() else sorted(path.iterdir())
            folders = [folder for folder in map(RunFolder, inside) if folder.holds_run()]
            for folder in folders:
                found.setdefault(folder.path.resolve(), folder)
            if not folders:
                empty.append(path)
    if not found:
        raise BadInput(
            f"{paths[0]} is not a run folder and holds none; "
            "give one that `glamor train` or `glamor sweep` printed"
        )
    for path in empty:
        say(f"{path} holds no run, and is skipped")
    return list(found.values())


def absolute(path: Path) -> Path:
    """The absolute path without following links, so that linked runs keep the links' names."""
    return Path(os.path.normpath(path.absolute()))


def read_runs(
    folders: Sequence[RunFolder], metrics: Collection[str], notes: list[str]
) -> list[Run]:
    """Read the runs, leaving out damaged ones and all but the longest of a run's copies."""
    root = os.path.commonpath([absolute(folder.path).parent for folder in folders])
    by_id: dict[str, list[Run]] = {}
    for folder in folders:
        name = one_line(absolute(folder.path).relative_to(root).as_posix())
        try:
            run = _read(RunFolder.open(folder.path), name, metrics)
            by_id.setdefault(run.id, []).append(run)
        except BadInput as error:
            notes.append(f"{name} is left out: {error}")
    return [furthest(copies, "is a copy of", notes) for copies in by_id.values()]


def furthest(runs: Sequence[Run], relation: str, notes: list[str]) -> Run:
    kept, *others = sorted(runs, key=lambda run: (-run.last_step, run.name))
    notes += [f"{run.name} {relation} {kept.name}, and is left out" for run in others]
    return kept


def one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def names_of(runs: Sequence[Run], most: int = 3) -> str:
    more = f" and {len(runs) - most} more" if len(runs) > most else ""
    return ", ".join(run.name for run in runs[:most]) + more


def _read(folder: RunFolder, name: str, metrics: Collection[str]) -> Run:
    # Most rows of a long run hold no evaluation, and parsing them would take most of the time.
    only_scores = all(EvalKey.parse(each) or "/" not in each for each in metrics)
    rows = folder.rows(containing=b"eval" if only_scores else b"")
    keys = frozenset[str]().union(*rows)
    endings = {each.rpartition("/")[2] for each in metrics}  # for reference policies too
    series = {key: _series(rows, key) for key in sorted(keys) if key.rpartition("/")[2] in endings}
    records = {}
    for key in sorted(keys):
        if (parts := EvalKey.parse(key)) and parts.name == "records":
            entry = next(row[key] for row in reversed(rows) if key in row)
            if isinstance(entry, dict):
                records[parts.goals] = folder.path / str(entry.get("records"))
    series = {key: each for key, each in series.items() if len(each)}
    return Run(folder, name, folder.id, _settings(folder), keys, series, records)


def _settings(folder: RunFolder) -> Settings:
    """The run's settings, comparable across releases; none for a run assembled by hand."""
    if not (first := first_table(folder)):
        return {}
    table = first | {key: x for key, x in folder.read_config().items() if key in FREE_TO_CHANGE}
    settings = {key: each for key, each in flatten(table) if each != {}}
    ranks = {value for key, value in settings.items() if key.endswith(".planner.rank")}
    is_rewarded = folder.algorithm_traits()["needs_labels"] or bool(ranks - {"ratio"})
    return {"algo": "glamor", REWARD_KEY: is_rewarded, **settings}


def _series(rows: Sequence[Mapping[str, Any]], key: str) -> Array:
    lines = [
        (row["env_steps"], row.get("time/seconds", math.nan), row[key])
        for row in rows
        if isinstance(row.get(key), int | float)
    ]
    series = np.array(lines, np.float64).reshape(-1, 3)
    # A resume sets the clock back to its checkpoint's.
    series[:, SECONDS] = np.fmax.accumulate(series[:, SECONDS])
    finite: Array = series[np.isfinite(series[:, VALUE])]
    return finite
