"""Choosing the executor: this machine, or a Ray cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from glamor.jobs.executor import Executor
from glamor.jobs.hardware import free_memory, usable_cores, visible_gpus
from glamor.jobs.local_executor import LocalExecutor
from glamor.jobs.ray_connection import connected
from glamor.runs.terminal import say


@contextmanager
def executor_for(cluster: str | None) -> Iterator[Executor]:
    if cluster is None:
        yield LocalExecutor(usable_cores(), visible_gpus(), free_memory())
        return
    with connected(cluster):
        from glamor.jobs.ray_executor import RayExecutor

        yield RayExecutor(say)
