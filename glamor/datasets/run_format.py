"""A run's buffer as a dataset: the episodes of its newest checkpoint."""

from collections.abc import Iterator
from pathlib import Path

from glamor.datasets.dataset import Dataset, Recorded, own_spaces
from glamor.errors import BadInput
from glamor.runs.checkpoints import stored_episodes
from glamor.runs.episode_files import read_episodes
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import saved_spaces


def open_run(path: Path) -> Dataset:
    folder = RunFolder.open(path)
    if folder.dataset_directory.exists():
        raise BadInput(
            f"{path} learned from a dataset, and its buffer repeats that; give the dataset itself"
        )
    _, files = stored_episodes(folder)
    if not files or not (spaces := saved_spaces(folder)):
        raise BadInput(f"{path} has no checkpoint with episodes, or no snapshot; let it train")

    def episodes() -> Iterator[Recorded]:
        for file in files:
            for each in read_episodes(file):
                yield Recorded(
                    each.frames,
                    each.actions,
                    each.rewards,
                    each.labels,
                    each.probabilities,
                    each.terminated,
                    each.unplayed,
                    each.reset_seed,
                )

    lengths = [len(each.actions) for each in episodes()]
    return Dataset(path, "a run's buffer", lengths, *own_spaces(spaces), episodes, spaces)
