"""How the baselines act: they look one action ahead, and never choose to stop."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from glamor.acting.config import PlannerConfig
from glamor.acting.score import pick
from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.models.actions import ActionScale
from glamor.models.batch import Features
from glamor.models.compute import Compute
from glamor.models.one_step_model import OneStepModel


@dataclass(frozen=True)
class OneStepPlanner:
    """A planner that picks or draws one action. Its only setting is the temperature."""

    model: OneStepModel
    config: PlannerConfig
    compute: Compute

    def plan(self, situations: Situations) -> list[Array]:
        self.model.set_training(False)
        choose = self._draw if self.model.spaces.is_continuous else self._pick
        with torch.inference_mode(), self.compute.autocast():
            actions = choose(self.model(*self.compute.situations(situations)), situations)
        plans = zip(actions.numpy(force=True)[:, None], situations.steps_left, strict=True)
        return [plan[:steps] for plan, steps in plans]

    def _pick(self, features: Features, situations: Situations) -> Tensor:
        draws = np.array([rng.random() for rng in situations.rngs], np.float32)
        scores = self.model.action_scores(features).float()
        return pick(scores.T, self.config.temperature, self.compute.tensor(draws))

    def _draw(self, features: Features, situations: Situations) -> Tensor:
        spaces, temperature = self.model.spaces, self.config.temperature
        draws = [rng.normal(0, temperature, spaces.action_size) for rng in situations.rngs]
        noise = self.compute.tensor(np.array(draws, np.float32))
        scaled = self.model.draw_action(features, noise).float().cpu()
        return ActionScale(spaces).undo(scaled).clamp(*map(torch.tensor, spaces.actions.bounds))
