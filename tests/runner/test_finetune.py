"""Fine-tuning: what it keeps, what it forgets and what it refuses."""

import csv
import shutil

import pytest

from glamor import RunFolder
from glamor.runs.checkpoints import stored_episodes
from glamor.runs.episode_files import read_episodes
from tests.made_datasets import open_grid, played, saved
from tests.running import (
    QUIET,
    SCORES_ONLY,
    assert_same_run,
    contents,
    final_weights,
    glamor_here,
    train_here,
)

NIGHT = ("--env.colours", "night", "--env.controls", "left,up,right,down")
NEW, OLD = (f"eval/closed_{goals}/total_achieved" for goals in ("test", "parent"))


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return train_here("room", tmp_path_factory.mktemp("parent"), *SCORES_ONLY, "--steps", 2400)


def finetune(parent, path, *flags):
    assert glamor_here("finetune", parent, "--run-dir", path, *QUIET, *flags) == 0
    return RunFolder.open(path)


@pytest.mark.slow
def test_rehearsal_keeps_the_old_room_and_without_it_the_room_is_forgotten(parent, tmp_path):
    stored, before = contents(parent.path), parent.rows()[-1][NEW]
    kept = finetune(parent.path, tmp_path / "kept", *NIGHT).rows()
    lost = finetune(parent.path, tmp_path / "lost", *NIGHT, "--parent.rehearsal", 0).rows()
    assert contents(parent.path) == stored
    assert before >= 0.9
    for rows in (kept, lost):
        old = [row[OLD] for row in rows]
        retention = [rows[-1][f"retention/{x}"] for x in ("before", "worst", "after")]
        assert retention == [before, min(old), old[-1]]
        assert rows[0][NEW] < 0.3 < 0.85 <= rows[-1][NEW]
    assert before - kept[-1][OLD] <= 0.1
    assert before - lost[-1][OLD] >= 0.3


@pytest.mark.slow
def test_it_starts_from_the_named_snapshot_and_resumes_exactly_without_its_parent(parent, tmp_path):
    copy = shutil.copytree(parent.path, tmp_path / "parent")
    flags = (*NIGHT, "--step", 2000, "--logging.snapshot-every", 400)
    whole = finetune(copy, tmp_path / "whole", *flags, "--steps", 800)
    assert whole.read_config()["parent"]["id"] == parent.id
    assert whole.snapshots()[0].read_bytes()[-999:] == parent.snapshots()[2000].read_bytes()[-999:]
    finetune(copy, tmp_path / "parts", *flags, "--steps", 400)
    shutil.rmtree(copy)
    assert glamor_here("resume", tmp_path / "parts", "--steps", 800) == 0
    assert_same_run(tmp_path / "parts", whole.path)


def test_only_data_from_before_the_snapshot_is_rehearsed(parent, tmp_path, capsys):
    child = finetune(parent.path, tmp_path / "child", *NIGHT, "--step", 2000, "--steps", 1)
    assert "rehearses 2,000 earlier steps" in capsys.readouterr().err
    copied, stored = (
        [each.actions.tolist() for file in files for each in read_episodes(file)]
        for files in (sorted(child.parent_directory.glob("*.episodes")), stored_episodes(parent)[1])
    )
    assert copied == stored[:200]
    untrained = finetune(parent.path, tmp_path / "untrained", *NIGHT, "--step", 0, "--steps", 1)
    assert untrained.read_config()["parent"]["rehearsal"] == 0


def test_a_step_whose_buffer_is_gone_is_not_rehearsed_from_later_data(tmp_path, capsys):
    flags = ("--buffer.capacity", 110, "--logging.snapshot-every", 200, *SCORES_ONLY)
    old = train_here("debug", tmp_path / "old", *flags).path
    assert glamor_here("finetune", old, "--step", 200, "--run-dir", tmp_path / "new") == 2
    assert "no longer stores its buffer of step 200" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "share"),
    [
        ("--env.controls left,up,right,down", 0),
        ("--env.wind 0.3", 0),
        ("--env.wind 0.3 --parent.rehearsal 0.25", 0.25),
        ("--env.colours night --env.wind 0.3", 0.5),
        ("--env.horizon 6", 0.5),
        ("--goals.kind terminal --goals.train 4 --goals.test 4", 0.5),
    ],
)
def test_rehearsal_is_off_only_where_the_dynamics_alone_changed(parent, tmp_path, flags, share):
    child = finetune(parent.path, tmp_path, *flags.split(), "--steps", 1)
    assert child.read_config()["parent"]["rehearsal"] == share


def test_rehearsal_is_off_for_other_physics_in_a_users_environment(tmp_path):
    flags = "--env.id Pendulum-v1 --env.horizon 20 --goals.train 2 --goals.test 2 --steps 1"
    run = train_here("gym", tmp_path / "run", *flags.split(), *SCORES_ONLY).path
    heavier = finetune(run, tmp_path / "heavier", "--env.kwargs.g", 20)
    same = finetune(run, tmp_path / "same", "--env.kwargs.g", 10)
    assert [each.read_config()["parent"]["rehearsal"] for each in (heavier, same)] == [0, 0.5]


def test_a_grandchild_rehearses_both_ancestors(parent, tmp_path, capsys):
    finetune(parent.path, tmp_path / "child", *NIGHT, "--steps", 300)
    finetune(tmp_path / "child", tmp_path / "grandchild", "--env.id", "open", "--steps", 100)
    assert "rehearses 2,700 earlier steps" in capsys.readouterr().err


@pytest.mark.slow
def test_children_are_pooled_only_with_those_of_the_same_experiment(parent, tmp_path, capsys):
    for seed, step in enumerate([2000, 2000, 2400]):
        flags = ("--seed", seed, "--step", step, "--steps", 100)
        finetune(parent.path, tmp_path / f"child-{seed}", *flags)
    assert glamor_here("plot", tmp_path) == 0
    rows = csv.DictReader((tmp_path / "curves.csv").open(encoding="utf-8-sig"))
    groups = {row["run"]: row["group"] for row in rows if row["kind"] == "run"}
    assert groups["child-0"] == groups["child-1"] != groups["child-2"]


def test_a_run_from_a_dataset_goes_on_online(tmp_path):
    dataset = saved(tmp_path / "dataset.npz", played(open_grid(), 30, steps=10))
    flags = ("--loop.min-step-learn", 100, "--steps", 300, *SCORES_ONLY)
    offline = train_here("gym", tmp_path / "offline", "--data", dataset, *flags)
    world = (
        "--env.id",
        "tests.made_datasets:open_grid",
        "--env.horizon",
        10,
        "--goals.kind",
        "listed",
    )
    online = finetune(offline.path, tmp_path / "online", *world)
    assert "train/epsilon" in online.rows()[-1]
    assert final_weights(online.path) != final_weights(offline.path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--env.id maze", "frame_shape was (28, 28, 3) and is now (52, 52, 3)"),
        ("--env.stack 2", "stack was 1 and is now 2"),
        ("--model.features 8", "model.features comes from the parent"),
        ("--algo gcsl", "algo comes from the parent"),
        ("--step 7", "has no snapshot at step 7"),
        ("--env.controls up,down", "env.controls"),
    ],
)
def test_what_cannot_carry_over_is_refused(parent, tmp_path, capsys, flags, message):
    assert glamor_here("finetune", parent.path, "--run-dir", tmp_path / "new", *flags.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "new").exists()


def test_other_actions_and_the_parents_own_folder_are_refused(tmp_path, capsys):
    flags = "--env.id Pendulum-v1 --env.horizon 4 --goals.train 2 --goals.test 2 --steps 1"
    flags += " --env.bins 3"
    run = train_here("gym", tmp_path / "run", *flags.split(), *SCORES_ONLY).path
    halved = "--env.wrappers gymnasium.wrappers:RescaleAction --env.wrapper-kwargs.RescaleAction"
    for flags, message in {
        "--env.bins 5": "n_actions was 3 and is now 5",
        f"{halved} {{min_action=-1,max_action=1}}": "actions were [-2.] to [2.] and are now [-1.]",
        f"--run-dir {run}": "stays as it is",
    }.items():
        assert glamor_here("finetune", run, *flags.split()) == 2
        assert message in capsys.readouterr().err
