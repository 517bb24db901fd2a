"""Gathering the evaluators' results into one row, and writing it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from glamor.data.progress import Progress
from glamor.data.results import Result, checked_results
from glamor.errors import RunFailed, describe
from glamor.interfaces import Evaluator, Sink


@dataclass(frozen=True)
class Reporter:
    """Runs evaluators on their schedules, and writes rows of metrics to the sinks.

    Schedules count steps, never seconds, so the same run always has the same rows.
    """

    evaluators: Mapping[str, Evaluator]
    sinks: Sequence[Sink]
    log_every: int = 1000

    def evaluate(self, names: Sequence[str], progress: Progress) -> dict[str, Result]:
        """The named evaluators' results. One that raises loses only its own."""
        started, moment = time.perf_counter(), replace(progress)
        results: dict[str, Result] = {}
        for name in names:
            try:
                results |= checked_results(self.evaluators[name].evaluate(moment), results)
            except RunFailed:
                raise  # the environment's fault, and training shares the environment
            except Exception as error:
                results[f"error/{name}"] = describe(error, place=True)
        return {**results, "time/evaluation_seconds": time.perf_counter() - started}

    def write(self, row: Mapping[str, Result]) -> None:
        for sink in self.sinks:
            sink.write(row)
