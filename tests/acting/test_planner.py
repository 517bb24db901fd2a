import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from glamor import GlamorModel, ModelConfig, PlannerConfig, SamplingPlanner, Spaces
from glamor.acting.score import score_tokens
from glamor.data.situation import Situations
from glamor.experiments.presets import PRESETS
from glamor.models.heads import Memory
from tests.worlds import CPU


class TableHead:
    """Looks up log-probabilities [episode, prefix, token]; a prefix is a number in base A + 1."""

    def __init__(self, table):
        self.table = torch.tensor(table, dtype=torch.float32)

    def begin(self, episodes):
        return Memory(episodes, torch.zeros_like(episodes), episodes)

    def step(self, memory, previous):
        base = self.table.shape[2]
        prefix = (memory.cell * base + (previous + 1) % base) % self.table.shape[1]
        return self.table[memory.hidden, prefix], memory._replace(cell=prefix)


class TableModel:
    def __init__(self, inverse, prior):
        self.inverse, self.prior = TableHead(inverse), TableHead(prior)
        self.spaces = SimpleNamespace(n_actions=np.shape(inverse)[2] - 1)

    def __call__(self, states, goals):
        return states, states

    def set_training(self, training):
        pass


def plans(model, config, steps_left, states=None, seeds=None):
    states = np.arange(len(steps_left)) if states is None else states
    rngs = [np.random.default_rng(seed) for seed in seeds or range(len(steps_left))]
    goals = states if states.ndim == 1 else -states[:, 0]
    found = SamplingPlanner(model, config, CPU).plan(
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


@pytest.mark.parametrize(("weight", "foresight"), [(0, 1), (1, 1), (1, 0.3)])
@pytest.mark.parametrize(("inverse_floor", "prior_floor"), [(0, 0), (0.1, 0.05), (0.6, 0.5)])
def test_the_planner_matches_brute_force_on_a_table_model(
    weight, foresight, inverse_floor, prior_floor
):
    rng = np.random.default_rng(0)
    inverse, prior = np.log(rng.dirichlet([2, 2, 2, 0.4], size=(2, 60, 4**3)))
    config = PlannerConfig(
        4000,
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


def one_decision(inverse, prior):
    """A model that takes one action with these chances and then ends."""
    ending = [*[1e-9] * len(inverse), 1]
    tables = [[[[*first, 1e-9], *[ending] * len(first)]] for first in (inverse, prior)]
    return TableModel(*np.log(tables))


DEFAULTS = [PlannerConfig()] + [
    each for c in PRESETS.values() for each in (c.collection.planner, c.evaluation.planner)
]


@pytest.mark.parametrize("config", set(DEFAULTS))
def test_every_default_scores_with_the_prior(config):
    assert plans(one_decision([0.151, 0.849], [0.1, 0.9]), config, [1]) == [[0]]


def test_an_action_that_both_models_find_impossible_is_planned_only_without_floors():
    model = one_decision([0.6, 0.4, 1e-4], [0.5, 0.5, 1e-8])
    assert plans(model, PlannerConfig(), [1]) == [[0]]
    assert plans(model, PlannerConfig(inverse_floor=0, prior_floor=0), [1]) == [[2]]


def test_some_token_is_always_allowed():
    inverse, prior = (10 * torch.randn(2, 5000, 5, generator=torch.manual_seed(0))).log_softmax(-1)
    _, allowed = score_tokens(inverse, prior, PlannerConfig(inverse_floor=1, prior_floor=1))
    assert allowed.any(-1).all()


def test_an_episodes_plan_does_not_depend_on_the_others_in_its_batch():
    model = GlamorModel(Spaces((2,), "float32", 4, horizon=9), ModelConfig())
    states = np.random.default_rng(0).normal(size=(6, 1, 2)).astype(np.float32)
    steps_left, config = [9, 2, 5, 9, 7, 1], PlannerConfig(samples=8, gamma=1)
    together = plans(model, config, steps_left, states)
    alone = [plans(model, config, [n], states[[i]], [i])[0] for i, n in enumerate(steps_left)]
    assert together == alone
    assert any(together)
