"""Goal sets on disk."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from glamor.data.matching import goal_frames
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Goal
from glamor.errors import BadInput
from glamor.runs.files import read_arrays, write_arrays


def write_goals(path: Path, goals: Sequence[Goal], env: str, spaces: Spaces | None = None) -> None:
    arrays = {"frames": np.stack([goal.frame for goal in goals])}
    pictures = [goal.picture for goal in goals if goal.picture is not None]
    if len(pictures) == len(goals) and len({picture.shape for picture in pictures}) == 1:
        arrays["pictures"] = np.stack(pictures)
    notes = {
        "env": env,
        "spaces": spaces and asdict(spaces),
        "goal_labels": [{name: float(x) for name, x in goal.labels.items()} for goal in goals],
        "reset_seeds": [goal.reset_seed for goal in goals],
        "tasks": [goal.task for goal in goals],
    }
    write_arrays(path, arrays, notes)


def read_goals(path: Path, env: str, spaces: Spaces | None = None) -> list[Goal]:
    """Read a goal set, refusing one that was made in an environment other than `env`."""
    arrays, notes = read_arrays(path)
    if "goal_labels" not in notes:
        raise BadInput(f"{path} is not a goal set; give a .goals file from `glamor goals` or a run")
    if notes["env"] != env:
        raise BadInput(f"{path} holds goals of {notes['env']!r}; give goals of {env!r}")
    absent = [None] * len(arrays["frames"])
    pictures, seeds = arrays.get("pictures", absent), notes.get("reset_seeds", absent)
    frames = goal_frames(arrays["frames"], notes.get("spaces"), spaces, path)
    tasks = notes.get("tasks", absent)
    parts = zip(frames, notes["goal_labels"], pictures, seeds, tasks, strict=True)
    return [Goal(*each) for each in parts]
