"""What checkpoints cost with a full Atari buffer: stall, disk, load time and memory.

The baseline, in the same run, writes and reads the raw frames as one file.
"""

import argparse
import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from glamor.config.overrides import with_flags
from glamor.config.presets import PRESETS
from glamor.config.schema import Config
from glamor.data.buffer import FrameBuffer
from glamor.data.trajectory import Trajectory
from glamor.runner.probe import probe_env
from glamor.runner.train import launch
from glamor.runs.checkpoints import Checkpoints
from glamor.runs.folder import RunFolder


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class TimedCheckpoints(Checkpoints):
    stalls: list[float] = []  # noqa: RUF012

    def record(self, trajectories: Sequence[Trajectory]) -> None:
        self.stalls.append(seconds(partial(super().record, trajectories)))

    def save(self, state: Mapping[str, Any]) -> None:
        self.stalls.append(seconds(partial(super().save, state)))


def peak_memory_of(config: Config, path: Path) -> int:
    """Train in this process, and return its peak memory in bytes, libraries included."""
    launch(config, path)
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def raw_baseline(path: Path, size: int) -> tuple[float, float]:
    frames = np.ones(size, np.uint8)
    with path.open("wb") as file:
        write = seconds(partial(frames.tofile, file)) + seconds(partial(os.fsync, file.fileno()))
    return write, seconds(partial(np.fromfile, path, np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="seaquest")
    parser.add_argument("--steps", type=int, default=300_000, help="steps in the buffer")
    args = parser.parse_args()
    # The real command, with few updates: they change no cost that is measured here.
    flags = {
        "env.id": args.game,
        "buffer.capacity": args.steps * 51 // 50,
        "steps": args.steps * 11 // 10,
        "loop.replay_ratio": 0.05,
        "evaluators.labels.every": 10**9,
        "evaluators.video.every": 10**9,
        "evaluators.review.every": 10**9,
        "logging.checkpoint_seconds": 10,
        "machine.device": "cpu",
        "wandb.mode": "off",
    }
    config = with_flags(PRESETS["atari"], {key: str(value) for key, value in flags.items()})
    spaces = probe_env(config).spaces
    raw = config.buffer.capacity * spaces.frame_bytes

    with TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch, "run"))
        with patch("glamor.runner.build.Checkpoints", TimedCheckpoints):
            peak = peak_memory_of(config, folder.path)
        disk = sum(path.stat().st_size for path in folder.path.rglob("*"))
        buffer = FrameBuffer(spaces, config.buffer)
        load = seconds(partial(Checkpoints(folder, buffer).restore, print))
        raw_write, raw_read = raw_baseline(Path(scratch, "raw"), raw)

    stall = max(TimedCheckpoints.stalls)
    print(f"\nbuffer         {len(buffer):,} steps in {raw / 1e9:.2f} GB")
    print(f"longest stall  {stall:.3f} s, {raw_write / stall:.0f}× shorter than a raw write")
    print(f"run folder     {disk / 1e6:.0f} MB, {raw / disk:.0f}× smaller than the raw frames")
    print(f"load           {load:.1f} s, {load / raw_read:.1f}× a raw read")
    print(f"peak memory    {peak / 1e9:.2f} GB, {peak / raw:.2f}× the raw frames")


if __name__ == "__main__":
    main()
