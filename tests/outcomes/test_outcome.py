"""The outcome model: its predictions against exact ones, planning with it, and its analyses."""

import itertools
import json
import sys

import numpy as np
import pytest
import torch

import glamor
from glamor.acting.agent import Agent
from glamor.errors import BadInput
from glamor.evals.outcome_eval import calibration
from glamor.outcomes import estimates
from glamor.outcomes.off_policy import SoftenedAgent, logged_steps
from tests.made_datasets import played, saved
from tests.outcome_worlds import CELLS, SLIP, SLIPPERY, START, transitions
from tests.running import (
    ROOT,
    assert_same_run,
    final_weights,
    glamor_here,
    glamor_process,
    train_here,
)
from tests.worlds import CPU

ON = ("--outcome.learn", "true", "--evaluators.video.kind", "off")
RANDOM_PLAY = ("--collection.epsilon.end", 1)
RARELY = ("--evaluators.labels.every", 10**6, "--logging.snapshot-every", 10**6)
RARELY += ("--evaluators.review.every", 10**6, "--evaluators.coverage.kind", "off")
GRID = ("--env.id", "slippery", "--env.layout", SLIPPERY, "--env.slip", SLIP, "--env.horizon", 3)
MOVES = transitions()


def exact_chances(plan):
    return np.linalg.multi_dot([np.eye(25)[START], np.eye(25), *MOVES[list(plan)], np.eye(25)])


@pytest.fixture(scope="module")
def slippery(tmp_path_factory):
    flags = (
        *ON,
        *GRID,
        *RANDOM_PLAY,
        *RARELY,
        "--steps",
        9000,
        "--evaluation.episodes-per-goal",
        20,
    )
    return train_here("gridworld", tmp_path_factory.mktemp("slippery"), *flags)


def test_predicted_chances_are_near_the_exact_ones(slippery):
    agent, errors, exact = glamor.load(slippery.path, device="cpu"), [], []
    for cell, length in itertools.product(CELLS, (1, 2, 3)):
        fits = abs(cell[0] - 1) + abs(cell[1] - 1) + length <= 3  # within an episode
        for plan in itertools.product(range(4), repeat=length) if fits else ():
            there = np.eye(25)[CELLS.index(cell)] @ np.linalg.multi_dot(
                [np.eye(25), *MOVES[[*plan]]]
            )
            for goal in np.flatnonzero((there >= 0.1) & (there <= 0.9)):
                exact.append(there[goal])
                errors.append(abs(agent.chance(cell, CELLS[goal], plan) - there[goal]))
    exact, errors = np.array(exact), np.array(errors)
    assert exact.min() < 0.11 < 0.84 < exact.max()
    assert max(errors.mean(), errors[exact > 0.5].mean()) <= 0.1
    assert slippery.rows()[-1]["outcome/calibration_error"] < 0.1


@pytest.mark.parametrize("search", ["beam", "sampling", "cem"])
def test_every_search_finds_the_plan_that_is_predicted_best(slippery, search):
    loaded = glamor.load(slippery.path, device="cpu")
    config = glamor.PlannerConfig(2000, 9, search=search, rank="success", inverse_floor=0)
    agent = Agent(loaded.model, config, CPU, loaded.predictor)
    plans = [plan for n in range(4) for plan in itertools.product(range(4), repeat=n)]
    for goal in [(1, 1), (2, 1), (2, 2), (0, 0), (3, 0)]:
        best = max(plans, key=lambda plan: agent.chance((1, 1), goal, plan) - 0.002 * len(plan))
        assert agent.plan((1, 1), goal) == list(best)


def test_reach_shows_the_chance_and_what_plans_with_it_is_marked(slippery, tmp_path, capsys):
    assert (
        glamor_here("goals", slippery.path, "--export", tmp_path, "--sheet", tmp_path / "s.png")
        == 0
    )
    goal = CELLS.index((2, 1))
    for number, rank in enumerate(["ratio", "success"]):
        flags = ("--json", "--evaluation.planner.rank", rank)
        capsys.readouterr()
        files = ("--goal", tmp_path / f"{goal:03}.png", "--video", tmp_path / f"{number}.mp4")
        assert glamor_here("reach", slippery.path, *files, *flags) == 0
        assert glamor_here("eval", slippery.path, *flags, "--no-search") == 0
        reached, scored = map(json.loads, capsys.readouterr().out.splitlines())
        exact = exact_chances(reached["actions"])[goal]
        assert reached["predicted_chance"] == pytest.approx(exact, abs=0.12)
        assert reached["privileged"] == bool(scored.get("privileged")) == (rank == "success")
        assert "eval/random_test/privileged" not in scored


def test_it_changes_no_weight_of_the_agent_and_resumes_exactly(tmp_path, debug_run, capsys):
    flags = (*ON, "--outcome.units", 16, "--evaluators.review.kind", "off")
    whole = train_here("debug", tmp_path / "whole", *flags)
    train_here("debug", tmp_path / "parts", *flags, "--steps", 400)
    assert glamor_here("resume", tmp_path / "parts", "--steps", 600) == 0
    assert_same_run(tmp_path / "parts", whole.path)
    weights, plain = final_weights(whole.path), final_weights(debug_run[0])
    assert {name: weights[name] for name in plain} == plain != weights
    assert glamor_here("eval", debug_run[0], "--evaluation.planner.rank", "success") == 2
    assert "needs a run with --outcome.learn" in capsys.readouterr().err


def test_the_mixture_weighs_the_one_decision_as_it_is(tmp_path):
    flags = ("--env.kind", "one-decision", "--collection.episodes-per-round", 200, "--steps", 6000)
    train_here("gridworld", tmp_path, *ON, *RANDOM_PLAY, *RARELY, *flags, "--outcome.units", 32)
    predictor = (agent := glamor.load(tmp_path, device="cpu")).predictor
    # No state ever shows this goal, as it ends the episode.
    chances = [agent.chance([1, 0, 0], [0, 1, 0], plan) for plan in ([], [0], [1])]
    assert chances == pytest.approx([0, 0.8, 0.5], abs=0.06)
    features = predictor.features(np.float32([[[1, 0, 0]]] * 2))
    mixture = predictor.outcome(predictor.outcome.along(features, torch.tensor([[0], [1]]))[:, 1])
    won = (mixture.log_weights.exp() * (mixture.means[..., 0] > 0.5)).sum(1)
    assert won.tolist() == pytest.approx([0.8, 0.5], abs=0.05)


def test_the_string_game(tmp_path):
    script = (sys.executable, ROOT / "experiments" / "string_game.py")
    done = glamor_process("--json", "--run-dir", tmp_path, "--wandb.mode", "off", command=script)
    result = json.loads(done.stdout)
    assert result["q"] == pytest.approx([10, 5], abs=1)
    assert result["plan"] == "ABBABB"


def test_noise_matters_least_and_a_walker_is_named_as_outside_its_control(tmp_path):
    world = "--env.kind gym --env.id tests.outcome_worlds:Distracted --env.horizon 6"
    flags = (*world.split(), "--goals.kind", "terminal", "--outcome.units", 32, "--steps", 8000)
    run = train_here("gridworld", tmp_path, *ON, *RARELY, *flags, "--model.relative", "false")
    row = run.rows()[-1]
    for side in ("state", "goal"):
        names = ("noise", "walker", "own")
        assert min(names, key=lambda name: row[f"outcome/importance/{side} {name}"]) == "noise"
    assert row["outcome/sensitivity/walker"] < row["outcome/sensitivity/own"] / 5
    records = (run.path / row["eval/closed_test/review"]["review"]).read_text().splitlines()
    causes = {
        ("walker" in x["missed"], x["cause"] == "uncontrolled") for x in map(json.loads, records)
    }
    assert causes == {(True, True), (False, False)}


@pytest.mark.slow
def test_cartpole_is_balanced_on_reward_predicted_from_random_play(tmp_path):
    config = ROOT / "docs" / "examples" / "cartpole.toml"
    row = train_here("gym", tmp_path, "--config", config).rows()[-1]
    assert (row["eval/closed_test/episodes"], row["train/epsilon"]) == (20, 1)
    assert row["eval/closed_test/episode_reward"] >= 100
    sensitivities = {key: x for key, x in row.items() if key.startswith("outcome/sensitivity/")}
    assert max(sensitivities, key=sensitivities.get) == "outcome/sensitivity/pole_spin"


def test_chances_follow_other_tolerances_and_stop_where_the_model_does(slippery):
    agent = glamor.load(slippery.path, device="cpu")
    assert agent.predictor.with_tolerances({"z": 1}) is None
    assert agent.chance((1, 1), (4, 1), [3]) < 0.05
    agent.predictor.with_tolerances({"y": 0.5})
    assert agent.chance((1, 1), (4, 1), [3]) == pytest.approx(1 - SLIP, abs=0.07)
    for plan in ([0] * 4, 3, ["up"], [7]):
        with pytest.raises(BadInput):
            agent.chance((1, 1), (4, 1), plan)
    start = glamor.Situations(np.float32([[[1, 1]]]), np.float32([[1, 1]]), np.array([3]), [])
    assert np.isnan(agent.predictor.chances(start, [np.zeros(4, int)]))


def test_calibration_error_is_the_mean_gap_of_the_bins():
    results = calibration(np.array([0.1, 0.12, 1, 0.9]), np.array([1, 0, 1, 0]))
    assert results["outcome/calibration_error"] == pytest.approx((0.39 + 0.45) / 2)


def test_the_estimates_of_the_fixture():
    actions, rewards = np.array([0, 0, 1, 1, 1]), np.array([1, 0, 1, 1, 0])
    target, model = np.array([0.2, 0.8]), np.array([0.4, 0.7])
    columns = (target[actions] / 0.5, rewards, model[actions], np.full(5, target @ model))
    steps = estimates.Steps(*(each[:, None] for each in columns))
    methods = ("importance_sampling", "direct", "doubly_robust", "weighted")
    values = [getattr(estimates, name)(steps).value for name in methods]
    assert values == pytest.approx([0.72, 0.64, 0.624, 9 / 14], abs=1e-12)


def softened(run):
    agent = glamor.load(run.path, device="cpu")
    return SoftenedAgent(agent.planner, agent.model.spaces, 0.1, agent.predictor)


def tables(agent, goal):
    """The agent's chances and values [step, cell, action], and its exact chance of success."""
    frames, goals = np.float32(CELLS)[:, None], np.float32([goal] * 25)
    target = glamor.Goal(goals[0], dict(zip("xy", goal, strict=True)))
    situations = (glamor.Situations(frames, goals, np.full(25, left), []) for left in (3, 2, 1))
    chances, values = map(
        np.array, zip(*(agent.judge(x, [target] * 25) for x in situations), strict=True)
    )
    success = arrived = np.eye(25)[CELLS.index(goal)]
    for each in chances[::-1]:
        success = np.where(each.any(1), (each * (MOVES @ success).T).sum(1), arrived)
    return chances, values, success[START]


def random_log(rng, count):
    actions, cells = rng.integers(4, size=(count, 3)), [np.full(count, START)]
    for each in actions.T:
        cells.append((MOVES[each, cells[-1]].cumsum(1) < rng.random((count, 1))).sum(1))
    return np.array(cells).T, actions


def naive_steps(cells, actions, chances, values, goal):
    steps, going = np.zeros((4, len(cells), 4)), np.ones(len(cells), bool)
    steps[0] = 1
    for step, here in enumerate(cells.T):
        acts = going & chances[step, here].any(1) if step < 3 else np.zeros_like(going)
        steps[1:, going & ~acts, step] = here[going & ~acts] == CELLS.index(goal)
        if (going := acts).any():
            here, action = here[acts], actions[acts, step]
            steps[0, acts, step] = chances[step, here, action] * 4
            steps[2, acts, step] = values[step, here, action]
            steps[3, acts, step] = (chances * values).sum(2)[step, here]
    return estimates.Steps(*steps)


def test_the_weighted_intervals_cover_the_known_answer(slippery):
    agent, goal, rng = softened(slippery), (2, 2), np.random.default_rng(0)
    chances, values, truth = tables(agent, goal)
    cells, actions = random_log(rng, 300)
    places, zeros, target = (
        np.float32(CELLS),
        np.zeros(3),
        glamor.Goal(np.float32(goal), {"x": 2, "y": 2, "cell": 12}),
    )
    episodes = [
        (glamor.Trajectory(places[c], a, zeros, {"cell": c}, probabilities=zeros + 0.25), target)
        for c, a in zip(cells, actions, strict=True)
    ]
    ours = logged_steps(agent, episodes, {"cell": 0.5}, horizon=3)
    for name, each in vars(naive_steps(cells, actions, chances, values, goal)).items():
        np.testing.assert_allclose(vars(ours)[name], each, atol=1e-5)

    logs = [naive_steps(*random_log(rng, 5000), chances, values, goal) for _ in range(200)]
    assert not any(estimates.distrust(estimates.weights_of(each)) for each in logs)
    for method in (estimates.importance_sampling, estimates.weighted, estimates.doubly_robust):
        found = list(map(method, logs))
        assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.88
        assert np.mean([each.high - each.low for each in found]) < 0.4


def test_eval_estimates_from_a_log_or_says_why_not(slippery, tmp_path, capsys, debug_run):
    def estimated(run, log):
        assert glamor_here("eval", run, "--data", log, "--json") == 0
        return json.loads(capsys.readouterr().out)

    truth = np.mean([tables(softened(slippery), goal)[2] for goal in CELLS])
    arrays = played(glamor.envs.grid.GridWorld(SLIPPERY, slip=SLIP), 5000, steps=3)
    result = estimated(slippery.path, saved(tmp_path / "log.npz", arrays))
    assert result["withheld"] == {}
    for name in ("importance_sampling", "weighted", "doubly_robust"):
        value, low, high = result[name].values()
        assert abs(value - truth) < 0.75 * (high - low) < 0.15  # three standard errors

    del arrays["probabilities"]
    result = estimated(slippery.path, saved(tmp_path / "bare.npz", arrays))
    assert set(result["withheld"].values()) == {"the log lacks behaviour probabilities"}
    assert (result["weighted"], result["direct"]["value"] > 0) == (None, True)

    result = estimated(debug_run[0], debug_run[0])
    assert "effective sample size" in result["withheld"]["weighted"]
    assert "no outcome model" in result["withheld"]["direct"]


def test_weights_that_miss_most_of_the_agents_ways_are_distrusted():
    assert not estimates.distrust(np.repeat([0, 10], [900, 100]))
    assert "average 0.10" in estimates.distrust(np.repeat([0, 1], [900, 100]))
    assert "sample size is 0.0" in estimates.distrust(np.zeros(100))
