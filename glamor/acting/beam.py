"""Beam search, which is deterministic and never tries a candidate twice."""

import torch
from torch import Tensor
from torch.nn import functional

from glamor.acting.search import Search, best_ending
from glamor.data.situation import Situations
from glamor.models.batch import Features


class BeamPlanner(Search):
    """Beam search: keeps the best `samples` prefixes of each length, and tries END after each."""

    def _search(
        self, features: Features, situations: Situations, steps: int
    ) -> tuple[Tensor, Tensor]:
        count, device = len(situations.steps_left), self.compute.device
        n_actions, episodes = self.model.spaces.n_actions, torch.arange(count, device=device)
        prefixes = self._prefixes(features, situations)
        endings, choices = [], []  # a choice is a prefix's place in its beam, and an action
        for step in range(steps + 1):
            ended, scores = prefixes.options()
            endings.append(ended.view(count, -1))
            if step == steps:
                break
            totals = prefixes.after(scores).T.reshape(count, -1)
            totals, choice = totals.topk(min(self.config.samples, totals.shape[1]), dim=1)
            choices.append(choice)
            width = endings[-1].shape[1]
            prefixes.keep((choice // n_actions + episodes[:, None] * width).flatten())
            prefixes.extend(choice.flatten() % n_actions, totals.flatten())
            if prefixes.count_alive() == 0:
                break

        widest = endings[-1].shape[1]
        padded = [functional.pad(x, (0, widest - x.shape[1]), value=-torch.inf) for x in endings]
        lengths, place = best_ending(torch.stack(padded))
        plans = torch.zeros(count, len(choices), dtype=torch.int64, device=device)
        for step in reversed(range(int(lengths.max()))):
            choice = choices[step][episodes, place.where(step < lengths, 0)]
            plans[:, step], place = (
                choice % n_actions,
                torch.where(step < lengths, choice // n_actions, place),
            )
        return plans, lengths
