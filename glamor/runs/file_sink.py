"""The run's record: metrics.jsonl, and the files that its rows name."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy

from glamor.console import say
from glamor.data.results import Picture, Records, Result, Review, Video, Weights
from glamor.runs.files import append_durably, checksum, safe_name, write_atomically
from glamor.runs.folder import RunFolder


class FileSink:
    """A sink that writes rows to a run folder, after recording which code this launch runs.

    Rows are only ever appended, so any copy of them, such as W&B's, stays a prefix.
    """

    def __init__(self, folder: RunFolder, keep_snapshots: int = 20) -> None:
        self._folder = folder
        self._keep_snapshots = keep_snapshots
        with folder.metrics_file.open("a+b") as file:
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)  # a row that a kill cut short
        self._recorded_steps = folder.recorded_steps()
        folder.record_launch(say)

    def write(self, row: Mapping[str, Result]) -> None:
        step = row["env_steps"]
        assert isinstance(step, int)
        if step <= self._recorded_steps:
            return  # a resume is redoing the stretch after its checkpoint
        self._folder.check_in_place()
        stored = {key: self._store(key, value, step) for key, value in row.items()}
        append_durably(self._folder.metrics_file, json.dumps(stored).encode() + b"\n")
        self._recorded_steps = step
        self._thin_snapshots()

    def _store(self, key: str, value: Result, step: int) -> Any:
        """The row's entry for `value`: the value itself, or the name of the file it is saved in."""
        stem = f"{step:09}"
        name = f"{stem}-{safe_name(key.removeprefix('eval/'))}"
        match value:
            case Video():
                return {"video": self._file(Path("videos", f"{name}.mp4"), value.mp4)}
            case Picture():
                return {"picture": self._file(Path("pictures", f"{name}.png"), value.png)}
            case Records():
                return {"records": self._file(Path("records", f"{name}.jsonl"), _lines(value.rows))}
            case Review():
                return {
                    "review": self._file(Path("reviews", f"{name}.jsonl"), _lines(value.rows)),
                    "pictures": self._file(Path("reviews", f"{name}.png"), value.png),
                    "clips": self._file(Path("reviews", f"{name}.mp4"), value.clips.mp4),
                }
            case Weights():
                metadata = {
                    "description": json.dumps(value.description),
                    "crc32": checksum(value.arrays),
                }
                path = Path(self._folder.snapshot_directory.name, f"{stem}.safetensors")
                return {"weights": self._file(path, safetensors.numpy.save(value.arrays, metadata))}
            case float() if not math.isfinite(value):
                return None  # JSON has no NaN
        return value

    def _file(self, relative: Path, content: bytes) -> str:
        write_atomically(self._folder.path / relative, content)
        return relative.as_posix()

    def _thin_snapshots(self) -> None:
        """Keep the first and the last, and between them those that leave the smallest gaps."""
        snapshots = self._folder.snapshots()
        while len(steps := list(snapshots)) > self._keep_snapshots:
            crowded = min(range(1, len(steps) - 1), key=lambda i: steps[i + 1] - steps[i - 1])
            snapshots.pop(steps[crowded]).unlink()


def _lines(rows: list[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
