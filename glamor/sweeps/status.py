"""The status of each run of a sweep, read from its files, and a table of them all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from glamor.config.schema import Config
from glamor.console import say
from glamor.data.metric_keys import main_success_key
from glamor.errors import BadInput
from glamor.jobs.job_process import is_running
from glamor.runner.train import is_finished
from glamor.runs.files import natural_key, write_atomically
from glamor.runs.folder import RunFolder
from glamor.runs.provenance import changes_since

State: TypeAlias = Literal["finished", "running", "stopped", "waiting", "failed"]


@dataclass(frozen=True)
class Status:
    state: State
    step: int | None = None
    total_achieved: float | None = None
    ever_achieved: float | None = None
    failure: str = ""


@dataclass(frozen=True, eq=False)
class SweepRun:
    """One run of a sweep: its config and its folder."""

    config: Config
    path: Path

    @property
    def log(self) -> Path:
        """The job's output. It lies outside the run's folder, which must be empty at the start."""
        return self.path.parent / "logs" / f"{self.path.name}.log"

    @property
    def _unfinished_marker(self) -> Path:
        """A file that exists from a launch until it succeeds, and holds the cause of a failure."""
        return self.log.with_suffix(".unfinished")

    def needs_launch(self) -> bool:
        """Whether work is left. After its last row, a run still writes its report and uploads."""
        return self._unfinished_marker.exists() or self.status().state != "finished"

    def note_launch(self) -> None:
        write_atomically(self._unfinished_marker, b"")

    def note_end(self, failure: str) -> None:
        if failure:
            write_atomically(self._unfinished_marker, failure.encode(errors="replace"))
        else:
            self._unfinished_marker.unlink(missing_ok=True)

    def status(self) -> Status:
        try:
            failure = self._unfinished_marker.read_text("utf-8")
        except FileNotFoundError:
            failure = ""
        try:
            rows = RunFolder(self.path).rows()
        except BadInput as error:
            return Status("failed", failure=str(error))
        state: State = "stopped" if rows else "waiting"
        if is_running(self.log):
            state, failure = "running", ""
        elif failure:
            state = "failed"
        elif is_finished(rows, self.config):
            state = "finished"
        step = rows[-1]["env_steps"] if rows else None
        return Status(state, step, *_last_scores(rows), failure)


def say_code_changes(runs: Sequence[SweepRun]) -> None:
    """A sweep skips finished runs, so it is here that an edited loss must be noticed."""
    changes = Counter(
        ", ".join(changes_since(launch, {"script": run.config.script}))
        for run in runs
        for launch in RunFolder(run.path).launches()[-1:]
    )
    for change, count in changes.items():
        if change:
            say(
                f"the code has changed since {count} of these runs last trained: {change}; "
                "to train them afresh, delete them or give another --out"
            )


def _last_scores(rows: Sequence[dict[str, Any]]) -> tuple[float | None, float | None]:
    if not (key := main_success_key(set[str]().union(*rows))):
        return None, None
    row = next(row for row in reversed(rows) if str(key) in row)
    return row[str(key)], row.get(key.for_metric("ever_achieved"))


def status_table(statuses: Mapping[SweepRun, Status]) -> str:
    width = max(len(run.path.name) for run in statuses)
    lines = [f"{'run':{width}}  {'state':8}{'step':>11}  total_achieved  ever_achieved"]
    for run, each in sorted(statuses.items(), key=lambda pair: natural_key(pair[0].path.name)):
        step = "-" if each.step is None else f"{each.step:,}"
        scores = (each.total_achieved, each.ever_achieved)
        total, ever = ("-" if score is None else f"{score:.2f}" for score in scores)
        line = f"{run.path.name:{width}}  {each.state:8}{step:>11}{total:>16}{ever:>15}"
        lines.append(f"{line}  {each.failure}".rstrip())
    counts = Counter(each.state for each in statuses.values())
    return "\n".join([*lines, ", ".join(f"{n} {state}" for state, n in counts.most_common())])
