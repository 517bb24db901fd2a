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
from typing import Any

import filelock
import wandb

from glamor.children import exit_after_parent
from glamor.config.tracking import WandbConfig
from glamor.errors import RunFailed
from glamor.runs.folder import RunFolder
from glamor.tracking.account import Mode, choose_mode, explain
from glamor.tracking.overview import default_group
from glamor.tracking.rows import RowCopier
from glamor.tracking.sink import HURRY, LAST_ROW
from glamor.tracking.sweep_trials import AGENT_VARIABLES, parameters_file, saved_trial

Report = Callable[[str], object]


class Parent:
    """What the parent has said on standard input. This process does not outlive it for long."""

    def __init__(self, pid: int) -> None:
        self.has_new_rows = True
        self.finished = False
        self.closed = threading.Event()
        exit_after_parent(HURRY, lambda: self._listen(pid))  # wandb-core follows this process

    def _listen(self, pid: int) -> None:
        while message := os.read(0, 4096):
            self.has_new_rows = True
            self.finished = message.endswith(LAST_ROW)
        self.closed.set()
        while os.getppid() == pid:
            time.sleep(0.1)


def open_run(folder: RunFolder, config: WandbConfig, mode: Mode, patience: float) -> wandb.Run:
    """Continue the run on the server, or start an offline copy in place of the last one."""
    for earlier in folder.path.glob("wandb/run-*" if mode == "online" else "wandb/offline-run-*"):
        shutil.rmtree(earlier, ignore_errors=True)
    trial = saved_trial(folder)
    settings = wandb.Settings(
        sweep_id=trial.sweep if trial else None,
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
        id=trial.run_id if trial else folder.id,
        name=folder.path.resolve().name,
        project=(trial and trial.project) or config.project,
        entity=(trial and trial.entity) or config.entity or None,
        group=config.group or wandb.setup().settings.run_group or default_group(folder),
        job_type=config.job_type,
        config=folder.read_config(),
        dir=folder.path,
        mode=mode,
        resume="allow" if mode == "online" else None,
        settings=settings,
    )
    # It links to a scratch folder, and a dangling link makes copying the run folder fail.
    Path(run.settings.log_dir, "debug-core.log").unlink(missing_ok=True)
    # Artifacts are staged there. In the home folder, an offline run's would stay for ever.
    os.environ["WANDB_DATA_DIR"] = run.settings.sync_dir
    run.define_metric("env_steps")
    run.define_metric("*", step_metric="env_steps")
    return run


def copy(copier: RowCopier, parent: Parent, report: Report, patience: float) -> None:
    """Pass rows on until the parent closes, then finish the run and check that it is whole."""

    check_at = time.monotonic()

    def check_if_due() -> None:
        nonlocal check_at
        if time.monotonic() >= check_at:
            if copier.is_keeping_up():
                report("progress")
            check_at = time.monotonic() + patience / 6

    while True:
        closed = parent.closed.is_set()
        if parent.has_new_rows or closed:
            parent.has_new_rows = False
            copier.send_new_rows(after_each=check_if_due)  # a backlog of tables can take minutes
        if closed:
            break
        check_if_due()
        parent.closed.wait(patience / 60)

    if parent.finished:
        copier.send_final_weights()
    finishing = threading.Thread(target=copier.run.finish, args=[int(not parent.finished)])
    finishing.start()
    finishing.join(patience / 6)
    while finishing.is_alive():
        check_if_due()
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
    if parameters_file(folder).exists():
        # Before wandb starts, which reads it once and adds it to the config.
        os.environ["WANDB_SWEEP_PARAM_PATH"] = str(parameters_file(folder))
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
        copy(RowCopier(folder, run, api, config), parent, report, patience)
        wandb.teardown()


def main(path: str, config: dict[str, Any], patience: float, reports: int, parent: int) -> None:
    # The terminal belongs to the progress bar. wandb keeps its own logs in the run folder.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    # These may be meant for another run. The folder alone says which one this is.
    for name in ("WANDB_SERVICE", "WANDB_RESUME", *AGENT_VARIABLES):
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
