"""Running the inverse model and the prior one token at a time, for planning."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from glamor.models.heads import EMBEDDING, SequenceHead


class IncrementalDecoder:
    """Decodes R sequences. The heads are merged into one LSTM, as call overhead dominates."""

    def __init__(self, heads: Sequence[SequenceHead], contexts: Sequence[Tensor]) -> None:
        starts, fixed, tokens = [], [], []
        for head, context in zip(heads, contexts, strict=True):
            weights, _, input_bias, hidden_bias = head.lstm.parameters()
            starts.append(head.start(context).chunk(2, dim=1))
            narrowed, bias = head.narrow(context), input_bias + hidden_bias
            fixed.append(functional.linear(narrowed, weights[:, :-EMBEDDING], bias))
            tokens.append(functional.linear(head.embedding.weight, weights[:, -EMBEDDING:]))
        hidden, self._cell = (torch.cat(each, dim=1) for each in zip(*starts, strict=True))
        self._tokens, self._heads = _joined(tokens), len(heads)
        # One product with the hidden state gives a token's logits and the next token's gates.
        recurrent = torch.block_diag(*(head.lstm.get_parameter("weight_hh_l0").T for head in heads))
        by_head = recurrent.split_with_sizes([4 * head.lstm.hidden_size for head in heads], dim=1)
        output = torch.block_diag(*(head.output.weight.T for head in heads))
        bias = torch.cat([head.output.bias for head in heads]).expand(len(hidden), -1)
        self._weights = torch.cat([_joined(by_head), output], dim=1).to(hidden.dtype)
        self._fixed = torch.cat([_joined(fixed), bias.to(hidden.dtype)], dim=1)
        self._gates = torch.addmm(self._fixed, hidden, self._weights)[:, : self._tokens.shape[1]]

    def step(self, previous: Tensor) -> Tensor:
        """Log-probabilities [heads, A + 1, R] of the token that follows `previous` [R]."""
        gates, units = self._tokens.index_select(0, previous).add_(self._gates), self._cell.shape[1]
        input_gate, forget_gate, output_gate, candidate = gates.chunk(4, dim=1)
        gates[:, :-units].sigmoid_()
        self._cell.mul_(forget_gate).addcmul_(input_gate, candidate.tanh_())
        both = torch.addmm(self._fixed, self._cell.tanh().mul_(output_gate), self._weights)
        self._gates, logits = both.tensor_split([4 * units], dim=1)
        logits = logits.T.to(torch.float32, memory_format=torch.contiguous_format)
        return logits.reshape(self._heads, -1, len(previous)).log_softmax(1)

    def reorder(self, rows: Tensor) -> None:
        """Keep only the sequences at `rows`, in that order; a row may repeat."""
        self._gates, self._cell, self._fixed = (
            each.index_select(0, rows) for each in (self._gates, self._cell, self._fixed)
        )


def _joined(gates: Sequence[Tensor]) -> Tensor:
    """Merge the heads' gates [R, 4 × units] into one LSTM's, with the candidate last."""
    quarters = [each.chunk(4, dim=1) for each in gates]
    return torch.cat([head[gate] for gate in (0, 1, 3, 2) for head in quarters], dim=1)
