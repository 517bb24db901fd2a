"""Learning from a dataset, through the commands."""

import json

import numpy as np
import pytest

import glamor
from glamor.runner.loading import agent_of
from tests.made_datasets import Lift, open_grid, played, saved
from tests.running import (
    QUIET,
    SCORES_ONLY,
    assert_same_run,
    final_weights,
    glamor_here,
    train_here,
)
from tests.worlds import CPU, ShortCut

SMALL = (
    *("--loop.min-step-learn", 300, "--collection.episodes-per-round", 10, "--logging.every", 200),
    *("--model.features", 32, "--model.context", 32, "--model.inverse-units", 32),
    *("--optimiser.learning-rate", 3e-3, "--machine.threads", 1, "--machine.precision", "fp32"),
)
GUARDED = ("--env.id", "tests.made_datasets:guarded_grid", "--goals.kind", "listed")


@pytest.fixture(scope="module")
def grid_dataset(tmp_path_factory):
    return saved(
        tmp_path_factory.mktemp("dataset") / "grid.npz", played(open_grid(), 1500, steps=20)
    )


@pytest.mark.slow
def test_30000_random_steps_teach_the_grid_without_touching_it(tmp_path, grid_dataset):
    row = train_here("gym", tmp_path, "--data", grid_dataset, *GUARDED, *SCORES_ONLY).rows()[-1]
    assert row["eval/closed_test/episodes"] == 49
    assert row["eval/closed_test/total_achieved"] >= 0.95


@pytest.mark.slow
def test_a_run_needs_no_environment_and_is_scored_in_one_later(tmp_path, grid_dataset, capsys):
    run = train_here("gym", tmp_path, "--data", grid_dataset, *SMALL, "--steps", 20_000)
    assert "27,000 steps to learn (all in memory; 2.96 passes)" in capsys.readouterr().err
    row = run.rows()[-1]
    assert row["held_out/inverse_loss"] < row["held_out/prior_loss"] - 0.1
    assert glamor.load(tmp_path).plan([3, 3], [4, 3], steps_left=1) == [1]
    for flags, message in {
        "": "give --env.id",
        "--env.kind grid --env.pixels true": "does not fit the dataset: frame_shape",
        "--env.id MountainCar-v0": "does not fit the dataset: actions were [0.] to [3.] and",
        "--env.kind grid --env.horizon 3": "fixed by the run",
    }.items():
        assert glamor_here("eval", tmp_path, *flags.split()) == 2
        assert message in capsys.readouterr().err
    assert glamor_here("data", tmp_path) == 2  # its repeats would leak into a held-out set
    assert glamor_here("eval", tmp_path, *GUARDED, "--json", "--no-search") == 0
    assert json.loads(capsys.readouterr().out)["total_achieved"] > 0.6


def test_it_resumes_exactly_without_the_dataset_and_then_goes_online(tmp_path, grid_dataset):
    dataset = tmp_path / "dataset.npz"
    dataset.write_bytes(grid_dataset.read_bytes())
    flags = ("--data", dataset, "--data.online-from", 1000, "--exploration.goals", "novel", *SMALL)
    flags += (
        "--env.id",
        "tests.made_datasets:open_grid",
        "--env.horizon",
        10,
        "--goals.kind",
        "listed",
    )
    whole = train_here("gym", tmp_path / "whole", *flags, *SCORES_ONLY, "--steps", 1600)
    train_here("gym", tmp_path / "parts", *flags, *SCORES_ONLY, "--steps", 600)
    dataset.unlink()
    for steps in (1200, 1600):
        assert glamor_here("resume", tmp_path / "parts", "--steps", steps) == 0
    assert final_weights(tmp_path / "parts") == final_weights(whole.path)
    for row in whole.rows()[1:]:
        assert ("train/epsilon" in row) == (row["env_steps"] > 1000)
        assert ("held_out/inverse_loss" in row) == bool(row["updates"])


def test_the_guard_of_those_tests_does_raise_online(tmp_path, grid_dataset, capsys):
    flags = (
        "--data",
        grid_dataset,
        "--data.online-from",
        200,
        *GUARDED,
        *SMALL,
        *SCORES_ONLY,
        *QUIET,
    )
    assert glamor_here("train", "gym", *flags, "--run-dir", tmp_path) == 1
    assert "training touched the environment" in capsys.readouterr().err


@pytest.mark.slow
def test_a_run_and_its_export_teach_the_same(tmp_path, debug_run):
    assert glamor_here("data", debug_run[0], "--export", tmp_path / "set-v0") == 0
    for name, dataset in {"a": debug_run[0], "b": tmp_path / "set-v0"}.items():
        train_here("debug", tmp_path / name, "--data", dataset, *SCORES_ONLY)
    assert_same_run(tmp_path / "a", tmp_path / "b")


def test_a_changed_dataset_means_another_run_and_a_dataset_must_fit(tmp_path, debug_run, capsys):
    dataset = saved(tmp_path / "dataset.npz", played(open_grid(), 5, steps=4))
    train_here("gym", tmp_path / "run", "--data", dataset, "--steps", 1)
    saved(dataset, played(open_grid(), 5, steps=4, seed=1))
    for flags, message in {
        ("gym", "--data", dataset, "--run-dir", tmp_path / "run"): "data.checksum",
        ("gym", "--data", dataset, "--data.online-from", 5): "data.online_from needs both",
        (
            "gridworld",
            "--data",
            dataset,
            "--algo",
            "ppo",
        ): "--data needs hindsight segments, which ppo does not use",
        ("gridworld", "--data", debug_run[0], "--run-dir", tmp_path / "new"): "frame_shape was",
    }.items():
        assert glamor_here("train", *flags) == 2
        assert message in capsys.readouterr().err


@pytest.mark.slow
def test_the_prior_threshold_keeps_plans_from_a_short_cut_that_the_dataset_seldom_takes(tmp_path):
    dataset = saved(
        tmp_path / "dataset.npz", played(Lift(), 4000, steps=5, odds=[0.495, 0.495, 0.01])
    )
    flags = ("--optimiser.rate-share.from-step", 20_000, "--optimiser.rate-share.to-step", 40_000)
    train_here("gym", tmp_path / "run", "--data", dataset, *SMALL, *flags, "--steps", 40_000)
    model = glamor.load(tmp_path / "run", device="cpu").model

    def plans(**settings):
        agent = agent_of(model, glamor.PlannerConfig(**settings), CPU)
        return [agent.plan(0, 4, seed=seed) for seed in range(20)]

    # In the first cell, action 0 bumps into the wall and changes nothing.
    assert all(next(filter(None, plan)) == 2 for plan in plans(prior_floor=0))
    assert all(plan[-4:] == [1, 1, 1, 1] and 2 not in plan for plan in plans())


@pytest.mark.slow
def test_a_datasets_risky_short_cut_loses_to_a_safe_detour(tmp_path):
    dataset = saved(tmp_path / "dataset.npz", played(ShortCut(), 3000, steps=4))
    train_here("gym", tmp_path / "run", "--data", dataset, *SMALL, "--steps", 20_000)
    agent = agent_of(glamor.load(tmp_path / "run").model, glamor.PlannerConfig(gamma=0.7), CPU)
    start, home = np.eye(6)[[ShortCut.START, ShortCut.HOME]]
    assert [agent.plan(start, home, seed=seed)[0] for seed in range(5)] == [1] * 5
