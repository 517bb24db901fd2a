"""What this process may use of the machine. Asking needs no torch."""

import itertools
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MAX_THREADS = 8  # more only slow these small networks down


def usable_cores() -> int:
    """Those of the affinity mask, or fewer where a container has a cgroup quota."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    quotas = (quota // period for quota, period in _cgroup_limits("cpu.max"))
    return max(1, min([cores or 1, *quotas]))


def free_memory() -> int:
    """The machine's, or less where a scheduler or a container has set a cgroup limit."""
    left = (limit - psutil.Process().memory_info().rss for [limit] in _cgroup_limits("memory.max"))
    return min([psutil.virtual_memory().available, *left])


def _cgroup_limits(name: str) -> Iterator[list[int]]:
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().splitlines()[-1].split(":", 2)[2])
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit reads "max"
                yield [*map(int, Path(f"/sys/fs/cgroup{level}/{name}").read_text().split())]


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = (name.strip() for name in listed.split(","))
        # CUDA stops reading at the first entry that names no device, such as -1.
        return list(
            itertools.takewhile(lambda n: n.isdecimal() or n[:4] in ("GPU-", "MIG-"), names)
        )
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True, timeout=30).split()
    except (OSError, subprocess.SubprocessError):
        return []
