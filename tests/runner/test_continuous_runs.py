"""Continuous runs and goal parts in the other commands, and how `gym` hands a run over."""

import argparse

import pytest

import glamor
from glamor.cli.choosing import chosen_config
from glamor.config.identity import saved_config
from glamor.config.presets import for_meta
from tests.running import SCORES_ONLY, glamor_here, train_here

SLIDER = ("--env.id", "tests.goal_worlds:Slider")
SMALL = ("--goals.train", 4, "--goals.test", 4, "--loop.batch-size", 16, *SCORES_ONLY)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train_here("gym", tmp_path_factory.mktemp("run"), *SLIDER, *SMALL, "--steps", 100).path


def test_flags_and_meta_learning_apply_to_the_preset_that_gym_hands_over_to():
    settings = {"env.id": "Pendulum-v1", "collection.epsilon.to_step": "5000"}
    args = argparse.Namespace(preset="gym", config=[], settings=settings)
    config, preset = chosen_config(args), glamor.preset("continuous")
    assert (config.preset, config.model, config.loop) == ("continuous", preset.model, preset.loop)
    assert config.collection.epsilon.to_step == 5000
    assert chosen_config(args, for_meta).meta == for_meta(preset).meta


def test_pictures_keep_the_smaller_batches_of_gym():
    settings = {"env.id": "Pendulum-v1", "env.observation": "render"}
    config = chosen_config(argparse.Namespace(preset="gym", config=[], settings=settings))
    assert (config.preset, config.loop.batch_size, config.loop.replay_ratio) == (
        "continuous",
        128,
        4,
    )


def test_a_runs_own_config_file_trains_it_again(run, tmp_path, capsys):
    again = train_here("robotics", tmp_path, "--config", run / "config.toml")
    assert "preset robotics, with continuous actions" in capsys.readouterr().err
    assert saved_config(again) == saved_config(glamor.RunFolder.open(run))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("eval --policy open", "model.chunk is 3"),
        ("eval --evaluation.planner.search beam", "need bins"),
        ("finetune --outcome.learn true", "need bins"),
        ("finetune --goals.parts achieved_goal.0", "goals that are achieved_goal, and these"),
    ],
)
def test_what_its_weights_cannot_do_is_refused_by_name(run, capsys, command, words):
    name, *flags = command.split()
    assert glamor_here(name, run, *flags) == 2
    assert words in capsys.readouterr().err


def test_goal_parts_pass_to_a_dataset_and_on_to_play_with_a_budget_of_steps(run, tmp_path, capsys):
    flags = "--data", run, "--data.updates", 4, "--loop.batch-size", 16
    offline = train_here("gym", tmp_path / "offline", *flags).path
    assert glamor.load(offline).model.spaces.goal_parts == ("achieved_goal",)
    flags = *SLIDER, *SMALL, "--goals.kind", "env", "--steps", 1, "--run-dir", tmp_path / "online"
    assert glamor_here("finetune", offline, *flags) == 0
    online = saved_config(glamor.RunFolder.open(tmp_path / "online"))
    assert online.logging.snapshot_every == glamor.preset("continuous").logging.snapshot_every


def test_an_agent_that_reads_whole_goals_is_not_scored_on_parts(tmp_path, capsys):
    flags = "--goals.kind", "terminal", "--env.horizon", 7, "--steps", 1
    whole = train_here("gym", tmp_path / "whole", *SLIDER, *SMALL, *flags).path
    offline = train_here("gym", tmp_path / "offline", "--data", whole, "--data.updates", 1).path
    assert glamor_here("eval", offline, *SLIDER, "--goals.kind", "env") == 2
    assert "a whole observation, and these are achieved_goal" in capsys.readouterr().err
