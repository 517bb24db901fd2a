"""Planners that draw their candidates: once, or in rounds that learn from the best so far."""

import math

import numpy as np
import torch
from torch import Tensor

from glamor.acting.score import pick
from glamor.acting.search import Search, best_ending
from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.models.batch import Features


class SamplingPlanner(Search):
    """A planner that samples actions by the softmax of their scores, and tries END after each."""

    def _search(
        self, features: Features, situations: Situations, steps: int
    ) -> tuple[Tensor, Tensor]:
        actions, endings = self._candidates(features, situations, steps)
        lengths, best = best_ending(endings)
        return actions[:, torch.arange(len(best), device=best.device), best].T, lengths

    def _candidates(
        self,
        features: Features,
        situations: Situations,
        steps: int,
        bias: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Actions [T + 1, B, N], and the total [T + 1, B, N] of ending before each of them.

        `bias` [T + 1, A, B] is added to the scores that actions are drawn by.
        """
        samples, device = self.config.samples, self.compute.device
        draws = self.compute.tensor(self._draws(situations, steps))
        actions = torch.zeros(draws.shape, dtype=torch.int64, device=device)
        endings = torch.full(draws.shape, -math.inf, dtype=torch.float64, device=device)
        rows = torch.arange(draws.shape[1], device=device)  # the candidates still being drawn
        prefixes = self._prefixes(features, situations)
        prefixes.keep(rows // samples)

        for step in range(steps + 1):
            ended, scores = prefixes.options()
            endings[step].index_copy_(0, rows, ended)
            odds = scores if bias is None else scores + bias[step][:, rows // samples]
            action = pick(odds, self.config.temperature, draws[step].index_select(0, rows))
            actions[step].index_copy_(0, rows, action)
            prefixes.extend(action, prefixes.after(scores.gather(0, action[None])[0]))

            if (count := _round_up(prefixes.count_alive())) == 0:
                break
            if count < len(rows):
                alive = prefixes.totals.isfinite().argsort(descending=True, stable=True)[:count]
                rows = rows[alive]
                prefixes.keep(alive)
        return actions.view(steps + 1, -1, samples), endings.view(steps + 1, -1, samples)

    def _draws(self, situations: Situations, steps: int) -> Array:
        """Uniform numbers [T + 1, B × N]; an episode's come from its own generator alone."""
        own_steps, samples = np.minimum(situations.steps_left, steps), self.config.samples
        draws = np.zeros((steps + 1, len(own_steps), samples), np.float32)
        for episode, (rng, count) in enumerate(zip(situations.rngs, own_steps, strict=True)):
            draws[:count, episode] = rng.random((count, samples), np.float32)
        return draws.reshape(len(draws), -1)


class CrossEntropyPlanner(SamplingPlanner):
    """The cross-entropy method: each round samples nearer to the best candidates so far."""

    def _candidates(
        self,
        features: Features,
        situations: Situations,
        steps: int,
        bias: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        actions, endings = super()._candidates(features, situations, steps, bias)
        elites = math.ceil(self.config.elite_share * self.config.samples)
        for _ in range(self.config.rounds - 1):
            best = endings.amax(0).topk(elites, dim=1).indices.expand(steps + 1, -1, -1)
            actions, endings = actions.gather(2, best), endings.gather(2, best)
            drawn = super()._candidates(features, situations, steps, self._fit(actions, endings))
            actions, endings = (
                torch.cat(x, 2) for x in zip((actions, endings), drawn, strict=True)
            )
        return actions, endings

    def _fit(self, actions: Tensor, endings: Tensor) -> Tensor:
        """A categorical distribution for each step, smoothed by a uniform pseudo-count of one."""
        n_actions = self.model.spaces.n_actions
        is_played = torch.arange(len(actions), device=actions.device)[
            :, None, None
        ] < endings.argmax(0)
        counts = torch.full((*actions.shape[:2], n_actions), 1 / n_actions, device=actions.device)
        counts.scatter_add_(2, actions, is_played.float())
        return self.config.temperature * counts.log().transpose(1, 2)


def _round_up(count: int) -> int:
    """Round up by at most a quarter, to one of few sizes: oneDNN compiles for each new shape."""
    unit = 1 << max(count.bit_length() - 3, 3)
    return unit * math.ceil(count / unit)
