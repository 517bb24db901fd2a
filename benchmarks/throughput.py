"""Steps a second while learning, beside the floor that the emulator and the network set."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from glamor.experiments.config import Config
from glamor.experiments.launch import launch
from glamor.experiments.machine import settle
from glamor.experiments.overrides import with_flags
from glamor.experiments.presets import PRESETS
from glamor.experiments.probe import probe_env
from glamor.experiments.sampling import count_workers
from glamor.models.glamor_model import GlamorModel


def median_seconds(work: Callable[[], object], repeats: int = 30) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def floor_seconds_per_step(config: Config) -> float:
    """Bare environment steps on every worker, plus the encoders' forward and backward passes."""
    probe, (_, compute) = probe_env(config), settle(config.machine)
    spaces, batch = probe.spaces, config.loop.batch_size
    model = GlamorModel(spaces, config.model)
    states = torch.randint(256, (batch, spaces.stack, *spaces.frame_shape))
    states = states.to(getattr(torch, spaces.frame_dtype))

    def passes() -> None:
        with compute.autocast():
            contexts, _ = model(states, states[:, 0])
        contexts.sum().backward()

    workers = max(1, count_workers(config.machine, probe.step_seconds))
    return probe.step_seconds / workers + median_seconds(passes) * config.loop.replay_ratio / batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", nargs="?", default="atari", choices=PRESETS)
    parser.add_argument("--steps", type=int, default=24_000)
    args = parser.parse_args()
    # Learning and planning from the first round on, as in the middle of a run.
    flags = {
        "steps": str(args.steps),
        "loop.min_step_learn": "1",
        "collection.epsilon.start": "0.5",
        "goals.train": "8",
        "goals.test": "8",
        "logging.every": "1",
        "wandb.mode": "off",
    }
    config = with_flags(PRESETS[args.preset], flags)
    with TemporaryDirectory() as scratch:
        rows = launch(config, Path(scratch, "run")).rows()
    speed = statistics.harmonic_mean([row["time/steps_per_second"] for row in rows[2:]])
    print(f"\n{args.preset}: {speed:.0f} steps/s")
    if not torch.cuda.is_available():  # there, bare passes are slower than graphed updates
        floor = 1 / floor_seconds_per_step(config)
        print(f"floor: {floor:.0f} steps/s; the run reaches {speed / floor:.2f} of it")
    matrix = torch.randn(1024, 1024)
    print(f"yardstick: {median_seconds(lambda: matrix @ matrix) * 1e3:.1f} ms for a 1024² product")


if __name__ == "__main__":
    main()
