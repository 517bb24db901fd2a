"""End flags that miss resets are found, and ordinary jumps raise no alarm."""

import json

import gymnasium
import numpy as np
import pytest

from glamor.datasets.resets import hidden_resets, sketch
from glamor.envs.grid import GridWorld
from glamor.envs.grid_layouts import LAYOUTS
from tests.made_datasets import open_grid, played, saved
from tests.running import glamor_here

EPISODES, STEPS = 120, 12


def walk(seed, teleport=0.0, to_start=False, starts_anywhere=False):
    """The cells [EPISODES, STEPS + 1, 2] of a random walk on 7 by 7 cells."""
    rng = np.random.default_rng(seed)
    cells = [rng.integers(7, size=(EPISODES, 2)) if starts_anywhere else np.full((EPISODES, 2), 3)]
    for _ in range(STEPS):
        moves = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])[rng.integers(4, size=EPISODES)]
        target = cells[0] if to_start else rng.integers(7, size=(EPISODES, 2))
        is_moved = rng.random((EPISODES, 1)) < teleport
        cells.append(np.where(is_moved, target, (cells[-1] + moves).clip(0, 6)))
    return np.stack(cells, 1)


def one_hots(cells):
    return np.eye(49)[cells @ (7, 1)]


def noisy_pictures(cells):
    pictures = one_hots(cells).reshape(*cells.shape[:2], 7, 7).repeat(2, 2).repeat(2, 3) * 200
    return (pictures + np.random.default_rng(0).integers(20, size=pictures.shape)).astype(np.uint8)


def found(frames, ends=None):
    """What is found when episodes `frames` are flagged to start at the rows `ends`."""
    rows = sketch(np.concatenate(frames))
    ends = np.cumsum([*map(len, frames)])[:-1] if ends is None else ends
    return hidden_resets(np.split(rows, ends))


LOOKS = pytest.mark.parametrize("look", [np.asarray, one_hots, noisy_pictures])
TRUE_ENDS = np.arange(1, EPISODES) * (STEPS + 1)


@LOOKS
@pytest.mark.parametrize("starts_anywhere", [False, True])
def test_shifted_sparse_and_missing_flags_are_found(look, starts_anywhere):
    frames = look(walk(0, starts_anywhere=starts_anywhere))
    assert not found(frames)
    assert "119 places" in found(frames, TRUE_ENDS + 4)
    assert "at step 0 of episode" in found(frames, TRUE_ENDS - 1)
    assert "at step 12 of episode" in found(frames, TRUE_ENDS[1::2])
    assert "119 places" in found(frames, [])
    assert found(frames, np.arange(100, 1500, 100))


@LOOKS
@pytest.mark.parametrize("to_start", [False, True])
@pytest.mark.parametrize("teleport", [0.02, 0.1, 0.4])
def test_random_teleports_raise_no_alarm(look, to_start, teleport):
    for seed in range(2):
        assert not found(look(walk(seed, teleport, to_start, starts_anywhere=seed)))


def test_regular_jumps_that_are_no_resets_raise_no_alarm():
    cells, step = walk(0, starts_anywhere=True), np.arange(STEPS + 1)
    clock = np.broadcast_to(step[:, None] % 6, (EPISODES, STEPS + 1, 1))
    new_target = walk(1, teleport=1)[:, step // 5]
    for extra in (clock, new_target):
        assert not found(np.concatenate([cells, extra], 2))
    for blank in (0, STEPS):  # a loading screen, and "game over"
        frames = noisy_pictures(cells)
        frames[:, blank] = 0
        assert not found(frames)


def test_shifted_and_missing_flags_of_terminations_are_found():
    arrays = played(gymnasium.make("CartPole-v1"), 60, steps=100)
    ends = np.flatnonzero(arrays["terminals"])[:-1] + 1
    is_found = {shift: bool(found([arrays["observations"]], ends + shift)) for shift in (-2, 0, 1)}
    assert is_found == {-2: True, 0: False, 1: True}
    assert found([arrays["observations"]], ends[1::3])
    assert found([arrays["observations"]], [])


def test_a_windy_maze_raises_no_alarm():
    env = GridWorld(LAYOUTS["maze"], pixels=True, slip=0.3, wind=("left", 0.3))
    arrays = played(env, 40, steps=20)
    assert not found([arrays["observations"]], np.flatnonzero(arrays["terminals"])[:-1] + 1)


def test_such_a_dataset_is_described_with_a_remark_and_never_trained_on(tmp_path, capsys):
    arrays = played(open_grid(), 60, steps=10)
    del arrays["timeouts"]
    arrays["terminals"] = np.append(np.roll(arrays["terminals"], 3)[:-1], True)
    path = saved(tmp_path / "late.npz", arrays)
    assert glamor_here("data", path, "--json") == 0
    assert "end flags miss resets" in json.loads(capsys.readouterr().out)["remarks"][0]
    for command in (("train", "gym", "--data", path, "--run-dir"), ("data", path, "--export")):
        assert glamor_here(*command, tmp_path / "new-v0") == 2
        assert "end flags miss resets" in capsys.readouterr().err
        assert not (tmp_path / "new-v0").exists()
