"""A run's own copy of its dataset, and that copy as a source of trajectories."""

import json
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from glamor.data.progress import Progress
from glamor.data.trajectory import Trajectory
from glamor.datasets.dataset import Dataset
from glamor.datasets.reading import DatasetReader
from glamor.runs.episode_files import in_files, read_episodes, write_episodes
from glamor.runs.files import Damaged, write_atomically
from glamor.seeds import random_stream

HORIZONS_PER_PIECE = 20  # a longer episode is cut, so that a round and a file stay small
_INDEX = "index.json"


def training_steps(dataset: Dataset, held_out_share: float) -> int:
    """The steps in the episodes that are not held out."""
    lengths = [each for each in dataset.lengths if each]
    return sum(lengths) - sum(lengths[n] for n in _held_out(dataset, held_out_share))


def _held_out(dataset: Dataset, share: float) -> set[int]:
    """The numbers, among episodes that have steps, of those held out. All seeds have the same."""
    kept = np.flatnonzero(dataset.lengths).tolist()
    own = {number for number, episode in enumerate(kept) if episode in dataset.held_out}
    if share and 0 < len(own) < len(kept):
        return own
    size = min(math.ceil(share * len(kept)), len(kept) - 1)
    return set(random_stream(0, "held out").choice(len(kept), size, replace=False).tolist())


@dataclass(frozen=True)
class DatasetCopy:
    """A dataset's checked episodes in a run's folder, so that a resume needs no other file."""

    directory: Path

    def is_complete(self) -> bool:
        return (self.directory / _INDEX).exists()

    def write(
        self, reader: DatasetReader, held_out_share: float, capacity: int, loads: bool = False
    ) -> None:
        """Write the copy. It `loads` if the run is to hold all of it in memory."""
        shutil.rmtree(self.directory, ignore_errors=True)
        held_out = _held_out(reader.dataset, held_out_share)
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
        write_atomically(self.directory / _INDEX, json.dumps(index | {"loads": loads}).encode())

    def loaded_files(self) -> list[Path]:
        """The files that fill the buffer before the first update; none if the dataset streams."""
        files = len(self.sizes("train")) if self.is_complete() else 0
        loads = files and json.loads((self.directory / _INDEX).read_bytes()).get("loads")
        return [self._file("train", number) for number in range(files) if loads]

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


@dataclass(frozen=True)
class Pace:
    """How a dataset's run advances."""

    round_steps: int  # of the dataset, read in a round; if steps count updates, before the first
    batch_size: int = 1
    update_steps: int = 1  # of the run, to an update
    counts_updates: bool = False
    until: int = 0  # the step at which the run goes online; 0 for never


class Replay:
    """A dataset as a source of trajectories. One that is loaded gives none, and only counts steps.

    Any other streams through the buffer, reshuffled at each pass: first the files and then the
    episodes in each, so that only one file is in memory.
    """

    def __init__(
        self,
        copy: DatasetCopy,
        pace: Pace,
        held_out_losses: Callable[[], dict[str, float]],
        seed: int,
    ) -> None:
        self._pace, self._seed, self._held_out_losses = pace, seed, held_out_losses
        self._counts = np.array([count for count, _ in copy.sizes("train")])
        self._steps, self._is_loaded = copy.steps("train"), bool(copy.loaded_files())
        self._read = lru_cache(1)(copy.read)

    def collect(self, progress: Progress) -> list[Trajectory]:
        if self._is_loaded:
            return []
        pace, stream = self._pace, self._episodes_from(progress.episodes)
        if pace.counts_updates:  # a step is read for each segment that is trained on
            due = pace.round_steps + progress.env_steps * pace.batch_size
            episodes_due = -(-due * int(self._counts.sum()) // self._steps)
            return list(islice(stream, episodes_due - progress.episodes))
        episodes, steps = [], 0
        for episode in stream:
            episodes.append(episode)
            if (steps := steps + len(episode)) >= pace.round_steps:
                break
        return episodes

    def count(self, progress: Progress, collected: Sequence[Trajectory]) -> None:
        """Count a round. It lasts one update, unless its steps are those of its episodes."""
        pace, step = self._pace, progress.env_steps
        progress.count(collected)
        if pace.counts_updates or not collected:
            progress.env_steps = min(step + pace.update_steps, pace.until or 2**63)

    def metrics(self, progress: Progress) -> dict[str, float]:
        losses = self._held_out_losses() if progress.updates else {}
        by_segments = self._is_loaded or self._pace.counts_updates
        steps = progress.updates * self._pace.batch_size if by_segments else progress.env_steps
        return {"train/log_passes": steps / self._steps, **losses}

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
