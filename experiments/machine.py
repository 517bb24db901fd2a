"""Fitting a run to the machine: memory, threads and precision."""

import ctypes
import platform
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import torch

from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.experiments.config import MachineConfig
from glamor.models.compute import Compute

MAX_THREADS = 8  # more only slow these small networks down


def settle(machine: MachineConfig) -> tuple[MachineConfig, Compute]:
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


def check_buffer_fits(spaces: Spaces, capacity: int) -> None:
    """The ring fills slowly, so without this a run would be killed hours in."""
    needed, free = capacity * spaces.frame_bytes, _free_memory()
    if needed > 0.9 * free:
        raise BadInput(
            f"a buffer of {capacity:,} frames needs {needed / 1e9:,.1f} GB and "
            f"{free / 1e9:,.1f} GB is free; "
            f"set buffer.capacity to at most {int(0.8 * free / spaces.frame_bytes)}"
        )


def _free_memory() -> int:
    """The machine's, or less where a scheduler or a container has set a cgroup limit."""
    free = psutil.virtual_memory().available
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().splitlines()[-1].split(":", 2)[2])
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit reads "max"
                limit = int(Path(f"/sys/fs/cgroup{level}/memory.max").read_text())
                free = min(free, limit - psutil.Process().memory_info().rss)
    return free
