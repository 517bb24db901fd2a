"""What a loop needs around its work: rows, evaluations and checkpoints, each when it is due."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.interfaces import Learner, Saver
from glamor.stopping import interruptible
from glamor.training.reporter import Reporter


@dataclass
class Stopwatch:
    """Time spent on the run, over all of its launches."""

    total: float = 0.0
    training: float = 0.0  # collecting and updating, since the last row
    steps: int = 0  # collected since the last row


class ReportedLoop(ABC):
    """The base of a dataclass with these fields."""

    learner: Learner
    reporter: Reporter
    saver: Saver | None
    progress: Progress

    def __post_init__(self) -> None:
        self._reported_at = -1
        self._stopwatch = Stopwatch()

    def run(self, total_steps: int) -> None:
        """Train up to the end of the round that reaches `total_steps`, evaluating on the way."""
        self._lap_started = time.perf_counter()
        self._reported_at = min(self._reported_at, total_steps - 1)  # the budget may have shrunk
        while self._reported_at < total_steps:
            if self._reported_at < self.progress.env_steps and not self._update_is_due():
                self._report(final=self.progress.env_steps >= total_steps)
            else:
                steps = self.progress.env_steps
                self._work()
                self._stopwatch.steps += self.progress.env_steps - steps
                self._stopwatch.training += self._lap()
            if self.saver and self.saver.is_due():
                self._save()

    @abstractmethod
    def _work(self) -> None:
        """Collect, update or both, and move `progress` on."""

    def _update_is_due(self) -> bool:
        """A row waits for the updates that its steps owe."""
        return False

    def _metrics(self) -> dict[str, float]:
        return self.learner.take_metrics()

    def _report(self, final: bool) -> None:
        now = self.progress.env_steps
        evaluators = self.reporter.due(self._reported_at, now, final)
        results: dict[str, Result] = {}
        if evaluators or final:
            self._save()  # first, so that no score belongs to weights that a kill can lose
            with self._droppable():
                results = self.reporter.evaluate(evaluators, self.progress)
        if results or self.reporter.log_is_due(self._reported_at, now, final):
            self.reporter.write(self._take_metrics() | results)
        self._reported_at = now
        self._lap()

    def _take_metrics(self) -> dict[str, Result]:
        self._lap()
        progress, watch = self.progress, self._stopwatch
        self._stopwatch = Stopwatch(watch.total)
        return {
            **asdict(progress),
            **self._metrics(),
            "time/seconds": watch.total,
            **({"time/steps_per_second": watch.steps / watch.training} if watch.steps else {}),
        }

    @contextmanager
    def _droppable(self) -> Iterator[None]:
        """Work that changes no state: a stop or a fault drops it and saves what came before."""
        try:
            with interruptible():
                yield
        except BaseException:
            self._save()
            raise

    def _save(self) -> None:
        if self.saver:
            self.saver.save(self.state_dict())

    def _lap(self) -> float:
        started, self._lap_started = self._lap_started, time.perf_counter()
        self._stopwatch.total += self._lap_started - started
        return self._lap_started - started

    def state_dict(self) -> dict[str, Any]:
        """All state but the buffer, whose episodes the saver already has."""
        return {
            "progress": asdict(self.progress),
            "reported_at": self._reported_at,
            "stopwatch": asdict(self._stopwatch),
            "learner": self.learner.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.progress = Progress(**state["progress"])
        self._reported_at = state["reported_at"]
        self._stopwatch = Stopwatch(**state["stopwatch"])
        self.learner.load_state_dict(state["learner"])
