"""How the baselines act: they look one action ahead, and never choose to stop."""

from dataclasses import dataclass

import numpy as np
import torch

from glamor.acting.config import PlannerConfig
from glamor.acting.score import pick
from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.models.compute import Compute
from glamor.models.one_step_model import OneStepModel


@dataclass(frozen=True)
class OneStepPlanner:
    """A planner that picks one action by its score. Its only setting is the temperature."""

    model: OneStepModel
    config: PlannerConfig
    compute: Compute

    def plan(self, situations: Situations) -> list[Array]:
        model, tensor = self.model, self.compute.tensor
        model.set_training(False)
        draws = np.array([rng.random() for rng in situations.rngs], np.float32)
        with torch.inference_mode(), self.compute.autocast():
            scores = model.action_scores(model(*self.compute.situations(situations))).float()
            actions = pick(scores.T, self.config.temperature, tensor(draws))
        plans = zip(actions.numpy(force=True)[:, None], situations.steps_left, strict=True)
        return [plan[:steps] for plan, steps in plans]
