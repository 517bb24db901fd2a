"""Real processes and real signals: an interrupted run ends as an unbroken one does."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

import glamor
from glamor.stopping import Stopped, interruptible, stop_on_signals
from tests.running import (
    GLAMOR,
    QUIET,
    assert_same_run,
    glamor_here,
    glamor_process,
)
from tests.sweeping import wait_until
from tests.wandb_stand_in import StandIn, safe_environment

# The ring wraps several times, and checkpoints fall between the updates of a round.
GRID = "debug --env.slip 0.2 --buffer.capacity 250 --steps 1000 --logging.checkpoint-seconds 0.02"
GRID += " --optimiser.muon-rate 3e-3 --model.deadline true"
ATARI = (
    "atari --env.id seaquest --steps 4000 --buffer.capacity 1200 --goals.train 8 --goals.test 4 "
    "--collection.episodes-per-round 4 --loop.min-step-learn 400 --loop.batch-size 32 "
    "--collection.epsilon.from-step 0 --collection.epsilon.to-step 1000 --logging.every 200 "
    "--evaluators.labels.every 1500 --logging.checkpoint-seconds 0.3 --machine.threads 2"
)
COLLECTING = "glamor.acting.subproc_env_pool:_Worker.receive"
UPDATING = "glamor.training.optimiser:adamw"
EVALUATING = "glamor.evals.policy_video:write"
RENAMING = "pathlib:Path.replace"
PRUNING = "glamor.runs.checkpoints:Checkpoints._delete_unneeded"
LOGGED = "glamor.runs.file_sink:FileSink._thin_snapshots"


def train(settings, path, *flags):
    return ["train", *settings.split(), "--run-dir", str(path), *QUIET, *flags]


def session_of(leader):
    def session(pid):
        try:
            is_alive = psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
            return is_alive and os.getsid(pid)
        except (OSError, psutil.Error):
            return None

    return [pid for pid in psutil.pids() if session(pid) == leader]


def start(*command):
    return subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True)


def assert_clean_end(pid, said):
    wait_until(lambda: not session_of(pid), 5)
    assert "Traceback" not in said


def finish(process, code):
    """Wait for the process, see that it leaves nothing running, and return what it said."""
    said = process.communicate(timeout=120)[1]
    assert process.returncode == code, said
    assert_clean_end(process.pid, said)
    return said


@pytest.fixture(scope="module")
def sabotage(tmp_path_factory):
    """Runs a command that gets a signal at one call of `target`, and returns what it said."""
    os.mkfifo(stderr := tmp_path_factory.mktemp("sabotage") / "stderr")
    command = [sys.executable, Path(__file__).with_name("sabotaged.py")]

    def run(target, call, name, args):
        request = {"fault": [target, call, name], "args": args, "stderr": str(stderr)}
        print(
            json.dumps(request | {"environment": dict(os.environ)}), file=forker.stdin, flush=True
        )
        pid, said = int(forker.stdout.readline()), stderr.read_text()
        code = -signal.SIGKILL if name == "SIGKILL" else 128 + signal.Signals[name]
        assert int(forker.stdout.readline()) == code, said
        assert_clean_end(pid, said)
        return said

    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as forker:
        yield run


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken")
    assert glamor_here(*train(GRID, path)) == 0
    return path


def test_a_kill_in_every_phase_changes_nothing(tmp_path, unbroken, sabotage):
    args = train(GRID, tmp_path, "--machine.workers", "2")
    kills = [
        (RENAMING, 2),  # the config
        (RENAMING, 3),  # the goals
        (EVALUATING, 1),
        (UPDATING, 5),
        (COLLECTING, 11),
        (RENAMING, 4),
        (PRUNING, 3),
        (EVALUATING, 3),
        (LOGGED, 2),
    ]
    for target, call in kills:
        sabotage(target, call, "SIGKILL", args)
    assert 400 <= glamor.RunFolder(tmp_path).recorded_steps() < 1000
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"env_steps": 90')
    assert glamor_here("resume", tmp_path) == 0
    assert_same_run(tmp_path, unbroken)
    assert not list(tmp_path.rglob("*.partial"))


def test_signals_to_the_whole_group_save_and_exit(tmp_path, unbroken, sabotage):
    args = train(GRID, tmp_path, "--machine.workers", "2", "--logging.checkpoint-seconds", "999")
    assert "stopped by SIGINT" in sabotage(UPDATING, 15, "SIGINT", args)
    assert "resuming from step 300" in sabotage(EVALUATING, 5, "SIGUSR1", args)
    assert "resuming from step 400" in sabotage(COLLECTING, 60, "SIGTERM", args)
    assert glamor_here("resume", tmp_path) == 0
    assert_same_run(tmp_path, unbroken)


@pytest.mark.slow
def test_the_timer_saves_between_updates(tmp_path, unbroken, sabotage):
    args = train(GRID, tmp_path, "--logging.checkpoint-seconds", "1e-9")
    sabotage(UPDATING, 15, "SIGKILL", args)
    assert "resuming from step 300" in sabotage(UPDATING, 1, "SIGHUP", args)
    assert glamor_here("resume", tmp_path, "--logging.checkpoint-seconds", 60) == 0
    assert_same_run(tmp_path, unbroken)


def test_a_worker_in_a_stuck_environment_follows_its_killed_parent(tmp_path):
    script = f"""
import os, time, gymnasium
from glamor import *
class Stuck(gymnasium.Env):
    def reset(self, seed):
        os.kill(os.getppid(), {signal.SIGKILL})
        time.sleep(60)
sampler = TrajectorySampler(Stuck, Spaces((1,), "float32", 2, 5), workers=1)
list(sampler.sample(IdlePolicy(), [Episode(0, "test", 0)]))
"""
    process = start(sys.executable, "-c", script)
    process.wait(30)
    wait_until(lambda: not session_of(process.pid), 5)
    finish(process, -signal.SIGKILL)


def test_a_second_signal_does_not_cut_the_save_short():
    saved = []

    def stop_twice():
        with stop_on_signals(), interruptible(), ExitStack() as cleanup:
            cleanup.callback(lambda: saved.append(signal.raise_signal(signal.SIGTERM)))
            signal.raise_signal(signal.SIGUSR1)

    with pytest.raises(Stopped, match="SIGUSR1"):
        stop_twice()
    assert saved == [None]


@pytest.mark.slow
def test_a_running_run_refuses_a_second_process_and_stops_soon_after_sigterm(tmp_path, capsys):
    process = start(*GLAMOR, *train(GRID, tmp_path, "--steps", "1e9", "--machine.workers", "2"))
    try:
        wait_until(lambda: glamor.RunFolder(tmp_path).recorded_steps() > 0, 60)
        assert glamor_here("resume", tmp_path) == 2
        assert "in use by another process" in capsys.readouterr().err
        process.terminate()
        process.wait(5)
    finally:
        process.kill()
    assert f"glamor resume {tmp_path}" in finish(process, 143)


@pytest.mark.slow
def test_a_dead_worker_stops_the_run_with_a_usable_checkpoint(tmp_path, unbroken):
    process = start(*GLAMOR, *train(GRID, tmp_path, "--machine.workers", "2"))
    wait_until(lambda: glamor.RunFolder(tmp_path).recorded_steps() > 0, 60)
    psutil.Process(process.pid).children()[-1].kill()  # the first is the watchdog
    assert "worker died" in finish(process, 1)
    assert glamor_here("resume", tmp_path) == 0
    assert_same_run(tmp_path, unbroken)


@pytest.mark.slow
def test_a_full_disk_is_named_and_leaves_the_last_checkpoint_whole(tmp_path, unbroken):
    def limit_file_size():  # room for the first checkpoint, which has no optimiser state yet
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    said = glamor_process(*train(GRID, tmp_path), code=1, preexec_fn=limit_file_size).stderr
    assert "File too large" in said.splitlines()[-1]
    assert ".state" in said.splitlines()[-1]
    assert "Traceback" not in said
    assert glamor_here("resume", tmp_path) == 0
    assert_same_run(tmp_path, unbroken)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, unbroken, capsys):
    assert glamor_here(*train(GRID, tmp_path, "--steps", "800")) == 0
    newest = max(tmp_path.glob("checkpoints/*.state"))
    damaged = bytearray(newest.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    newest.write_bytes(damaged)
    assert glamor_here("resume", tmp_path, "--steps", 1000) == 0
    assert f"{newest} is damaged" in capsys.readouterr().err
    assert_same_run(tmp_path, unbroken)


@pytest.mark.slow
def test_one_wandb_run_holds_every_row_once_over_kills(tmp_path, monkeypatch, sabotage):
    with StandIn() as server:
        for name, value in safe_environment(tmp_path, server).items():
            monkeypatch.setenv(name, value)
        path = tmp_path / "run"
        args = train(GRID, path, "--wandb.mode", "auto", "--logging.checkpoint-seconds", "999")
        sabotage(LOGGED, 4, "SIGKILL", args)
        sabotage(LOGGED, 3, "SIGTERM", args)
        server.fault = "down"
        sabotage("glamor.tracking.sink:WandbSink._close", 1, "SIGKILL", args)
        server.fault = None
        assert "is finished" in glamor_process("resume", path).stderr
        assert len(server.run(glamor.RunFolder(path).id).rows) == 11
        glamor_process("sync", path)
        [copy] = server.runs.values()
    sent, rows = copy.rows, glamor.RunFolder(path).rows()
    assert [row["env_steps"] for row in sent] == list(range(0, 1100, 100))
    assert [row["time/seconds"] for row in sent] == [row["time/seconds"] for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [f"{GRID} --steps 12000", ATARI], ids=["grid", "atari"])
def test_kills_at_random_moments_change_nothing(tmp_path, settings):
    reference, path, rng = tmp_path / "unbroken", tmp_path / "killed", random.Random(0)
    glamor_process(*train(settings, reference, "--machine.workers", "0"))
    args, folder = train(settings, path, "--machine.workers", "2"), glamor.RunFolder(path)
    for _ in range(6):
        before, process = folder.recorded_steps(), start(*GLAMOR, *args)
        wait_until(lambda before=before: folder.recorded_steps() > before, 120)
        time.sleep(rng.uniform(0, 0.4))
        process.kill()
        finish(process, -signal.SIGKILL)
    glamor_process(*args)
    assert_same_run(path, reference)
