"""A run's own copy of its dataset, and that copy as a source of trajectories."""

import json
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from glamor.data.progress import Progress
from glamor.data.trajectory import Trajectory
from glamor.datasets.reading import DatasetReader
from glamor.runs.episode_files import in_files, read_episodes, write_episodes
from glamor.runs.files import Damaged, write_atomically
from glamor.seeds import random_stream

HORIZONS_PER_PIECE = 20  # a longer episode is cut, so that a round and a file stay small
_INDEX = "index.json"


def training_steps(lengths: Sequence[int], held_out_share: float) -> int:
    """The steps in episodes of these `lengths` that are not held out."""
    lengths = [each for each in lengths if each]
    return sum(lengths) - sum(lengths[n] for n in _held_out(len(lengths), held_out_share))


def _held_out(episodes: int, share: float) -> set[int]:
    """The numbers of the held-out episodes, which are the same for every seed."""
    size = min(math.ceil(share * episodes), episodes - 1)
    return set(random_stream(0, "held out").choice(episodes, size, replace=False).tolist())


@dataclass(frozen=True)
class DatasetCopy:
    """A dataset's checked episodes in a run's folder, so that a resume needs no other file."""

    directory: Path

    def is_complete(self) -> bool:
        return (self.directory / _INDEX).exists()

    def write(self, reader: DatasetReader, held_out_share: float, capacity: int) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
        held_out = _held_out(int(np.count_nonzero(reader.dataset.lengths)), held_out_share)
        longest = min(HORIZONS_PER_PIECE * reader.spaces.horizon, capacity - 1)
        pieces = (
            ("held_out" if number in held_out else "train", piece)
            for number, episode in enumerate(reader)
            for piece in episode.pieces(longest)
        )
        index: dict[str, list[tuple[int, int]]] = {"train": [], "held_out": []}
        for part, episodes in in_files(pieces):
            write_episodes(self._file(part, len(index[part])), episodes)
            index[part].append((len(episodes), sum(map(len, episodes))))
        write_atomically(self.directory / _INDEX, json.dumps(index).encode())

    def sizes(self, part: str) -> list[tuple[int, int]]:
        """The episodes and the steps in each file of "train" or "held_out"."""
        path = self.directory / _INDEX
        try:
            return [
                (int(count), int(steps)) for count, steps in json.loads(path.read_bytes())[part]
            ]
        except (ValueError, KeyError, TypeError):
            raise Damaged(f"{path} is damaged; delete it to read the dataset again") from None

    def steps(self, part: str) -> int:
        return sum(steps for _, steps in self.sizes(part))

    def read(self, part: str, file: int) -> list[Trajectory]:
        return list(read_episodes(self._file(part, file)))

    def held_out(self) -> Iterator[list[Trajectory]]:
        return (self.read("held_out", file) for file in range(len(self.sizes("held_out"))))

    def _file(self, part: str, number: int) -> Path:
        return self.directory / f"{part}-{number:05}.episodes"


class Replay:
    """A source of trajectories that cycles through a dataset, reshuffled at each epoch.

    Files are shuffled and then the episodes in each, so that only one file is in memory.
    """

    def __init__(
        self,
        copy: DatasetCopy,
        steps_per_round: int,
        held_out_losses: Callable[[], dict[str, float]],
        seed: int,
    ) -> None:
        self._steps_per_round, self._seed = steps_per_round, seed
        self._held_out_losses = held_out_losses
        self._counts = np.array([count for count, _ in copy.sizes("train")])
        self._steps = copy.steps("train")
        self._read = lru_cache(1)(copy.read)

    def collect(self, progress: Progress) -> list[Trajectory]:
        episodes, steps = [], 0
        for episode in self._episodes_from(progress.episodes):
            episodes.append(episode)
            if (steps := steps + len(episode)) >= self._steps_per_round:
                break
        return episodes

    def metrics(self, progress: Progress) -> dict[str, float]:
        losses = self._held_out_losses() if progress.updates else {}
        return {"train/log_passes": progress.env_steps / self._steps, **losses}

    def _episodes_from(self, number: int) -> Iterator[Trajectory]:
        files = len(self._counts)
        epoch, skipped = divmod(number, int(self._counts.sum()))
        while True:
            for file in random_stream(self._seed, "log files", epoch).permutation(files).tolist():
                if skipped < (count := int(self._counts[file])):
                    rng = random_stream(self._seed, "log episodes", epoch * files + file)
                    episodes = self._read("train", file)
                    yield from (episodes[n] for n in rng.permutation(count)[skipped:])
                skipped = max(skipped - count, 0)
            epoch += 1
