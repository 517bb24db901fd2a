"""Stopping on a signal, only at moments when the run's state is consistent."""

import os
import platform
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from glamor.errors import BadInput
from glamor.watchdog import HANDLED, SAVE_ENDED, SAVE_STARTED, Watchdog

# Windows lacks the last two, and must get as far as the refusal in `stop_on_signals`.
STOP_SIGNALS = tuple(
    each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGHUP")
)


class Stopped(BaseException):
    """A signal asked the run to stop. Like KeyboardInterrupt, `except Exception` lets it pass."""

    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.exit_code = 128 + number


@dataclass
class _StopRequest:
    number: int | None = None  # the latest signal
    count: int = 0
    at_once: bool = False
    watchdog: Watchdog | None = None

    def receive(self, number: int, _frame: object) -> None:
        self.number = number
        self.count += 1
        self.tell_watchdog(HANDLED)
        if self.at_once:
            self.raise_if_made()

    def raise_if_made(self) -> None:
        if self.number is not None:
            self.at_once = False  # a second signal must not cut the save short
            raise Stopped(self.number)

    def tell_watchdog(self, event: int) -> None:
        if self.watchdog:
            self.watchdog.tell(event)

    def drop_watchdog(self, how: Callable[[Watchdog], None]) -> None:
        watchdog, self.watchdog = self.watchdog, None
        if watchdog:
            how(watchdog)


_request = _StopRequest()
if hasattr(os, "register_at_fork"):  # the watchdog watches only the parent
    os.register_at_fork(after_in_child=lambda: _request.drop_watchdog(Watchdog.disconnect))


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Hold the stop signals back until an `interruptible` block raises `Stopped`.

    If the process is stuck in native code, a repeated signal ends it without a save.
    """
    if platform.system() == "Windows":
        raise BadInput("Windows is not supported; run glamor under WSL (`wsl --install`)")
    numbers = set(STOP_SIGNALS)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup
        numbers.remove(signal.SIGHUP)
    with ExitStack() as stack:
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, _request.receive))
        if _request.watchdog is None:
            _request.watchdog = Watchdog(numbers)
            stack.callback(_request.drop_watchdog, Watchdog.close)
        try:
            yield
        finally:
            _request.number, _request.count = None, 0


@contextmanager
def interruptible() -> Iterator[None]:
    """Mark work that can be dropped at any point and redone later."""
    outer, _request.at_once = _request.at_once, True
    try:
        _request.raise_if_made()
        yield
    finally:
        _request.at_once = outer


@contextmanager
def saving() -> Iterator[None]:
    """Mark a save, so that a slow disk is never taken for a hang."""
    _request.tell_watchdog(SAVE_STARTED)
    try:
        yield
    finally:
        _request.tell_watchdog(SAVE_ENDED)


def signals_received() -> int:
    """The number of stop signals that have arrived inside `stop_on_signals`."""
    return _request.count
