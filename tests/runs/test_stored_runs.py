"""Runs that earlier releases wrote still load, score as they did, and resume."""

import json
import shutil
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import glamor
from glamor.config.identity import first_config, learning_settings, resume_config, saved_config
from tests.goal_worlds import Slider
from tests.running import (
    ROOT,
    final_weights,
    glamor_here,
    learning_rows,
    train_here,
)


def test_a_stored_run_of_format_1_loads_is_scored_and_continues(tmp_path, capsys):
    path = shutil.copytree(Path(__file__).parents[1] / "stored_runs" / "format-1", tmp_path / "run")
    stored_rows, stored_weights = learning_rows(path), final_weights(path)
    assert glamor.load(path, device="cpu").plan([0, 0], [1, 1], steps_left=2) in ([1, 2], [2, 1])
    assert glamor_here("eval", path, "--json") == 0
    assert '"total_achieved": 1.0' in capsys.readouterr().out
    assert glamor_here("resume", path, "--steps", 2100) == 0
    *earlier, last = learning_rows(path)
    assert earlier == stored_rows
    assert final_weights(path) != stored_weights
    assert (last["updates"], last["eval/closed_test/total_achieved"]) == (525, 1)
    assert last["train/buffer_steps"] == stored_rows[-1]["train/buffer_steps"]


def test_a_stored_run_of_format_2_loads_is_scored_and_continues(tmp_path, capsys):
    path = shutil.copytree(Path(__file__).parents[1] / "stored_runs" / "format-2", tmp_path / "run")
    stored_rows, stored_weights = learning_rows(path), final_weights(path)
    eyes = np.zeros((2, 20, 20), np.uint8)
    eyes[0, :4, :4] = eyes[1, :4, 4:8] = 250
    start, goal = ({"eye": eye, "row": 0} for eye in eyes)
    assert glamor.load(path, device="cpu").plan(start, goal, steps_left=1) == [7]
    assert glamor_here("eval", path, "--json") == 0
    assert json.loads(capsys.readouterr().out)["total_achieved"] >= 0.75
    assert glamor_here("resume", path, "--steps", 6500) == 0
    *earlier, last = learning_rows(path)
    assert (earlier[: len(stored_rows)], last["eval/closed_test/episodes"]) == (stored_rows, 4)
    assert final_weights(path) != stored_weights


@pytest.mark.parametrize("name", ["format-3", "format-3-dqn-her", "format-3-ppo"])
def test_a_stored_run_of_format_3_is_scored_as_it_was_and_continues(tmp_path, capsys, name):
    stored = Path(__file__).parents[1] / "stored_runs" / name
    path = shutil.copytree(stored, tmp_path / "run")
    stored_rows, stored_weights = learning_rows(path), final_weights(path)
    assert glamor_here("eval", path, "--json") == 0
    scores = json.loads(capsys.readouterr().out)
    for key in ("total_achieved", "ever_achieved"):
        assert scores[key] == pytest.approx(stored_rows[-1][f"eval/closed_test/{key}"], abs=0.03)
    assert glamor_here("resume", path, "--steps", 1200) == 0
    *earlier, last = learning_rows(path)
    assert (earlier, last["train/buffer_steps"]) == (stored_rows, 1200)
    assert final_weights(path) != stored_weights


def test_a_stored_run_of_format_4_keeps_its_parent_dataset_and_side_learners(tmp_path, capsys):
    path = shutil.copytree(Path(__file__).parents[1] / "stored_runs/format-4", tmp_path / "run")
    stored = learning_rows(path)
    agent = glamor.load(path, device="cpu")
    assert agent.chance([0, 0], [1, 0], [1]) > 0.7 > 0.3 > agent.chance([0, 0], [1, 0], [2])
    assert glamor_here("eval", path, "--json") == 0
    assert json.loads(capsys.readouterr().out)["total_achieved"] == 1
    assert glamor_here("resume", path, "--steps", 1700) == 0
    *earlier, last = learning_rows(path)
    assert earlier == stored
    assert last["retention/before"] == stored[0]["retention/before"]
    assert last.keys() >= {"novelty/mean", "outcome/loss", "held_out/inverse_loss"}


def test_a_stored_run_of_format_5_keeps_its_own_algorithm_and_its_launches(tmp_path, monkeypatch):
    path = shutil.copytree(ROOT / "tests/stored_runs/format-5", tmp_path / "run")
    monkeypatch.setattr(sys, "path", [str(ROOT / "docs/examples"), *sys.path])
    stored = learning_rows(path)
    agent = glamor.load(path, device="cpu", algo=import_module("forward_loss").ForwardLoss)
    assert agent.model.options.weight == 0.5
    assert agent.plan([0, 0], [1, 1], steps_left=2) in ([1, 2], [2, 1])
    assert glamor_here("resume", path, "--steps", 1700) == 0
    *earlier, last = learning_rows(path)
    assert (earlier, last["eval/closed_test/total_achieved"]) == (stored, 1)
    assert "train/forward_loss" in last
    first, _ = glamor.RunFolder(path).launches()
    assert first["glamor"]["version"] == "0.5.0"
    del sys.modules["forward_loss"]


def test_a_stored_run_of_format_5_keeps_the_bins_of_its_box(tmp_path, capsys):
    path = shutil.copytree(ROOT / "tests/stored_runs/format-5-binned", tmp_path / "run")
    stored = learning_rows(path)
    assert glamor_here("resume", path, "--steps", 128) == 0
    assert learning_rows(path)[:-1] == stored
    agent = glamor.load(path, device="cpu")
    assert agent.model.spaces.n_actions == 3
    assert not agent.model.spaces.is_continuous
    again, child = tmp_path / "again", tmp_path / "child"
    flags = "--config", path / "config.toml", "--run-dir", again
    assert glamor_here("train", "gym", *flags) == 0
    assert not glamor.load(again).model.spaces.is_continuous
    assert glamor_here("finetune", path, "--run-dir", child, "--steps", 32) == 0
    assert not glamor.load(child).model.spaces.is_continuous


def test_a_stored_run_of_format_6_keeps_its_continuous_actions_and_own_goals(tmp_path, capsys):
    path = shutil.copytree(ROOT / "tests/stored_runs/format-6", tmp_path / "run")
    stored = learning_rows(path)
    agent, env = glamor.load(path, device="cpu"), Slider()
    observation, _ = env.reset(seed=0)
    for _ in range(env.limit):
        observation, *_, info = env.step(agent.act(observation, observation["desired_goal"]))
    assert info["is_success"]
    assert glamor_here("resume", path, "--steps", 1700) == 0
    *earlier, last = learning_rows(path)
    assert earlier == stored
    assert last["eval/closed_test/total_achieved"] >= 0.9


def test_a_stored_meta_learning_run_continues(tmp_path):
    stored = Path(__file__).parents[1] / "stored_runs/format-4-meta"
    path = shutil.copytree(stored, tmp_path / "run")
    assert glamor_here("resume", path, "--steps", 1000) == 0
    *earlier, last = learning_rows(path)
    assert (earlier, last["updates"]) == (learning_rows(stored), 5)
    assert final_weights(path) != final_weights(stored)


def test_an_earlier_releases_config_file_means_what_it_meant_then(tmp_path):
    stored = glamor.RunFolder(Path(__file__).parents[1] / "stored_runs/format-1")
    folder = train_here("gridworld", tmp_path, "--config", stored.config_file, "--steps", 1)
    assert learning_settings(saved_config(folder)) == learning_settings(saved_config(stored))


def test_a_newer_format_is_refused(tmp_path, capsys):
    (tmp_path / "run.json").write_text('{"format": 1000}')
    for command in ("resume", "eval", "train debug --run-dir"):
        assert glamor_here(*command.split(), tmp_path) == 2
        assert "upgrade glamor" in capsys.readouterr().err


def test_a_command_without_bins_still_means_its_run_of_format_5(tmp_path):
    folder = glamor.RunFolder.open(ROOT / "tests/stored_runs/format-5-binned")
    stored = first_config(folder)
    unset = replace(stored, env=replace(stored.env, bins=0))
    assert resume_config(folder, unset).env.bins == 3
    flags = "--config", folder.config_file, "--run-dir", tmp_path, "--steps", 1
    assert glamor_here("train", "gym", *flags) == 0
    with pytest.raises(glamor.BadInput, match=r"env\.bins 3 -> 0"):  # now bins are a choice
        resume_config(glamor.RunFolder.open(tmp_path), unset)
