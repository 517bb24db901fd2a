"""Connecting to a running Ray cluster, with a time limit. No cluster is ever started."""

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

PORT_SECONDS, JOIN_SECONDS = 5.0, 30.0
_FIX = "run this on a node of a started cluster, with the address that `ray start` printed"


@contextmanager
def connected(address: str) -> Iterator[None]:
    if importlib.util.find_spec("ray") is None:
        raise BadInput("a cluster needs Ray; run `pip install -e '.[cluster]'` in glamor's folder")
    if address != "auto":
        _check_port(address)
    import ray

    if ray.is_initialized():  # the caller's own connection, which is theirs to close
        yield
        return
    handler = signal.getsignal(signal.SIGTERM)
    _join(address)
    signal.signal(signal.SIGTERM, handler)  # Ray's would exit without letting the jobs save
    try:
        yield
    finally:
        ray.shutdown()


def _check_port(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise BadInput(f"--cluster is {address!r}; give auto, or the head node as HOST:PORT")
    try:
        with interruptible():
            socket.create_connection((host.strip("[]"), int(port)), PORT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise BadInput(f"no Ray cluster answers at {address} ({error}); {_FIX}") from None


def _join(address: str) -> None:
    """Connect in a thread, since Ray tries for many minutes and has no time limit to set."""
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
