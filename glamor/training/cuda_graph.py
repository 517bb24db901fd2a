"""Replaying a function as one CUDA graph: a small network's time goes to launching kernels."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


class CudaGraphed:
    """Wraps a function whose inputs keep their shapes, and which is safe to run twice.

    Every call returns the same tensor, overwritten.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []

    def __call__(self, *inputs: Tensor) -> Tensor:
        with torch.cuda.device(inputs[0].device):
            if not self._inputs:
                self._inputs = [each.clone() for each in inputs]
                self._output = self._record()
            for recorded, given in zip(self._inputs, inputs, strict=True):
                recorded.copy_(given)
            self._graph.replay()
        return self._output

    def _record(self) -> Tensor:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._function(*self._inputs)  # libraries set themselves up on a first call
        with _no_garbage_collection(), torch.cuda.graph(self._graph, stream=stream):
            return self._function(*self._inputs)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Free dead graphs first and none meanwhile, because freeing one breaks a running capture.

    A graph and the learner that owns it form a reference cycle, so only the collector frees them.
    """
    gc.collect()
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
