"""Child processes that leave stop signals to their parent and notice when it is gone."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

from glamor.stopping import STOP_SIGNALS


def start_child(
    module: str, *args: str, pass_fds: Sequence[int] = (), env: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Run `python -m module`. Its standard input ends when the parent closes it or dies.

    A fresh interpreter, because forking after a render hangs; and not multiprocessing's, which
    would run the user's script again.
    """
    # The child inherits the mask, so a signal to the whole job cannot hit it while it starts.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module, *args],
            stdin=subprocess.PIPE,
            bufsize=0,
            pass_fds=pass_fds,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **(env or {})},
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
