"""Finding out whether torch can compute on a GPU."""

import warnings

import torch


def gpu_problem(device: str) -> str:
    """The reason why torch cannot compute on `device`, or "" if it can.

    It runs a kernel, because torch also counts GPUs whose driver is too old for it, and calls
    GPUs available for which it has no kernels.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # they repeat the error at length
            torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
        # A full GPU is not a broken one, and must not move a long run to the CPU.
        return "" if "out of memory" in cause else cause
    return ""
