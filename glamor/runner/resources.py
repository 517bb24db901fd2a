"""The cores, GPUs and memory that a run needs as a job, and the settings that keep it to them."""

from dataclasses import replace

from glamor.algorithms.lookup import algorithm_of
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.jobs.executor import Resources
from glamor.jobs.hardware import MAX_THREADS
from glamor.jobs.run import Placement
from glamor.runner.probe import Probe
from glamor.runner.samplers import count_workers

PROCESS_BYTES, WORKER_BYTES = 1_000_000_000, 200_000_000  # beside the buffer


def limit_resources(config: Config, probe: Probe, cpus: int) -> Config:
    """`config` limited to `cpus` cores. The load is ignored, since threads change the weights."""
    threads = config.machine.threads or min(cpus, MAX_THREADS)
    workers = count_workers(config.machine, probe.step_seconds, cpus)
    return replace(config, machine=replace(config.machine, threads=threads, workers=workers))


def needs_of(config: Config, probe: Probe, asked: Placement, has_gpus: bool) -> Resources:
    machine, step_bytes = config.machine, algorithm_of(config).bytes_per_step(probe.spaces)
    gpus = asked.gpus if asked.gpus is not None else float(has_gpus or machine.device != "auto")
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
    cpus = max(asked.cpus, machine.threads, machine.workers)
    return Resources(cpus, gpus, int(asked.gigabytes * 1e9) if asked.gigabytes else memory)
