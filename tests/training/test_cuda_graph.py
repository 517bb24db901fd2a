"""When dead graphs are freed, with stand-ins for torch's CUDA calls."""

import gc
from contextlib import contextmanager
from unittest.mock import MagicMock

import torch

from glamor.training.cuda_graph import CudaGraphed


def test_dead_graphs_are_freed_before_a_capture_and_none_during_it(monkeypatch):
    events = []

    class Graph:
        def replay(self):
            pass

        def __del__(self):
            events.append("freed")

    @contextmanager
    def capture(graph, stream):
        events.append("begin")
        yield
        events.append("end")

    class Learner:
        def __init__(self):
            self.step = CudaGraphed(self.double)

        def double(self, tensor):
            self.could_collect = gc.isenabled()
            return 2 * tensor

    monkeypatch.setattr(torch, "cuda", MagicMock(CUDAGraph=Graph, graph=capture))
    Learner().step(torch.ones(1))
    second = Learner()
    assert second.step(torch.ones(1)).item() == 2
    assert events == ["begin", "end", "freed", "begin", "end"]
    assert not second.could_collect
    assert gc.isenabled()
