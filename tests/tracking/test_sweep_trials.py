"""Trials of the real `wandb agent`, which the stand-in hands their parameters."""

import os
import signal
import sys
from pathlib import Path

import pytest
import yaml

from glamor.cli.parser import exit_code_of
from glamor.errors import BadInput
from glamor.runs.folder import RunFolder
from glamor.stopping import Stopped
from glamor.tracking.sweep_trials import SweepTrial, join_sweep, saved_trial, trial_folder
from tests.running import ROOT, glamor_here, glamor_process
from tests.wandb_stand_in import StandIn, safe_environment

EXAMPLE = (ROOT / "docs/examples/sweep.yaml").read_text()
SUCCESS = "eval/closed_test/total_achieved"


@pytest.fixture
def start_trial(tmp_path, monkeypatch):
    def start(run_id):
        parameters = tmp_path / f"config-{run_id}.yaml"
        parameters.write_text("wandb_version: 1")
        names = {"SWEEP_ID": "s", "PROJECT": "p", "ENTITY": "e", "RUN_ID": run_id}
        for name, value in {**names, "SWEEP_PARAM_PATH": str(parameters)}.items():
            monkeypatch.setenv(f"WANDB_{name}", value)
        monkeypatch.delenv("WANDB_SERVICE", raising=False)

    return start


def joined(path):
    with RunFolder(path).own() as folder:
        join_sweep(folder)
    return saved_trial(folder)


def test_each_trial_has_a_folder_of_its_own(start_trial):
    assert trial_folder("runs/a") == Path("runs/a")
    start_trial("one")
    assert trial_folder("runs/a") == trial_folder("runs/a-one") == Path("runs/a-one")


def test_a_trial_is_one_run_and_a_run_one_trial(start_trial, tmp_path, capsys):
    start_trial("one")
    assert joined(tmp_path / "a") == joined(tmp_path / "a") == SweepTrial("s", "one", "p", "e")
    assert joined(tmp_path / "b") is None
    start_trial("two")
    with pytest.raises(BadInput, match="holds trial one"):
        joined(tmp_path / "a")
    assert glamor_here("sync", tmp_path / "a", "--project", "other") == 2
    assert "stays in its sweep's project, e/p" in capsys.readouterr().err


def test_a_script_that_uses_wandb_itself_keeps_the_trial(start_trial, tmp_path, monkeypatch):
    start_trial("one")
    monkeypatch.setenv("WANDB_SERVICE", "the script's")
    assert joined(tmp_path / "a") is None


@pytest.mark.parametrize(("is_trial", "code"), [(True, 0), (False, 143)])
def test_a_stopped_trial_exits_without_an_error(start_trial, is_trial, code):
    def command():
        raise Stopped(signal.SIGTERM)

    if is_trial:
        start_trial("one")
    assert exit_code_of(command) == code


def run_agent(server, scratch, trials, **variables):
    server.sweep_config, server.trials = EXAMPLE.replace("gridworld", "debug"), dict(trials)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, **safe_environment(scratch, server), "PATH": path, **variables}
    env |= {"WANDB_CACHE_DIR": str(scratch / "cache"), "PYTHONPATH": str(ROOT)}
    command = (sys.executable, "-m", "wandb", "agent", "--count")
    agent = glamor_process(len(trials), "team/tuning/abc", command=command, cwd=scratch, env=env)
    return agent, env


@pytest.mark.slow
def test_the_agent_goes_on_after_a_trial_is_stopped_early_by_the_examples_metric(tmp_path):
    metric = yaml.safe_load(EXAMPLE)["metric"]["name"]
    with StandIn() as server:

        def has_history(run_id):
            run = server.runs.get(f"team/tuning/{run_id}")
            return run_id == "long" and run and any(metric in row for row in run.rows)

        server.trial_stops = has_history
        trials = {"long": {"steps": 200_000}, "next": {"steps": 100}}
        agent, _ = run_agent(server, tmp_path, trials, WANDB_AGENT_MAX_INITIAL_FAILURES="1")
    assert list(server.runs) == ["team/tuning/long", "team/tuning/next"], agent.stderr
    assert "stopped by SIGTERM" in agent.stderr
    assert server.run("next").exit_code == 0


@pytest.mark.slow
def test_identical_trials_of_an_agent_are_two_runs_of_its_sweep(tmp_path):
    parameters = {
        "steps": 200,
        "optimiser.learning_rate": 1e-05,
        "env.pixels": False,
        "goals.labels": ["x"],
        "model.encoder": "mlp",
        "loop": {"batch_size": 16},
    }
    with StandIn() as server:
        agent, env = run_agent(server, tmp_path, {"one": parameters, "two": parameters})
        assert list(server.runs) == ["team/tuning/one", "team/tuning/two"], agent.stderr

        folders = [RunFolder(each) for each in sorted((tmp_path / "runs").iterdir())]
        glamor_process("resume", folders[0].path, "--steps", 300, env=env)

    assert [folder.recorded_steps() for folder in folders] == [300, 200]
    for folder, copy in zip(folders, server.runs.values(), strict=True):
        assert (copy.entity, copy.project, copy.sweep) == ("team", "tuning", "abc")
        assert len(copy.rows) == folder.count_rows()
        assert copy.summary[SUCCESS] == copy.summary["success/final"] == folder.rows()[-1][SUCCESS]
        assert copy.config["optimiser.learning_rate"] == 1e-05
        for config in (copy.config, folder.read_config()):
            assert config["optimiser"]["learning_rate"] == 1e-05
            assert (config["env"]["pixels"], config["goals"]["labels"]) == (False, ["x"])
            assert (config["loop"]["batch_size"], config["loop"]["replay_ratio"]) == (16, 2)
