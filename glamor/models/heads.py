"""An autoregressive distribution over A actions and END, given a context."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glamor.models.lstm import LSTM

EMBEDDING = 32


class SequenceHead(nn.Module):
    """An LSTM initialised from the context. Each step reads the context and the last action.

    Token A is END as an output and "no action yet" as an input.
    """

    def __init__(self, context: int, step_context: int, units: int, n_actions: int) -> None:
        super().__init__()
        self.n_actions = n_actions
        self.start = nn.Linear(context, 2 * units)
        self.narrow = nn.Linear(context, step_context) if step_context < context else nn.Identity()
        self.embedding = nn.Embedding(n_actions + 1, EMBEDDING)
        self.lstm = LSTM(min(context, step_context) + EMBEDDING, units)
        self.output = nn.Linear(units, n_actions + 1)

    def forward(self, context: Tensor, actions: Tensor) -> Tensor:
        """Log-probabilities [B, T + 1, A + 1] of the token after each prefix of actions [B, T]."""
        previous = self.embedding(functional.pad(actions, (1, 0), value=self.n_actions).T)
        narrowed = self.narrow(context).expand(len(previous), -1, -1)
        hidden, cell = (each[None].contiguous() for each in self.start(context).chunk(2, dim=1))
        inputs = torch.cat([narrowed, previous.to(narrowed.dtype)], dim=2)
        outputs, _ = self.lstm(inputs, (hidden, cell))
        return functional.log_softmax(self.output(outputs).float(), dim=-1).transpose(0, 1)
