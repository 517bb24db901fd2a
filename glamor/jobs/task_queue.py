"""Many small orders for a few long jobs of any executor, which would take seconds to start each.

Orders and answers are files. A job holds a lock on the order that it works on, so one whose job
has died is taken by another.
"""

import fcntl
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from glamor.data.trajectory import Array
from glamor.errors import RunFailed
from glamor.jobs.executor import Executor, Job
from glamor.runs.files import Damaged, read_arrays, write_arrays
from glamor.stopping import interruptible

Message: TypeAlias = tuple[dict[str, Array], dict[str, Any]]  # arrays and JSON values
POLL_SECONDS = 0.004


@contextmanager
def task_queue(
    directory: Path, executor: Executor, jobs: Sequence[Job]
) -> Iterator[Callable[[Sequence[Message]], list[Message]]]:
    """Starts as many of the jobs, which `serve` it, as fit. Gives what turns orders to answers."""

    def ask(orders: Sequence[Message]) -> list[Message]:
        paths = [directory / f"{secrets.token_hex(6)}.order" for _ in orders]
        for path, order in zip(paths, orders, strict=True):
            write_arrays(path, *order)
        return [_answer(path, executor) for path in paths]

    executor.check(jobs)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    try:
        for job in jobs:
            executor.start(job)
        yield ask
    finally:
        executor.stop()
        shutil.rmtree(directory, ignore_errors=True)


def _answer(order: Path, executor: Executor) -> Message:
    while not (path := order.with_suffix(".answer")).exists():
        ended = executor.ended()
        with interruptible():  # first, so that a job which the same signal hit is no failure
            time.sleep(POLL_SECONDS)
        for job, outcome in ended.items():
            raise RunFailed(f"a task failed: {outcome.failure}; see {job.log}")
    answer = read_arrays(path)
    order.unlink()
    path.unlink()
    return answer


def serve(directory: Path, answer: Callable[[Message], Message]) -> None:
    """Until the job is stopped."""
    with interruptible():
        while True:
            for path in directory.glob("*.order"):
                with _claimed(path) as order:
                    if order:
                        write_arrays(path.with_suffix(".answer"), *answer(order))
            time.sleep(POLL_SECONDS)


@contextmanager
def _claimed(path: Path) -> Iterator[Message | None]:
    """None if another job has it or has answered it."""
    with ExitStack() as stack:
        order = None
        with suppress(FileNotFoundError, BlockingIOError, Damaged):
            fcntl.flock(stack.enter_context(path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            order = None if path.with_suffix(".answer").exists() else read_arrays(path)
        yield order
