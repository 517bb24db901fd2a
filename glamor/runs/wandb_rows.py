"""How rows and their files become a W&B run, and what the server holds of them.

Each row of metrics.jsonl is one line of W&B's history, so the server's line count says how far
it got. `run.step` does not: it starts at 0 after a resume.
"""

import math
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import Any

import wandb

from glamor.runs.files import safe_name
from glamor.runs.folder import RunFolder


class RowCopier:
    """Sends an open W&B run the rows and files that it lacks. An offline run has no `api`."""

    def __init__(
        self, folder: RunFolder, run: wandb.Run, api: wandb.Api | None, weights: bool
    ) -> None:
        self.run = run
        self._folder, self._root = folder, folder.path.resolve()
        self._weights, self._address = weights, run.path
        self._api = api
        self._sent_files: dict[str, Path] = {}
        self._sent = self._confirmed = self._held_rows() if self._api else 0
        if self._sent:
            # Files travel apart from rows, so a row may have arrived without them.
            held = self._held_files()
            for number, row in enumerate(folder.rows()[: self._sent]):
                self._send_files(row, number, held)

    def send_new_rows(self) -> None:
        for row in self._folder.rows(self._sent):
            values = {
                key: math.nan if value is None else value
                for key, value in row.items()
                if not isinstance(value, dict)
            }
            self.run.log(values | self._send_files(row, self._sent))
            self._sent += 1
        self._drop_thinned_snapshots()

    def is_keeping_up(self) -> bool:
        """Whether the server has every row that was sent, or more than when it was last asked."""
        before = self._confirmed
        if self._confirmed < self._sent:
            self._confirmed = self._held_rows() if self._api else self._sent
        return self._confirmed >= self._sent or self._confirmed > before

    def what_is_missing(self) -> str:
        """What was sent and is not on the server, in words; empty if nothing is."""
        if self._api is None:
            return ""
        if (rows := self._sent - self._held_rows()) > 0:
            return f"the last {rows} of {self._sent} rows"
        held = self._held_files()
        lost = [path for name, path in self._sent_files.items() if name not in held]
        return next((path.name for path in lost if path.exists()), "")

    def _send_files(
        self, row: dict[str, Any], number: int, held: Set[str] = frozenset()
    ) -> dict[str, wandb.Video]:
        """Send those of the row's files that are not `held`, and return its videos."""
        videos = {}
        for key, value in row.items():
            match value:
                case {"video": file} if path := self._find(file):
                    # Named after its row, so that a later uploader can look for it.
                    label = safe_name(key)
                    name = f"media/videos/{label}_{number}_{row['env_steps']}.mp4"
                    if name not in held:
                        videos[key] = wandb.Video(str(path), format="mp4")
                        videos[key].bind_to_run(self.run, label, number, row["env_steps"])
                        self._sent_files[name] = path
                case {"weights": file} if self._weights and (path := self._find(file)):
                    name = str(path.relative_to(self._root))
                    if name not in held:
                        # Not an artifact, which wandb would first copy into two caches.
                        with suppress(FileNotFoundError):
                            self.run.save(path, self._root, policy="now", glob=False)
                        self._sent_files[name] = path
        return videos

    def _find(self, file: str) -> Path | None:
        """The file, unless it was thinned away or a stranger's row points out of the folder."""
        path = (self._root / file).resolve()
        return path if path.is_file() and path.is_relative_to(self._root) else None

    def _drop_thinned_snapshots(self) -> None:
        """wandb's hard links would keep them on the disk."""
        for files in self._root.glob("wandb/*run-*/files"):
            for link in (files / self._folder.snapshot_directory.name).glob("*"):
                if not (self._root / link.relative_to(files)).exists():
                    link.unlink(missing_ok=True)

    def _held_rows(self) -> int:
        return int(self._ask().historyLineCount or 0)

    def _held_files(self) -> set[str]:
        return {file.name for file in self._ask().files(per_page=500) if file.size}

    def _ask(self) -> Any:
        assert self._api is not None
        self._api.flush()  # type: ignore[no-untyped-call]
        return self._api.run(self._address)
