"""Jobs in a folder whose file system answers `flock` with ENOSYS."""

import fcntl
import os
import tempfile
import time
from functools import partial

import pytest

from glamor import Job, LocalExecutor, run_jobs
from glamor.jobs.job_process import is_running
from glamor.jobs.task_queue import serve, task_queue
from glamor.runs.file_locks import supports_flock

NO_FLOCK = """
import errno, fcntl, os

def flock(file, operation, real=fcntl.flock):
    if "/no-flock/" in os.readlink(f"/proc/self/fd/{file.fileno()}"):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    real(file, operation)

fcntl.flock = flock
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder without flock, both for this process and for its children."""
    (tmp_path / "sitecustomize.py").write_text(NO_FLOCK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("fcntl.flock", fcntl.flock)  # restored after the test
    exec(NO_FLOCK, {})
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "no-flock").mkdir()
    return tmp_path / "no-flock"


def test_jobs_run_take_turns_and_are_seen_running(folder):
    log, seen = folder / "log", []

    def span():
        return time.time(), time.sleep(0.4) or time.time(), supports_flock(log.parent)

    jobs, executor = [Job(span, log), Job(span, log)], LocalExecutor(2, [], 0)
    results = run_jobs(jobs, executor, on_poll=lambda _: seen.append(is_running(log)))
    first, second = sorted(result.value for result in results)
    assert first[1] <= second[0]
    assert not first[2]
    assert any(seen)
    assert not is_running(log)


def test_each_task_is_answered_once(folder):
    def answer(request):
        with (folder / "answered").open("a") as file:
            print(request[1]["n"], file=file)
        time.sleep(0.05)
        return {}, {"pid": os.getpid()}

    jobs = [Job(partial(serve, folder / "queue", answer), folder / f"{n}.log") for n in range(2)]
    rounds, workers = 0, set()
    with task_queue(folder / "queue", LocalExecutor(2, [], 0), jobs) as ask:
        while len(workers) < 2:
            answers = ask([({}, {"n": 4 * rounds + n}) for n in range(4)])
            rounds, workers = rounds + 1, workers | {notes["pid"] for _, notes in answers}
    assert sorted(map(int, (folder / "answered").read_text().split())) == [*range(4 * rounds)]
