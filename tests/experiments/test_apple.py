"""AppleRetrieval and its lesson, against figures that were derived apart from the code."""

import json
import sys

import numpy as np
import pytest

from glamor import RunFolder
from glamor.envs.apple import LEFT, RIGHT, AppleRetrieval
from glamor.experiments.apple_retrieval import Lesson, TwoWeights
from tests.running import ROOT, glamor_process, train_here

SCRIPT = (sys.executable, ROOT / "experiments" / "apple_retrieval.py")


def lesson(path, *flags):
    done = glamor_process(
        *flags, "--json", "--wandb.mode", "off", "--run-dir", path, command=SCRIPT
    )
    return json.loads(done.stdout), {row["env_steps"]: row for row in RunFolder(path).rows()}


@pytest.mark.parametrize(
    ("preset", "between", "final", "phase2"),
    [
        ("forgetting", (2.6930, 1.3465), (-1.5353, 3.4606), 0.03),
        ("no-forgetting", (1.9283, 1.9283), (0, 3.8566), 1),
    ],
)
def test_the_weights_move_as_derived(tmp_path, preset, between, final, phase2):
    result, rows = lesson(tmp_path, "--preset", preset)
    assert (rows[500]["weight/w0"], rows[500]["weight/w1"]) == pytest.approx(between, abs=1e-3)
    assert result["weights"] == pytest.approx(final, abs=1e-3)
    assert (result["phase1"], result["phase2"]) == pytest.approx((1, phase2), abs=0.005)
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_pretraining_dips_and_still_arrives_sooner(tmp_path):
    _, pretrained = lesson(tmp_path / "a", "--preset", "interference")
    _, scratch = lesson(tmp_path / "b", "--preset", "scratch")
    dip = min(row["success/phase2"] for step, row in pretrained.items() if step > 500)
    assert 0.8 < dip < 0.97 < pretrained[2500]["success/phase2"]
    sooner, later = (
        min(step for step, row in rows.items() if row["success/full"] > 0.9)
        for rows in (pretrained, scratch)
    )
    assert (sooner - 500, later) == pytest.approx((1080, 1340), abs=80)


def test_flags_change_it_and_bad_ones_are_refused(tmp_path):
    result, _ = lesson(tmp_path, "--stages", "phase1:30", "--position", "true", "--distance", 3)
    assert len(result["weights"]) == 3
    for flags, message in {("--stages", "phase3:5"): "--stages", (): "other settings"}.items():
        done = glamor_process(*flags, "--run-dir", tmp_path, command=SCRIPT, code=2)
        assert message in done.stderr


@pytest.mark.parametrize("task", ["phase1", "phase2", "full"])
def test_the_exact_chance_is_the_share_of_played_episodes(task):
    learner, rng = TwoWeights(Lesson(distance=3, horizon=12)), np.random.default_rng(0)
    learner.weights, env, wins = np.array([0.2, 1.5]), learner.lesson.env(task), 0
    for _ in range(3000):
        observation, is_done = env.reset()[0], False
        for _ in range(12):
            action = LEFT if rng.random() < learner.left_probability(observation) else RIGHT
            observation, _, is_done, _, _ = env.step(action)
            if is_done:
                break
        wins += is_done
    assert learner.success(task) == pytest.approx(wins / 3000, abs=0.03)


def test_rewards_and_the_cue_turn_at_the_apple():
    env = AppleRetrieval("full", distance=1)
    assert env.reset()[0].tolist() == [1, -0.5]
    steps = [env.step(action) for action in (LEFT, RIGHT, RIGHT, RIGHT, LEFT, LEFT)]
    assert [each[1] for each in steps] == [-1, 1, 1, -1, 1, 1]
    assert [each[0][1] for each in steps] == [-0.5, -0.5, 0.5, 0.5, 0.5, 0.5]
    assert [each[2] for each in steps] == [False] * 5 + [True]


@pytest.mark.slow
def test_glamor_learns_it_when_it_sees_the_position(tmp_path):
    flags = "--env.kind apple --env.distance 4 --env.horizon 14 --evaluators.review.kind off"
    rows = train_here(
        "gridworld",
        tmp_path,
        *flags.split(),
    ).rows()
    assert rows[-1]["eval/closed_test/total_achieved"] >= 8 / 9
