"""Every command gives the right result in a changed environment, or refuses."""

import json
import shutil

import numpy as np
import pytest
from gymnasium.spaces import Box

from glamor.datasets.replay import DatasetCopy
from glamor.runs.goal_files import read_goals
from tests.made_datasets import Plane, open_grid, played, saved
from tests.running import QUIET, final_weights, glamor_here, train_here

TINY = (
    *("--loop.min-step-learn", 60, "--collection.episodes-per-round", 10, "--steps", 120),
    *("--model.features", 16, "--model.context", 16, "--model.inverse-units", 16),
    *("--evaluators.video.kind", "off", "--evaluators.review.kind", "off"),
    *("--machine.threads", 1, "--machine.workers", 0, "--machine.precision", "fp32"),
)
ENV = "tests.made_datasets:Plane"
WORLD = ("--env.id", ENV, "--env.labels", "observation", "--goals.kind", "every")
PLANE = (*WORLD, "--env.horizon", 3)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train_here("gym", tmp_path_factory.mktemp("plane"), *PLANE, *TINY).path


def scores(capsys, *flags):
    capsys.readouterr()
    assert glamor_here("eval", *flags, "--json", "--no-search") == 0
    return json.loads(capsys.readouterr().out)


def test_a_reordered_dict_changes_no_score_and_no_weight(run, tmp_path, monkeypatch, capsys):
    results = []
    for order in ("xy", "yx"):
        monkeypatch.setitem(Plane.SETUP, "order", order)
        copy, child = shutil.copytree(run, tmp_path / order), tmp_path / f"child-{order}"
        assert glamor_here("resume", copy, "--steps", 180) == 0
        assert glamor_here("finetune", run, "--run-dir", child, "--steps", 60, *QUIET) == 0
        results.append((scores(capsys, run), final_weights(copy), final_weights(child)))
    assert results[0] == results[1]


def test_frames_that_were_stored_in_another_order_are_converted(run, tmp_path, monkeypatch):
    def goals(name, *flags):
        out = ("--out", tmp_path / f"{name}.goals", "--sheet", tmp_path / f"{name}.png")
        assert glamor_here("goals", "gym", *PLANE, *out, *flags) == 0
        return read_goals(out[1], ENV)

    goals("old", "--export", tmp_path / "pictures")
    monkeypatch.setitem(Plane.SETUP, "order", "yx")
    sources = (tmp_path / "old.goals", tmp_path / "pictures", run / "goals" / "test.goals")
    for number, source in enumerate(sources):
        for goal in goals(number, "--from", source):
            assert goal.frame.tolist() == [goal.labels["y_0"], goal.labels["x_0"]]
    learner = train_here("gym", tmp_path / "new", "--data", run, *PLANE, *TINY, "--steps", 1)
    episode = DatasetCopy(learner.dataset_directory).read("train", 0)[0]
    assert episode.frames[0].tolist() == [2, 1]


def test_goals_of_other_parts_are_refused(tmp_path, capsys):
    flags = ("goals", "gym", *PLANE, "--sheet", tmp_path / "sheet.png")
    assert glamor_here(*flags, "--env.keys", "x", "--out", tmp_path / "x.goals") == 0
    (tmp_path / "sheet.png").unlink()
    assert glamor_here(*flags, "--env.keys", "y", "--from", tmp_path / "x.goals") == 2
    assert "parts were 'x' and are now 'y'" in capsys.readouterr().err


def test_renamed_actions_are_refused(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(Plane.SETUP, "names", "NWSE")
    for command in (
        ("resume", shutil.copytree(run, tmp_path / "copy"), "--steps", 999),
        ("eval", run),
        ("reach", run, "--goal", "any.png"),
        ("train", "gym", "--data", run, *PLANE, "--run-dir", tmp_path / "new"),
    ):
        assert glamor_here(*command) == 2
        assert "names were E, S, W, N and are now N, W, S, E" in capsys.readouterr().err


def test_goals_and_random_play_use_actions_that_the_dataset_lacks(tmp_path, capsys):
    results = []
    for odds in ([0.25] * 4, [0.5, 0.5, 0, 0]):
        arrays = played(open_grid(), 20, steps=3, odds=odds)
        arrays["actions"] = arrays["actions"][:, None].astype(np.float32)
        path, folder = saved(tmp_path / "data.npz", arrays), tmp_path / str(odds[0])
        train_here("gym", folder, "--data", path, *TINY)
        flags = ("--env.kind", "grid", "--goals.kind", "every")
        result = scores(capsys, folder, *flags)
        results.append({key: x for key, x in result.items() if "random" in key})
        assert result["episodes"] == 25  # the cells within three steps
    assert results[0] == results[1] != {}


def test_an_agent_keeps_its_datasets_smaller_continuous_actions(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(Plane.SETUP, "actions", Box(-1, 1, (2,)))
    rng = np.random.default_rng(0)
    arrays = {f"observations/{key}": rng.random((80, 1)) for key in "xy"}
    arrays |= {"actions": rng.uniform(-0.1, 0.1, (80, 2)), "terminals": np.arange(80) % 2}
    train_here("gym", tmp_path / "run", "--data", saved(tmp_path / "data.npz", arrays), *TINY)
    result = scores(capsys, tmp_path / "run", *WORLD)
    assert result["episodes"] == 9  # one full step in any direction
    assert result["total_achieved"] == pytest.approx(1 / 9)  # a tenth of one leaves no cell
