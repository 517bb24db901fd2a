"""File names, atomic writes, checksums, and the file format for arrays."""

import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import zstandard

from glamor.data.trajectory import Array
from glamor.errors import BadInput

PARTIAL_SUFFIX = ".partial"
_NOTES = "notes.json"


class Damaged(BadInput):
    """A stored file is missing, cut short or fails its checksum."""


def safe_name(text: str) -> str:
    """`text` with a dash for each character that is unsafe in a file name."""
    return re.sub(r"[^A-Za-z0-9_-]", "-", text)


def natural_key(name: str) -> list[str | int]:
    """A key that sorts names as a person counts: 2.png before 10.png."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Write `content` so that a kill, a power cut or a full disk leaves the old file intact."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with _naming(path):
            _write_through(partial, "wb", content)
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def append_durably(path: Path, content: bytes) -> None:
    with _naming(path):
        _write_through(path, "ab", content)


def _write_through(path: Path, mode: str, content: bytes | Iterable[bytes]) -> None:
    with path.open(mode) as file:
        file.writelines([content] if isinstance(content, bytes) else content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Add the file's name to an OSError; that of a full disk has none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def checksum(arrays: Mapping[str, Array]) -> str:
    return str(zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays))))


def write_arrays(path: Path, arrays: Mapping[str, Array], notes: Mapping[str, Any]) -> None:
    """Store arrays and JSON notes as safetensors inside one checksummed Zstandard frame."""
    # safetensors writes an array's memory as it lies, whatever its strides.
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    tensors[_NOTES] = np.frombuffer(json.dumps(notes).encode(), np.uint8)
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    write_atomically(path, compressor.read_to_iter(safetensors.numpy.save(tensors)))


def is_array_file(path: Path) -> bool:
    """Whether the file starts like one from `write_arrays`, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(zstandard.FRAME_HEADER)) == zstandard.FRAME_HEADER


def read_arrays(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and notes that `write_arrays` stored."""
    try:
        arrays = safetensors.numpy.load(zstandard.decompress(path.read_bytes()))
        return arrays, json.loads(arrays.pop(_NOTES).tobytes())
    except (FileNotFoundError, IsADirectoryError):
        raise Damaged(f"there is no file {path}") from None
    except (zstandard.ZstdError, safetensors.SafetensorError, KeyError, MemoryError) as error:
        raise Damaged(f"{path} is damaged or was not written by glamor ({error})") from None
