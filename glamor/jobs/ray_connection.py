"""Joining a running Ray cluster, or saying soon why not. It never starts one."""

import importlib.util
import logging
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from glamor.errors import BadInput, describe
from glamor.jobs.executor import POLL_SECONDS
from glamor.stopping import interruptible

KNOCK_SECONDS, JOIN_SECONDS = 5.0, 30.0
_FIX = "run this on a node of a started cluster, with the address that `ray start` printed"


@contextmanager
def connected(address: str) -> Iterator[None]:
    if importlib.util.find_spec("ray") is None:
        raise BadInput("--cluster needs Ray; run `pip install '.[cluster]'` in glamor's folder")
    if address != "auto":
        _knock(address)
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    _join(address)
    signal.signal(signal.SIGTERM, handler)  # Ray's would exit without letting the jobs save
    try:
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise BadInput(f"--cluster is {address!r}; give auto, or the head node as HOST:PORT")
    try:
        with interruptible():
            socket.create_connection((host.strip("[]"), int(port)), KNOCK_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise BadInput(f"no Ray cluster answers at {address} ({error}); {_FIX}") from None


def _join(address: str) -> None:
    """In a thread, since Ray tries for many minutes and has no time limit to set."""
    import ray

    errors: list[str] = []

    def join() -> None:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:
            errors.append(describe(error))

    thread = threading.Thread(target=join, daemon=True)
    thread.start()
    deadline = time.monotonic() + JOIN_SECONDS
    with interruptible():
        while thread.is_alive() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
    if thread.is_alive() or errors:
        cause = errors[0] if errors else f"no answer in {JOIN_SECONDS:.0f} s"
        raise BadInput(f"cannot join the Ray cluster at {address} ({cause}); {_FIX}")
