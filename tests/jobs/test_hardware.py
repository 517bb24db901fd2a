"""Limits from made-up cgroup files, and GPUs that are only names."""

import psutil
import pytest
import torch

from glamor import LocalExecutor
from glamor.config.schema import MachineConfig
from glamor.jobs import hardware
from glamor.runner.device import setup_device

V1 = "5:memory:/job/step\n4:cpu,cpuacct:/job/step\n3:cpuset:/other\n0::/"
GB = 10**9


def cpu_v1(level, quota):
    return {f"cpu/{level}/cpu.cfs_quota_us": quota, f"cpu/{level}/cpu.cfs_period_us": 100_000}


LIMITED = {
    "v2": (
        "0::/job/step",
        {"job/cpu.max": "300000 100000", "job/memory.max": 4 * GB, "job/step/cpu.max": "max 1"},
    ),
    "v1": (
        V1,
        {
            **cpu_v1("job", 350_000),
            **cpu_v1("job/step", -1),
            **cpu_v1("other", 100_000),
            "memory/job/memory.limit_in_bytes": 4 * GB,
            "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
        },
    ),
    "v1 in a container": (V1, {**cpu_v1(".", 300_000), "memory/memory.limit_in_bytes": 4 * GB}),
}


@pytest.fixture
def large_machine(tmp_path, monkeypatch):
    """64 cores and 100 GB. Returns a function that writes its cgroup files."""
    memory = psutil.virtual_memory()._replace(available=100 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    monkeypatch.setattr(hardware, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(hardware, "CGROUP_MOUNT", tmp_path)

    def write(own, files):
        for name, value in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")

    return write


@pytest.mark.parametrize("layout", LIMITED)
def test_cgroups_limit_cores_threads_and_memory(large_machine, layout):
    large_machine(*LIMITED[layout])
    assert hardware.usable_cores() == 3
    assert setup_device(MachineConfig(device="cpu"))[0].threads == 3
    used = psutil.Process().memory_info().rss
    assert hardware.free_memory() == pytest.approx(4 * GB - used, abs=GB / 10)


def test_cgroups_without_limits_leave_the_whole_machine(large_machine):
    large_machine(V1, cpu_v1(".", -1))
    assert (hardware.usable_cores(), hardware.free_memory()) == (64, 100 * GB)
    assert setup_device(MachineConfig(device="cpu"))[0].threads == hardware.MAX_THREADS


def test_only_gpus_that_work_are_handed_out(monkeypatch, capsys):
    trial = """import os
name = os.environ["CUDA_VISIBLE_DEVICES"]
os._exit(9) if name == "2" else print("no kernel image" if name == "0" else "")"""
    monkeypatch.setattr(hardware, "_TRY_GPU", trial)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2")
    assert hardware.usable_gpus() == ["1"]
    old, crashed = capsys.readouterr().err.splitlines()
    assert "GPU 0" in old
    assert "no kernel image" in old
    assert "exit code 9" in crashed


@pytest.mark.slow
def test_torch_itself_refuses_a_gpu_that_is_not_there(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    assert not LocalExecutor().has_gpus()
    [line] = capsys.readouterr().err.splitlines()
    assert "GPU 99 is left out" in line
    assert "exit code" not in line
