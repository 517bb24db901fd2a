"""Child processes that leave stop signals to their parent and notice when it is gone."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from glamor.stopping import STOP_SIGNALS


def start_child(
    module: str, *args: str, pass_fds: Sequence[int] = (), env: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Run `python -m module`. Its standard input ends when the parent closes it or dies.

    The child is a fresh interpreter, because forking after a render hangs, and multiprocessing's
    spawn would run the user's script again.
    """
    # The child inherits the mask, so a signal to the whole job cannot hit it while it starts.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module, *args],
            stdin=subprocess.PIPE,
            bufsize=0,
            pass_fds=pass_fds,
            env=child_environment(env or {}),
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def child_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """This process's environment plus `variables`, set up so that a child finds our modules."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **variables}


def wait_for_parent() -> None:
    """Block a child until its parent dismisses it or dies."""
    while os.read(0, 4096):
        pass


def exit_after_parent(grace_seconds: float, wait: Callable[[], None] = wait_for_parent) -> None:
    """Make this child exit `grace_seconds` after `wait` returns, even if it is still busy."""

    def watch() -> None:
        wait()
        time.sleep(grace_seconds)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
