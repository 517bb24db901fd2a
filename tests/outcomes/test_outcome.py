"""The outcome model: its predictions against exact ones, planning with it, and its analyses."""

import itertools
import json
import sys

import numpy as np
import pytest
import torch

import glamor
from glamor.envs.grid import GridWorld
from glamor.envs.grid_layouts import LAYOUTS
from glamor.errors import BadInput
from glamor.evals.outcome_eval import calibration
from glamor.outcomes.off_policy import METHODS
from glamor.outcomes.target_policy import TargetPolicy
from glamor.runner.loading import agent_of
from tests.made_datasets import played, saved
from tests.outcome_worlds import CELLS, SLIP, SLIPPERY, START, Table, transitions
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
BEAM = ("--evaluation.planner.search", "beam", "--evaluation.planner.samples", 1)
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("search", ["beam", "sampling", "cem"])
def test_every_search_finds_the_plan_that_is_predicted_best(slippery, search):
    loaded = glamor.load(slippery.path, device="cpu")
    config = glamor.PlannerConfig(2000, 9, search=search, rank="success", inverse_floor=0)
    agent = agent_of(loaded.model, config, CPU, loaded.predictor)
    plans = [plan for n in range(4) for plan in itertools.product(range(4), repeat=n)]
    for goal in [(1, 1), (2, 1), (2, 2), (0, 0), (3, 0)]:
        best = max(plans, key=lambda plan: agent.chance((1, 1), goal, plan) - 0.002 * len(plan))
        assert agent.plan((1, 1), goal) == list(best)


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_string_game(tmp_path):
    script = (sys.executable, ROOT / "experiments" / "string_game.py")
    done = glamor_process("--json", "--run-dir", tmp_path, "--wandb.mode", "off", command=script)
    result = json.loads(done.stdout)
    assert result["q"] == pytest.approx([10, 5], abs=1)
    assert result["plan"] == "ABBABB"


@pytest.mark.slow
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


@pytest.mark.slow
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
    assert np.isnan(agent.predictor.success_probabilities(start, [np.zeros(4, int)]))


def test_calibration_error_is_the_mean_gap_of_the_bins():
    results = calibration(np.array([0.1, 0.12, 1, 0.9]), np.array([1, 0, 1, 0]))
    assert results["outcome/calibration_error"] == pytest.approx((0.39 + 0.45) / 2)


def exact_success(agent, epsilon):
    """The closed loop's mean over all goals, by dynamic programming."""
    cells = np.float32(CELLS)

    def act(step, states, goals):
        left = np.full(len(states), 3 - step)
        plans = agent.planner.plan(glamor.Situations(cells[states, None], cells[goals], left, []))
        noisy = np.eye(4) * (1 - epsilon) + epsilon / 4
        return np.array([noisy[plan[0]] if len(plan) else np.zeros(4) for plan in plans])

    return Table(MOVES).success(TargetPolicy(act, np.eye(25, dtype=bool), 3))


@pytest.mark.slow
def test_eval_estimates_from_a_dataset_or_says_why_not(slippery, tmp_path, capsys):
    def estimated(dataset, *flags):
        capsys.readouterr()
        assert glamor_here("eval", slippery.path, "--data", dataset, "--json", *flags) == 0
        return json.loads(capsys.readouterr().out)

    agent = glamor.load(slippery.path, device="cpu")
    arrays = played(GridWorld(SLIPPERY, slip=SLIP), 5000, steps=3)
    result = estimated(saved(tmp_path / "whole.npz", arrays), "--epsilon", 0.1)
    assert result["withheld"] == {}
    truth = exact_success(agent, 0.1)
    for name in METHODS:
        value, low, high = result[name].values()
        assert abs(value - truth) < 0.75 * (high - low) < 0.15  # three standard errors

    del arrays["probabilities"]
    result = estimated(saved(tmp_path / "bare.npz", arrays))
    assert result["withheld"].keys() == set(METHODS) - {"direct"}
    assert "lacks the behaviour policy's action probabilities" in result["withheld"]["weighted"]
    assert result["direct"]["value"] == pytest.approx(exact_success(agent, 0), abs=0.015)
    assert result["weighted"] is None

    assert glamor_here("eval", slippery.path, "--data", tmp_path / "bare.npz") == 0
    printed = capsys.readouterr().out
    assert "{value:.2f}  (95% interval {low:.2f} to".format(**result["direct"]) in printed
    assert printed.count("withheld: ") == 3


def test_a_run_without_an_outcome_model_is_estimated_from_its_pictures(debug_run, tmp_path, capsys):
    dataset = saved(tmp_path / "a.npz", played(GridWorld(LAYOUTS["open"], pixels=True), 300, 10))
    assert glamor_here("eval", debug_run[0], "--data", dataset, "--json", *BEAM) == 0
    assert glamor_here("eval", debug_run[0], "--no-search", "--json", *BEAM) == 0
    result, scores = map(json.loads, capsys.readouterr().out.splitlines())
    truth = scores["total_achieved"]  # exact, as nothing here is random
    assert result["direct"]["low"] <= truth <= result["direct"]["high"]
    assert result["direct"]["value"] == pytest.approx(truth, abs=0.02)
    assert "effective sample size" in result["withheld"]["weighted"]
