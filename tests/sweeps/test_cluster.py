"""Sweeps on a real Ray cluster, inside a network namespace that has nothing but loopback."""

import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from importlib.util import find_spec

import psutil
import pytest

from glamor.runs.folder import RunFolder
from tests.running import GLAMOR, assert_same_run, glamor_process, train_here
from tests.sweeping import (
    BRIEF,
    processes_naming,
    runs_in,
    started,
    step_of,
    sweep_args,
    table,
    wait_until,
)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")]
ADDRESS = "127.0.0.1:6390"
RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_health_check_initial_delay_ms": "0",  # so that a dead node is noticed within seconds
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_failure_threshold": "3",
}


@pytest.fixture(scope="module")
def inside():
    """The words that run a command in the namespace."""
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
        pytest.skip("a network namespace needs unshare, nsenter and ip")
    hold = ["unshare", "-rn", "sh", "-c", "ip link set lo up && echo up && cat"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        enter = ["nsenter", "-t", str(holder.pid), "-U", "-n", "--preserve-credentials"]
        if not holder.stdout.readline() or subprocess.run([*enter, "true"]).returncode:
            pytest.skip("this system does not let us make a network namespace")
        yield [*enter, "env", *(f"{name}={value}" for name, value in RAY_SETTINGS.items())]


def kill(node):
    """All of its processes at once, as a power cut would."""
    for sign in (signal.SIGSTOP, signal.SIGKILL):
        with suppress(psutil.NoSuchProcess):
            for process in [*node.children(recursive=True), node]:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(sign)


@contextmanager
def node(prefix, *flags):
    prefix = [*prefix, "env", "--ignore-signal=INT"]  # as `ray start &` in a script does
    start = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--block", *flags]
    sizes = ["--num-cpus=1", "--memory=4000000000", "--object-store-memory=80000000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen([*prefix, *start, *sizes, "--disable-usage-stats"], **pipes) as process:
        try:
            said = ""
            while "Ray runtime started" not in said:
                line = process.stdout.readline()
                assert line, said
                said += line
            yield process
        finally:
            kill(process)


@pytest.fixture(scope="module")
def on_cluster(inside):
    """The command `glamor`, on the head node of a cluster."""
    # Not under tmp_path, which is too long for Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        flags = ["--port=6390", "--include-dashboard=false", f"--temp-dir={scratch}"]
        with node(inside, "--head", "--num-gpus=0", *flags):
            yield [*inside, *GLAMOR]


def refusal(command, out, *flags):
    said = glamor_process(*sweep_args(out, *flags), code=2, command=command).stderr
    # Without a network, Ray warns that it cannot find this machine's address.
    [line] = [each for each in said.splitlines() if "determine local IP" not in each]
    assert not runs_in(out)
    return line


def test_an_address_without_a_cluster_is_refused(inside, tmp_path):
    line = refusal([*inside, *GLAMOR], tmp_path, "--cluster", "127.0.0.1:6391")
    assert "no Ray cluster answers at 127.0.0.1:6391" in line
    assert "HOST:PORT" in refusal([*inside, *GLAMOR], tmp_path, "--cluster", "local")


def test_a_request_that_no_node_meets_is_refused(on_cluster, tmp_path):
    line = refusal(on_cluster, tmp_path, "--cluster", ADDRESS, "--cpus", 2)
    assert "needs 2 CPU" in line
    assert "no node offers that (1 CPU, 0 GPU and 4.0 GB)" in line


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_runs_end_with_their_sweep(on_cluster, tmp_path, name):
    args = sweep_args(tmp_path, "--cluster", ADDRESS, "--steps", 10**6, "--seed", "0,1")
    with started(args, on_cluster) as sweep:
        wait_until(lambda: any(step_of(path) > 0 for path in runs_in(tmp_path)))
        sweep.send_signal(signal.Signals[name])
        printed, said = sweep.communicate()
    if name == "SIGTERM":
        assert sweep.returncode == 128 + signal.SIGTERM, said
        assert sorted(words[0] for words in table(printed).values()) == ["stopped", "waiting"]
        [path] = runs_in(tmp_path)
        assert "from the last checkpoint" in (tmp_path / "logs" / f"{path.name}.log").read_text()
    wait_until(lambda: not processes_naming(tmp_path), 20)


def test_a_second_node_must_share_the_folder_and_its_death_changes_no_result(
    inside, on_cluster, tmp_path
):
    out, local, private = (tmp_path / name for name in ("out", "local", "private"))
    private.mkdir()
    hiding = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(private)]
    grid = ("--seed", "0,1", "--steps", 3000, "--machine.threads", 0, "--env.slip", 0.2)
    with node([*inside, *hiding], f"--address={ADDRESS}", "--num-gpus=0") as second:
        assert f"does not share {private}" in refusal(on_cluster, private, "--cluster", ADDRESS)

        with started(sweep_args(out, *grid, "--cluster", ADDRESS), on_cluster) as sweep:
            wait_until(lambda: len(runs_in(out)) == 2)
            theirs = set(second.children(recursive=True))
            [victim] = [
                path
                for path in runs_in(out)
                if theirs & set(processes_naming(out / "logs" / path.name))
            ]
            wait_until(lambda: step_of(victim) >= 500)
            kill(second)
            assert step_of(victim) < 3000
            said = sweep.communicate(timeout=120)[1]
    assert sweep.returncode == 0, said
    assert f"{victim.name} starts again" in said
    assert "resuming from step" in (out / "logs" / f"{victim.name}.log").read_text()

    glamor_process(*sweep_args(local, *grid))
    for path, reference in zip(runs_in(out), runs_in(local), strict=True):
        assert_same_run(path, reference)


def test_meta_learning_on_a_cluster_equals_that_here(on_cluster, tmp_path):
    flags = ("meta", "room", "--steps", 1600, "--meta.held-out", 1, "--wandb.mode", "off")
    flags += ("--machine.device", "cpu", "--run-dir")
    glamor_process(*flags, tmp_path / "there", "--cluster", ADDRESS, command=on_cluster)
    glamor_process(*flags, tmp_path / "here")
    assert_same_run(tmp_path / "there", tmp_path / "here")


def test_a_users_script_with_its_own_algorithm_is_swept(on_cluster, script, tmp_path):
    flags = (*BRIEF, "--steps", 300)
    there = ("--options.size", "1,2", "--out", "out", "--cluster", ADDRESS)
    glamor_process("sweep", script, *flags, *there, command=on_cluster)
    configs = {path: RunFolder(path).read_config() for path in runs_in(tmp_path / "out")}
    assert {each["algo"] for each in configs.values()} == {"my-experiment:Mine"}
    by_size = {each["options"]["size"]: path for path, each in configs.items()}
    assert by_size.keys() == {1, 2}
    here = train_here(script, tmp_path / "here", *flags, "--options.size", 2)
    assert_same_run(by_size[2], here.path)
