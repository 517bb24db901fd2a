"""Starting sweeps, and finding their runs and processes."""

import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

from glamor.runs.folder import RunFolder
from tests.running import GLAMOR, QUIET, SCORES_ONLY

BRIEF = (*SCORES_ONLY, *QUIET)


def sweep_args(out, *flags):
    return ["sweep", "debug", "--out", str(out), *BRIEF, *map(str, flags)]


@contextmanager
def started(args, command=GLAMOR):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *args], start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def runs_in(out):
    return sorted(path.parent for path in out.glob("*/run.json"))


def step_of(path):
    return RunFolder(path).recorded_steps()


def table(printed):
    """The words of each run's line, by the run's name less its hash."""
    lines = [line.split() for line in printed.splitlines() if line.startswith("debug-")]
    return {name.rpartition("-")[0]: rest for name, *rest in lines}


def processes_naming(path):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(str(path) in word for word in process.cmdline()):
                found.append(process)
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
