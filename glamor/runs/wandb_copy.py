"""The uploader: a child process that copies a run folder to W&B. `wandb_sink` starts it.

It reports in lines of "kind text": first online, offline or disabled; then progress for as long
as W&B keeps up; last done or failed.
"""

import json
import math
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import filelock
import wandb

from glamor.errors import BadInput, RunFailed, describe
from glamor.runs.folder import RunFolder
from glamor.runs.wandb_rows import RowCopier
from glamor.runs.wandb_sink import HURRY, LAST_ROW, WandbConfig

Mode = Literal["online", "offline"]
Report = Callable[[str], object]


class Parent:
    """What the parent has said on standard input. This process does not outlive it for long."""

    def __init__(self, pid: int) -> None:
        self.has_new_rows = True
        self.finished = False
        self.closed = threading.Event()
        threading.Thread(target=self._listen, args=[pid], daemon=True).start()

    def _listen(self, pid: int) -> None:
        while message := os.read(0, 4096):
            self.has_new_rows = True
            self.finished = message.endswith(LAST_ROW)
        self.closed.set()
        while os.getppid() == pid:
            time.sleep(0.1)
        time.sleep(HURRY)
        os._exit(1)  # wandb-core watches this process and follows it


def choose_mode(wanted: str) -> Mode | Literal["disabled"]:
    if wanted != "auto":
        os.environ["WANDB_MODE"] = wanted
    users = wandb.setup().settings.mode
    if users == "disabled":
        return "disabled"
    if users in ("offline", "dryrun"):
        return "offline"
    if wandb.login(prompt=False, verify=False):
        return "online"
    if wanted == "online":
        raise RunFailed("not logged in; run `wandb login` or set WANDB_API_KEY")
    return "offline"


def open_run(folder: RunFolder, config: WandbConfig, mode: Mode, patience: float) -> wandb.Run:
    """Continue the run on the server, or start an offline copy in place of the last one."""
    for earlier in folder.path.glob("wandb/run-*" if mode == "online" else "wandb/offline-run-*"):
        shutil.rmtree(earlier, ignore_errors=True)
    settings = wandb.Settings(
        console="off",
        init_timeout=patience / 2,
        x_file_stream_transmit_interval=patience / 6,
        # Left alone it retries for days. A new uploader does that better.
        x_file_stream_retry_max=4,
        x_file_transfer_retry_max=4,
        x_file_transfer_timeout_seconds=10 * patience,
        # Hard links cost no space and, unlike symbolic ones, survive a move of the folder.
        allow_media_symlink=True,
        symlink=False,
        # These would describe the uploader and the machine that syncs, not the training.
        save_code=False,
        disable_git=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
    )
    run = wandb.init(
        id=folder.id,
        name=folder.path.resolve().name,
        project=config.project,
        entity=config.entity or None,
        config=folder.read_config() if folder.config_file.exists() else {},
        dir=folder.path,
        mode=mode,
        resume="allow" if mode == "online" else None,
        settings=settings,
    )
    # It links to a scratch folder, and a dangling link makes copying the run folder fail.
    Path(run.settings.log_dir, "debug-core.log").unlink(missing_ok=True)
    run.define_metric("env_steps")
    run.define_metric("*", step_metric="env_steps")
    return run


def copy(copier: RowCopier, parent: Parent, report: Report, patience: float) -> None:
    """Pass rows on until the parent closes, then finish the run and check that it is whole."""

    def check() -> None:
        if copier.is_keeping_up():
            report("progress")

    check_at = time.monotonic()
    while True:
        closed = parent.closed.is_set()
        if parent.has_new_rows or closed:
            parent.has_new_rows = False
            copier.send_new_rows()
        if closed:
            break
        if time.monotonic() >= check_at:
            check()
            check_at = time.monotonic() + patience / 6
        parent.closed.wait(patience / 60)

    finishing = threading.Thread(target=copier.run.finish, args=[int(not parent.finished)])
    finishing.start()
    finishing.join(patience / 6)
    while finishing.is_alive():
        check()
        finishing.join(patience / 6)

    # finish() also returns when wandb has given up. The server may need a moment to count.
    give_up_at = time.monotonic() + patience / 2
    while lack := copier.what_is_missing():
        if time.monotonic() > give_up_at:
            raise RunFailed(f"the server did not take {lack}")
        time.sleep(patience / 30)


def upload(
    folder: RunFolder, config: WandbConfig, parent: Parent, report: Report, patience: float
) -> None:
    mode = choose_mode(config.mode)
    if mode == "disabled":
        report(mode)
        return
    # A lock for each mode, so that a run can be synced while it trains offline.
    try:
        lock = filelock.FileLock(folder.path / "wandb" / f"{mode}.lock").acquire(patience / 6)
    except filelock.Timeout:
        raise RunFailed("another process is uploading this run; let it end first") from None
    with lock:
        # Before wandb.init, whose own first question to the server has no time limit.
        api = wandb.Api(timeout=math.ceil(patience / 4)) if mode == "online" else None
        run = open_run(folder, config, mode, patience)
        report(f"online {run.url}" if mode == "online" else mode)
        copy(RowCopier(folder, run, api, config.weights), parent, report, patience)
        wandb.teardown()


def explain(error: BaseException) -> str:
    if isinstance(error, RunFailed | BadInput):
        return str(error)
    # wandb words a server's silence as "the service process is busy".
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return f"no answer from {wandb.setup().settings.base_url}; check the network"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, wandb.errors.AuthenticationError):
        return f"{error}; run `wandb login --relogin`"
    return describe(error)


def main(path: str, config: dict[str, Any], patience: float, reports: int, parent: int) -> None:
    # The terminal belongs to the progress bar. wandb keeps its own logs in the run folder.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    # A script that uses wandb itself, or a sweep agent, leaves these for a run of its own.
    for name in ("WANDB_SERVICE", "WANDB_SWEEP_ID", "WANDB_RESUME"):
        os.environ.pop(name, None)

    def report(line: str) -> None:
        with suppress(BrokenPipeError):
            os.write(reports, f"{' '.join(line.split())[:500]}\n".encode(errors="replace"))

    try:
        upload(RunFolder(path), WandbConfig(**config), Parent(parent), report, patience)
        report("done")
    except Exception as error:
        report(f"failed {explain(error)}")
    os._exit(0)  # wandb's exit hooks would wait for the server


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
