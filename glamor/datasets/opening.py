"""Opening a dataset in whichever format its path holds."""

import zipfile
from pathlib import Path

from glamor.datasets.dataset import Dataset
from glamor.datasets.minari_format import data_directory, open_minari
from glamor.datasets.npz_format import open_npz
from glamor.errors import BadInput
from glamor.runs.checkpoints import stored_episodes
from glamor.runs.folder import RunFolder


def open_dataset(path: Path, free_memory: int) -> Dataset:
    if RunFolder(path).holds_run():
        from glamor.datasets.run_format import open_run

        return open_run(path)
    if directory := data_directory(path):
        return open_minari(path, directory)
    return open_npz(_npz(path), free_memory)


def dataset_files(path: Path) -> list[Path]:
    """The files that hold a dataset's episodes."""
    if RunFolder(path).holds_run():
        return stored_episodes(RunFolder.open(path))[1]
    if directory := data_directory(path):
        return sorted(each for each in directory.rglob("*") if each.is_file())
    return [_npz(path)]


def _npz(path: Path) -> Path:
    if not zipfile.is_zipfile(path):
        fault = "is not a dataset, or is cut short" if path.exists() else "does not exist"
        raise BadInput(f"{path} {fault}; give an .npz file, a Minari dataset or a run's folder")
    return path
