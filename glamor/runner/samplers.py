"""Building the sampler that a config asks for. This module imports no torch."""

from glamor.acting.sampler import TrajectorySampler
from glamor.config.schema import Config, MachineConfig
from glamor.envs.config import GymConfig
from glamor.jobs.hardware import usable_cores
from glamor.runner.probe import Probe

MIN_SIDE_BY_SIDE = 32  # episodes; evaluation gains from batches even where rounds are small
MAX_WORKERS = 16
COSTLY_STEP_SECONDS = 1e-4  # below this, the trip to a worker costs more than it saves


def make_sampler(config: Config, probe: Probe) -> TrajectorySampler:
    batch_size = max(config.collection.episodes_per_round, MIN_SIDE_BY_SIDE)
    batch_size = min(batch_size, probe.most_instances or batch_size)
    workers = min(count_workers(config.machine, probe.step_seconds), batch_size)
    can_film, trusted = not probe.render_fault, not isinstance(config.env, GymConfig)
    return TrajectorySampler(config.env.make, probe.spaces, batch_size, workers, can_film, trusted)


def count_workers(machine: MachineConfig, step_seconds: float, cores: int = 0) -> int:
    """The number of worker processes. No result depends on it, so it may follow a timing."""
    if machine.workers >= 0:
        return machine.workers
    cores = cores or usable_cores()
    costly = step_seconds > COSTLY_STEP_SECONDS
    return min(cores, MAX_WORKERS) if costly and cores > 1 else 0
