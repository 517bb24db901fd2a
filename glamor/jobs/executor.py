"""Jobs, their resources and results, and what an executor must do to run them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from glamor.errors import BadInput

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Resources:
    """The cores, GPUs and memory that a job needs, or that a machine offers."""

    cpus: int = 1
    gpus: float = 0.0  # whole ones, or a share of one
    memory: int = 0  # bytes

    def __post_init__(self) -> None:
        if min(self.cpus, self.gpus) < 0:
            raise BadInput(f"resources cannot be negative: {self}")

    def __str__(self) -> str:
        return f"{self.cpus} CPU, {self.gpus:g} GPU and {self.memory / 1e9:,.1f} GB"

    def fit_in(self, room: "Resources") -> bool:
        return self.cpus <= room.cpus and self.gpus <= room.gpus and self.memory <= room.memory


@dataclass(frozen=True, eq=False)
class Job:
    """A picklable function to call in a process of its own.

    On Ray, a job that is killed is called again, so a long one should resume its own work.
    """

    call: Callable[[], Any]
    log: Path  # the file for its output; jobs with the same log take turns
    needs: Resources = Resources()
    variables: Mapping[str, str] = field(default_factory=dict)  # extra environment variables
    directory: Path = field(default_factory=Path.cwd)  # its working directory

    def __post_init__(self) -> None:
        for name in ("log", "directory"):  # another node has another working directory
            object.__setattr__(self, name, Path(getattr(self, name)).absolute())


@dataclass(frozen=True)
class JobResult:
    """What a job returned, or why it failed."""

    value: Any = None
    failure: str = ""  # the cause in one line; empty if the job succeeded
    interrupted: bool = False  # whether the cause lay outside the job, such as a signal


class Executor(Protocol):
    """A place where jobs run."""

    def has_gpus(self) -> bool: ...

    def check(self, jobs: Sequence[Job]) -> None:
        """Raise `BadInput` if one of the jobs could never run."""

    def start(self, job: Job) -> bool:
        """Start the job, or return False if there is no room for it yet."""

    def ended(self) -> dict[Job, JobResult]:
        """Return the jobs that ended since the last call, without waiting."""

    def stop(self) -> None:
        """Ask the remaining jobs to stop, and wait while they save."""
