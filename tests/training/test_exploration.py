"""Goals from the buffer."""

import numpy as np
import pytest
from PIL import Image

import glamor
from glamor.evals.coverage import count_places
from glamor.training.exploration import NoveltyLearner, StoredGoals
from tests.running import SCORES_ONLY, assert_same_run, final_weights, glamor_here, train_here
from tests.worlds import CPU

NOVEL = ("--exploration.goals", "novel", *SCORES_ONLY)


def test_the_rarer_a_frame_the_more_novel_and_the_likelier_a_goal():
    spaces, rng = glamor.Spaces((200,), "float32", 2, horizon=50), np.random.default_rng(0)
    odds = np.repeat([10, 1, 0], [170, 20, 10]) / 1720
    buffer, idle = glamor.FrameBuffer(spaces, glamor.BufferConfig()), np.zeros(50, int)
    walks = np.eye(200, dtype=np.float32)[rng.choice(200, (200, 51), p=odds)]
    buffer.append([glamor.Trajectory(frames, idle, idle, {}) for frames in walks])
    model, progress = glamor.GlamorModel(spaces, glamor.ModelConfig()), glamor.Progress()
    model.normaliser.fit(CPU.tensor(walks.reshape(-1, 200)))
    model.normaliser.scale.fill_(200**0.5)  # as in a picture, where all pixels share one
    model.normaliser.limit.fill_(200**0.5)
    learner = NoveltyLearner(model, CPU)
    for progress.updates in range(1, 300):
        learner.update(buffer.sample(64, rng), progress)
    common, rare, unseen = np.split(learner.novelty(np.eye(200, dtype=np.float32)), [170, 190])
    assert 2 * common.mean() < rare.mean() < unseen.mean()

    def rare_share(novelty):
        source = StoredGoals(buffer, glamor.ExplorationConfig("novel", 0.5, 400), novelty)
        goals = source.propose(progress, 200)
        assert len(goals) == 100
        return np.mean([goal.frame.argmax() >= 170 for goal in goals])

    assert rare_share(None) < 0.1 < 0.9 < rare_share(learner.novelty)


def test_places_are_counted_as_a_set_of_cells_would():
    rng = np.random.default_rng(0)
    x, angle, cell = rng.normal(size=500), rng.uniform(-9, 9, 500), rng.integers(3, size=500)
    x[::7] = np.nan
    tolerances = {"x": 0.5, "angle": glamor.Circular(1, 4), "cell": glamor.EXACT}
    cells = {(a // 0.5, b % 4 // 1, c) for a, b, c in zip(x, angle, cell, strict=True) if a == a}
    assert count_places({"x": x, "angle": angle, "cell": cell}, tolerances) == len(cells)


@pytest.mark.slow
def test_a_run_with_novel_goals_resumes_exactly_and_shows_them(tmp_path):
    whole = train_here("debug", tmp_path / "whole", *NOVEL, "--steps", 800)
    train_here("debug", tmp_path / "parts", *NOVEL, "--steps", 400)
    assert glamor_here("resume", tmp_path / "parts", "--steps", 800) == 0
    assert_same_run(tmp_path / "parts", whole.path)
    plain = train_here("debug", tmp_path / "plain", *NOVEL[2:], "--steps", 800)
    assert final_weights(plain.path) != final_weights(whole.path)
    sheet = Image.open(whole.path / whole.rows()[-1]["novelty/least_to_most"]["picture"])
    assert min(sheet.size) > 400


@pytest.mark.slow
def test_novel_goals_lead_down_a_corridor_where_random_goals_do_not(tmp_path):
    cells = tmp_path / "cells.goals"
    world = ("--env.id", "corridor", "--env.horizon", 80)
    assert glamor_here("goals", "maze", *world, "--out", cells, "--sheet", tmp_path / "s.png") == 0
    flags = (*world, "--goals.kind", "terminal", "--goals.files.test", cells, "--steps", 60_000)
    off, novel = (
        train_here("maze", tmp_path / kind, *flags, *NOVEL[2:], "--exploration.goals", kind).rows()
        for kind in ("off", "novel")
    )
    key = "eval/closed_test/total_achieved"
    assert novel[-1][key] > 1.5 * off[-1][key]
    assert novel[-1]["coverage/places"] > 1.5 * off[-1]["coverage/places"]
