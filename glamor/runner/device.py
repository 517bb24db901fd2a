"""Fitting a run to the machine: memory, threads and precision."""

import ctypes
import platform
from dataclasses import replace

import torch

from glamor.config.schema import MachineConfig
from glamor.errors import BadInput
from glamor.jobs.hardware import MAX_THREADS, free_memory
from glamor.models.compute import Compute


def setup_device(machine: MachineConfig) -> tuple[MachineConfig, Compute]:
    """Choose what was left open and changes a run's bits, and set this process up accordingly."""
    compute = Compute.choose(machine.device, machine.precision)
    threads = machine.threads or min(torch.get_num_threads(), MAX_THREADS)
    torch.set_num_threads(threads)
    _keep_freed_memory()
    return replace(machine, precision=compute.precision, threads=threads), compute


def _keep_freed_memory() -> None:
    """glibc gives large freed blocks back at once, and each update pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)  # the most that it accepts


def check_buffer_fits(frame_bytes: int, capacity: int) -> None:
    """The ring fills slowly, so without this a run would be killed hours in."""
    needed, free = capacity * frame_bytes, free_memory()
    if needed > 0.9 * free:
        raise BadInput(
            f"a buffer of {capacity:,} frames needs {needed / 1e9:,.1f} GB and "
            f"{free / 1e9:,.1f} GB is free; "
            f"set buffer.capacity to at most {int(0.8 * free / frame_bytes)}"
        )
