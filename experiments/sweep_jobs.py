"""A sweep's runs as jobs: what each needs, and the settings that keep it within that."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from glamor.errors import BadInput
from glamor.experiments.config import Config
from glamor.experiments.executor import Job, Request, Resources
from glamor.experiments.footprint import bytes_per_step
from glamor.experiments.hardware import MAX_THREADS
from glamor.experiments.identity import continuing
from glamor.experiments.launch import launch
from glamor.experiments.logged import probe_run
from glamor.experiments.preflight import check_algorithm, check_plugins
from glamor.experiments.probe import Probe
from glamor.experiments.sampling import count_workers
from glamor.experiments.sweep_runs import SweepRun
from glamor.runs.folder import RunFolder

PROCESS_BYTES, WORKER_BYTES = 1_000_000_000, 200_000_000  # beside the buffer
# Other nodes must not upload what this shell keeps offline. The key stays out of the job.
_WANDB_VARIABLES = ("WANDB_MODE", "WANDB_BASE_URL", "WANDB_ENTITY", "WANDB_RUN_GROUP")


def jobs_for(runs: Sequence[SweepRun], request: Request, has_gpus: bool) -> dict[Job, SweepRun]:
    """Also refuses settings that do not fit their environment or their folder."""
    probes: dict[str, Probe] = {}
    variables = {name: os.environ[name] for name in _WANDB_VARIABLES if name in os.environ}
    jobs = {}
    for run in runs:
        config = continuing(RunFolder(run.path), run.config)
        if (world := repr((config.env, config.goals, config.data))) not in probes:
            probes[world] = probe_run(config)[0]
        check_plugins(config)
        check_algorithm(config, probes[world])
        config = confined(config, probes[world], request.cpus)
        needs = needs_of(config, probes[world], request, has_gpus)
        jobs[Job(partial(_train, config, run.path), run.log.absolute(), needs, variables)] = run
    return jobs


def _train(config: Config, path: Path) -> None:
    launch(config, path)


def confined(config: Config, probe: Probe, cpus: int) -> Config:
    """Threads change a run's bits, so they follow the request and not what else is running."""
    threads = config.machine.threads or min(cpus, MAX_THREADS)
    workers = count_workers(config.machine, probe.step_seconds, cpus)
    return replace(config, machine=replace(config.machine, threads=threads, workers=workers))


def needs_of(config: Config, probe: Probe, request: Request, has_gpus: bool) -> Resources:
    machine, step_bytes = config.machine, bytes_per_step(config, probe.spaces)
    gpus = request.gpus if request.gpus is not None else float(has_gpus or machine.device != "auto")
    if machine.device == "cpu":
        gpus = 0
    elif machine.device != "auto" and not (gpus and machine.device == "cuda"):
        raise BadInput(
            f"machine.device is {machine.device!r}; a sweep hands out the GPUs, so give auto or "
            "cpu, or cuda with --gpus above 0, and choose among them with CUDA_VISIBLE_DEVICES"
        )
    buffer = config.buffer.frames(step_bytes) * step_bytes
    memory = PROCESS_BYTES + machine.workers * WORKER_BYTES + buffer
    # Threads and workers take turns, so they share the same cores.
    cpus = max(request.cpus, machine.threads, machine.workers)
    return Resources(cpus, gpus, int(request.gigabytes * 1e9) if request.gigabytes else memory)
