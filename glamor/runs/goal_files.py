"""Goal sets on disk."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from glamor.data.trajectory import Goal
from glamor.errors import BadInput
from glamor.runs.files import read_arrays, write_arrays


def write_goals(path: Path, goals: Sequence[Goal], env: str) -> None:
    arrays = {"frames": np.stack([goal.frame for goal in goals])}
    if pictures := [goal.picture for goal in goals if goal.picture is not None]:
        arrays["pictures"] = np.stack(pictures)
    write_arrays(path, arrays, {"env": env, "goal_labels": [goal.labels for goal in goals]})


def read_goals(path: Path, env: str) -> list[Goal]:
    """Refuses goals that were made in another environment than the one called `env`."""
    arrays, notes = read_arrays(path)
    if "goal_labels" not in notes:
        raise BadInput(f"{path} is not a goal set; give a .goals file from a run's goals folder")
    if notes["env"] != env:
        raise BadInput(f"{path} holds goals of {notes['env']!r}; give goals of {env!r}")
    pictures = arrays.get("pictures", [None] * len(arrays["frames"]))
    parts = zip(arrays["frames"], notes["goal_labels"], pictures, strict=True)
    return [Goal(frame, labels, picture) for frame, labels, picture in parts]
