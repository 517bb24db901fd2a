"""Running a list of jobs to the end, on this machine or on a Ray cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from glamor.errors import BadInput
from glamor.jobs.executor import POLL_SECONDS, Executor, Job, JobResult
from glamor.jobs.local_executor import LocalExecutor
from glamor.stopping import interruptible


@dataclass(frozen=True)
class Placement:
    """What the user asked for each job, where jobs run, and how many at once."""

    cpus: int = 1
    gpus: float | None = None  # None follows the run's settings, as for the memory
    gigabytes: float | None = None
    cluster: str | None = None  # a Ray cluster's address; by default jobs run here
    jobs: int | None = None  # the maximum at once; by default as many as fit

    def executor(self) -> AbstractContextManager[Executor]:
        if self.cluster is None:
            return nullcontext(LocalExecutor())
        from glamor.jobs.ray_executor import RayExecutor

        return RayExecutor(self.cluster)


def run_jobs(
    jobs: Iterable[Job],
    executor: Executor | None = None,
    *,
    at_once: int | None = None,
    on_poll: Callable[[Mapping[Job, JobResult]], object] = lambda ended: None,
) -> list[JobResult]:
    """Run the jobs side by side, by default on this machine, and return their results in order.

    A job that fails stops no other. At most `at_once` run at a time. `on_poll` is called many
    times a second, with the jobs that have just ended.
    """
    jobs = list(jobs)
    if at_once is not None and at_once < 1:
        raise BadInput(f"at_once is {at_once}; give a number above 0")
    if len(set(jobs)) < len(jobs):
        raise BadInput("the same Job is listed twice; make a Job for each call")
    executor = executor or LocalExecutor()
    executor.check(jobs)
    waiting, running = deque(jobs), 0
    results: dict[Job, JobResult] = {}
    try:
        while waiting or running:
            while waiting and running != at_once and executor.start(waiting[0]):
                waiting.popleft()
                running += 1
            ended = executor.ended()
            running -= len(ended)
            results |= ended
            with interruptible():  # first, so that jobs which the same signal hit are no failures
                on_poll(ended)
                time.sleep(POLL_SECONDS)
    finally:
        executor.stop()
    return [results[job] for job in jobs]
