"""By default a run learns from the whole of its dataset."""

import argparse
import math

import numpy as np
import pytest

from glamor.cli.choosing import chosen_config
from glamor.config.identity import default_folder
from glamor.config.presets import PRESETS
from glamor.datasets.replay import DatasetCopy
from glamor.runner.budget import fitted_to_dataset
from tests.made_datasets import open_grid, played, saved
from tests.running import QUIET, final_weights, glamor_here, train_here


def flat_dataset(path, episodes):
    """Episodes of 100 steps."""
    rows = np.arange(101 * episodes)
    zeros = np.zeros(len(rows), np.uint8)
    return saved(path, {"observations": zeros, "actions": zeros, "terminals": rows % 101 == 100})


def chosen(path, *files, **settings):
    settings = {"data.path": str(path), **settings}
    return chosen_config(argparse.Namespace(preset="gym", config=files, settings=settings))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return flat_dataset(tmp_path_factory.mktemp("data") / "large.npz", 10_000)


def test_the_budget_is_one_pass_and_one_buffer_and_the_schedule_stretches_to_it(large):
    config = chosen(large)
    schedule = config.optimiser.rate_share
    assert (config.steps, schedule.from_step, schedule.to_step) == (1_200_000, 720_000, 1_200_000)
    assert chosen(large, **{"data.online_from": "400000"}).steps == 700_000


def test_a_small_dataset_keeps_the_presets_budget(tmp_path):
    config, preset = chosen(flat_dataset(tmp_path / "small.npz", 100)), PRESETS["gym"]
    assert (config.steps, config.optimiser) == (preset.steps, preset.optimiser)


def test_what_the_user_gives_stays_and_other_steps_mean_the_same_run(large, tmp_path):
    (file := tmp_path / "own.toml").write_text("steps = 200000")
    for config in (chosen(large, steps="200000"), chosen(large, file)):
        assert config.steps == 200_000
        assert default_folder(config) == default_folder(chosen(large))
    own = chosen(large, **{"optimiser.rate_share.to_step": "150000"}).optimiser.rate_share
    assert (own.from_step, own.to_step) == (120_000, 150_000)


def test_a_run_reads_more_than_its_presets_steps_and_is_found_again(tmp_path, capsys):
    path = saved(tmp_path / "data.npz", played(open_grid(), 100, steps=10))
    flags = (
        "--data",
        path,
        "--env.kind",
        "gym",
        "--model.encoder",
        "mlp",
        "--buffer.capacity",
        200,
    )
    last = train_here("debug", tmp_path / "run", *flags).rows()[-1]
    assert PRESETS["debug"].steps < 900 < last["env_steps"]
    assert last["train/log_passes"] == last["updates"] * PRESETS["debug"].loop.batch_size / 900
    assert glamor_here("train", "debug", *flags, *QUIET, "--run-dir", tmp_path / "run") == 0
    assert "is finished" in capsys.readouterr().err


def test_updates_and_passes_become_the_steps_of_one_run(large):
    config, preset = chosen(large, **{"data.updates": "2000"}), PRESETS["gym"]
    assert config.steps == 2000
    assert 2000 / config.evaluators["labels"].every == preset.steps / 50_000
    passes = chosen(large, **{"data.passes": "2", "logging.every": "7"})
    assert (passes.steps, passes.logging.every) == (math.ceil(2 * 900_000 / 128), 7)
    assert default_folder(passes) == default_folder(config) != default_folder(chosen(large))


@pytest.mark.parametrize("gigabytes", [0, 5e-7], ids=["loaded", "streamed"])
def test_a_budget_of_updates_is_exact_and_resumes_exactly(tmp_path, gigabytes):
    path = saved(tmp_path / "data.npz", played(open_grid(), 20, steps=10))
    flags = ["--data", path, "--env.kind", "gym", "--model.encoder", "mlp"]
    flags += ["--buffer.max-gigabytes", gigabytes, "--optimiser.rate-share.end", 1]
    whole = train_here("debug", tmp_path / "whole", *flags, "--data.updates", 6)
    for updates in (2, 6):
        parts = train_here("debug", tmp_path / "parts", *flags, "--data.updates", updates)
    assert final_weights(parts.path) == final_weights(whole.path)
    last = parts.rows()[-1]
    assert last["updates"] == last["env_steps"] == 6
    assert (last["train/buffer_steps"] == 180) == (not gigabytes)
    assert any(parts.checkpoint_directory.glob("*.episodes")) == bool(gigabytes)


def test_the_learning_rate_follows_the_updates(tmp_path):
    config = chosen(flat_dataset(tmp_path / "small.npz", 2), **{"data.updates": "50"})
    rate = fitted_to_dataset(config, DatasetCopy(tmp_path), None).optimiser.rate_share
    assert [rate.at(step) for step in (30, 40, 50)] == pytest.approx([1, 0.525, 0.05])
