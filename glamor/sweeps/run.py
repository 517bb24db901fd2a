"""Training a sweep's unfinished runs, here or on a Ray cluster."""

import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any

from tqdm import tqdm

from glamor.console import say
from glamor.jobs.executor import Job, JobResult, Placement
from glamor.jobs.job_process import is_running
from glamor.jobs.placement import executor_for
from glamor.jobs.run import run_jobs
from glamor.stopping import interruptible
from glamor.sweeps.jobs import jobs_for
from glamor.sweeps.status import SweepRun

REDRAW_SECONDS = 2.0


def sweep(runs: Sequence[SweepRun], placement: Placement) -> None:
    """Train the unfinished runs. One that fails stops no other, and its status has the cause."""
    if not (pending := [run for run in runs if run.needs_launch()]):
        return
    with executor_for(placement.cluster) as executor:
        with interruptible():
            jobs = jobs_for(pending, placement.request, executor.has_gpus())
        executor.check(list(jobs))
        for run in pending:
            run.note_launch()
        needs = " or ".join(dict.fromkeys(str(job.needs) for job in jobs))
        say(f"{len(pending)} of {len(runs)} runs to train, each with {needs}")
        say(f"their output goes to {pending[0].log.parent}")
        with _progress_bar(pending) as bar:
            run_jobs(jobs, executor, at_once=placement.jobs, on_poll=_Progress(jobs, bar).update)


def _progress_bar(runs: Sequence[SweepRun]) -> "tqdm[Any]":
    return tqdm(
        total=sum(run.config.steps for run in runs),
        initial=sum(map(_steps_done, runs)),
        dynamic_ncols=True,
        smoothing=0,
        disable=not sys.stderr.isatty(),
        bar_format="{percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]",
    )


def _steps_done(run: SweepRun) -> int:
    return min(run.status().step or 0, run.config.steps)


class _Progress:
    """Records how each run ended, and moves the bar."""

    def __init__(self, jobs: Mapping[Job, SweepRun], bar: "tqdm[Any]") -> None:
        self._jobs, self._bar = jobs, bar
        self._steps = {run: _steps_done(run) for run in jobs.values()}
        self._ended = 0
        self._drawn_at = time.monotonic()

    def update(self, ended: Mapping[Job, JobResult]) -> None:
        for job, result in ended.items():
            run = self._jobs[job]
            run.note_end(result.failure)
            self._steps[run] = run.config.steps
            self._ended += 1
            ending = f"failed: {result.failure}" if result.failure else "finished"
            say(f"[{self._ended}/{len(self._jobs)}] {run.path.name} {ending}")
        if ended or time.monotonic() - self._drawn_at > REDRAW_SECONDS:
            running = [run for run in self._steps if is_running(run.log)]
            self._steps |= {run: _steps_done(run) for run in running}
            self._bar.n = sum(self._steps.values())
            self._bar.set_postfix_str(f"{len(running)} running")
            self._drawn_at = time.monotonic()
