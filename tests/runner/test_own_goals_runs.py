"""Whole runs on an environment's own goals, and on goals whose parts the user names."""

import argparse
import json

import numpy as np
import pytest

import glamor
from glamor.cli.choosing import chosen_config
from glamor.config.presets import PRESETS
from tests.goal_worlds import Slider, Tasks
from tests.running import SCORES_ONLY, glamor_here, train_here

TINY = (
    *("--steps", 224, "--goals.test", 6, "--goals.train", 3, "--machine.workers", 0),
    *("--loop.min_step_learn", 100, "--loop.batch_size", 32, "--loop.replay_ratio", 1),
    *("--evaluation.interim_episodes", 3, "--collection.episodes_per_round", 16),
)
KEY = "eval/closed_test/"


def world(name):
    return "--env.id", f"tests.goal_worlds:{name}"


def chosen(preset, **flags):
    settings = {key.replace("__", "."): text for key, text in flags.items()}
    return chosen_config(argparse.Namespace(preset=preset, config=[], settings=settings))


def printed(capsys, *args):
    capsys.readouterr()
    assert glamor_here(*args) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("algo", ["glamor", "gcsl"])
def test_the_gym_preset_gives_way_where_the_environment_sets_goals(algo):
    flags = {"env__id": "tests.goal_worlds:Slider", "loop__batch_size": "128", "algo": algo}
    flags["env__kwargs__limit"] = str(len(algo))
    configs = [chosen("gym", seed=seed, **flags) for seed in "01"]
    assert configs[1] == chosen("robotics", seed="1", **flags)
    assert chosen("gym", goals__kind="diverse", **flags).goals == PRESETS["gym"].goals
    assert chosen("gym", env__keys="observation", **flags).preset == "continuous"
    assert chosen("gym", env__id="CartPole-v1").preset == "gym"


def test_check_names_the_goals_source_rule_and_parts(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("glamor.runner.check.SECONDS", 0.01)
    text = printed(capsys, "check", *world("Slider"), "--sheet", tmp_path / "sheet.png")
    assert 'observation["desired_goal"], reached if info["is_success"] at the last step' in text
    assert "preset        robotics" in text
    assert "achieved_goal (2 values)\n" in text
    assert "continuous, 2 values: each -1 to 3" in text
    assert "0.1 as a distance of achieved_goal" in text


@pytest.mark.slow
def test_a_robots_run_resumes_exactly_and_its_agent_takes_a_desired_goal(tmp_path, capsys):
    run = train_here("gym", tmp_path / "whole", *world("Slider"), *TINY, *SCORES_ONLY)
    first, last = run.rows()[0], run.rows()[-1]
    assert (first[KEY + "episodes"], last[KEY + "episodes"]) == (3, 6)
    assert KEY + "named_parts" not in last
    train_here("gym", tmp_path / "cut", *world("Slider"), *TINY, *SCORES_ONLY, "--steps", 112)
    assert glamor_here("resume", tmp_path / "cut", "--steps", 224) == 0
    weights = [glamor.load(tmp_path / name).model.arrays() for name in ("whole", "cut")]
    assert all(np.array_equal(x, weights[1][name]) for name, x in weights[0].items())

    agent, (seen, _) = glamor.load(run.path), Slider().reset(seed=0)
    goal = seen["desired_goal"]
    elsewhere = {"observation": np.ones(3), "achieved_goal": goal, "desired_goal": goal}
    assert np.array_equal(agent.plan(seen, goal), agent.plan(seen, elsewhere))
    assert all(agent.act(seen, seen["achieved_goal"]) is not None for _ in range(7))


@pytest.mark.slow
def test_named_parts_are_marked_wherever_a_score_is_shown(tmp_path, capsys):
    env, rows = Tasks(), []
    for seed in range(20):
        rows.append([env.reset(seed=seed)[0]] + [env.step(np.full(2, 3.0))[0] for _ in range(6)])
    ends = np.tile(np.arange(7) == 6, 20)
    data = {"observations": np.concatenate(rows), "actions": np.full((140, 2), 3.0)}
    data["actions"][::2] = -1  # the bounds, for a run without the environment
    np.savez(path := tmp_path / "data.npz", **data, timeouts=ends, terminals=ends & False)
    flags = *world("Tasks"), *TINY, "--data", path, "--goals.parts", "observation.:2"
    flags += ("--env.bins", 3)
    run = train_here("robotics", tmp_path / "run", *flags)
    shown, last = capsys.readouterr(), run.rows()[-1]
    assert "with named parts" in shown.out
    assert "named parts" in shown.err
    assert "by task:" in shown.err
    assert last[KEY + "named_parts"] == 1
    assert last["coverage/places"] == 7  # the dataset has the labels too
    assert not [key for key in last if key.startswith("error/")]
    result = json.loads(printed(capsys, "eval", run.path, "--json", "--no-search"))
    assert (result["named_parts"], result["episodes"]) == (1, 6)
    assert result["total_achieved"] == last[KEY + "total_achieved"]
    assert "named_parts" in run.report_file.read_text().split("const RUN")[1].split("\n")[0]

    printed(capsys, "goals", run.path, "--export", tmp_path / "x", "--sheet", tmp_path / "s.png")
    files = "--goal", tmp_path / "x/001.png", "--video", tmp_path / "v.mp4"
    result = json.loads(printed(capsys, "reach", run.path, *files, "--json"))
    assert (result["named_parts"], result["task_id"]) == (True, 2)
    printed(capsys, "plot", run.path, "--out", tmp_path / "plot.png")
    assert "goals.parts" in (tmp_path / "plot.csv").read_text()

    alone = train_here("gym", tmp_path / "alone", *flags[2:])
    spaces = glamor.load(alone.path).model.spaces
    assert (spaces.goal_parts, spaces.horizon) == (("observation.:2",), 6)
    asked = "eval", alone.path, *world("Tasks"), "--goals.kind", "env", "--policy", "idle", "--json"
    assert json.loads(printed(capsys, *asked))["episode_length"] == 7


@pytest.mark.slow
def test_success_is_measured_without_any_labels(tmp_path):
    last = train_here("robotics", tmp_path / "run", *world("Pictured"), *TINY).rows()[-1]
    assert last["eval/idle_test/total_achieved"] == 0
    assert last[KEY + "total_achieved"] + last[KEY + "cause_unknown"] == pytest.approx(1)
    assert not [key for key in last if key.startswith("error/")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [("--outcome.learn", "true"), ("--exploration.goals", "uniform"), ("--algo", "dqn-her")],
)
def test_other_features_run_on_own_goals(flags, tmp_path):
    run = train_here("robotics", tmp_path / "run", *world("Slider"), *TINY, *SCORES_ONLY, *flags)
    assert not [key for key in run.rows()[-1] if key.startswith("error/")]
    assert glamor.load(run.path).plan(Slider().reset(seed=0)[0], [0.3, 0.3])
