"""An autoregressive distribution over A actions and END, given a context."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

EMBEDDING = 32


class Memory(NamedTuple):
    """Where a head stands in each of B sequences."""

    hidden: Tensor
    cell: Tensor
    context_gates: Tensor  # the context's share of the LSTM gates, the same at every token

    def select(self, rows: Tensor) -> "Memory":
        return Memory(*(each.index_select(0, rows) for each in self))


class SequenceHead(nn.Module):
    """An LSTM that the context sets going and feeds at each step, with the previous action.

    Token A is END as an output and "no action yet" as an input.
    """

    def __init__(self, context: int, step_context: int, units: int, n_actions: int) -> None:
        super().__init__()
        self.n_actions = n_actions
        self.start = nn.Linear(context, 2 * units)
        self.narrow = nn.Linear(context, step_context) if step_context < context else nn.Identity()
        self.embedding = nn.Embedding(n_actions + 1, EMBEDDING)
        self.lstm = nn.LSTM(min(context, step_context) + EMBEDDING, units)
        self.output = nn.Linear(units, n_actions + 1)

    def forward(self, context: Tensor, actions: Tensor) -> Tensor:
        """Log-probabilities [B, T + 1, A + 1] of the token after each prefix of actions [B, T]."""
        previous = self.embedding(functional.pad(actions, (1, 0), value=self.n_actions).T)
        narrowed = self.narrow(context).expand(len(previous), -1, -1)
        hidden, cell = (each[None].contiguous() for each in self.start(context).chunk(2, dim=1))
        inputs = torch.cat([narrowed, previous.to(narrowed.dtype)], dim=2)
        outputs, _ = self.lstm(inputs, (hidden, cell))
        return self._log_probs(outputs).transpose(0, 1)

    def begin(self, context: Tensor) -> Memory:
        hidden, cell = self.start(context).chunk(2, dim=1)
        input_weights, _, input_bias, hidden_bias = self.lstm.parameters()
        weights, bias = input_weights[:, :-EMBEDDING], input_bias + hidden_bias
        return Memory(hidden, cell, functional.linear(self.narrow(context), weights, bias))

    def step(self, memory: Memory, previous: Tensor) -> tuple[Tensor, Memory]:
        """One token of `forward`, for planning: log-probabilities [B, A + 1] and the new memory."""
        input_weights, hidden_weights, _, _ = self.lstm.parameters()
        weights = torch.cat([input_weights[:, -EMBEDDING:], hidden_weights], dim=1)
        embedded = functional.embedding(previous, self.embedding.weight.to(memory.hidden.dtype))
        inputs = torch.cat([embedded, memory.hidden], dim=1)
        gates = torch.addmm(memory.context_gates, inputs, weights.T)
        write, keep, candidate, show = gates.chunk(4, dim=1)
        cell = torch.addcmul(keep.sigmoid() * memory.cell, write.sigmoid(), candidate.tanh())
        hidden = show.sigmoid() * cell.tanh()
        return self._log_probs(hidden), Memory(hidden, cell, memory.context_gates)

    def _log_probs(self, hidden: Tensor) -> Tensor:
        return functional.log_softmax(self.output(hidden).float(), dim=-1)
