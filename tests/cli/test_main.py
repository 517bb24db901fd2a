"""What the `glamor` command does before it picks a subcommand."""

import sys
import tomllib

from tests.running import ROOT, glamor_here, glamor_process

AS_ON_WINDOWS = """
import os, platform, runpy, signal, subprocess, sys
import filelock  # which has its own way on Windows
platform.system = lambda: "Windows"
sys.modules["fcntl"] = sys.modules["resource"] = None
del signal.SIGUSR1, signal.SIGHUP, signal.SIGKILL, signal.pthread_sigmask, signal.pthread_kill
del os.getuid
runpy.run_module("glamor", run_name="__main__")
"""


def test_version_is_the_projects(capsys):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert glamor_here("--version") == 0
    assert capsys.readouterr().out == f"glamor {version}\n"


def test_windows_is_refused_in_one_line(tmp_path):
    command = [sys.executable, "-c", AS_ON_WINDOWS]
    done = glamor_process("train", "debug", code=2, command=command, cwd=tmp_path)
    [line] = done.stderr.splitlines()
    assert "WSL" in line
    assert not list(tmp_path.iterdir())
