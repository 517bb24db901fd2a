"""Densities over continuous plans, their score and their planners, against plain loops."""

import math
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from scipy.special import expit
from scipy.stats import norm

import glamor
from glamor.acting.continuous import ContinuousPlanner
from glamor.acting.policies import NoisyPolicy
from glamor.acting.score import score_prefixes
from glamor.data.action_map import ActionMap
from glamor.models.mixture import Mixture
from tests.worlds import CPU

NO_THRESHOLDS = glamor.PlannerConfig(inverse_floor=0, prior_floor=0)
BOX = gymnasium.spaces.Box(np.float32([10, -1]), np.float32([14, 1]))
ACTIONS = replace(ActionMap.of(BOX), continuous=True)
SPACES = glamor.Spaces((3,), "float32", 9, 6, action_map=ACTIONS)


def random_mixture(seed, gaussians=3, chunk=3, size=2):
    rng, shape = np.random.default_rng(seed), (1, gaussians, chunk, size)
    weights = np.log(rng.dirichlet(np.ones(gaussians), 1))
    parts = weights, rng.normal(size=shape[:3]), rng.normal(size=shape), rng.uniform(0.3, 1, shape)
    return Mixture(*map(torch.tensor, parts))


def density(mixture, plan, ends):
    """The density of a plan that is followed by END, or else by anything."""
    total = 0
    for weight, logits, means, deviations in zip(*(x[0].numpy() for x in mixture), strict=True):
        own = math.exp(weight)
        for step, action in enumerate(plan):
            own *= expit(-logits[step]) * norm.pdf(action, means[step], deviations[step]).prod()
        total += own * (expit(logits[len(plan)]) if ends else 1)
    return total


@pytest.mark.parametrize("seed", range(3))
def test_a_plan_scores_the_ratio_of_its_two_densities(seed):
    inverse, prior = random_mixture(seed), random_mixture(seed + 10)
    plans = torch.tensor(np.random.default_rng(seed).uniform(-1, 1, (1, 4, 3, 2)))
    config = replace(NO_THRESHOLDS, prior_weight=0.7, gamma=0.8)
    log_probs = inverse.log_probs(plans), prior.log_probs(plans)
    [totals] = score_prefixes(*log_probs, 2, torch.tensor([9]), config)
    for (number, length), total in np.ndenumerate(totals.numpy()):
        plan = plans[0, number, :length].numpy()
        top, bottom = (math.log(density(x, plan, ends=length < 3)) for x in (inverse, prior))
        assert total == pytest.approx(top - 0.7 * bottom + length * math.log(0.8))


@pytest.mark.parametrize("length", [0, 2, 3, 7])
def test_a_segments_likelihood_is_that_of_its_first_tokens(length):
    mixture, plan = random_mixture(0), np.random.default_rng(0).uniform(-1, 1, (3, 2))
    found = mixture.segment_log_probs(torch.tensor(plan)[None], torch.tensor([length]))
    assert found.item() == pytest.approx(math.log(density(mixture, plan[:length], length < 3)))


def planned(config, steps_left, seeds, model=None):
    model = model or glamor.GlamorModel(SPACES, glamor.ModelConfig(chunk=4))
    frames = np.array([np.random.default_rng(seed).normal(size=(2, 3)) for seed in seeds], "f")
    rngs = [np.random.default_rng(seed) for seed in seeds]
    situations = glamor.Situations(frames[:, :1], frames[:, 1], np.array(steps_left), rngs)
    return ContinuousPlanner(model, config, CPU).plan(situations)


@pytest.mark.parametrize("search", ["sampling", "cem"])
def test_plans_fit_the_bounds_and_the_steps_left_and_ignore_their_batch(search):
    config = glamor.PlannerConfig(search=search, stops=False)
    steps_left = [0, 1, 2, 6] * 3
    plans = planned(config, steps_left, range(12))
    for seed, (plan, steps) in enumerate(zip(plans, steps_left, strict=True)):
        assert min(steps, 1) <= len(plan) <= min(steps, 4)
        assert all(BOX.contains(action) for action in plan)
        np.testing.assert_allclose(planned(config, [steps], [seed])[0], plan, atol=1e-4)
    assert max(map(len, planned(replace(config, depth=2), [6] * 12, range(12)))) == 2


def with_densities(inverse, prior):
    """A model whose one-action plans come from Gaussians (weight, mean of x, deviation)."""

    def mixture(gaussians, count):
        weights, means, deviations = torch.tensor(gaussians).T[:, None].expand(-1, count, -1)
        both = (x[..., None, None].expand(-1, -1, 1, 2) for x in (means, deviations))
        return Mixture(weights.log(), torch.full((*weights.shape, 1), -20.0), *both)

    model = glamor.GlamorModel(SPACES, glamor.ModelConfig(chunk=1))
    model.mixtures = lambda x: (mixture(inverse, len(x.state)), mixture(prior, len(x.state)))
    return model


def test_the_cross_entropy_method_climbs_the_ratio_and_never_averages_two_ways():
    model = with_densities([(0.5, -0.5, 0.2), (0.5, 0.5, 0.2)], [(1.0, 0.0, 0.4)])
    best = 0.5 / (1 - 0.2**2 / 0.4**2)  # where the ratio peaks
    errors = {}
    for rounds in (1, 6):
        config = glamor.PlannerConfig(search="cem", rounds=rounds, samples=64)
        found = np.array(planned(config, [1] * 40, range(40), model))[:, 0, 1]
        assert 5 < np.sum(found > 0) < 35
        errors[rounds] = np.abs(np.abs(found) - best).mean()
    assert errors[6] < 0.02 < errors[1] < 0.1


def test_an_action_that_the_prior_has_hardly_seen_is_not_chosen_for_that():
    model = with_densities([(0.8, -0.5, 0.1), (0.2, 0.8, 0.1)], [(1.0, -0.5, 0.1)])
    for floor, side in ((0.05, -1), (0, 1)):
        plans = planned(glamor.PlannerConfig(prior_floor=floor), [1] * 10, range(10), model)
        assert {np.sign(plan[0, 1]) for plan in plans} == {side}


def test_noise_lasts_for_its_steps_and_a_share_epsilon_is_random():
    class Still:
        def act(self, situations):
            return [glamor.Chunk(np.tile([12.0, 0.0], (4, 1))) for _ in situations.rngs]

    def played(epsilon, noise):
        rngs = [np.random.default_rng(seed) for seed in range(500)]
        situations = glamor.Situations(None, None, np.full(500, 6), rngs)
        chunks = NoisyPolicy(Still(), ACTIONS, epsilon, noise, 2).act(situations)
        return np.array([chunk.actions for chunk in chunks])

    noisy = played(0, 0.1)
    assert np.array_equal(noisy[:, ::2], noisy[:, 1::2])
    assert noisy[:, :4].std((0, 1)) == pytest.approx([0.2, 0.1], rel=0.1)
    assert noisy[:, 4:].std((0, 1)) == pytest.approx(np.array([4, 2]) / math.sqrt(12), rel=0.1)
    assert np.mean(played(0.3, 0)[:, :4, 1] != 0) == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("plan", [[[np.nan, 0.0]], [[12.0]], [0.5], [9]])
def test_a_plan_that_is_no_action_is_refused(plan):
    with pytest.raises(ValueError, match="a policy planned"):
        ACTIONS.plan(plan)
