"""By default a run learns from the whole of its dataset."""

import argparse

import numpy as np
import pytest

from glamor.cli.choosing import chosen_config
from glamor.config.identity import default_folder
from glamor.config.presets import PRESETS
from tests.made_datasets import open_grid, played, saved
from tests.running import QUIET, glamor_here, train_here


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
