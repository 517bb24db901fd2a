"""The presets learn with their defaults."""

import json

import pytest

from glamor import RunFolder
from tests.running import glamor_process
from tests.suites import needs_dm_control

pytestmark = pytest.mark.slow


def last_row(path, *args):
    glamor_process("train", *args, "--run-dir", path)
    return RunFolder(path).rows()[-1]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_gridworld(tmp_path, seed):
    row = last_row(tmp_path, "gridworld", "--seed", seed)
    assert row["env_steps"] <= 10_000
    lines = (tmp_path / row["eval/closed_test/records"]["records"]).read_text().splitlines()
    by_a_shortest_path = [
        each["achieved"]
        and len(each["actions"]) == sum(abs(x - 3) for x in each["goal_labels"].values())
        for each in map(json.loads, lines)
    ]
    assert sum(by_a_shortest_path) >= 48


def test_maze(tmp_path):
    assert last_row(tmp_path, "maze")["eval/closed_test/total_achieved"] >= 0.9


@pytest.mark.parametrize("game", ["pong", "seaquest"])
def test_atari_is_far_above_its_reference_policies_after_a_third_of_its_budget(tmp_path, game):
    row = last_row(tmp_path, "atari", "--env.id", game, "--steps", 64_000)
    reference = max(row[f"eval/{policy}_test/total_achieved"] for policy in ("random", "idle"))
    assert row["eval/closed_test/episodes"] >= 100
    assert row["eval/closed_test/total_achieved_low"] > 2 * reference
    assert row["eval/closed_test/total_achieved"] >= 0.55


@pytest.mark.parametrize(
    ("flags", "least"),
    [
        ("gym --env.id Pendulum-v1 --env.labels observation --steps 40000", 0.5),
        pytest.param(
            "control --env.id point_mass --steps 30000 --goals.train 50 --goals.test 64",
            0.5,
            marks=needs_dm_control,
        ),
    ],
    ids=["vectors", "pixels"],
)
def test_the_general_presets_learn_early_in_their_budget(tmp_path, flags, least):
    row = last_row(tmp_path, *flags.split())
    assert row["eval/closed_test/total_achieved"] >= least
    assert max(row[f"eval/{policy}_test/total_achieved"] for policy in ("random", "idle")) < 0.1
