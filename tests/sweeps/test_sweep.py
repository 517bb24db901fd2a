"""Local sweeps, with real processes and real signals."""

import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from glamor.config.overrides import with_flags
from glamor.config.presets import PRESETS
from glamor.runner import task
from glamor.runner.probe import probe_env
from glamor.runner.samplers import make_sampler
from glamor.runs.folder import RunFolder
from tests.running import assert_same_run, contents, glamor_here, glamor_process, train_here
from tests.sweeping import (
    BRIEF,
    processes_naming,
    runs_in,
    started,
    step_of,
    sweep_args,
    table,
    wait_until,
)

WITHOUT_TORCH = (
    sys.executable,
    "-c",
    "import sys; sys.modules['torch'] = None; import glamor.__main__",
)


def test_a_failed_run_stops_no_other_and_only_it_is_tried_again(tmp_path, capsys):
    args = sweep_args(tmp_path, "--model.encoder", "nowhere:Encoder,conv", "--jobs", 1)
    done = glamor_process(*args, code=1, command=WITHOUT_TORCH)
    [path], shown = runs_in(tmp_path), table(done.stdout)
    last = RunFolder(path).rows()[-1]
    scores = [f"{last[f'eval/closed_test/{name}_achieved']:.2f}" for name in ("total", "ever")]
    assert shown["debug-s0"] == ["finished", "600", *scores]
    state, *rest = shown["debug-encoder=nowhere_Encoder-s0"]
    assert state == "failed"
    assert "No module named 'nowhere'" in " ".join(rest)
    assert "1 of 2 runs failed" in done.stderr
    assert f"glamor plot {tmp_path}" in done.stdout
    assert f"glamor report {tmp_path}" in done.stdout

    before = contents(tmp_path)
    assert glamor_here(*args, "--status") == 1
    assert capsys.readouterr().out == done.stdout
    assert glamor_here(*sweep_args(tmp_path)) == 0
    assert "also holds" not in capsys.readouterr().out
    assert contents(tmp_path) == before

    assert glamor_here(*args) == 1
    assert "1 of 2 runs to train" in capsys.readouterr().err


@pytest.mark.slow
def test_a_stopped_and_then_killed_sweep_ends_as_plain_runs_do(tmp_path, capsys):
    out, longer = tmp_path / "out", ("--steps", 2000)
    args = sweep_args(out, *longer, "--seed", "0,1", "--jobs", 1)
    with started(args) as sweep:
        wait_until(lambda: any(step_of(path) >= 300 for path in runs_in(out)))
        assert glamor_here(*args, "--status") == 0
        assert table(capsys.readouterr().out)["debug-s0"][0] == "running"
        sweep.terminate()
        states = [words[0] for words in table(sweep.communicate()[0]).values()]
        assert (sweep.returncode, states) == (128 + signal.SIGTERM, ["stopped", "waiting"])
        assert not processes_naming(out)
    [path] = runs_in(out)
    stopped_at = step_of(path)

    with started(args) as sweep:
        wait_until(lambda: step_of(path) > stopped_at)
        sweep.kill()
        wait_until(lambda: not processes_naming(out), 10)
    killed_at = step_of(path)
    assert killed_at < 2000

    assert glamor_here(*sweep_args(out, *longer)) == 0
    log = (out / "logs" / f"{path.name}.log").read_text()
    resumed = [int(n.replace(",", "")) for n in re.findall(r"resuming from step ([\d,]+)", log)]
    assert len(resumed) == 2
    assert resumed[0] >= stopped_at
    assert resumed[1] >= killed_at
    assert_same_run(path, train_here("debug", tmp_path / "plain", *BRIEF, *longer).path)


@pytest.mark.parametrize("moment", ["starting", pytest.param("training", marks=pytest.mark.slow)])
def test_ctrl_c_is_no_failure(tmp_path, moment):
    with started(sweep_args(tmp_path, "--steps", 10**6, "--seed", "0,1")) as sweep:
        if moment == "starting":
            wait_until(lambda: len(processes_naming(tmp_path)) > 1)
        else:
            wait_until(lambda: any(step_of(path) > 0 for path in runs_in(tmp_path)))
        os.killpg(sweep.pid, signal.SIGINT)
        printed, said = sweep.communicate()
    assert sweep.returncode == 128 + signal.SIGINT
    assert {words[0] for words in table(printed).values()} <= {"stopped", "waiting"}
    assert len(table(printed)) == 2
    assert "Traceback" not in said
    assert not processes_naming(tmp_path)


def test_runs_that_start_together_generate_their_goals_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    made, generate = [], task._new_task
    monkeypatch.setattr(task, "_new_task", lambda *args: made.append(1) or generate(*args))
    config = with_flags(PRESETS["debug"], {"goals.kind": "terminal", "machine.workers": "0"})
    probe = probe_env(config)

    def make(_):
        with make_sampler(config, probe) as sampler:
            return task.make_task(config, probe, sampler)

    with ThreadPoolExecutor(2) as pool:
        assert all(each.goals["test"] for each in pool.map(make, range(2)))
    assert len(made) == 1
