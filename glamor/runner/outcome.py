"""How a run measures its outcome model: on held-out episodes, and by the plans that it judged."""

import math
from collections.abc import Sequence
from dataclasses import replace

from glamor.acting.policies import RandomPolicy
from glamor.acting.sampler import Episode
from glamor.data.trajectory import Trajectory
from glamor.evals.trial import Trial
from glamor.outcomes.importance import FeatureImportance
from glamor.outcomes.predictor import OutcomePredictor
from glamor.runner.evaluators import Trials

HELD_OUT_STEPS, HELD_OUT_EPISODES = 3000, 100  # at least
CALIBRATION_EPISODES = 250


def importance_of(trials: Trials, held_out: Sequence[Trajectory] = ()) -> FeatureImportance | None:
    """The outcome model's feature importance, on `held_out` episodes or new random ones."""
    config, sampler, predictor = trials.config, trials.sampler, trials.agent.predictor
    if not isinstance(predictor, OutcomePredictor) or not (config.has_env or held_out):
        return None
    count = max(math.ceil(HELD_OUT_STEPS / sampler.spaces.horizon), HELD_OUT_EPISODES)
    episodes = [Episode(config.goals.seed, "held out", n) for n in range(count)]
    random = RandomPolicy(predictor.model.spaces.n_actions)
    return FeatureImportance(
        predictor, lambda: held_out or list(sampler.sample(random, episodes)), config.buffer
    )


def calibration_trial(trials: Trials) -> Trial | None:
    """Plans played open loop, often enough to fill a calibration plot's bins."""
    if not (config := trials.config).has_env:
        return None
    needed = math.ceil(CALIBRATION_EPISODES / len(trials.task.goals["test"]))
    repeats = max(config.evaluation.episodes_per_goal, needed)
    config = replace(config, evaluation=replace(config.evaluation, episodes_per_goal=repeats))
    return replace(trials, config=config).trial("open")
