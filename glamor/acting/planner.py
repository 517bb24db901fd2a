"""The sampling planner: all episodes' candidates advance together, one token at a time."""

import math

import numpy as np
import torch
from torch import Tensor

from glamor.acting.config import PlannerConfig
from glamor.acting.score import pick, score_tokens
from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel

# A plan that runs out of steps where END is not allowed counts only if there is no other.
LAST_RESORT_PENALTY = 1e4
# Dropping finished candidates makes a GPU wait, so there it is done only this often.
CUDA_TOKENS_PER_DROP = 8


class SamplingPlanner:
    """Draws actions from the softmax of their scores, and tries END after every prefix."""

    def __init__(self, model: GlamorModel, config: PlannerConfig, compute: Compute) -> None:
        self.model = model
        self.config = config
        self.compute = compute

    def plan(self, situations: Situations) -> list[Array]:
        self.model.set_training(False)
        with torch.inference_mode(), self.compute.autocast():
            actions, scores = self._draw_candidates(situations)
            # Lengths come first, so that a tie goes to the shorter plan.
            best = scores.transpose(0, 1).flatten(1).argmax(1)
            lengths, candidate = best // self.config.samples, best % self.config.samples
            plans = actions[:, torch.arange(len(best), device=best.device), candidate].T
        return [plan[:n] for plan, n in zip(plans.numpy(force=True), lengths.tolist(), strict=True)]

    def _draw_candidates(self, situations: Situations) -> tuple[Tensor, Tensor]:
        """Actions [T + 1, B, N], and the score [T + 1, B, N] of ending before each of them."""
        model, tensor, device = self.model, self.compute.tensor, self.compute.device
        draws = tensor(self._draws(situations))
        actions = torch.zeros(draws.shape, dtype=torch.int64, device=device)
        end_scores = torch.full(draws.shape, -math.inf, device=device)

        rows = torch.arange(draws.shape[1], device=device)  # the candidates still being drawn
        episode = rows // self.config.samples
        inverse_context, prior_context = model(tensor(situations.states), tensor(situations.goals))
        inverse = model.inverse.begin(inverse_context).select(episode)
        prior = model.prior.begin(prior_context).select(episode)
        steps_left = tensor(situations.steps_left)[episode]
        action = torch.full_like(rows, model.spaces.n_actions)
        total = torch.zeros(len(rows), device=device)

        for step in range(len(draws)):
            inverse_log_probs, inverse = model.inverse.step(inverse, action)
            prior_log_probs, prior = model.prior.step(prior, action)
            scores, allowed = score_tokens(inverse_log_probs, prior_log_probs, self.config)

            weight = self.config.foresight**step
            ended, out_of_steps = total + weight * scores[:, -1], steps_left == step
            last_resort = (ended - LAST_RESORT_PENALTY).where(out_of_steps, -math.inf)
            end_scores[step, rows] = ended.where(allowed[:, -1], last_resort)

            scores = scores.where(allowed, -math.inf)[:, :-1]
            action = pick(scores, self.config.temperature, draws[step, rows])
            score = scores.gather(1, action[:, None])[:, 0]
            actions[step, rows] = action
            total = (total + weight * score).masked_fill(out_of_steps, -math.inf)

            if not self.compute.is_cuda or (step + 1) % CUDA_TOKENS_PER_DROP == 0:
                is_live = total.isfinite()
                count = _round_up(int(is_live.sum()))
                if count == 0:
                    break
                if count < len(rows):
                    live = is_live.argsort(descending=True, stable=True)[:count]
                    rows, action, total = rows[live], action[live], total[live]
                    steps_left = steps_left[live]
                    inverse, prior = inverse.select(live), prior.select(live)

        shape = (len(draws), -1, self.config.samples)
        return actions.view(shape), end_scores.view(shape)

    def _draws(self, situations: Situations) -> Array:
        """Uniform numbers [T + 1, B × N]; an episode's come from its own generator alone."""
        steps_left, samples = situations.steps_left, self.config.samples
        draws = np.zeros((steps_left.max() + 1, len(steps_left), samples), np.float32)
        for episode, (rng, steps) in enumerate(zip(situations.rngs, steps_left, strict=True)):
            draws[:steps, episode] = rng.random((steps, samples), np.float32)
        return draws.reshape(len(draws), -1)


def _round_up(count: int) -> int:
    """By at most a quarter, to one of few sizes: oneDNN compiles a kernel for each new shape."""
    unit = 1 << max(count.bit_length() - 3, 3)
    return unit * math.ceil(count / unit)
