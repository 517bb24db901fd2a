"""Opening a dataset in whichever format its path holds."""

import zipfile
from pathlib import Path

from glamor.datasets.array_files import hdf5_arrays, npz_arrays
from glamor.datasets.dataset import Dataset
from glamor.datasets.minari_format import data_directory, open_minari
from glamor.datasets.robomimic_format import is_robomimic, open_robomimic
from glamor.datasets.table_format import open_table
from glamor.errors import BadInput
from glamor.runs.checkpoints import stored_episodes
from glamor.runs.folder import RunFolder

READ = "give an .npz or HDF5 file, a Minari dataset or a run's folder"
SUFFIXES = (".npz", ".hdf5", ".h5")
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# Formats that are not read, by the names of their files, or of files in their folders.
OTHER_FORMATS = {
    "a LeRobot dataset": ("meta/info.json",),
    "a Zarr store": ("*.zarr", "*.zarr.zip", ".zgroup", ".zarray", "zarr.json"),
    "an RLDS or TFRecord dataset": ("*.tfrecord*", "*/*.tfrecord*"),
    "a Parquet or Arrow table": ("*.parquet", "*.arrow", "*.feather"),
    "a ROS bag": ("*.bag", "*.mcap", "*.db3"),
    "a PyTorch file": ("*.pt", "*.pth"),
    "a pickle": ("*.pkl", "*.pickle", "*.pkl.gz"),
    "a CSV table": ("*.csv", "*.tsv"),
    "JSON": ("*.json", "*.jsonl"),
    "a single NumPy array": ("*.npy",),
    "a MATLAB file": ("*.mat",),
    "a tar archive": ("*.tar", "*.tar.*", "*.tgz"),
    "a video": ("*.mp4", "*.avi", "*.mkv"),
}


def open_dataset(path: Path, free_memory: int, mask: str = "") -> Dataset:
    """The dataset at `path`; of a robomimic file, only the demonstrations in `mask`, if given."""
    if RunFolder(path).holds_run():
        from glamor.datasets.run_format import open_run

        dataset = open_run(path)
    elif directory := data_directory(path):
        dataset = open_minari(path, directory)
    elif _is_npz(path):
        dataset = open_table(path, "an .npz file", npz_arrays(path), free_memory)
    elif is_robomimic(arrays := hdf5_arrays(path)):
        return open_robomimic(path, arrays, mask)
    else:
        dataset = open_table(path, "an HDF5 file", arrays, free_memory)
    if mask:
        raise BadInput(f"data.mask is for robomimic files, and {path} is {dataset.kind}")
    return dataset


def dataset_files(path: Path) -> list[Path]:
    """The files that hold a dataset's episodes."""
    if RunFolder(path).holds_run():
        return stored_episodes(RunFolder.open(path))[1]
    if directory := data_directory(path):
        return sorted(each for each in directory.rglob("*") if each.is_file())
    _is_npz(path)  # refuses what is no dataset
    return [path]


def _is_npz(path: Path) -> bool:
    """Whether a file is an .npz, and not HDF5. Anything else is refused, by its format's name."""
    if not path.exists():
        raise BadInput(f"{path} does not exist; {READ}")
    if path.is_dir() and (files := sorted(x for x in path.iterdir() if x.suffix in SUFFIXES)):
        raise BadInput(f"{path} is a folder; give one file, such as {files[0]}")
    for name, patterns in OTHER_FORMATS.items():
        if any(path.match(each) or (path.is_dir() and any(path.glob(each))) for each in patterns):
            verb = "holds" if path.is_dir() else "is"
            raise BadInput(f"{path} {verb} {name}, which glamor does not read; {READ}")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE:
                return False
    if not zipfile.is_zipfile(path):
        raise BadInput(f"{path} is not a dataset, or is cut short; {READ}")
    return True
