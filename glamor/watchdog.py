"""Ending a process that is stuck in native code, once a stop signal is repeated.

Python runs signal handlers only between bytecodes, and native code that holds the GIL stops all
other threads too. So a separate process watches a pipe, to which the interpreter's C handler
writes each signal's number and the Python handler writes HANDLED.

Run as a script, this file is that process. It imports nothing of glamor, so it starts at once.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress

HANDLED, SAVE_STARTED, SAVE_ENDED = 255, 254, 253  # above all signal numbers
PATIENCE_SECONDS = 1.5  # for Python to handle a repeated signal
# Schedulers and terminals send two signals at once, perhaps during one long, healthy native call.
DUPLICATE_SECONDS, DUPLICATE_PATIENCE_SECONDS = 1.0, 10.0
_REPLY_SECONDS = 0.5


class Watchdog:
    """Starts the watching process. Create and close it in the main thread."""

    def __init__(self, signals: Collection[int]) -> None:
        events, self._events = os.pipe()
        verdict, their_verdict = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-P", __file__, *map(str, [os.getpid(), *signals])],
            stdin=events,
            stdout=their_verdict,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )
        os.close(events)
        os.close(their_verdict)
        os.set_blocking(self._events, False)
        self._previous = signal.set_wakeup_fd(self._events, warn_on_full_buffer=False)
        threading.Thread(target=_exit_when_told, args=[verdict], daemon=True).start()

    def tell(self, event: int) -> None:
        with suppress(OSError):  # a run goes on without its watchdog
            os.write(self._events, bytes([event]))

    def disconnect(self) -> None:
        signal.set_wakeup_fd(self._previous)
        os.close(self._events)

    def close(self) -> None:
        self.disconnect()
        self._process.kill()
        self._process.wait()


def _exit_when_told(verdict: int) -> None:
    if code := os.read(verdict, 1):
        os._exit(code[0])
    os.close(verdict)


def _wait_for_hang(pid: int, signals: Collection[int]) -> int | None:
    """Return the repeated signal that went unhandled, or None once the watched process ends."""
    first_at: float | None = None
    deadline: float | None = None
    number, saves, asked_again = 0, 0, False
    while True:
        timeout = None if saves or deadline is None else max(0, deadline - time.monotonic())
        if not select.select([0], [], [], timeout)[0]:
            if asked_again:
                return number
            # The signal may have reached another thread while the main one was merely waiting.
            os.kill(pid, number)
            asked_again, deadline = True, time.monotonic() + _REPLY_SECONDS
            continue
        if not (received := os.read(0, 1)):
            return None
        event, now = received[0], time.monotonic()
        if event in (HANDLED, SAVE_STARTED, SAVE_ENDED):  # each shows that Python is running
            saves += (event == SAVE_STARTED) - (event == SAVE_ENDED)
            asked_again, deadline = False, None
        elif event in signals and first_at is None:
            first_at = now
        elif event in signals and first_at is not None:
            is_duplicate = now - first_at < DUPLICATE_SECONDS
            limit = now + (DUPLICATE_PATIENCE_SECONDS if is_duplicate else PATIENCE_SECONDS)
            number, deadline = event, min(deadline or limit, limit)


def _end(pid: int, number: int) -> None:
    """End the watched process and all that it started."""
    import psutil

    name = signal.Signals(number).name
    with suppress(OSError):
        line = f"\nglamor: stopped by {name} while stuck in native code, without a new checkpoint\n"
        os.write(2, line.encode())
    with suppress(psutil.Error, OSError):
        for child in psutil.Process(pid).children(recursive=True):
            if child.pid != os.getpid():
                with suppress(psutil.Error):
                    child.kill()
        os.write(1, bytes([128 + number]))
    give_up_at = time.monotonic() + _REPLY_SECONDS
    while os.getppid() == pid:
        if time.monotonic() > give_up_at:  # the GIL is held, so `_exit_when_told` cannot run
            os.kill(pid, signal.SIGKILL)
            return
        time.sleep(0.01)


if __name__ == "__main__":
    watched, *stop_signals = map(int, sys.argv[1:])
    for each in stop_signals:
        signal.signal(each, signal.SIG_IGN)  # Slurm signals every process of a job
    if unhandled := _wait_for_hang(watched, stop_signals):
        _end(watched, unhandled)
