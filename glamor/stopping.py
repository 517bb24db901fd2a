"""Stopping on a signal, only at moments when the run's state is whole."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP)


class Stopped(BaseException):
    """A signal asked the run to stop. Like KeyboardInterrupt, `except Exception` lets it pass."""

    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.exit_code = 128 + number


@dataclass
class _Request:
    number: int | None = None
    at_once: bool = False

    def receive(self, number: int, _frame: object) -> None:
        self.number = number
        if self.at_once:
            self.raise_if_made()

    def raise_if_made(self) -> None:
        if self.number is not None:
            self.at_once = False  # a second signal must not cut the save short
            raise Stopped(self.number)


_request = _Request()


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Hold the stop signals back until an `interruptible` block raises `Stopped`."""
    numbers = set(STOP_SIGNALS)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup
        numbers.remove(signal.SIGHUP)
    previous = {number: signal.signal(number, _request.receive) for number in numbers}
    try:
        yield
    finally:
        _request.number = None
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def interruptible() -> Iterator[None]:
    """Mark work that can be dropped at any point and redone later."""
    outer, _request.at_once = _request.at_once, True
    try:
        _request.raise_if_made()
        yield
    finally:
        _request.at_once = outer
