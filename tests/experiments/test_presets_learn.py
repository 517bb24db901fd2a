"""Each preset, with its defaults, reaches its stated score."""

import pytest

from glamor import RunFolder
from tests.running import glamor_process

pytestmark = pytest.mark.slow


def last_row(path, *args):
    glamor_process("train", *args, "--run-dir", path)
    return RunFolder(path).rows()[-1]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_gridworld(tmp_path, seed):
    row = last_row(tmp_path, "gridworld", "--seed", seed)
    assert row["env_steps"] <= 10_000
    assert row["eval/closed_test/total_achieved"] >= 48 / 49


def test_maze(tmp_path):
    assert last_row(tmp_path, "maze")["eval/closed_test/total_achieved"] >= 0.9


def test_pong_is_far_above_random_after_a_third_of_its_budget(tmp_path):
    row = last_row(tmp_path, "atari", "--steps", 64_000, "--evaluators.labels.every", 64_000)
    assert row["eval/closed_test/episodes"] >= 100
    assert row["eval/closed_test/total_achieved_low"] > 2 * row["eval/random_test/total_achieved"]
