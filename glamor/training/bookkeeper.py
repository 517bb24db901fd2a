"""The bookkeeping around a training loop: rows of metrics, evaluations and checkpoints."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.interfaces import Saver
from glamor.stopping import interruptible
from glamor.training.reporter import Reporter


@dataclass
class Stopwatch:
    """Time spent on the run, over all of its launches."""

    total: float = 0.0
    training: float = 0.0  # collecting and updating, since the last row
    steps: int = 0  # collected since the last row


@dataclass
class Bookkeeper:
    """Evaluates, logs and saves for a loop, which supplies its `metrics` and its `state`."""

    progress: Progress
    reporter: Reporter
    saver: Saver | None
    metrics: Callable[[], Mapping[str, float]]
    state: Callable[[], Mapping[str, Any]]
    _reported_at: int = -1
    _stopwatch: Stopwatch = field(default_factory=Stopwatch)

    def start(self, total_steps: int) -> None:
        self._lap_started, self._total_steps = time.perf_counter(), total_steps
        self._reported_at = min(self._reported_at, total_steps - 1)  # the budget may have shrunk

    def is_finished(self) -> bool:
        """Whether the steps are used up, and the last row is written."""
        return self._reported_at >= self._total_steps

    def has_unreported_steps(self) -> bool:
        return self._reported_at < self.progress.env_steps

    def report(self) -> None:
        """Run the evaluators that are due, and write a row if one is due."""
        reporter, before, now = self.reporter, self._reported_at, self.progress.env_steps
        final = now >= self._total_steps

        def is_due(every: int) -> bool:
            return final or now // every > before // every

        evaluators = [name for name, each in reporter.evaluators.items() if is_due(each.every)]
        results: dict[str, Result] = {}
        if evaluators or final:
            self._save()  # first, so that no score belongs to weights that a kill can lose
            with self.droppable():
                results = reporter.evaluate(evaluators, self.progress)
        if results or is_due(reporter.log_every):
            reporter.write(self._take_metrics() | results)
        self._reported_at = now
        self._lap()

    @contextmanager
    def training(self) -> Iterator[None]:
        """Count the time and the steps of this block as training."""
        steps = self.progress.env_steps
        yield
        self._stopwatch.steps += self.progress.env_steps - steps
        self._stopwatch.training += self._lap()

    @contextmanager
    def droppable(self) -> Iterator[None]:
        """Mark work that changes no state: a stop or a fault drops it, and saves the run."""
        try:
            with interruptible():
                yield
        except BaseException:
            self._save()
            raise

    def save_if_due(self) -> None:
        if self.saver and self.saver.is_due():
            self._save()

    def state_dict(self) -> dict[str, Any]:
        return {
            "progress": asdict(self.progress),
            "reported_at": self._reported_at,
            "stopwatch": asdict(self._stopwatch),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self.progress).update(state["progress"])
        self._reported_at = state["reported_at"]
        self._stopwatch = Stopwatch(**state["stopwatch"])

    def _save(self) -> None:
        if self.saver:
            self.saver.save(self.state())

    def _take_metrics(self) -> dict[str, Result]:
        self._lap()
        watch, self._stopwatch = self._stopwatch, Stopwatch(self._stopwatch.total)
        return {
            **asdict(self.progress),
            **self.metrics(),
            "time/seconds": watch.total,
            **({"time/steps_per_second": watch.steps / watch.training} if watch.steps else {}),
        }

    def _lap(self) -> float:
        started, self._lap_started = self._lap_started, time.perf_counter()
        self._stopwatch.total += self._lap_started - started
        return self._lap_started - started
