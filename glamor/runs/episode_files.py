"""Collected episodes on disk, many to a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from glamor.data.trajectory import Array, Trajectory, joined_labels
from glamor.runs.files import read_arrays, write_arrays

_FIELDS = ("frames", "actions", "rewards", "unplayed")
_LABEL = "labels/"


def write_episodes(path: Path, episodes: Sequence[Trajectory]) -> None:
    """Everything that the environment was given and gave back; no goals, plans or pictures."""
    arrays = {name: np.concatenate([getattr(each, name) for each in episodes]) for name in _FIELDS}
    arrays |= {_LABEL + name: values for name, values in joined_labels(episodes).items()}
    notes = {
        "steps": [len(each) for each in episodes],
        "unplayed": [len(each.unplayed) for each in episodes],
        "terminated": [each.terminated for each in episodes],
        "reset_seed": [each.reset_seed for each in episodes],
    }
    write_arrays(path, arrays, notes)


def read_episodes(path: Path) -> Iterator[Trajectory]:
    arrays, notes = read_arrays(path)
    steps = np.array(notes["steps"])
    sizes = {"actions": steps, "rewards": steps, "unplayed": notes["unplayed"]}
    parts: dict[str, list[Array]] = {
        name: np.split(array, np.cumsum(sizes.get(name, steps + 1))[:-1])
        for name, array in arrays.items()
    }
    labels = [name for name in parts if name.startswith(_LABEL)]
    for number in range(len(steps)):
        yield Trajectory(
            frames=parts["frames"][number],
            actions=parts["actions"][number],
            rewards=parts["rewards"][number],
            labels={name.removeprefix(_LABEL): parts[name][number] for name in labels},
            terminated=notes["terminated"][number],
            unplayed=parts["unplayed"][number],
            reset_seed=notes["reset_seed"][number],
        )
