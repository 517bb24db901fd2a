"""The labels of a run's training steps, read back from its checkpoint's episode files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from glamor.data.trajectory import Array, Trajectory, joined_labels
from glamor.runs.checkpoints import stored_episodes
from glamor.runs.episode_files import read_episodes
from glamor.runs.files import Damaged
from glamor.runs.folder import RunFolder


class Experience:
    """`capacity` is the buffer's, in frames."""

    def __init__(self, folder: RunFolder, capacity: int) -> None:
        self._folder = folder
        self._capacity = capacity
        self._files: dict[Path, list[Trajectory]] = {}  # without frames; a file never changes

    def labels(self, env_steps: int) -> dict[str, Array] | None:
        """Of each frame in the buffer at that step; None if less than half have stored labels."""
        try:
            stored_steps, episodes = self._read()
        except Damaged:
            return None
        kept, frames, labelled = [], 0, 0
        for episode in reversed(episodes):
            stored_steps -= len(episode)
            if stored_steps < env_steps:
                if (frames := frames + len(episode) + 1) > self._capacity:
                    break
                kept.append(episode)
                labelled += (len(episode) + 1) * bool(episode.labels)
        return joined_labels(kept) if 2 * labelled >= min(env_steps, self._capacity) else None

    def _read(self) -> tuple[int, list[Trajectory]]:
        """The newest checkpoint's step, and its episodes from the oldest on."""
        env_steps, paths = stored_episodes(self._folder)
        self._files = {
            path: self._files.get(path)
            or [replace(each, frames=np.empty((len(each) + 1, 0))) for each in read_episodes(path)]
            for path in paths
        }
        return env_steps, [each for file in self._files.values() for each in file]
