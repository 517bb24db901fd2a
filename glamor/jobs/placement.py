"""Choosing the executor: this machine, or a Ray cluster."""

from contextlib import AbstractContextManager, nullcontext

from glamor.jobs.executor import Executor
from glamor.jobs.local_executor import LocalExecutor
from glamor.jobs.ray_executor import RayExecutor


def executor_for(cluster: str | None) -> AbstractContextManager[Executor]:
    return nullcontext(LocalExecutor()) if cluster is None else RayExecutor(cluster)
