"""Training a sweep's unfinished runs, here or on a Ray cluster."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

from tqdm import tqdm

from glamor.config.identity import resume_config
from glamor.config.tracking import wandb_variables
from glamor.console import say
from glamor.jobs.executor import Job, JobResult
from glamor.jobs.job_process import is_running
from glamor.jobs.run import Placement, run_jobs
from glamor.runner.compatibility import check_features, check_labels
from glamor.runner.offline import probe_run
from glamor.runner.probe import Probe
from glamor.runner.resources import limit_resources, needs_of
from glamor.runner.train import launch
from glamor.runs.folder import RunFolder
from glamor.stopping import interruptible
from glamor.sweeps.status import SweepRun

REDRAW_SECONDS = 2.0


def sweep(runs: Sequence[SweepRun], placement: Placement) -> None:
    """Train the unfinished runs. One that fails stops no other, and its status has the cause."""
    if not (pending := [run for run in runs if run.needs_launch()]):
        return
    with placement.executor() as executor:
        with interruptible():
            jobs = jobs_for(pending, placement, executor.has_gpus())
        executor.check(list(jobs))
        for run in pending:
            run.note_launch()
        needs = " or ".join(dict.fromkeys(str(job.needs) for job in jobs))
        say(f"{len(pending)} of {len(runs)} runs to train, each with {needs}")
        say(f"their output goes to {pending[0].log.parent}")
        with closing(_Progress(jobs)) as progress:
            run_jobs(jobs, executor, at_once=placement.jobs, on_poll=progress.update)


def jobs_for(runs: Sequence[SweepRun], asked: Placement, has_gpus: bool) -> dict[Job, SweepRun]:
    """A job for each run. Refuses settings that do not fit their environment or their folder."""
    probes: dict[str, Probe] = {}
    variables = wandb_variables()
    jobs = {}
    for run in runs:
        config = resume_config(RunFolder(run.path), run.config)
        if (task := repr((config.env, config.goals, config.data, config.algo))) not in probes:
            probes[task] = probe_run(config)[0]
        check_features(config)
        check_labels(config, bool(probes[task].scored), config.env.id)
        config = limit_resources(config, probes[task], asked.cpus)
        needs = needs_of(config, probes[task], asked, has_gpus)
        jobs[Job(partial(launch, config, run.path), run.log.absolute(), needs, variables)] = run
    return jobs


class _Progress:
    """Records how each run ended, and shows one bar for the steps of all."""

    def __init__(self, jobs: Mapping[Job, SweepRun]) -> None:
        self._jobs, self._ended, self._drawn_at = jobs, 0, time.monotonic()
        self._steps = {run: _steps_done(run) for run in jobs.values()}
        self._bar = tqdm(
            total=sum(run.config.steps for run in self._steps),
            initial=sum(self._steps.values()),
            dynamic_ncols=True,
            smoothing=0,
            disable=not sys.stderr.isatty(),
            bar_format="{percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]",
        )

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

    def close(self) -> None:
        self._bar.close()


def _steps_done(run: SweepRun) -> int:
    return min(run.status().step or 0, run.config.steps)
