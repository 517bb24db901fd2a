"""Checkpoints: a small file of state that lists the episode files which refill the buffer.

Episodes are written once, as they arrive, so a save never has much left to write.
"""

import os
import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glamor.data.trajectory import Array, Trajectory
from glamor.errors import RunFailed
from glamor.interfaces import Buffer
from glamor.runs.episode_files import fills_a_file, read_all_episodes, write_episodes
from glamor.runs.files import Damaged, read_arrays, write_arrays
from glamor.runs.folder import RunFolder
from glamor.runs.migrations import upgraded_state
from glamor.stopping import saving


def checkpoint_files(folder: RunFolder) -> list[Path]:
    """The run's checkpoint files, the newest first."""
    paths = (path for path in folder.checkpoint_directory.glob("*.state") if path.stem.isdecimal())
    return sorted(paths, key=lambda path: -int(path.stem))


def stored_episodes(folder: RunFolder) -> tuple[int, list[Path]]:
    """The newest checkpoint's step, and its episode files, oldest first."""
    if not (paths := checkpoint_files(folder)):
        return 0, []
    _, notes = read_arrays(paths[0])
    files = [paths[0].parent / name for name in notes["episode_files"]]
    return notes["state"]["progress"]["env_steps"], files


class Checkpoints:
    """Saves and restores a run. Keeps the newest two checkpoints and their episode files."""

    def __init__(self, folder: RunFolder, buffer: Buffer, every_seconds: float = 60) -> None:
        self._folder = folder
        self._directory = folder.checkpoint_directory
        self._buffer = buffer
        self._every_seconds = every_seconds
        self._saved_at = time.monotonic()
        self._unwritten: list[Trajectory] = []
        self._episode_files: dict[str, int] = {}  # oldest first, with the frames in each
        self._kept: list[list[str]] = []  # the files of each of the two checkpoints

    def record(self, trajectories: Sequence[Trajectory]) -> None:
        self._unwritten += trajectories
        if fills_a_file(len(self._unwritten), sum(each.frames.nbytes for each in self._unwritten)):
            self._write_episodes()

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._every_seconds

    @saving()
    def save(self, state: Mapping[str, Any]) -> None:
        if place := _find_nan(state):
            raise RunFailed(f"{place} holds NaN, so it is not saved; lower the learning rate")
        self._write_episodes()
        number = max((int(path.stem) for path in checkpoint_files(self._folder)), default=0) + 1
        name = f"{number:06}.state"
        arrays: dict[str, Array] = {}
        # Listing a file that someone deleted would make every later checkpoint useless.
        files = {
            n: size for n, size in self._episode_files.items() if (self._directory / n).exists()
        }
        notes = {
            "state": _pack(state, arrays),
            "episode_files": files,
            "deleted_files": len(self._episode_files) - len(files),
            "rows": self._folder.count_rows(),
        }
        write_arrays(self._directory / name, arrays, notes)
        self._kept = [*self._kept[-1:], [name, *self._episode_files]]
        self._delete_unneeded()
        self._saved_at = time.monotonic()

    def restore(
        self, say: Callable[[str], None], first_files: Sequence[Path] = ()
    ) -> dict[str, Any] | None:
        """Refill the buffer from the newest intact checkpoint and return its state, if any.

        Without one, the buffer gets `first_files`, which checkpoints then list where they lie.
        """
        faults: list[str] = []
        for path in checkpoint_files(self._folder):
            try:
                arrays, notes = read_arrays(path)
                state: dict[str, Any] = _unpack(notes["state"], arrays)
                if place := _find_nan(state):
                    raise Damaged(f"{path} holds NaN in {place}")
                glitches = self._refill(notes["episode_files"])
            except Damaged as error:
                faults.append(str(error))
                continue
            if faults:
                say(f"{faults[0]}; falling back to the earlier checkpoint {path.name}")
            if glitches:
                say(f"stored episodes left out as not finite: {len(glitches)} ({glitches[0]})")
            if deleted := notes["deleted_files"]:
                say(f"{deleted} episode files were deleted during the run; it goes on without them")
            if (lost := notes["rows"] - self._folder.count_rows()) > 0:
                say(f"{self._folder.metrics_file} has lost {lost} rows, and W&B will miss as many")
            self._kept = [[path.name, *self._episode_files]]
            return upgraded_state(state)
        if faults:
            raise Damaged(
                f"every checkpoint is damaged: {faults[0]}; restore that file from a copy, "
                f"or delete {self._directory} to train again from step 0"
            )
        if self._folder.count_rows():
            say(f"there is no checkpoint in {self._directory}; training starts again at step 0")
        if first_files:
            self._refill(os.path.relpath(path, self._directory) for path in first_files)
        return None

    def _refill(self, names: Iterable[str]) -> list[str]:
        """Refill the buffer from episode files, and return the glitches that they hold.

        An episode with a glitch is appended without its steps, so that the others keep their
        numbers, by which some learners look up their goals.
        """
        self._buffer.clear()
        self._directory.mkdir(exist_ok=True)  # names may lead through it to another folder
        files, glitches = dict[str, int](), list[str]()
        for name in names:
            self._buffer.append(episodes := list(read_all_episodes(self._directory / name)))
            files[name] = sum(len(each.frames) for each in episodes)
            glitches += [each.glitch for each in episodes if each.glitch]
        self._episode_files = files
        return glitches

    def _write_episodes(self) -> None:
        self._folder.check_in_place()
        if not self._unwritten:
            return
        # A fresh name, so that a redone stretch never replaces a file that a checkpoint lists.
        name = f"{secrets.token_hex(6)}.episodes"
        write_episodes(self._directory / name, self._unwritten)
        files = self._episode_files
        files[name] = sum(len(each.frames) for each in self._unwritten)
        self._unwritten = []
        while sum(files.values()) - files[oldest := next(iter(files))] >= self._buffer.capacity:
            del files[oldest]

    def _delete_unneeded(self) -> None:
        needed = {name for names in self._kept for name in names}
        # Checkpoints go first, so that a kill here leaves none that lists a deleted file.
        for path in [*checkpoint_files(self._folder), *self._directory.glob("*.episodes")]:
            if path.name not in needed:
                path.unlink()


def _find_nan(value: Any, place: str = "state") -> str:
    """The name of the first array that holds NaN. Infinities may be meant, as in a mask."""
    if isinstance(value, Mapping):
        found = (_find_nan(each, f"{place}/{key}") for key, each in value.items())
        return next(filter(None, found), "")
    is_floats = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return place if is_floats and np.isnan(value).any() else ""


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, its arrays moved into `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"$array": name}
    if isinstance(value, Mapping):
        return {key: _pack(each, arrays) for key, each in value.items()}
    return value


def _unpack(value: Any, arrays: dict[str, Array]) -> Any:
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    return {key: _unpack(each, arrays) for key, each in value.items()}
