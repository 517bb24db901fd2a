import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from glamor import GlamorModel, ModelConfig, PlannerConfig, Spaces
from glamor.acting.planners import SEARCHES as PLANNERS
from glamor.acting.score import score_tokens
from glamor.config.presets import PRESETS
from glamor.data.situation import Situations
from tests.worlds import CPU


class TableDecoder:
    """Looks up [head, episode, prefix, token]; a prefix is a number in base A + 1."""

    def __init__(self, table, episodes):
        self.table, self.episodes, self.prefixes = table, episodes, torch.zeros_like(episodes)

    def step(self, previous):
        _, _, count, base = self.table.shape
        self.prefixes = (self.prefixes * base + (previous + 1) % base) % count
        return self.table[:, self.episodes, self.prefixes].transpose(1, 2)

    def reorder(self, rows):
        self.episodes, self.prefixes = self.episodes[rows], self.prefixes[rows]


class TableModel(GlamorModel):
    def __init__(self, inverse, prior):
        torch.nn.Module.__init__(self)
        self.table = torch.tensor(np.array([inverse, prior]), dtype=torch.float32)
        self.spaces = SimpleNamespace(n_actions=np.shape(inverse)[2] - 1)

    def forward(self, states, goals, steps_left):
        return states, states

    def decoder(self, features):
        return TableDecoder(self.table, features[0])


def plans(model, config, steps_left, states=None, seeds=None):
    states = np.arange(len(steps_left)) if states is None else states
    rngs = [np.random.default_rng(seed) for seed in seeds or range(len(steps_left))]
    goals = states if states.ndim == 1 else -states[:, 0]
    found = PLANNERS[config.search](model, config, CPU).plan(
        Situations(states, goals, np.array(steps_left), rngs)
    )
    return [plan.tolist() for plan in found]


def brute_force(inverse, prior, config, steps_left):
    end, ranked = inverse.shape[1] - 1, []
    for length in range(steps_left + 1):
        for plan in itertools.product(range(end), repeat=length):
            prefix, score, allowed = 0, 0, []
            for place, token in enumerate([*plan, end]):
                p, q = np.exp(inverse[prefix]), np.exp(prior[prefix])
                supported = [a for a in range(end) if q[a] >= config.prior_floor * q[:end].max()]
                floor = config.inverse_floor * p[[*supported, end]].max()
                allowed.append(token in [*supported, end] and p[token] >= floor)
                ratio = inverse[prefix, token] - config.prior_weight * prior[prefix, token]
                score += config.foresight**place * (ratio + (token != end) * math.log(config.gamma))
                prefix = prefix * (end + 1) + token + 1
            if all(allowed[:-1]) and (allowed[-1] or length == steps_left):
                ranked.append((allowed[-1], score, list(plan)))
    return max(ranked)[2]


SEARCHES = ["sampling", "cem", "beam"]


@pytest.mark.parametrize(("search", "samples"), [("sampling", 4000), ("cem", 4000), ("beam", 27)])
@pytest.mark.parametrize(("weight", "foresight"), [(0, 1), (1, 1), (1, 0.3)])
@pytest.mark.parametrize(("inverse_floor", "prior_floor"), [(0, 0), (0.1, 0.05), (0.6, 0.5)])
def test_each_planner_matches_brute_force_on_a_table_model(
    search, samples, weight, foresight, inverse_floor, prior_floor
):
    rng = np.random.default_rng(0)
    inverse, prior = np.log(rng.dirichlet([2, 2, 2, 0.4], size=(2, 60, 4**3)))
    config = PlannerConfig(
        samples,
        search=search,
        gamma=0.9,
        prior_weight=weight,
        inverse_floor=inverse_floor,
        prior_floor=prior_floor,
        foresight=foresight,
    )
    steps_left = [3, 3, 3, 2, 1, 0] * 10
    expected = [brute_force(inverse[i], prior[i], config, n) for i, n in enumerate(steps_left)]
    assert len({len(plan) for plan in expected}) >= 3
    assert plans(TableModel(inverse, prior), config, steps_left) == expected


def hidden_path(episodes, steps, n_actions=3):
    """Each step has one slightly better action, whatever came before, and END comes last."""
    base = n_actions + 1
    best = np.random.default_rng(0).integers(n_actions, size=(episodes, steps))
    inverse = np.full((episodes, base**steps, base), -1.0)
    for step in range(steps):
        prefixes = slice(base**step // base, base**step)
        inverse[:, prefixes, -1] = -50
        inverse[np.arange(episodes), prefixes, best[:, step]] = -0.5
    return TableModel(inverse, np.full_like(inverse, -1)), best.tolist()


def test_cross_entropy_rounds_find_more_than_as_many_plain_samples():
    model, best = hidden_path(40, steps=7)
    found = {
        config.search: np.equal(plans(model, config, [7] * 40), best).all(1).sum()
        for config in (PlannerConfig(128), PlannerConfig(32, search="cem", rounds=4))
    }
    assert found["cem"] > 1.3 * found["sampling"]


def test_a_beam_of_one_is_greedy():
    model, best = hidden_path(5, steps=6)
    assert plans(model, PlannerConfig(1, search="beam"), [6] * 5) == best


@pytest.mark.parametrize("search", SEARCHES)
def test_a_limited_depth_gives_the_start_of_the_plan_and_still_stops_in_time(search):
    model, best = hidden_path(4, steps=6)
    config = PlannerConfig(200, search=search, depth=2)
    assert plans(model, config, [6, 6, 1, 0]) == [best[0][:2], best[1][:2], best[2][:1], []]


def one_decision(inverse, prior):
    """A model that takes one action with these chances and then ends."""
    ending = [*[1e-9] * len(inverse), 1]
    tables = [[[[*first, 1e-9], *[ending] * len(first)]] for first in (inverse, prior)]
    return TableModel(*np.log(tables))


@pytest.mark.parametrize(
    "config", {PlannerConfig(), *(each.evaluation.planner for each in PRESETS.values())}
)
def test_every_evaluation_planner_scores_with_the_prior(config):
    assert plans(one_decision([0.151, 0.849], [0.1, 0.9]), config, [1]) == [[0]]


def test_collection_uses_the_whole_prior_except_in_the_maze_which_uses_half():
    weights = {name: each.collection.planner.prior_weight for name, each in PRESETS.items()}
    assert weights == dict.fromkeys(PRESETS, 1) | {"maze": 0.5}
    model = one_decision([0.151, 0.849], [0.1, 0.9])
    chosen = {name: plans(model, each.collection.planner, [1]) for name, each in PRESETS.items()}
    assert chosen == {name: [[0]] for name in PRESETS} | {"maze": [[1]]}


def test_an_action_that_both_models_find_impossible_is_planned_only_without_floors():
    model = one_decision([0.6, 0.4, 1e-4], [0.5, 0.5, 1e-8])
    assert plans(model, PlannerConfig(), [1]) == [[0]]
    assert plans(model, PlannerConfig(inverse_floor=0, prior_floor=0), [1]) == [[2]]


def test_some_token_is_always_allowed():
    inverse, prior = (10 * torch.randn(2, 5, 5000, generator=torch.manual_seed(0))).log_softmax(1)
    _, excluded = score_tokens(inverse, prior, PlannerConfig(inverse_floor=1, prior_floor=1))
    assert not excluded.all(0).any()


@pytest.mark.parametrize("search", SEARCHES)
def test_an_episodes_plan_does_not_depend_on_the_others_in_its_batch(search):
    model = GlamorModel(Spaces((2,), "float32", 4, horizon=9), ModelConfig())
    states = np.random.default_rng(0).normal(size=(6, 1, 2)).astype(np.float32)
    steps_left, config = [9, 2, 5, 9, 7, 1], PlannerConfig(samples=8, gamma=1, search=search)
    together = plans(model, config, steps_left, states)
    alone = [plans(model, config, [n], states[[i]], [i])[0] for i, n in enumerate(steps_left)]
    assert together == alone
    assert any(together)
