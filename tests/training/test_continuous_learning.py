"""GLAMOR with continuous actions, on environments where the answer is known."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

import glamor
from glamor.runner.loading import agent_of
from glamor.runs.goal_files import read_goals
from tests.running import QUIET, SCORES_ONLY, assert_same_run, glamor_here, train_here
from tests.worlds import CPU, small_loop

START, WON, LOST = np.eye(3, dtype=np.float32)
POINT = f"""--env.id {__name__}:Point --env.horizon 6 --env.hold 1 --env.labels observation
    --goals.train 20 --goals.test 20 --loop.batch-size 64 --loop.min-step-learn 96
    --machine.threads 1 --evaluators.coverage.kind off""".split()


class Gamble(gymnasium.Env):
    """One step, which wins with the probability that `odds` gives for the action."""

    observation_space, action_space = Box(0, 1, (3,)), Box(-2, 2, (1,))

    def __init__(self, odds):
        self.odds = odds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return START, {}

    def step(self, action):
        return WON if self.np_random.random() < self.odds(action[0]) else LOST, 0, True, False, {}


class Point(gymnasium.Env):
    """A point that moves by its action."""

    observation_space, action_space = Box(-9, 9, (2,)), Box(-0.5, 0.5, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.place, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.place = self.place + action
        return self.place, 0, False, False, {}


def trained(odds, draw):
    class Behaviour:
        def act(self, situations):
            return [glamor.Chunk(np.array([[draw(rng)]])) for rng in situations.rngs]

    spaces = glamor.Spaces.of(Gamble(odds), 1).with_continuous_actions()
    sampler = glamor.TrajectorySampler(lambda: Gamble(odds), spaces, trusted=True)
    loop = small_loop(sampler, WON, Behaviour(), epsilon=0, noise=0)
    loop.run(8000)
    return loop.learner.model


def first_actions(model, **planner):
    agent = agent_of(model, glamor.PlannerConfig(**planner), CPU)
    return np.array([agent.plan(START, WON, seed=seed)[0][0] for seed in range(20)])


def test_the_prior_turns_the_one_decision_from_the_common_action_to_the_better_one():
    model = trained(
        lambda x: 0.8 if x < 0 else 0.5,
        lambda rng: rng.normal(-1 if rng.random() < 0.1 else 1, 0.3),
    )
    inverse, _ = model.mixtures(model(torch.tensor(START)[None, None], torch.tensor(WON)[None]))
    halves = torch.linspace(-1, 1, 2001)[None, :, None, None]
    densities = inverse.log_probs(halves)[0].exp().flatten()
    assert (densities[:1000].sum() / densities.sum()).item() == pytest.approx(0.151, abs=0.03)
    for search in ("sampling", "cem"):
        assert (first_actions(model, search=search, prior_weight=0) > 0).all()
        assert (first_actions(model, search=search, samples=64) < 0).all()


def test_it_takes_either_side_where_the_mean_action_loses():
    model = trained(lambda x: 0.8 < abs(x) < 1.6, lambda rng: rng.uniform(-2, 2))
    for search, rounds in (("sampling", 1), ("cem", 1), ("cem", 3)):
        sizes = np.abs(first_actions(model, search=search, rounds=rounds))
        assert ((sizes > 0.8) & (sizes < 1.6)).all()


@pytest.mark.slow
def test_the_default_for_a_box_reaches_goals_between_the_bins_and_stops_there(tmp_path):
    flags = ["--steps", "6000", "--loop.replay-ratio", "12", "--collection.epsilon.start", "0.2"]
    row = train_here("gym", tmp_path, *POINT, *SCORES_ONLY, *flags).rows()[-1]
    assert row["eval/closed_test/total_achieved"] >= 0.95
    agent, place, goal = glamor.load(tmp_path), np.float32([0, 0]), np.float32([0.75, -0.25])
    steps = 0
    while (action := agent.act(place, goal)) is not None:
        place, steps = place + action, steps + 1
    assert np.abs(place - goal).max() < 0.15  # three bins can come no nearer than 0.25
    assert steps < 6


@pytest.mark.parametrize("flags", ["--memory 2 --exploration.goals novel", "--model.chunk 0"])
def test_a_resume_is_exact(tmp_path, flags):
    flags = [*POINT, *SCORES_ONLY, *flags.split(), "--loop.replay-ratio", 1]
    flags += [
        "--evaluators.labels.every",
        192,
        "--logging.every",
        192,
        "--logging.snapshot-every",
        192,
    ]
    train_here("continuous", tmp_path / "whole", *flags, "--steps", 384)
    for steps in (192, 384):
        train_here("continuous", tmp_path / "parts", *flags, "--steps", steps)
    assert_same_run(tmp_path / "parts", tmp_path / "whole")


@pytest.mark.parametrize(
    ("flags", "is_continuous"),
    [("", True), ("--env.bins 3", False), ("--outcome.learn true", False)],
)
def test_a_box_is_binned_only_on_request_and_all_kinds_share_their_goals(
    tmp_path, flags, is_continuous
):
    train_here("gym", tmp_path / "run", *POINT, *SCORES_ONLY, *flags.split(), "--steps", 1)
    assert glamor.load(tmp_path / "run").model.spaces.is_continuous == is_continuous
    assert glamor_here("goals", "gym", *POINT, "--env.bins", 3, "--out", tmp_path / "x.goals") == 0
    ours, binned = (
        [goal.labels for goal in read_goals(path, f"{__name__}:Point")]
        for path in (tmp_path / "run/goals/test.goals", tmp_path / "x.goals")
    )
    assert ours == binned


def test_an_open_loop_is_refused_where_a_plan_is_only_a_start(tmp_path, capsys):
    flags = [*POINT, "--collection.policy", "open", "--run-dir", tmp_path / "run", *QUIET]
    assert glamor_here("train", "continuous", *flags) == 2
    assert "model.chunk" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
