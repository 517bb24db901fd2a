"""The arrays in an .npz or HDF5 file, whose rows are read only when they are asked for."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from glamor.data.trajectory import Array
from glamor.errors import BadInput, describe

_FAULTS = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error)


class Rows:
    """An array in a file. A slice reads those rows."""

    def __init__(self, path: Path, name: str, source: Any) -> None:
        self._path, self._name, self._source = path, name, source
        self.shape: tuple[int, ...] = source.shape or ()
        self.dtype: np.dtype[Any] = source.dtype
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize

    def __getitem__(self, rows: slice) -> Array:
        with _reading(self._path, self._name):
            return np.asarray(self._source[rows])


class _ZippedArray:
    """An .npy file in an archive. Reading forwards unpacks each byte once."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._file, npy = archive.open(name), np.lib.format
        is_first = npy.read_magic(self._file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        self.shape, self._is_fortran, self.dtype = read_header(self._file)
        self._start = self._file.tell()
        self._whole: Array | None = None

    def __getitem__(self, rows: slice) -> Array:
        first, last, _ = rows.indices(self.shape[0])
        if self._whole is None and (self._is_fortran or last - first == self.shape[0]):
            self._file.seek(0)
            whole = np.lib.format.read_array(self._file)
            if last - first == self.shape[0]:
                return whole
            self._whole = whole  # its rows do not lie together
        if self._whole is not None:
            return self._whole[rows]
        size = math.prod(self.shape[1:]) * self.dtype.itemsize
        self._file.seek(self._start + first * size)
        values = np.frombuffer(self._file.read((last - first) * size), self.dtype)
        return values.reshape(last - first, *self.shape[1:])


def npz_arrays(path: Path) -> dict[str, Rows]:
    with _reading(path, "it"):
        archive = zipfile.ZipFile(path)
        names = [each.removesuffix(".npy") for each in archive.namelist() if each.endswith(".npy")]
        return {name: Rows(path, name, _ZippedArray(archive, f"{name}.npy")) for name in names}


def hdf5_arrays(path: Path) -> dict[str, Rows]:
    if not find_spec("h5py"):
        raise BadInput(
            "HDF5 files need the `data` extra; run `pip install -e '.[data]'` in glamor's folder"
        )
    import h5py

    arrays = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            arrays[name] = Rows(path, name, item)

    with _reading(path, "it"):
        # Each open array would keep a cache of its chunks, and a file may have thousands.
        h5py.File(path, "r", rdcc_nbytes=0).visititems(visit)
    return arrays


def check_numbers(path: Path, name: str, array: Rows) -> None:
    if array.dtype.hasobject:
        raise BadInput(f"{path}: cannot read {name}: it holds Python objects, not numbers")
    if array.dtype.kind not in "biuf" or not array.shape:
        raise BadInput(
            f"{path}: {name} is {array.dtype} of shape {array.shape}; give rows of numbers"
        )


@contextmanager
def _reading(path: Path, name: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise BadInput(f"{path}: cannot read {name}: {describe(error):.300}") from None
