"""The labels of a run's training steps, read back from its checkpoint's episode files."""

from dataclasses import replace

import numpy as np

from glamor.data.trajectory import Array, Trajectory, joined_labels
from glamor.runs.checkpoints import checkpoint_files
from glamor.runs.episode_files import read_episodes
from glamor.runs.files import Damaged, read_arrays
from glamor.runs.folder import RunFolder


class Experience:
    """`capacity` is the buffer's, in frames."""

    def __init__(self, folder: RunFolder, capacity: int) -> None:
        self._folder = folder
        self._capacity = capacity
        self._files: dict[str, list[Trajectory]] = {}  # without frames; a file never changes

    def labels(self, env_steps: int) -> dict[str, Array] | None:
        """Of each frame in the buffer at that step; None if less than half are still stored."""
        try:
            stored_steps, episodes = self._read()
        except Damaged:
            return None
        kept, frames = [], 0
        for episode in reversed(episodes):
            stored_steps -= len(episode)
            if stored_steps < env_steps:
                if (frames := frames + len(episode) + 1) > self._capacity:
                    break
                kept.append(episode)
        return joined_labels(kept) if 2 * frames >= min(env_steps, self._capacity) else None

    def _read(self) -> tuple[int, list[Trajectory]]:
        """The newest checkpoint's step, and its episodes from the oldest on."""
        if not (paths := checkpoint_files(self._folder)):
            return 0, []
        _, notes = read_arrays(paths[0])
        self._files = {
            name: self._files.get(name)
            or [
                replace(each, frames=np.empty((len(each) + 1, 0)))
                for each in read_episodes(paths[0].with_name(name))
            ]
            for name in notes["episode_files"]
        }
        episodes = [each for file in self._files.values() for each in file]
        return notes["state"]["progress"]["env_steps"], episodes
