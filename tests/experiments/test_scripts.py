"""Experiment scripts: ours, and a user's copy in a folder of their own."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import glamor
from glamor.config.presets import PRESETS
from tests.running import QUIET, ROOT, assert_same_run, glamor_here, glamor_process
from tests.wandb_stand_in import StandIn, safe_environment


def test_experiments_holds_only_scripts_and_each_preset_has_one():
    scripts = [each for each in (ROOT / "experiments").glob("*.py") if each.stem != "__init__"]
    assert all('if __name__ == "__main__":' in each.read_text() for each in scripts)
    configs = [runpy.run_path(each)["config"] for each in scripts if each.stem.startswith("train_")]
    assert {each.preset: each for each in configs} == PRESETS


@pytest.mark.slow
def test_a_copy_runs_and_its_path_stands_for_a_preset_from_any_folder(script, tmp_path):
    glamor_process(*QUIET, "--steps", 400, command=(sys.executable, script))
    [path] = (tmp_path / "runs").iterdir()
    saved = glamor.RunFolder(path).read_config()
    assert (saved["algo"], saved["options"]) == ("my-experiment:Mine", {"size": 4})
    assert saved["loop"]["batch_size"] == 16
    # A new process, which must find the class by itself and must not start the script's run.
    (tmp_path / "runs" / script.name).write_text("raise SystemExit('a namesake was imported')")
    glamor_process("resume", path, "--steps", 600, cwd=tmp_path / "runs")
    (tmp_path / "runs" / script.name).unlink()
    assert glamor_here("train", script, *QUIET, "--run-dir", "whole") == 0
    assert_same_run(path, tmp_path / "whole")
    assert glamor_here("train", "thesis/my-experiment.py", *QUIET) == 0
    assert list((tmp_path / "runs").iterdir()) == [path]
    assert glamor_here("check", script) == glamor_here("goals", script) == 0


def test_a_sweep_refuses_two_scripts_whose_algorithms_share_a_name(script, tmp_path, capsys):
    other = shutil.copytree(script.parent, tmp_path / "other") / script.name
    assert glamor_here("sweep", f"{script},{other}", "--out", "runs", "--status") == 2
    assert "are both the module my-experiment" in capsys.readouterr().err


@pytest.mark.slow
def test_a_copy_logs_to_wandb(script, tmp_path):
    with StandIn() as server:
        env = os.environ | safe_environment(tmp_path, server)
        flags = ("--run-dir", "run", "--steps", 300, "--machine.device", "cpu")
        glamor_process(*flags, command=(sys.executable, script), env=env)
        folder = glamor.RunFolder(tmp_path / "run")
        copy = server.run(folder.id)
    assert [row["env_steps"] for row in copy.rows] == [0, 100, 200, 300]
    assert copy.rows[-1]["train/inverse_loss"] == folder.rows()[-1]["train/inverse_loss"]
    assert (copy.config["algo"], copy.config["options"]) == ("my-experiment:Mine", {"size": 4})
    assert copy.config["loop"]["batch_size"] == 16
    assert script.name in copy.config["provenance"]["code"]
    assert any(name.endswith(".mp4") for name in copy.files)


@pytest.mark.slow
def test_a_script_and_its_own_algorithm_are_swept(script, tmp_path):
    flags = ("--options.size", "1,2", "--steps", 200, "--out", "runs", "--gpus", 0)
    glamor_process("sweep", script, *QUIET, *flags)
    runs = [glamor.RunFolder(each) for each in (tmp_path / "runs").glob("debug-*")]
    assert sorted(each.read_config()["options"]["size"] for each in runs) == [1, 2]
    scored = json.loads(glamor_process("eval", runs[0].path, "--json").stdout)
    assert scored["total_achieved"] == runs[0].rows()[-1]["eval/closed_test/total_achieved"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import glamor", "ended without calling glamor.main"),
        ("1 / 0", "ZeroDivisionError: division by zero (in <module>, bad.py:1)"),
        ("import glamor as g; g.main('maze')", "give a glamor.Config"),
        ("import glamor as g; g.main(g.Config(steps=0))", "steps is 0"),
        ("import glamor as g; g.train(g.Config())", "calls glamor.train"),
    ],
)
def test_a_faulty_script_gets_one_line(tmp_path, monkeypatch, capsys, text, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "bad.py").write_text(text)
    assert glamor_here("train", "bad.py") == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "runs").exists()


def test_train_from_python_is_the_command_and_returns_its_run(tmp_path, debug_run):
    config = replace(glamor.preset("debug"), wandb=glamor.WandbConfig(mode="off"))
    assert glamor.train(replace(config, steps=400), tmp_path).recorded_steps() == 400
    assert_same_run(glamor.train(config, run_dir=tmp_path).path, debug_run[0])
    with pytest.raises(glamor.BadInput, match=r"loop\.batch_size is 0"):
        glamor.train(replace(config, loop=glamor.LoopConfig(batch_size=0)), tmp_path / "other")


def test_help_loads_no_torch():
    code = "import sys, atexit, glamor; atexit.register(lambda: print('torch' in sys.modules)); "
    code += "glamor.main(glamor.with_algorithm(glamor.preset('maze'), 'ppo'), ['--help', 'all'])"
    out = subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ)
    assert "--sb3.clip" in out
    assert out.endswith("False\n")
