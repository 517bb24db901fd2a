"""The method does what it is for, on worlds where the answer is known."""

import numpy as np
import pytest
import torch

from glamor import PlannerConfig
from glamor.data.situation import Chunk
from glamor.envs.one_decision import OneDecision
from glamor.runner.loading import agent_of
from tests.worlds import CPU, ShortCut, sampler_for, small_loop


class AlwaysOne:
    def act(self, situations):
        return [Chunk(np.array([1])) for _ in situations.rngs]


def test_the_prior_turns_the_one_decision_from_the_common_action_to_the_better_one():
    start, goal = OneDecision().reset()[0], OneDecision().list_goals()[0].frame
    # ε of 0.2 around action 1 plays action 0 one time in ten.
    loop = small_loop(sampler_for(OneDecision, 1), goal, AlwaysOne(), epsilon=0.2)
    loop.run(12_000)
    model = loop.learner.model
    context = model(torch.tensor(start)[None, None], torch.tensor(goal)[None]).context
    chances = model.inverse(context, torch.zeros(1, 0, dtype=int)).exp()[0, 0]
    assert chances[0].item() == pytest.approx(0.151, abs=0.02)
    assert agent_of(model, PlannerConfig(prior_weight=0), CPU).plan(start, goal) == [1]
    assert agent_of(model, PlannerConfig(), CPU).plan(start, goal) == [0]


@pytest.mark.slow
def test_a_risky_short_cut_loses_to_a_safe_detour():
    start, home = ShortCut.frame(ShortCut.START), ShortCut.frame(ShortCut.HOME)
    loop = small_loop(sampler_for(ShortCut, 4), home)
    loop.run(12_000)
    # Were dying free, this discount would make the short cut win.
    agent = agent_of(loop.learner.model, PlannerConfig(gamma=0.7), CPU)
    assert [agent.plan(start, home, seed=seed)[0] for seed in range(5)] == [1] * 5
