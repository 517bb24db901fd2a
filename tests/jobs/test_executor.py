"""The local executor, with real processes and jobs that only report what they were given."""

import ctypes
import os
import signal
import threading
import time

import pytest

from glamor import Job, LocalExecutor, Resources, run_jobs
from glamor.errors import BadInput
from glamor.jobs import job_process
from glamor.jobs.hardware import usable_cores, visible_gpus
from tests.sweeping import wait_until


@pytest.mark.parametrize(
    ("needs", "gpus"),
    [
        (Resources(cpus=3), ["", ""]),
        (Resources(memory=40), ["", ""]),
        (Resources(gpus=0.5), ["5", "7", "5", "7"]),
        (Resources(gpus=2), ["5,7"]),
    ],
)
def test_jobs_start_while_there_is_room_and_see_only_their_share(tmp_path, needs, gpus):
    def share():
        return os.environ["CUDA_VISIBLE_DEVICES"], int(os.environ["OMP_NUM_THREADS"])

    executor = LocalExecutor(cores=8, gpus=["5", "7"], memory=100)
    *jobs, extra = (Job(share, tmp_path / f"{n}.log", needs) for n in range(len(gpus) + 1))
    assert all(map(executor.start, jobs))
    assert not executor.start(extra)
    results = {}
    while len(results) < len(jobs):
        results |= executor.ended()
        time.sleep(0.01)
    assert [results[job].value for job in jobs] == [(each, needs.cpus) for each in gpus]
    assert executor.start(extra)
    executor.stop()


@pytest.mark.parametrize(("logs", "at_once"), [("ab", 1), ("aa", None)])
def test_jobs_take_turns_under_a_limit_or_with_one_log(tmp_path, logs, at_once):
    def span():
        return time.time(), time.sleep(0.4) or time.time()

    jobs = [Job(span, tmp_path / name) for name in logs]
    first, second = sorted(
        each.value for each in run_jobs(jobs, LocalExecutor(2, [], 0), at_once=at_once)
    )
    assert first[1] <= second[0]


def test_each_way_to_fail_gets_one_line_and_stops_no_other_job(tmp_path):
    calls = [
        lambda: 1 / 0,
        lambda: os._exit(3),
        lambda: os.kill(os.getpid(), signal.SIGKILL),
        lambda: print("done") or 7,
        lambda: threading.Lock(),
    ]
    jobs = [Job(call, tmp_path / f"{n}.log") for n, call in enumerate(calls)]
    raised, exited, killed, fine, unpicklable = run_jobs(jobs, LocalExecutor(2, [], 0))
    assert raised.failure.startswith("ZeroDivisionError")
    assert "Traceback" in jobs[0].log.read_text()
    assert "exit code 3" in exited.failure
    assert "SIGKILL" in killed.failure
    assert "cannot be pickled" in unpicklable.failure
    assert (fine.value, fine.failure, jobs[3].log.read_text()) == (7, "", "done\n")


def test_jobs_that_could_never_run_are_refused_before_any_starts(tmp_path):
    small, large = (Job(int, tmp_path / f"{n}.log", Resources(cpus=n)) for n in (1, 3))
    executor = LocalExecutor(2, [], 0)
    with pytest.raises(BadInput, match="needs 3 CPU"):
        run_jobs([small, large], executor)
    with pytest.raises(BadInput, match="listed twice"):
        run_jobs([small, small], executor)
    with pytest.raises(BadInput, match="at_once is 0"):
        run_jobs([small], executor, at_once=0)
    assert not list(tmp_path.iterdir())


def test_a_job_that_hangs_with_the_gil_is_killed_after_its_time_to_save(tmp_path, monkeypatch):
    def hang():
        print(os.getpid())
        ctypes.PyDLL(None).sleep(60)

    monkeypatch.setattr(job_process, "GRACE_SECONDS", 0.3)
    executor, job = LocalExecutor(1, [], 0), Job(hang, tmp_path / "log")
    executor.start(job)
    wait_until(lambda: job.log.exists() and job.log.read_text().endswith("\n"))
    started = time.monotonic()
    executor.stop()
    assert time.monotonic() - started < 30
    with pytest.raises(ProcessLookupError):
        os.kill(int(job.log.read_text()), 0)


@pytest.mark.parametrize(("listed", "gpus"), [("2,0", ["2", "0"]), ("1,-1,0", ["1"]), ("", [])])
def test_only_the_visible_gpus_are_shared_out(monkeypatch, listed, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert visible_gpus() == gpus


@pytest.mark.skipif(usable_cores() < 2 or not hasattr(os, "sched_setaffinity"), reason="no mask")
def test_only_the_cores_of_the_affinity_mask_are_shared_out():
    cores = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(cores)])
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, cores)
