"""Repeated stop signals, in real processes that are stuck, saving or merely busy."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from glamor.watchdog import SAVE_ENDED, SAVE_STARTED, Watchdog
from tests.running import glamor_here
from tests.sweeping import BRIEF, wait_until

PRELUDE = """
import ctypes, os, signal, subprocess, sys, time
from glamor.stopping import Stopped, interruptible, saving, stop_on_signals

def deadlock(library):
    libc, mutex = library(None), ctypes.create_string_buffer(64)
    libc.pthread_mutex_lock(mutex)
    print("ready", flush=True)
    libc.pthread_mutex_lock(mutex)

def long_native_call():
    libc = ctypes.CDLL(None)
    libc.popen.restype = ctypes.c_void_p
    libc.pclose(ctypes.c_void_p(libc.popen(b"echo ready; sleep 4", b"w")))
"""


@contextmanager
def running(body):
    script = f"""{PRELUDE}
try:
    with stop_on_signals():
{body}
        with interruptible():
            pass
except Stopped as stop:
    print("saved")
    sys.exit(stop.exit_code)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.3)
            children = psutil.Process(process.pid).children(recursive=True)
            yield process
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_alive, children)), 5)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def signal_twice(process, number, pause):
    process.send_signal(number)
    time.sleep(pause)
    process.send_signal(number)


@pytest.mark.parametrize(
    ("library", "number", "code"),
    [
        ("CDLL", signal.SIGINT, 130),
        pytest.param("CDLL", signal.SIGTERM, 143, marks=pytest.mark.slow),
        pytest.param("PyDLL", signal.SIGINT, -signal.SIGKILL, marks=pytest.mark.slow),
    ],
    ids=["ctrl-c", "sigterm", "with the GIL"],
)
def test_a_repeated_signal_ends_a_native_hang_and_its_children(library, number, code):
    body = f"""
        with saving():
            subprocess.Popen(["sleep", "60"])
        with interruptible():
            deadlock(ctypes.{library})"""
    with running(body) as process:
        signal_twice(process, number, 1.5)
        printed, said = process.communicate(timeout=30)
    assert (process.returncode, printed) == (code, "")
    assert f"stopped by {number.name} while stuck in native code" in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "pause"),
    [
        ("with saving(): long_native_call()", 1.2),
        ("long_native_call()", 0.1),
        ("print('ready', flush=True); time.sleep(4)", 1.2),
    ],
    ids=["a slow save", "two signals at once", "Python still runs"],
)
def test_a_second_signal_lets_a_healthy_process_save(body, pause):
    with running(f"        {body}") as process:
        signal_twice(process, signal.SIGTERM, pause)
        assert process.communicate(timeout=30) == ("saved\n", "")
    assert process.returncode == 143


@pytest.mark.slow
def test_a_repeated_signal_reaches_a_job_that_is_stuck(tmp_path):
    log = tmp_path / "log"
    body = f"""
        from glamor import Job, LocalExecutor, run_jobs
        print("ready", flush=True)
        job = Job(lambda: deadlock(ctypes.PyDLL), {str(log)!r})
        run_jobs([job], LocalExecutor(gpus=[]))"""
    with running(body) as process:
        wait_until(lambda: log.exists() and "ready" in log.read_text())
        signal_twice(process, signal.SIGTERM, 2)
        assert process.wait(30) == 143
    assert "stuck in native code" in log.read_text()


def test_the_watchdog_follows_a_killed_process():
    with running("        deadlock(ctypes.CDLL)") as process:
        assert psutil.Process(process.pid).children()


def test_the_watchdog_knows_of_every_checkpoint_while_it_is_written(tmp_path, monkeypatch):
    events, replace = [], Path.replace

    def note_rename(path, target):
        events.extend(["checkpoint"] * (Path(target).suffix == ".state"))
        return replace(path, target)

    monkeypatch.setattr(Watchdog, "tell", lambda _, event: events.append(event))
    monkeypatch.setattr(Path, "replace", note_rename)
    assert glamor_here("train", "debug", "--run-dir", tmp_path, "--steps", 1, *BRIEF) == 0
    assert events
    assert events == [SAVE_STARTED, "checkpoint", SAVE_ENDED] * events.count("checkpoint")
