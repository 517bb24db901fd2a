"""Off-policy estimates against exact answers, and the datasets for which they are withheld."""

from dataclasses import replace

import numpy as np
import pytest

from glamor.acting.policies import ClosedLoopPolicy, RandomPolicy
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Trajectory
from glamor.envs.cue import Cue
from glamor.envs.grid import GridWorld
from glamor.outcomes import estimates
from glamor.outcomes.estimates import Estimate
from glamor.outcomes.fitted_q import FittedQ
from glamor.outcomes.off_policy import METHODS, evaluate_policy, weighted_steps
from glamor.outcomes.target_policy import TargetPolicy, closed_loop
from glamor.outcomes.transitions import Transitions
from tests.outcome_worlds import CELLS, Table, transitions, walker

GRID = Table(transitions())
CLIFF = Table(transitions(slip=0.02), terminal=(2, 3, 12))  # cells beside the way to (4, 1)


def results(world, policy, episodes, seed=0):
    data, behaviour = world.sample(np.random.default_rng(seed), episodes, policy.horizon)
    return evaluate_policy(data, policy, behaviour).results


def played(make_env, spaces, policy, goals):
    episodes = [Episode(0, "test", number, goal) for number, goal in enumerate(goals)]
    with TrajectorySampler(make_env, spaces, can_film=False) as sampler:
        return list(sampler.sample(policy, episodes))


def direct(planner, spaces, episodes, env, goals):
    data, policy = closed_loop(planner, spaces, episodes, goals, env.tolerances, spaces.horizon)
    return evaluate_policy(data, policy, np.full(data.actions.shape, np.nan)).results["direct"]


def test_the_estimates_of_the_fixture():
    actions, rewards = np.array([0, 0, 1, 1, 1]), np.array([1, 0, 1, 1, 0])
    target, model = np.array([0.2, 0.8]), np.array([0.4, 0.7])
    columns = (target[actions] / 0.5, rewards, model[actions], np.full(5, target @ model))
    steps = estimates.Steps(*(each[:, None] for each in columns))
    methods = ("importance_sampling", "doubly_robust", "weighted")
    values = [getattr(estimates, name)(steps).value for name in methods]
    assert values == pytest.approx([0.72, 0.624, 9 / 14], abs=1e-12)


def test_the_fit_is_the_exact_value_under_the_datasets_frequencies():
    world, policy = replace(GRID, terminal=(12,)), walker([(0, 0), (2, 2), (3, 1), (2, 3)], 5)
    data, _ = world.sample(np.random.default_rng(0), 5000, 5)
    counts = np.zeros((4, 25, 25))
    steps = (data.actions, data.states[:, :-1], data.states[:, 1:])
    np.add.at(counts, tuple(each[data.is_played] for each in steps), 1)
    seen = replace(world, moves=counts / counts.sum(2, keepdims=True).clip(1))
    assert FittedQ(data, policy).estimate().value == pytest.approx(seen.success(policy), abs=1e-3)


def test_an_episodes_fitted_values_ignore_its_own_outcome():
    policy = walker([(2, 1)], 1)
    data, behaviour = GRID.sample(np.random.default_rng(0), 100, 1)
    number = np.flatnonzero((data.actions[:, 0] == 1) & (data.states[:, 1] == 7))[0]
    slipped = replace(data, states=data.states.copy())
    slipped.states[number, 1] = 1
    before, after = (
        weighted_steps(each, policy, behaviour, np.arange(100), FittedQ(each, policy))
        for each in (data, slipped)
    )
    assert before.state_values[number, 0] == after.state_values[number, 0]
    assert (before.state_values[:, 0] > after.state_values[:, 0]).any()


@pytest.mark.slow
def test_every_interval_covers_the_known_answer():
    policy = walker([(2, 2)], 3)
    found, truth = [results(GRID, policy, 5000, seed) for seed in range(200)], GRID.success(policy)
    widths = {}
    for name in METHODS:
        shown = [each[name] for each in found if isinstance(each[name], Estimate)]
        assert sum(each.low <= truth <= each.high for each in shown) >= 0.88 * len(found)
        widths[name] = np.mean([each.high - each.low for each in shown])
    assert widths["direct"] < widths["doubly_robust"] < widths["importance_sampling"] < 0.25
    assert widths["weighted"] < 0.25


@pytest.mark.parametrize(
    ("world", "policy", "widest"),
    [(GRID, walker(CELLS, 6), 0.1), (CLIFF, walker([(4, 1)], 4), 0.35)],
    ids=["replanning", "a failure that is rarely seen"],
)
def test_the_direct_interval_covers_long_plans(world, policy, widest):
    datasets = (world.sample(np.random.default_rng(n), 600, policy.horizon)[0] for n in range(40))
    found, truth = [FittedQ(each, policy).estimate() for each in datasets], world.success(policy)
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.9
    assert np.mean([each.high - each.low for each in found]) < widest


def test_no_estimate_leaves_its_interval_or_the_unit_range():
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        shape = (rng.integers(1, 200), rng.integers(1, 4))
        ratios = rng.exponential(rng.uniform(0.5, 2), shape) + 1e-9
        rewards = np.zeros(shape)
        rewards[:, -1] = rng.random(shape[0]) < rng.choice([0, 0.5, 1])
        steps = estimates.Steps(ratios, rewards, rng.random(shape), rng.random(shape))
        found += [getattr(estimates, name)(steps) for name in METHODS[1:]]
    for seed in range(40):
        moves = rng.dirichlet(np.full(4, rng.choice([0.05, 1])), (2, 4))
        choices = np.vstack([np.eye(2), [0.3, 0.7], [0, 0]])[rng.integers(4, size=(4, 3))]
        success = rng.random((4, 3)) < rng.choice([0, 0.5, 1])
        policy = TargetPolicy(lambda _, s, g, table=choices: table[s, g], success, 1 + seed % 4)
        outcomes = results(Table(moves, 0, (3,)), policy, rng.choice([1, 2, 10, 400]), seed)
        found += [each for each in outcomes.values() if isinstance(each, Estimate)]
    assert len(found) > 950
    assert all(0 <= x.low <= x.value <= x.high <= 1 and x.low < x.high for x in found)


def test_weights_that_do_not_average_one_are_refused():
    assert not estimates.weights_problem(np.repeat([0, 10], [900, 100]))
    assert "average 0.10" in estimates.weights_problem(np.repeat([0, 1], [900, 100]))
    assert "average 1.22" in estimates.weights_problem(np.full(100, 1.22))
    assert "average 0.80" in estimates.weights_problem(np.repeat([0, 1], [200, 800]))
    assert "sample size is 0.0" in estimates.weights_problem(np.zeros(100))


@pytest.mark.parametrize("others", [1, 39])
def test_actions_that_the_dataset_lacks_widen_the_interval_or_withhold_it(others):
    firm, policy = Table(transitions(slip=0)), walker([(0, 1)] + [(2, 1)] * others, 1)
    data, behaviour = firm.sample(np.random.default_rng(0), 2000, 1)
    kept = data.actions[:, 0] != 3  # never left
    data = replace(data, states=data.states[kept], actions=data.actions[kept])
    result = evaluate_policy(data, policy, behaviour[kept]).results["direct"]
    if others == 1:
        assert "in 50% of its episodes" in result
    else:
        assert (result.low, result.high) == pytest.approx((0.97, 1), abs=0.005)


def test_episodes_that_were_cut_off_serve_the_fit_but_get_no_weights():
    policy = walker([(2, 2)], 3)
    data, behaviour = GRID.sample(np.random.default_rng(0), 5000, 3)
    is_cut = (data.states[:, 1] == 7) & (np.arange(5000) % 2 == 0)  # half of those that began well
    data.states[is_cut, 3] = data.actions[is_cut, 2] = -1
    evaluation = evaluate_policy(data, policy, behaviour)
    assert evaluation.too_short == is_cut.sum()
    assert "cut off" in evaluation.results["weighted"]
    assert evaluation.results["direct"].value == pytest.approx(GRID.success(policy), abs=0.05)


class CueFollower:
    """Plays the cue, if it remembers one, and else action 0."""

    def plan(self, situations):
        if not situations.past:
            return [np.array([0]) for _ in situations.states]
        return [np.array([int(frames[:, 0].max() > 0)]) for frames in situations.past[0]]


def test_a_hidden_cue_withholds_the_fit_unless_the_agent_remembers_it():
    env = Cue(delay=2)
    spaces = Spaces.of(env, 3)
    episodes = played(lambda: Cue(delay=2), spaces, RandomPolicy(2), [None] * 400)
    assert "partially observed" in direct(CueFollower(), spaces, episodes, env, env.list_goals())
    result = direct(CueFollower(), replace(spaces, memory=2), episodes, env, env.list_goals())
    assert 0.9 < result.low < result.value == pytest.approx(1)


def test_a_slipperiness_that_differs_between_episodes_withholds_the_fit():
    rng, policy = np.random.default_rng(0), walker(CELLS, 8)

    def estimated(*slips):
        parts = [Table(transitions(slip)).sample(rng, 250, 8)[0] for slip in slips]
        states, actions = (
            np.vstack([x.states for x in parts]),
            np.vstack([x.actions for x in parts]),
        )
        data = replace(parts[0], states=states, actions=actions)
        return evaluate_policy(data, policy, np.full(actions.shape, np.nan)).results["direct"]

    assert "differs between episodes" in estimated(0.05, 0.35)
    assert isinstance(estimated(0.2, 0.2), Estimate)


def test_states_that_never_repeat_withhold_the_fit_but_not_the_weights():
    rng, spaces = np.random.default_rng(0), Spaces((1,), "float32", 4, 1)
    episodes = [
        Trajectory(rng.random((2, 1), np.float32), np.array([a]), np.zeros(1), {"x": np.zeros(2)})
        for a in rng.integers(4, size=400)
    ]
    data = Transitions.of(episodes, spaces, ["x"])
    policy = TargetPolicy(lambda _, s, g: np.eye(4)[0 * s], np.ones((data.n_states, 1), bool), 1)
    found = evaluate_policy(data, policy, np.full((400, 1), 0.25)).results
    assert "100% occur only once" in found["direct"] == found["doubly_robust"]
    assert found["weighted"].value == pytest.approx(1)


class Hesitant:
    """Steps towards its goal along x, but half of the time away from it."""

    def plan(self, situations):
        gaps = np.sign(situations.goals[:, 0] - situations.states[:, -1, 0])
        signs = [gap * rng.choice([1, -1]) for gap, rng in zip(gaps, situations.rngs, strict=True)]
        return [np.array([2 - sign] if sign else [], int) for sign in signs]


def test_a_random_planner_is_estimated_with_fresh_draws_at_each_step():
    env = GridWorld("S..")
    spaces, goals = Spaces.of(env, 4), env.list_goals()[2:]
    episodes = played(lambda: GridWorld("S.."), spaces, RandomPolicy(4), [None] * 200)
    truth = 8 / 16  # the ways to toss two heads running in four tosses
    real = played(lambda: GridWorld("S.."), spaces, ClosedLoopPolicy(Hesitant()), goals * 400)
    assert np.mean([each.labels["x"][-1] == 2 for each in real]) == pytest.approx(truth, abs=0.07)
    result = direct(Hesitant(), spaces, episodes, env, goals)
    assert 0.3 < result.low < truth < result.high < 0.7
