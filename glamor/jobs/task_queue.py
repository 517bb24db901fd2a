"""A queue of small tasks for a few long-lived jobs, since starting a job takes seconds.

Requests and answers are files. A job locks the request that it works on, so if the job dies,
another takes the request over.
"""

import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from glamor.data.trajectory import Array
from glamor.errors import RunFailed
from glamor.jobs.executor import Executor, Job
from glamor.runs.file_locks import locked, unlink_with_lock
from glamor.runs.files import Damaged, read_arrays, write_arrays
from glamor.stopping import interruptible

Message: TypeAlias = tuple[dict[str, Array], dict[str, Any]]  # arrays and JSON values
Ask: TypeAlias = Callable[[Sequence[Message]], list[Message]]
POLL_SECONDS = 0.004


@contextmanager
def task_queue(directory: Path, executor: Executor, jobs: Sequence[Job]) -> Iterator[Ask]:
    """Start as many of `jobs` as fit, and yield a function that sends requests and awaits answers.

    Each job must call `serve` on the same directory.
    """

    def ask(requests: Sequence[Message]) -> list[Message]:
        paths = [directory / f"{secrets.token_hex(6)}.request" for _ in requests]
        for path, request in zip(paths, requests, strict=True):
            write_arrays(path, *request)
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


def _answer(request: Path, executor: Executor) -> Message:
    while not (path := request.with_suffix(".answer")).exists():
        ended = executor.ended()
        with interruptible():  # first, so that a job which the same signal hit is no failure
            time.sleep(POLL_SECONDS)
        for job, result in ended.items():
            raise RunFailed(f"a task failed: {result.failure}; see {job.log}")
    answer = read_arrays(path)
    unlink_with_lock(request)
    path.unlink()
    return answer


def serve(directory: Path, answer: Callable[[Message], Message]) -> None:
    """Answer the requests in `directory` until this job is stopped."""
    with interruptible():
        while True:
            for path in directory.glob("*.request"):
                with ExitStack() as lock:
                    if request := _claim(path, lock):
                        write_arrays(path.with_suffix(".answer"), *answer(request))
            time.sleep(POLL_SECONDS)


def _claim(path: Path, lock: ExitStack) -> Message | None:
    """Lock and read a request. None if another job has taken or answered it."""
    try:
        lock.enter_context(locked(path))
        return None if path.with_suffix(".answer").exists() else read_arrays(path)
    except (FileNotFoundError, BlockingIOError, Damaged):
        return None
