"""The local executor, with real processes and jobs that only report what they were given."""

import os
import signal
import time

import pytest

from glamor.jobs.executor import Job, Resources, run_jobs
from glamor.jobs.hardware import usable_cores, visible_gpus
from glamor.jobs.local_executor import LocalExecutor


def outcomes_of(executor, jobs, at_once=None):
    outcomes = {}
    run_jobs(executor, jobs, outcomes.update, at_once)
    return [outcomes[job] for job in jobs]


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
    outcomes = {}
    while len(outcomes) < len(jobs):
        outcomes |= executor.ended()
        time.sleep(0.01)
    assert [outcomes[job].value for job in jobs] == [(each, needs.cpus) for each in gpus]
    assert executor.start(extra)
    executor.stop()


@pytest.mark.parametrize(("logs", "at_once"), [("ab", 1), ("aa", None)])
def test_jobs_take_turns_under_a_limit_or_with_one_log(tmp_path, logs, at_once):
    def span():
        return time.time(), time.sleep(0.4) or time.time()

    jobs = [Job(span, tmp_path / name) for name in logs]
    first, second = sorted(
        each.value for each in outcomes_of(LocalExecutor(2, [], 0), jobs, at_once)
    )
    assert first[1] <= second[0]


def test_each_way_to_fail_gets_one_line_and_stops_no_other_job(tmp_path):
    calls = [
        lambda: 1 / 0,
        lambda: os._exit(3),
        lambda: os.kill(os.getpid(), signal.SIGKILL),
        lambda: print("done") or 7,
    ]
    jobs = [Job(call, tmp_path / f"{n}.log") for n, call in enumerate(calls)]
    raised, exited, killed, fine = outcomes_of(LocalExecutor(2, [], 0), jobs)
    assert raised.failure.startswith("ZeroDivisionError")
    assert "Traceback" in jobs[0].log.read_text()
    assert "exit code 3" in exited.failure
    assert "SIGKILL" in killed.failure
    assert (fine.value, fine.failure, jobs[3].log.read_text()) == (7, "", "done\n")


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
