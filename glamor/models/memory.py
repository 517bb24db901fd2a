"""The agent's memory: an LSTM over an episode's last frames and the actions after them."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from glamor.data.spaces import Spaces
from glamor.models.actions import action_embedding
from glamor.models.heads import EMBEDDING
from glamor.models.lstm import LSTM


class Memory(nn.Module):
    """Encodes the whole window at each call, so that acting keeps no hidden state."""

    def __init__(self, encoder: nn.Module, features: int, spaces: Spaces) -> None:
        super().__init__()
        self.encoder = encoder
        self.embedding = action_embedding(
            replace(spaces, n_actions=spaces.n_actions + 1), EMBEDDING
        )
        self.lstm = LSTM(features + EMBEDDING, features, batch_first=True)
        self.output = nn.Linear(2 * features, features)

    def forward(self, frames: Tensor, actions: Tensor) -> Tensor:
        """Features [B, F] of normalised frames [B, M, ...] and the actions of a past."""
        if actions.is_floating_point():
            is_real, actions = actions[..., :1].isfinite(), actions.nan_to_num()
        else:
            is_real, actions = (actions >= 0)[..., None], actions + 1
        seen = self.encoder(frames.flatten(0, 1)[:, None]).unflatten(0, frames.shape[:2]) * is_real
        hidden, _ = self.lstm(torch.cat([seen, self.embedding(actions).to(seen.dtype)], dim=2))
        # An untrained LSTM forgets within a few steps. The maximum over time is a skip connection
        # for what was seen only once, which training otherwise seldom learns to use.
        recalled: Tensor = self.output(torch.cat([hidden[:, -1], seen.amax(1)], dim=1))
        return recalled
