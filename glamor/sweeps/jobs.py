"""A sweep's runs as jobs: what each needs, and the settings that keep it within that."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from glamor.config.identity import resume_config
from glamor.config.schema import Config
from glamor.config.tracking import wandb_variables
from glamor.jobs.executor import Job, Request
from glamor.runner.compatibility import check_features, check_labels
from glamor.runner.offline import probe_run
from glamor.runner.probe import Probe
from glamor.runner.resources import limit_resources, needs_of
from glamor.runner.train import launch
from glamor.runs.folder import RunFolder
from glamor.sweeps.status import SweepRun


def jobs_for(runs: Sequence[SweepRun], request: Request, has_gpus: bool) -> dict[Job, SweepRun]:
    """A job for each run. Refuses settings that do not fit their environment or their folder."""
    probes: dict[str, Probe] = {}
    variables = wandb_variables()
    jobs = {}
    for run in runs:
        config = resume_config(RunFolder(run.path), run.config)
        if (task := repr((config.env, config.goals, config.data))) not in probes:
            probes[task] = probe_run(config)[0]
        check_features(config)
        check_labels(config, bool(probes[task].scored), config.env.id)
        config = limit_resources(config, probes[task], request.cpus)
        needs = needs_of(config, probes[task], request, has_gpus)
        jobs[Job(partial(_train, config, run.path), run.log.absolute(), needs, variables)] = run
    return jobs


def _train(config: Config, path: Path) -> None:
    launch(config, path)
