"""Guards of a run that is assembled by hand."""

import pytest

import glamor as g
from glamor.envs.config import GridConfig


def assembled(slip=0.0, rate=1e-3, gamma=0.9, batch=8, capacity=99, features=8, seed=0, horizon=5):
    make_env, compute = GridConfig(slip=slip).make, g.Compute.choose("cpu", "fp32")
    spaces = g.Spaces.of(make_env(), horizon)
    model = g.GlamorModel(spaces, g.ModelConfig(features=features))
    policy = g.OpenLoopPolicy(g.SamplingPlanner(model, g.PlannerConfig(gamma=gamma), compute))
    sampler = g.TrajectorySampler(make_env, spaces)
    source = g.Collection(sampler, policy, make_env().list_goals(), g.CollectionConfig(), seed)
    learner = g.GlamorLearner(model, g.OptimiserConfig(rate), compute)
    buffer = g.FrameBuffer(spaces, g.BufferConfig(capacity))
    return g.BatchTrainGLAMOR(source, buffer, learner, g.Reporter({}, []), g.LoopConfig(batch))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"slip": 0.5}, "GridConfig.slip 0.0 -> 0.5"),
        ({"rate": 0.1}, "OptimiserConfig.learning_rate 0.001 -> 0.1"),
        ({"gamma": 0.5}, "PlannerConfig.gamma 0.9 -> 0.5"),
        ({"batch": 4}, "LoopConfig.batch_size 8 -> 4"),
        ({"capacity": 50}, "BufferConfig.capacity 99 -> 50"),
        ({"features": 4}, "ModelConfig.features 8 -> 4"),
        ({"seed": 1}, "Collection.seed 0 -> 1"),
        ({"horizon": 6}, "Spaces.horizon 5 -> 6"),
    ],
)
def test_it_resumes_only_under_its_own_settings(change, message):
    state = assembled().state_dict()
    assembled().load_state_dict(state)
    with pytest.raises(g.BadInput, match=message):
        assembled(**change).load_state_dict(state)


@pytest.mark.parametrize("name", ["model", "adam", "means"])
def test_a_side_learner_cannot_take_a_name_that_would_overwrite_the_agent(name):
    learner = assembled().learner
    with pytest.raises(g.BadInput, match=repr(name)):
        g.Learners(learner, {name: g.NoveltyLearner(learner.model, learner.compute)})
