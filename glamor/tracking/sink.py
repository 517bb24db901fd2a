"""Keeps a run's copy on Weights & Biases up to date, from a process that cannot harm training.

After any failure the uploader is replaced by a new one, which asks W&B how far the last one got.
"""

import json
import os
import select
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import psutil

from glamor.children import start_child
from glamor.config.tracking import WandbConfig
from glamor.console import say as say_in_terminal
from glamor.errors import BadInput, RunFailed
from glamor.runs.files import write_atomically
from glamor.runs.folder import RunFolder
from glamor.stopping import Stopped, interruptible
from glamor.tracking.sweep_trials import join_sweep

PATIENCE = 60.0  # seconds that an upload may go without progress, and may take after training
HURRY = 2.5  # seconds that an upload may take once training was stopped or killed
MOST_RESTARTS = 5  # in a row, that uploaders may ask for
# The messages on the uploader's standard input, and the exit codes that W&B is given for them.
NEW_ROWS, FINISHED, FAILED, INTERRUPTED = b"+", b".", b"!", b"c"
EXIT_CODES = {FINISHED: 0, FAILED: 1, INTERRUPTED: 255}  # wandb itself gives 255 after Ctrl-C
_UPLOADER = "glamor.tracking.uploader"


class WandbSink:
    """A sink that copies a run to Weights & Biases while it trains. Use it in a `with` block.

    It uploads what a `FileSink` has written to `folder`, so list it after that sink.
    `say` is given status lines, from another thread. W&B's Stop button acts as Ctrl-C.
    """

    def __init__(
        self,
        folder: RunFolder,
        config: WandbConfig | None = None,
        say: Callable[[str], None] = say_in_terminal,
    ) -> None:
        self._folder, self._config, self._say = folder, config or WandbConfig(), say
        self._upload = _Upload(folder, self._config, self._on_report)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_copying, name="wandb", daemon=True)
        self._sync = f"`glamor sync {shlex.quote(str(folder.path))}`"
        self._announced = ""
        self._troubled = False

    def __enter__(self) -> Self:
        if self._config.mode != "off":
            if not self._folder.holds_run():
                raise BadInput(f"{self._folder.path} holds no run; enter its own() block first")
            join_sweep(self._folder)
            self._thread.start()
        return self

    def write(self, row: Mapping[str, Any]) -> None:
        """Note that metrics.jsonl has grown. The uploader reads the row from there."""
        self._upload.new_rows = True

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._config.mode == "off":
            return
        try:
            if error_type is None:
                self._close(FINISHED, PATIENCE)
                with interruptible():
                    while self._thread.is_alive():
                        time.sleep(0.02)  # an interrupted join() marks the thread as ended
        finally:
            is_stop = error_type and issubclass(error_type, Stopped | KeyboardInterrupt)
            self._close(INTERRUPTED if is_stop else FAILED, HURRY)
            self._thread.join()

    def _close(self, ending: bytes, seconds: float) -> None:
        self._upload.deadline = min(self._upload.deadline, time.monotonic() + seconds)
        self._upload.ending = self._upload.ending or ending
        self._closing.set()

    def _keep_copying(self) -> None:
        pause = PATIENCE / 6
        while True:
            is_last_try = self._closing.is_set()
            try:
                self._upload.complete()
                return
            except (RunFailed, OSError) as error:
                if is_last_try or time.monotonic() >= self._upload.deadline:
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

    def _on_report(self, kind: str, text: str) -> None:
        places = {
            "online": f"W&B: {text}",
            "offline": f"W&B: offline, in {self._folder.path / 'wandb'}; upload with {self._sync}",
            "disabled": "W&B: disabled by WANDB_MODE or `wandb disabled`",
        }
        if kind == "done" and (self._folder.path / "wandb").is_dir():
            self._folder.check_in_place()
            write_atomically(*_receipt(self._folder, self._config))
        if kind == "stop" and not self._closing.is_set():
            self._say("W&B asked this run to stop")
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        elif kind in places and places[kind] != self._announced:
            self._announced, self._troubled = places[kind], False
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


def sync(folder: RunFolder, config: WandbConfig, flags: Mapping[str, str]) -> str:
    """Send W&B what it lacks of a run and return the run's URL, or raise `RunFailed`.

    `flags` may name another project or entity than the run's own.
    """
    reports: dict[str, str] = {}
    online = replace(config, mode="online")
    _Upload(folder, online, reports.__setitem__, dict(flags), ending=FINISHED).complete()
    return reports["online"]


class _RestartWanted(RunFailed):
    """The uploader asks to be replaced at once."""


@dataclass
class _Upload:
    """Starts and follows uploaders. The training thread sets the last three fields meanwhile."""

    folder: RunFolder
    config: WandbConfig
    on_report: Callable[[str, str], None]
    flags: dict[str, str] = field(default_factory=dict)
    new_rows: bool = False
    ending: bytes | None = None
    deadline: float = float("inf")

    def complete(self) -> None:
        """Upload until the copy is complete, or raise `RunFailed` with the cause."""
        for _ in range(MOST_RESTARTS):
            with suppress(_RestartWanted):
                return self._run_uploader()
        return self._run_uploader()

    def _run_uploader(self) -> None:
        reading, writing = os.pipe()
        with (
            os.fdopen(reading, "rb", buffering=0) as reports,
            os.fdopen(writing, "wb") as their_end,
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        ):
            path = str(self.folder.path.absolute())
            job = [path, asdict(self.config), self.flags, PATIENCE, writing, os.getpid()]
            # wandb leaves sockets and logs behind at every start.
            env = {"TMPDIR": scratch, "WANDB_CACHE_DIR": scratch}
            child = start_child(_UPLOADER, json.dumps(job), pass_fds=[writing], env=env)
            try:
                their_end.close()
                self._follow(child, reports)
            finally:
                _kill(child)

    def _follow(self, child: subprocess.Popen[bytes], reports: BinaryIO) -> None:
        assert child.stdin is not None
        os.set_blocking(child.stdin.fileno(), False)
        waiting = select.poll()
        waiting.register(reports, select.POLLIN)
        reported_at = time.monotonic()
        while time.monotonic() < self.deadline:
            if not child.stdin.closed:
                with suppress(BrokenPipeError):
                    if self.ending:
                        with child.stdin:
                            child.stdin.write(self.ending)
                    elif self.new_rows:
                        self.new_rows = False
                        child.stdin.write(NEW_ROWS)
            if waiting.poll(50):
                kind, _, text = reports.readline().decode().rstrip("\n").partition(" ")
                if kind in ("failed", ""):
                    raise RunFailed(text or "the uploader died")
                if kind == "restart":
                    raise _RestartWanted(text)
                self.on_report(kind, text)
                if kind == "done":
                    return
                reported_at = time.monotonic()
            elif time.monotonic() - reported_at > PATIENCE:
                raise RunFailed(f"the upload made no progress for {PATIENCE:.0f} s")
        raise RunFailed("the upload did not end in time")


def _kill(child: subprocess.Popen[bytes]) -> None:
    """End the uploader and wandb-core, which is in a session of its own."""
    descendants = []
    with suppress(psutil.Error):
        uploader = psutil.Process(child.pid)
        uploader.suspend()  # so that it starts no child after they are listed
        descendants = uploader.children(recursive=True)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
    with child:
        child.kill()
