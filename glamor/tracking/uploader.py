"""The uploader: a child process that copies a run folder to W&B. `sink.py` starts it.

It reports in lines of "kind text": first online, offline or disabled; then progress for as long
as W&B keeps up, and stop if W&B asks for it; last done, failed, or restart if it needs replacing.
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
from dataclasses import dataclass
from pathlib import Path

import filelock
import wandb
from wandb.apis.public.runs import RunNotFoundError

from glamor.children import exit_after_parent
from glamor.config.tracking import WandbConfig
from glamor.errors import RunFailed
from glamor.runs.folder import RunFolder
from glamor.tracking.account import Mode, choose_mode, default_entity, explain, shell_settings
from glamor.tracking.destination import Destination
from glamor.tracking.rows import RowCopier, ask_server, rows_on_server
from glamor.tracking.sink import EXIT_CODES, HURRY
from glamor.tracking.sweep_trials import AGENT_VARIABLES, parameters_file

_IS_STOPPED = """query RunStoppedStatus($entity: String!, $project: String!, $name: String!) {
    project(name: $project, entityName: $entity) { run(name: $name) { stopped } }
}"""


class Restart(Exception):
    """Raised when this uploader cannot go on, but a new one can."""


class Parent:
    """Reads the parent's messages on standard input, and ends this process soon after it dies."""

    def __init__(self, pid: int) -> None:
        self.has_new_rows = True
        self.exit_code = 1  # for W&B; it stays 1 if the parent fails or is killed
        self.closed = threading.Event()
        exit_after_parent(HURRY, lambda: self._listen(pid))  # wandb-core follows this process

    def _listen(self, pid: int) -> None:
        while message := os.read(0, 4096):
            self.has_new_rows = True
            self.exit_code = EXIT_CODES.get(message[-1:], 1)
        self.closed.set()
        while os.getppid() == pid:
            time.sleep(0.1)


def open_run(
    folder: RunFolder, place: Destination, mode: Mode, patience: float, on_stop: Callable[[], None]
) -> wandb.Run:
    """Continue the run on the server, or start an offline copy in place of the last one."""
    for earlier in folder.path.glob("wandb/run-*" if mode == "online" else "wandb/offline-run-*"):
        shutil.rmtree(earlier, ignore_errors=True)
    settings = wandb.Settings(
        sweep_id=place.sweep,
        stop_fn=on_stop,
        sagemaker_disable=True,  # on SageMaker, wandb would replace the run's id and group
        console="off",
        init_timeout=patience / 2,
        x_file_stream_transmit_interval=patience / 6,
        # By default wandb retries for days; starting a new uploader recovers sooner.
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
    config = folder.read_config()
    if launches := folder.launches():  # which code and packages each launch of the run used
        config |= {"provenance": launches[-1], "earlier_provenance": launches[:-1]}
    run = wandb.init(
        id=place.run_id,
        name=place.fields["name"],
        project=place.fields["project"],
        entity=place.fields.get("entity"),
        group=place.fields.get("group"),
        job_type=place.fields["job_type"],
        config=config,
        dir=folder.path,
        mode=mode,
        resume="allow" if mode == "online" else None,
        settings=settings,
    )
    # This file links to a scratch folder, and a dangling link makes copying the run folder fail.
    Path(run.settings.log_dir, "debug-core.log").unlink(missing_ok=True)
    # Artifacts are staged there. In the home folder, an offline run's would stay for ever.
    os.environ["WANDB_DATA_DIR"] = run.settings.sync_dir
    run.define_metric("env_steps")
    run.define_metric("*", step_metric="env_steps")
    return run


@dataclass(frozen=True)
class Uploader:
    folder: RunFolder
    config: WandbConfig
    flags: dict[str, str]  # of `glamor sync`
    patience: float  # seconds
    reports: int  # the pipe to the parent

    def report(self, line: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self.reports, f"{' '.join(line.split())[:500]}\n".encode(errors="replace"))

    def upload(self, parent: Parent) -> None:
        folder, patience = self.folder, self.patience
        if parameters_file(folder).exists():
            # wandb reads this variable once, when it starts, and adds the file to the config.
            os.environ["WANDB_SWEEP_PARAM_PATH"] = str(parameters_file(folder))
        mode = choose_mode(self.config.mode)
        if mode == "disabled":
            self.report(mode)
            return
        # A lock for each mode, so that a run can be synced while it trains offline.
        try:
            lock = filelock.FileLock(folder.path / "wandb" / f"{mode}.lock").acquire(patience / 6)
        except filelock.Timeout:
            raise RunFailed("another process is uploading this run; let it end first") from None
        with lock:
            place = Destination(folder, self.config, self.flags, shell_settings())
            place.note_launch()
            if mode == "online":
                # wandb.Api comes first, as wandb.init's own first request has no time limit.
                api = wandb.Api(timeout=math.ceil(patience / 4))
                if "entity" not in place.fields:
                    place.fields["entity"] = default_entity(api)
                run, rows = self._open_online(place, api)
                self.report(f"online {run.url}")
            else:
                api, rows = None, 0
                run = open_run(folder, place, mode, patience, lambda: None)
                self.report(mode)
            self._copy(RowCopier(folder, run, api, self.config, rows), parent)
            wandb.teardown()

    def _open_online(self, place: Destination, api: wandb.Api) -> tuple[wandb.Run, int]:
        """Open the run on the server, and return it with the number of rows that it has."""
        address = f"{place.project_path}/{place.run_id}"
        try:
            rows = rows_on_server(api, address)
        except wandb.errors.CommError as error:
            if not isinstance(error.exc, RunNotFoundError):
                raise
            rows = 0
        stop_is_new = False

        def on_stop() -> None:
            if stop_is_new:
                self.report("stop")

        try:
            run = open_run(self.folder, place, "online", self.patience, on_stop)
        except wandb.errors.CommError as error:
            if "previously created and deleted" not in str(error):  # it has no type of its own
                raise
            place.note_deletion()
            raise Restart(f"{address} was deleted") from None
        place.note_upload(run.entity, run.project)
        # wandb.init asked for this count too, and writes from that line on, but does not tell it.
        # A count that lags behind the last uploader only rises, so it is known if it is unchanged.
        on_server = ask_server(api, run.path)
        if int(on_server.historyLineCount or 0) != rows:
            raise Restart("the server's count of rows keeps changing")
        # A stop that the server still holds from an earlier launch must not end this one.
        stop_is_new = not on_server._exec(_IS_STOPPED)["project"]["run"]["stopped"]
        return run, rows

    def _copy(self, copier: RowCopier, parent: Parent) -> None:
        """Pass rows on until the parent closes, then finish the run and check that all arrived."""
        check_at, patience = time.monotonic(), self.patience

        def check_if_due() -> None:
            nonlocal check_at
            if time.monotonic() >= check_at:
                if copier.is_keeping_up():
                    self.report("progress")
                check_at = time.monotonic() + patience / 6

        while True:
            closed = parent.closed.is_set()
            if parent.has_new_rows or closed:
                parent.has_new_rows = False
                copier.send_new_rows(after_each=check_if_due)  # a backlog can take minutes
            if closed:
                break
            check_if_due()
            parent.closed.wait(patience / 60)

        if parent.exit_code == 0:
            copier.send_final_weights()
        finishing = threading.Thread(target=copier.run.finish, args=[parent.exit_code])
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


def main() -> None:
    path, config, flags, patience, reports, parent = json.loads(sys.argv[1])
    uploader = Uploader(RunFolder(path), WandbConfig(**config), flags, patience, reports)
    # The terminal belongs to the progress bar. wandb keeps its own logs in the run folder.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    # These may be meant for another run. The folder alone says which one this is.
    for name in ("WANDB_SERVICE", "WANDB_RESUME", *AGENT_VARIABLES):
        os.environ.pop(name, None)
    try:
        uploader.upload(Parent(parent))
        uploader.report("done")
    except Restart as cause:
        uploader.report(f"restart {cause}")
    except Exception as error:
        uploader.report(f"failed {explain(error)}")
    os._exit(0)  # wandb's exit hooks would wait for the server


if __name__ == "__main__":
    main()
