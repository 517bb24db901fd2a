"""A run's buffer as it was at some step, read back from its checkpoint's episode files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from glamor.data.trajectory import Array, Trajectory, joined_labels
from glamor.runs.checkpoints import stored_episodes
from glamor.runs.episode_files import read_episodes
from glamor.runs.files import Damaged
from glamor.runs.folder import RunFolder


class Experience:
    """The episodes that a run's buffer of `capacity` frames had at a given step."""

    def __init__(self, folder: RunFolder, capacity: int) -> None:
        self._folder = folder
        self._capacity = capacity
        self._files: dict[Path, list[Trajectory]] = {}  # without frames; a file never changes

    def labels(self, env_steps: int) -> dict[str, Array] | None:
        """The labels of each frame; None if less than half of the frames have stored labels."""
        try:
            kept = self._in_buffer(env_steps)
        except Damaged:
            return None
        episodes = [self._files[path][n] for path, numbers in kept.items() for n in numbers]
        labelled = sum(len(each) + 1 for each in episodes if each.labels)
        return joined_labels(episodes) if 2 * labelled >= self._due(env_steps, kept) else None

    def episodes(self, env_steps: int) -> Iterator[list[Trajectory]]:
        """The episodes, a file's worth at a time, oldest first. Refused if most are gone."""
        kept = self._in_buffer(env_steps)
        if 2 * self._frames(kept) < self._due(env_steps, kept):
            raise Damaged(f"{self._folder.path} no longer stores its buffer of step {env_steps:,}")
        for path, numbers in reversed(kept.items()):
            stored = list(read_episodes(path))
            yield [stored[n] for n in reversed(numbers)]

    def _frames(self, kept: dict[Path, list[int]]) -> int:
        return sum(len(self._files[path][n]) + 1 for path, numbers in kept.items() for n in numbers)

    def _due(self, env_steps: int, kept: dict[Path, list[int]]) -> int:
        """About how many frames the buffer had. Steps say nothing of a loaded dataset's."""
        if any(map(self._is_dataset, kept)):
            return self._frames(kept)
        return min(env_steps, self._capacity)

    def _is_dataset(self, path: Path) -> bool:
        return path.parent != self._folder.checkpoint_directory

    def _in_buffer(self, env_steps: int) -> dict[Path, list[int]]:
        """The numbers, in each file, of the episodes in the buffer at that step, newest first."""
        step, paths = stored_episodes(self._folder)
        self._files = {
            path: self._files.get(path)
            or [replace(each, frames=np.empty((len(each) + 1, 0))) for each in read_episodes(path)]
            for path in paths
        }
        kept, frames = defaultdict[Path, list[int]](list), 0
        for path, episodes in reversed(self._files.items()):
            for number, episode in reversed(list(enumerate(episodes))):
                if self._is_dataset(path):  # there from the start, beside the capacity
                    kept[path].append(number)
                elif step <= env_steps:
                    if (frames := frames + len(episode) + 1) > self._capacity:
                        return kept
                    kept[path].append(number)
                step -= len(episode)
        return kept
