"""Failures with planted causes, through `glamor eval`."""

import json
import shutil

import numpy as np
import pytest

import glamor
from glamor.runs.episode_files import read_episodes
from glamor.runs.files import read_arrays
from tests.running import glamor_here, train_here

HERE = "tests.own_worlds"
POCKET = "..#.... ..#.... ###.... ...S... ....... ......."  # nothing leads to the top left corner
ROOM = ("--env.id", f"{HERE}:Room-v0", "--goals.labels", "x,y", "--goals.start", "independent")
ROOM += ("--goals.train", 32, "--goals.test", 64, "--loop.min-step-learn", 100, "--steps", 4000)
ROOM += ("--machine.threads", 1, "--machine.workers", 0, "--evaluators.video.kind", "off")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    flags = ("--env.layout", POCKET, "--evaluators.video.kind", "off", "--steps", 5000)
    # Whole plans around a wall need longer segments than the open grid does.
    flags += ("--buffer.lengths.geometric-share", 0.4, "--optimiser.learning-rate", 7e-3)
    return train_here("gridworld", tmp_path_factory.mktemp("pocket"), *flags).path


@pytest.fixture
def scores(capsys):
    def of(*args):
        capsys.readouterr()
        assert glamor_here("eval", *args, "--json") == 0
        return json.loads(capsys.readouterr().out)

    return of


def in_pocket(failure):
    return max(failure["goal_labels"].values()) < 2


def assert_mostly(cause, failures):
    assert len(failures) >= 10
    assert np.mean([each["cause"] == cause for each in failures]) >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "plant"),
    [
        ("search", "--evaluation.planner.search sampling --evaluation.planner.temperature 1e3"),
        ("passed", f"--policy {HERE}:Overshooting"),
        ("short", f"--policy {HERE}:Timid"),
    ],
)
def test_a_fault_planted_in_the_agent_is_told_from_goals_that_cannot_be_reached(
    run, scores, cause, plant
):
    failures = scores(run, *plant.split(), "--evaluation.planner.inverse-floor", 0.01)["failures"]
    assert [each["cause"] for each in failures if in_pocket(each)] == ["unseen"] * 4
    assert_mostly(cause, [each for each in failures if not in_pocket(each)])
    for each in failures:
        missed = [name for name in "xy" if each["goal_labels"][name] != each["final_labels"][name]]
        assert each["missed"] == missed != []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "plant"),
    [
        ("short", "--env.horizon 2"),
        ("ended", "--env.kwargs.ends-at 2"),
        ("ended", "--env.wrappers tests.own_worlds:Cutting"),
    ],
)
def test_a_fault_planted_in_the_world_is_named(tmp_path, scores, cause, plant):
    train_here("gym", tmp_path, *ROOM, *plant.split())
    assert_mostly(cause, scores(tmp_path)["failures"])


def test_training_retries_every_failure_while_a_larger_search_helps(tmp_path):
    flags = "--evaluation.planner.search sampling --evaluation.planner.temperature 1e3 --steps 3000"
    flags += " --evaluation.planner.inverse-floor 0.01 --evaluators.video.kind off"
    row = train_here("gridworld", tmp_path, *flags.split()).rows()[-1]
    missed = 1 - row["eval/closed_test/total_achieved"]
    assert row["eval/closed_test/cause_search"] >= 0.8 * missed > 0.3


@pytest.mark.slow
def test_an_agent_that_walks_into_a_wall_is_stuck_and_not_out_of_steps(run, scores):
    failures = scores(run, "--policy", f"{HERE}:Rightwards")["failures"]
    beyond = [each for each in failures if each["goal_labels"]["x"] == 6]
    assert len(beyond) == 5
    assert all("stuck: it came to its last place at step 3" in each["evidence"] for each in beyond)


@pytest.mark.slow
def test_the_evidence_counts_the_frames_of_the_buffer_at_that_step(run, scores):
    [newest] = sorted((run / "checkpoints").glob("*.state"))[-1:]
    names = read_arrays(newest)[1]["episode_files"]
    episodes = [each for name in names for each in read_episodes(newest.with_name(name))]
    early = glamor.Experience(glamor.RunFolder(run), 100_000).labels(2000)
    assert sorted(early["x"]) == sorted(x for each in episodes[:200] for x in each.labels["x"])
    assert len(glamor.Experience(glamor.RunFolder(run), 115).labels(5000)["x"]) == 110
    worst = scores(run, "--step", 2000)["failures"][0]
    assert worst["evidence"].startswith("None of the 2,200 training frames")


@pytest.mark.slow
def test_without_the_training_data_no_goal_is_called_unseen(run, scores, tmp_path):
    shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("*.episodes"))
    failures = scores(tmp_path / "run")["failures"]
    assert len(failures) >= 4
    assert "unseen" not in {each["cause"] for each in failures}


@pytest.mark.slow
def test_one_call_compares_snapshots_and_settings_as_single_calls_would(run, scores, capsys):
    drawn = ("--evaluation.planner.search", "sampling", "--no-search")
    varied = ("--step", "2000,5000", "--evaluation.planner.samples", "1,16", *drawn)
    results = scores(run, *varied)["results"]
    assert [(each["env_steps"], *each.pop("settings").values()) for each in results] == [
        (2000, 1),
        (2000, 16),
        (5000, 1),
        (5000, 16),
    ]
    assert results[2] == scores(run, "--evaluation.planner.samples", 1, *drawn) != results[3]
    assert glamor_here("eval", run, "--step", "all") == 0
    assert len(capsys.readouterr().out.splitlines()) == 1 + 4
