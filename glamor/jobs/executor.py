"""Running picklable jobs side by side, each in a process of its own with the resources it needs."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from glamor.stopping import interruptible

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Resources:
    cpus: int = 1
    gpus: float = 0.0  # whole ones, or a share of one
    memory: int = 0  # bytes

    def __str__(self) -> str:
        return f"{self.cpus} CPU, {self.gpus:g} GPU and {self.memory / 1e9:,.1f} GB"

    def fit_in(self, room: "Resources") -> bool:
        return self.cpus <= room.cpus and self.gpus <= room.gpus and self.memory <= room.memory


@dataclass(frozen=True)
class Request:
    """For each job. None leaves it to the run's settings."""

    cpus: int = 1
    gpus: float | None = None
    gigabytes: float | None = None


@dataclass(frozen=True)
class Placement:
    request: Request = Request()
    cluster: str | None = None  # the address of one; by default jobs run here
    jobs: int | None = None  # at once; by default as many as fit


@dataclass(frozen=True, eq=False)
class Job:
    """`call` may be stopped as by SIGTERM and made again, so it should resume its own work."""

    call: Callable[[], Any]
    log: Path  # absolute; it takes the output, and jobs with the same log take turns
    needs: Resources = Resources()
    variables: Mapping[str, str] = field(default_factory=dict)  # of its environment
    directory: Path = field(default_factory=Path.cwd)


@dataclass(frozen=True)
class JobResult:
    value: Any = None
    failure: str = ""  # one line
    interrupted: bool = False  # it failed for a reason outside itself


class Executor(Protocol):
    def has_gpus(self) -> bool: ...

    def check(self, jobs: Sequence[Job]) -> None:
        """Raise `BadInput` if one of them could never run."""

    def start(self, job: Job) -> bool:
        """False if there is no room for it yet."""

    def ended(self) -> dict[Job, JobResult]:
        """Since the last call. It does not wait."""

    def stop(self) -> None:
        """Ask the jobs that are left to stop, and wait while they save."""


def run_jobs(
    executor: Executor,
    jobs: Sequence[Job],
    hear: Callable[[Mapping[Job, JobResult]], None],
    at_once: int | None = None,
) -> None:
    """Start them in order. `hear` is called many times a second, with those that just ended."""
    waiting, running = deque(jobs), 0
    try:
        while waiting or running:
            while waiting and running != at_once and executor.start(waiting[0]):
                waiting.popleft()
                running += 1
            ended = executor.ended()
            running -= len(ended)
            with interruptible():  # first, so that jobs which the same signal hit are no failures
                hear(ended)
                time.sleep(POLL_SECONDS)
    finally:
        executor.stop()
