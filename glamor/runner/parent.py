"""A fine-tuned run's own copy of what it needs from its parent, which is only ever read."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from glamor.config.identity import copied_config, saved_config
from glamor.config.overrides import as_table
from glamor.config.schema import Config, ParentConfig
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Trajectory
from glamor.errors import BadInput
from glamor.interfaces import Buffer
from glamor.runner.task import Task
from glamor.runs.config_file import to_toml
from glamor.runs.episode_files import read_episodes, write_episodes
from glamor.runs.experience import Experience
from glamor.runs.files import Damaged, write_atomically
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import arrays_of, find_snapshot, read_snapshot


@dataclass(frozen=True)
class ParentCopy:
    directory: Path

    @classmethod
    def of(cls, folder: RunFolder, parent: ParentConfig) -> Self:
        """The copy in the fine-tuned run's `folder`. The first launch writes it."""
        copy = cls(folder.parent_directory)
        if not copy._config_file.exists():
            copy._write(parent)
        return copy

    def _write(self, parent: ParentConfig) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
        folder = open_parent(parent)
        config = saved_config(folder)
        write_atomically(self._snapshot, find_snapshot(folder, parent.step)[1].read_bytes())
        if config.has_env and config.meta.method == "off":
            Task.read(folder.goal_directory, config.env.id).write(self.directory / "goals")
        for number, episodes in enumerate(parent_episodes(parent) if parent.rehearsal else ()):
            write_episodes(self.directory / f"{number:05}.episodes", episodes)
        write_atomically(self._config_file, to_toml(as_table(config)))  # last

    def weights(self) -> dict[str, Array]:
        return arrays_of(read_snapshot(self._snapshot)[1])

    def spaces(self) -> Spaces:
        return read_snapshot(self._snapshot)[0].spaces

    def config(self) -> Config:
        return copied_config(self._config_file)

    def task(self) -> Task | None:
        goals = self.directory / "goals"
        return Task.read(goals, self.config().env.id) if goals.exists() else None

    def episode_files(self) -> list[Path]:
        return sorted(self.directory.glob("*.episodes"))

    def fill(self, buffer: Buffer) -> None:
        """Append the episodes. If they do not all fit, each ancestor loses an equal share."""
        files = self.episode_files()
        frames = sum(len(each.frames) for file in files for each in read_episodes(file))
        share, rng = buffer.capacity / max(frames, 1), np.random.default_rng(0)
        for file in files:
            fitting = (each for each in read_episodes(file) if len(each) < buffer.capacity)
            if kept := [each for each in fitting if rng.random() < share]:
                buffer.append(kept)

    @property
    def _snapshot(self) -> Path:
        return self.directory / "snapshot.safetensors"

    @property
    def _config_file(self) -> Path:
        return self.directory / "config.toml"


def open_parent(parent: ParentConfig) -> RunFolder:
    folder = RunFolder.open(parent.path)
    if folder.id != parent.id:
        raise BadInput(f"{parent.path} is not the run {parent.id!r}; start with `glamor finetune`")
    return folder


def parent_episodes(parent: ParentConfig) -> Iterator[list[Trajectory]]:
    """The episodes that the parent rehearsed, then those in its buffer at the snapshot's step."""
    folder, frame_bytes = open_parent(parent), parent_spaces(parent).frame_bytes
    capacity = saved_config(folder).buffer.frames(frame_bytes)
    try:
        for file in ParentCopy(folder.parent_directory).episode_files():
            yield list(read_episodes(file))
        yield from Experience(folder, capacity).episodes(parent.step)
    except Damaged as error:
        raise BadInput(f"{error}; without it, give --parent.rehearsal 0") from None


def parent_spaces(parent: ParentConfig) -> Spaces:
    return read_snapshot(find_snapshot(open_parent(parent), parent.step)[1])[0].spaces
