"""Fitting a run to the machine: memory, threads and precision."""

import ctypes
import platform
from dataclasses import replace

import torch

from glamor.algorithms.lookup import algorithm_of
from glamor.config.schema import Config, MachineConfig
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.interfaces import Buffer
from glamor.jobs.hardware import MAX_THREADS, free_memory, usable_cores
from glamor.models.compute import Compute
from glamor.runner.compatibility import check_buffer


def setup_device(machine: MachineConfig) -> tuple[MachineConfig, Compute]:
    """Set this process up, and return `machine` with its precision and threads filled in."""
    compute = Compute.choose(machine.device, machine.precision)
    threads = machine.threads or min(torch.get_num_threads(), usable_cores(), MAX_THREADS)
    torch.set_num_threads(threads)
    _keep_freed_memory()
    return replace(machine, precision=compute.precision, threads=threads), compute


def _keep_freed_memory() -> None:
    """Stop glibc from releasing large freed blocks, which each update would fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)  # the most that it accepts


def new_buffer(config: Config, spaces: Spaces, copies: int = 1) -> Buffer:
    """An empty replay buffer. It is refused if that many full ones would not fit in memory."""
    algorithm = algorithm_of(config)
    frame_bytes = algorithm.bytes_per_step(spaces)
    capacity = copies * config.buffer.frames(frame_bytes)
    needed, free = capacity * frame_bytes, free_memory()
    if needed > 0.9 * free:
        raise BadInput(
            f"a buffer of {capacity:,} frames needs {needed / 1e9:,.1f} GB and "
            f"{free / 1e9:,.1f} GB is free; "
            f"set buffer.capacity to at most {int(0.8 * free / frame_bytes / copies)}"
        )
    check_buffer(config, buffer := algorithm.make_buffer(config, spaces))
    return buffer
