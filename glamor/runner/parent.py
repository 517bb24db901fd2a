"""A fine-tuned run's own copy of what it needs from its parent, which is only ever read."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tomli_w

from glamor.config.identity import saved_config
from glamor.config.overrides import as_table, with_file
from glamor.config.schema import Config, ParentConfig
from glamor.data.buffer import FrameBuffer
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.runner.task import Task
from glamor.runs.checkpoints import stored_episodes
from glamor.runs.episode_files import read_episodes
from glamor.runs.files import write_atomically
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import find_snapshot, read_snapshot


@dataclass(frozen=True)
class ParentCopy:
    directory: Path

    @property
    def snapshot(self) -> Path:
        return self.directory / "snapshot.safetensors"

    def is_whole(self) -> bool:
        return self._config_file.exists()

    def write(self, parent: ParentConfig) -> None:
        """The parent's episodes include those that it rehearsed itself."""
        shutil.rmtree(self.directory, ignore_errors=True)
        folder = open_parent(parent)
        config = saved_config(folder)
        write_atomically(self.snapshot, find_snapshot(folder, parent.snapshot)[1].read_bytes())
        if config.has_env and config.meta.method == "off":
            Task.read(folder.goal_directory, config.env.id).write(self.directory / "goals")
        inherited = ParentCopy(folder.parent_directory).episode_files()
        files = [*inherited, *stored_episodes(folder)[1]] if parent.rehearsal else []
        for number, file in enumerate(files):
            if not file.is_file():
                raise BadInput(f"{file} is missing; restore it, or give --parent.rehearsal 0")
            write_atomically(self.directory / f"{number:05}.episodes", file.read_bytes())
        write_atomically(self._config_file, tomli_w.dumps(as_table(config)).encode())  # last

    def config(self) -> Config:
        return with_file(Config(), self._config_file)

    def task(self) -> Task | None:
        goals = self.directory / "goals"
        return Task.read(goals, self.config().env.id) if goals.exists() else None

    def episode_files(self) -> list[Path]:
        return sorted(self.directory.glob("*.episodes"))

    def fill(self, buffer: FrameBuffer) -> None:
        """Where they do not all fit, episodes are left out evenly, so no ancestor is lost."""
        files = self.episode_files()
        frames = sum(len(each.frames) for file in files for each in read_episodes(file))
        share, rng = buffer.capacity / max(frames, 1), np.random.default_rng(0)
        for file in files:
            fitting = (each for each in read_episodes(file) if len(each) < buffer.capacity)
            if kept := [each for each in fitting if rng.random() < share]:
                buffer.append(kept)

    @property
    def _config_file(self) -> Path:
        return self.directory / "config.toml"


def open_parent(parent: ParentConfig) -> RunFolder:
    folder = RunFolder.open(parent.path)
    if folder.id != parent.id:
        raise BadInput(f"{parent.path} is not the run {parent.id!r}; start with `glamor finetune`")
    return folder


def parent_spaces(parent: ParentConfig) -> Spaces:
    return read_snapshot(find_snapshot(open_parent(parent), parent.snapshot)[1])[0].spaces


def check_same_interface(old: Spaces, new: Spaces, what: str) -> None:
    """Weights carry over only where each input and each action means what it did."""
    difference = old.difference(new, ("frame_shape", "frame_dtype", "stack", "n_actions"))
    if not difference and old.preprocessing and new.preprocessing and _parts(old) != _parts(new):
        difference = f"the observation's parts were {_parts(old)} and are now {_parts(new)}"
    if not difference:
        was, now = (np.array([*map(x.env_action, range(x.n_actions))], float) for x in (old, new))
        # Bounds that were read off a log are a little inside the environment's.
        if was.size != now.size or np.abs(was.ravel() - now.ravel()).max() > np.ptp(now) / 50:
            difference = f"actions were {was[0]} to {was[-1]} and are now {now[0]} to {now[-1]}"
    if difference:
        raise BadInput(f"{what} needs the same observations and actions, but {difference}")


def _parts(spaces: Spaces) -> list[str]:
    assert spaces.preprocessing is not None
    return [part.name for part in (*spaces.preprocessing.images, *spaces.preprocessing.vectors)]
