"""Timing and running commands, for all benchmarks."""

import contextlib
import io
import math
import statistics
import time
from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory
from typing import Any

from glamor.cli.main import main
from glamor.runs.folder import RunFolder

SCORES_ONLY = [x for name in ("video", "review") for x in (f"--evaluators.{name}.kind", "off")]


def median_seconds(work: Callable[[], object], repeats: int = 30) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def yardstick() -> str:
    """The time of a fixed matrix product, by which timings on different machines compare."""
    import torch

    torch.set_num_threads(2)
    matrix = torch.randn(1024, 1024)
    return f"yardstick: {median_seconds(lambda: matrix @ matrix) * 1e3:.1f} ms for a 1024² product"


def quietly(*arguments: object) -> None:
    """Run a `glamor` command in this process."""
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        code = main([str(each) for each in arguments])
    if code:
        raise SystemExit(said.getvalue())


@contextlib.contextmanager
def trained(*arguments: object) -> Iterator[RunFolder]:
    """A new run, which is deleted afterwards and never goes to W&B."""
    with TemporaryDirectory() as scratch:
        quietly("train", *arguments, "--run-dir", scratch, "--wandb.mode", "off")
        yield RunFolder(scratch)


def training_seconds(rows: list[dict[str, Any]]) -> float:
    """The seconds spent collecting and learning, up to the last of a run's rows."""
    steps = [row["env_steps"] for row in rows]
    stretches = zip(steps, steps[1:], rows[1:], strict=False)
    return float(sum((end - start) / row["time/steps_per_second"] for start, end, row in stretches))


def first_reaching(rows: list[dict[str, Any]], key: str, mark: float) -> float:
    """The step of the first row in which `key` is at least `mark`; infinity if there is none."""
    return next((row["env_steps"] for row in rows if row.get(key, 0) >= mark), math.inf)
