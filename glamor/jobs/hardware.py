"""The cores, memory and GPUs that this process may use. Asking does not import torch."""

import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from glamor.children import child_environment
from glamor.console import say

MAX_THREADS = 8  # more only slow these small networks down
OWN_CGROUPS, CGROUP_MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_TRY_GPU = "from glamor.models.gpus import gpu_problem; print(gpu_problem('cuda'))"


def usable_cores() -> int:
    """The number of cores in the affinity mask, or fewer under a cgroup's CPU quota."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    limits = _cgroup_limits("cpu", v1=["cpu.cfs_quota_us", "cpu.cfs_period_us"], v2=["cpu.max"])
    return max(1, min([cores or 1, *(quota // period for quota, period in limits)]))


def free_memory() -> int:
    """The machine's free bytes, or fewer under a cgroup's memory limit."""
    limits = _cgroup_limits("memory", v1=["memory.limit_in_bytes"], v2=["memory.max"])
    left = (limit - psutil.Process().memory_info().rss for [limit] in limits)
    return min([psutil.virtual_memory().available, *left])


def _cgroup_limits(controller: str, v1: list[str], v2: list[str]) -> Iterator[list[int]]:
    """The numbers in the named files, for each cgroup around this process that sets a limit."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            mount, names = (CGROUP_MOUNT / controller, v1) if controllers else (CGROUP_MOUNT, v2)
            # A container may see its own group as the mount's root, which the parents include.
            own = Path(group.lstrip("/"))
            for level in (own, *own.parents):
                with suppress(OSError, ValueError):  # no limit reads "max" in v2, and -1 in v1
                    text = " ".join((mount / level / name).read_text() for name in names)
                    if min(numbers := [*map(int, text.split())]) > 0:
                        yield numbers


def visible_gpus() -> list[str]:
    """The GPUs' names, in the form that CUDA_VISIBLE_DEVICES takes."""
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


def usable_gpus() -> list[str]:
    """The visible GPUs on which torch can compute. Prints a line for each of the others."""
    names = visible_gpus()
    with ThreadPoolExecutor() as pool:
        problems = dict(zip(names, pool.map(_try_gpu, names), strict=True))
    for name in filter(problems.get, names):
        say(f"GPU {name} is left out, since torch cannot use it ({problems[name]})")
    return [name for name in names if not problems[name]]


def _try_gpu(name: str) -> str:
    """Ask in a new process, because a process that has touched a GPU keeps memory on it."""
    env = child_environment({"CUDA_VISIBLE_DEVICES": name})
    command = [sys.executable, "-P", "-c", _TRY_GPU]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        return f"trying it ended with exit code {done.returncode}"
    return done.stdout.splitlines()[-1]
