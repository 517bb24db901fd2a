"""Keeps a run's copy on Weights & Biases up to date, from a process that cannot harm training.

Every fault has one cure: end the uploader and start another, which asks W&B how far it got.
"""

import json
import os
import select
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

import psutil

from glamor.children import start_child
from glamor.config.tracking import WandbConfig
from glamor.errors import RunFailed
from glamor.runs.files import write_atomically
from glamor.runs.folder import RunFolder
from glamor.stopping import interruptible
from glamor.tracking.sweep_trials import join_sweep

PATIENCE = 60.0  # seconds that W&B may go without taking anything, and may take at the end
HURRY = 2.5  # seconds that it may take once training was stopped or killed
NEW_ROWS, LAST_ROW = b"+", b"."  # what the uploader reads on its standard input


class WandbSink:
    """Copies the rows of metrics.jsonl to W&B as they come. `say` is called from a thread."""

    def __init__(self, folder: RunFolder, config: WandbConfig, say: Callable[[str], None]) -> None:
        self._folder, self._config, self._say = folder, config, say
        self._orders = _Orders()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_copying, name="wandb", daemon=True)
        self._sync = f"`glamor sync {shlex.quote(str(folder.path))}`"
        self._announced = self._troubled = False

    def __enter__(self) -> Self:
        join_sweep(self._folder)
        self._thread.start()
        return self

    def write(self, row: Mapping[str, Any]) -> None:
        """Note that metrics.jsonl has grown. The uploader reads the row from there."""
        self._orders.new_rows = True

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._close("finished", PATIENCE)
                with interruptible():
                    while self._thread.is_alive():
                        time.sleep(0.02)  # an interrupted join() takes the thread for ended
        finally:
            self._close("stopped", HURRY)
            self._thread.join()

    def _close(self, ending: Literal["finished", "stopped"], seconds: float) -> None:
        self._orders.deadline = min(self._orders.deadline, time.monotonic() + seconds)
        self._orders.ending = self._orders.ending or ending
        self._closing.set()

    def _keep_copying(self) -> None:
        pause = PATIENCE / 6
        while True:
            is_last_try = self._closing.is_set()
            try:
                _upload(self._folder, self._config, self._orders, self._hear)
                return
            except (RunFailed, OSError) as error:
                if is_last_try or time.monotonic() >= self._orders.deadline:
                    self._say(f"W&B's copy may be incomplete ({error}); {self._sync} completes it")
                    return
                if not self._troubled and not self._closing.is_set():
                    self._say(
                        f"W&B is behind ({error}); training goes on, and the rest is sent "
                        f"when W&B takes it or by {self._sync}"
                    )
                    self._troubled, pause = True, PATIENCE / 6
            self._closing.wait(pause)
            pause = min(2 * pause, 5 * PATIENCE)

    def _hear(self, kind: str, text: str) -> None:
        places = {
            "online": f"W&B: {text}",
            "offline": f"W&B: offline, in {self._folder.path / 'wandb'}; upload with {self._sync}",
            "disabled": "W&B: disabled by WANDB_MODE or `wandb disabled`",
        }
        if kind == "done" and (self._folder.path / "wandb").is_dir():
            self._folder.check_in_place()
            write_atomically(*_receipt(self._folder, self._config))
        if kind in places and not self._announced:
            self._announced, self._troubled = True, False
            self._say(places[kind])
        elif kind in ("progress", "done") and self._troubled:
            self._troubled = False
            self._say("W&B is taking rows again")


def complete_copy(folder: RunFolder, config: WandbConfig, say: Callable[[str], None]) -> None:
    """Copy a finished run, unless a launch already copied all of it with these settings."""
    path, receipt = _receipt(folder, config)
    if config.mode != "off" and not (path.exists() and path.read_bytes() == receipt):
        with WandbSink(folder, config, say):
            pass


def _receipt(folder: RunFolder, config: WandbConfig) -> tuple[Path, bytes]:
    copied = {**asdict(config), "rows": folder.count_rows()}
    return folder.path / "wandb" / "copied.json", json.dumps(copied).encode()


def sync(folder: RunFolder, config: WandbConfig) -> str:
    """Send W&B what it lacks of a run and return the run's URL, or raise `RunFailed`."""
    heard: dict[str, str] = {}
    online = replace(config, mode="online")
    _upload(folder, online, _Orders(ending="finished"), heard.__setitem__)
    return heard["online"]


@dataclass
class _Orders:
    """What the training thread wants of the uploader."""

    new_rows: bool = False
    ending: Literal["finished", "stopped"] | None = None
    deadline: float = float("inf")


def _upload(
    folder: RunFolder, config: WandbConfig, orders: _Orders, hear: Callable[[str, str], None]
) -> None:
    """Run one uploader until the copy is whole, or raise `RunFailed` with the cause."""
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb", buffering=0) as reports,
        os.fdopen(writing, "wb") as their_end,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        job = {
            "path": str(folder.path.absolute()),
            "config": asdict(config),
            "patience": PATIENCE,
            "reports": writing,
            "parent": os.getpid(),
        }
        # wandb leaves sockets and logs behind at every start.
        env = {"TMPDIR": scratch, "WANDB_CACHE_DIR": scratch}
        child = start_child(
            "glamor.tracking.uploader", json.dumps(job), pass_fds=[writing], env=env
        )
        try:
            their_end.close()
            _follow(child, reports, orders, hear)
        finally:
            _kill(child)


def _follow(
    child: subprocess.Popen[bytes],
    reports: BinaryIO,
    orders: _Orders,
    hear: Callable[[str, str], None],
) -> None:
    assert child.stdin is not None
    os.set_blocking(child.stdin.fileno(), False)
    waiting = select.poll()
    waiting.register(reports, select.POLLIN)
    heard_at = time.monotonic()
    while time.monotonic() < orders.deadline:
        if not child.stdin.closed:
            with suppress(BrokenPipeError):
                if orders.ending:
                    with child.stdin:
                        child.stdin.write(LAST_ROW if orders.ending == "finished" else NEW_ROWS)
                elif orders.new_rows:
                    orders.new_rows = False
                    child.stdin.write(NEW_ROWS)
        if waiting.poll(50):
            kind, _, text = reports.readline().decode().rstrip("\n").partition(" ")
            if kind in ("failed", ""):
                raise RunFailed(text or "the uploader died")
            hear(kind, text)
            if kind == "done":
                return
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > PATIENCE:
            raise RunFailed(f"it took nothing for {PATIENCE:.0f} s")
    raise RunFailed("the upload did not end in time")


def _kill(child: subprocess.Popen[bytes]) -> None:
    """End the uploader and wandb-core, which is in a session of its own."""
    descendants = []
    with suppress(psutil.Error):
        uploader = psutil.Process(child.pid)
        uploader.suspend()  # so that it starts nothing after the count
        descendants = uploader.children(recursive=True)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
    with child:
        child.kill()
