"""Collected episodes on disk, many to a file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from glamor.data.trajectory import Array, Trajectory, joined_labels
from glamor.runs.files import read_arrays, write_arrays

FILE_BYTES = 2**23  # of frames, before compression
FILE_EPISODES = 4096
_FIELDS = ("frames", "actions", "rewards", "unplayed", "probabilities")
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
    arrays.setdefault("probabilities", np.full(steps.sum(), np.nan))  # before format 4
    sizes = dict.fromkeys(_FIELDS[1:], steps) | {"unplayed": notes["unplayed"]}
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
            probabilities=parts["probabilities"][number],
        )


def fills_a_file(episodes: int, frame_bytes: int) -> bool:
    return frame_bytes >= FILE_BYTES or episodes >= FILE_EPISODES


def in_files(episodes: Iterable[tuple[str, Trajectory]]) -> Iterator[tuple[str, list[Trajectory]]]:
    """Gathers those of each name, a file's worth at a time."""
    waiting, sizes = defaultdict[str, list[Trajectory]](list), Counter[str]()
    for name, episode in episodes:
        waiting[name].append(episode)
        sizes[name] += episode.frames.nbytes
        if fills_a_file(len(waiting[name]), sizes[name]):
            del sizes[name]
            yield name, waiting.pop(name)
    yield from waiting.items()
