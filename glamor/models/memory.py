"""The agent's memory: an LSTM over an episode's last frames and the actions after them."""

import torch
from torch import Tensor, nn

from glamor.models.heads import EMBEDDING
from glamor.models.lstm import LSTM


class Memory(nn.Module):
    """Encodes the whole window at each call, so that acting keeps no hidden state."""

    def __init__(self, encoder: nn.Module, features: int, n_actions: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.embedding = nn.Embedding(n_actions + 1, EMBEDDING)
        self.lstm = LSTM(features + EMBEDDING, features, batch_first=True)
        self.output = nn.Linear(2 * features, features)

    def forward(self, frames: Tensor, actions: Tensor) -> Tensor:
        """Features [B, F] of normalised frames [B, M, ...] and actions [B, M], −1 before step 0."""
        is_real = (actions >= 0)[..., None]
        seen = self.encoder(frames.flatten(0, 1)[:, None]).unflatten(0, actions.shape) * is_real
        hidden, _ = self.lstm(torch.cat([seen, self.embedding(actions + 1).to(seen.dtype)], dim=2))
        # An untrained LSTM forgets within a few steps. The maximum over time is a skip connection
        # for what was seen only once, which training otherwise seldom learns to use.
        recalled: Tensor = self.output(torch.cat([hidden[:, -1], seen.amax(1)], dim=1))
        return recalled
