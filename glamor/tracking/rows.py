"""Sends a run's rows, files and summary to W&B, and asks the server which of them it has.

Each row of metrics.jsonl is one line of W&B's history, so the server's line count says how far
the upload got. `run.step` does not: it starts at 0 after a resume.
"""

import math
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import wandb

from glamor.config.tracking import WandbConfig
from glamor.data.metric_keys import REFERENCE_POLICIES, main_success_key, success_keys
from glamor.errors import RunFailed
from glamor.runs.files import safe_name
from glamor.runs.folder import RunFolder
from glamor.tracking.episode_table import EpisodeTable

Media: TypeAlias = wandb.Image | wandb.Video | wandb.Table


def ask_server(api: wandb.Api, address: str) -> Any:
    """The run at "entity/project/id" as the server has it now."""
    api.flush()  # type: ignore[no-untyped-call]
    return api.run(address)


def rows_on_server(api: wandb.Api, address: str) -> int:
    return int(ask_server(api, address).historyLineCount or 0)


class RowCopier:
    """Sends an open W&B run the rows from number `start` on, and any files that it lacks.

    An offline run has no `api`.
    """

    def __init__(
        self,
        folder: RunFolder,
        run: wandb.Run,
        api: wandb.Api | None,
        config: WandbConfig,
        start: int,
    ) -> None:
        self.run = run
        self._folder, self._root = folder, folder.path.resolve()
        self._config, self._address = config, run.path
        self._api = api
        self._sent_files: dict[str, Path] = {}
        self._sent_weights = ""
        self._sent = self._confirmed = start
        earlier_rows = folder.rows()[:start]
        self._measured_keys = _measured(earlier_rows)
        if start:
            # Files travel apart from rows, so a row may have arrived without them.
            on_server = self._files_on_server()
            for number, row in enumerate(earlier_rows):
                self._send_files(row, number, on_server)
            self._send_summary()

    def send_new_rows(self, after_each: Callable[[], None]) -> None:
        rows = self._folder.rows(self._sent)
        for row in rows:
            values = {
                key: math.nan if value is None else value
                for key, value in row.items()
                if not isinstance(value, dict)
            }
            self._measured_keys |= _measured([row])
            if (main := main_success_key(self._measured_keys)) and row.get(str(main)) is not None:
                # A sweep's early termination reads its metric from the history, not the summary.
                values["success/final"] = row[str(main)]
            self.run.log(values | self._send_files(row, self._sent))
            self._sent += 1
            after_each()
        if any(map(success_keys, rows)):
            self._send_summary()
        self._drop_thinned_snapshots()

    def send_final_weights(self) -> None:
        """Send the last weights as an artifact, if the run is finished and the server lacks it."""
        rows = self._folder.rows()[: self._sent]
        budget = self._folder.read_config().get("steps", 0)
        if not (self._config.weights and rows and rows[-1]["env_steps"] >= budget):
            return
        step = rows[-1]["env_steps"]
        if not (path := self._folder.snapshots().get(step)) or not self._find(path.absolute()):
            return
        name, alias = f"weights-{self.run.id}", f"step-{step}"
        self._sent_weights = f"{self.run.entity}/{self.run.project}/{name}:{alias}"
        if not (self._api and self._api.artifact_exists(self._sent_weights)):
            artifact = wandb.Artifact(name, "model", metadata={"env_steps": step, **summary(rows)})
            # Otherwise wandb would first copy it into two caches.
            artifact.add_file(str(path), policy="immutable", skip_cache=True)
            self.run.log_artifact(artifact, aliases=[alias])

    def is_keeping_up(self) -> bool:
        """Whether the server has every row that was sent, or more than when it was last asked."""
        before = self._confirmed
        if self._confirmed < self._sent:
            self._confirmed = self._rows_on_server()
        return self._confirmed >= self._sent or self._confirmed > before

    def what_is_missing(self) -> str:
        """Name something that was sent but is not on the server; empty if all has arrived."""
        if self._api is None:
            return ""
        if (rows := self._sent - self._rows_on_server()) > 0:
            return f"the last {rows} of {self._sent} rows"
        on_server = self._files_on_server()
        lost = [path for name, path in self._sent_files.items() if name not in on_server]
        if name := next((path.name for path in lost if path.exists()), ""):
            return name
        if self._sent_weights and not self._api.artifact_exists(self._sent_weights):
            return "the final weights"
        return ""

    def _send_files(
        self, row: dict[str, Any], number: int, on_server: Set[str] = frozenset()
    ) -> dict[str, Media]:
        """Send the row's files, except those already `on_server`, and return its media."""
        media: dict[str, Media] = {}
        step = row["env_steps"]
        for key, value in row.items():
            # Media are named after their row, so that a later uploader can look for them.
            label = safe_name(key)
            match value:
                case {"video": file} if path := self._find(file):
                    name = f"media/videos/{label}_{number}_{step}.mp4"
                    if name not in on_server:
                        media[key] = wandb.Video(str(path), format="mp4")
                        self._sent_files[name] = path
                case {"picture": file} if path := self._find(file):
                    name = f"media/images/{label}_{number}_{step}.png"
                    if name not in on_server:
                        media[key] = wandb.Image(str(path))
                        self._sent_files[name] = path
                case {"review": file, "pictures": sheet} if self._config.tables and (
                    path := self._find(file)
                ):
                    name = f"media/table/{label}_{number}_{step}.table.json"
                    if name not in on_server:
                        episodes = EpisodeTable(path, self._find(sheet), self.run)
                        if number >= self._sent:
                            self._send_table(episodes, label, step)
                        media[key] = episodes.table
                        self._sent_files[name] = path
                case {"weights": file} if self._config.weights and (path := self._find(file)):
                    name = str(path.relative_to(self._root))
                    if name not in on_server:
                        with suppress(FileNotFoundError):
                            self.run.save(path, self._root, policy="now", glob=False)
                        self._sent_files[name] = path
            if key in media:
                media[key].bind_to_run(self.run, label, number, step)
        return media

    def _send_summary(self) -> None:
        self.run.summary.update(summary(self._folder.rows()[: self._sent]))

    def _send_table(self, episodes: EpisodeTable, label: str, step: int) -> None:
        """Send a table before its row, which refers to it by an id that only this process has."""
        artifact = episodes.as_artifact(f"{label[:100]}-{self.run.id}")
        self.run.log_artifact(artifact, aliases=[f"step-{step}"])
        if self._api:
            try:
                artifact.wait()
            except ValueError:
                raise RunFailed(f"the server did not take the table of step {step:,}") from None

    def _find(self, file: str | Path) -> Path | None:
        """The file's path, or None if it was deleted or lies outside the run folder."""
        path = (self._root / file).resolve()
        return path if path.is_file() and path.is_relative_to(self._root) else None

    def _drop_thinned_snapshots(self) -> None:
        """Remove wandb's hard links to deleted snapshots, which would keep them on the disk."""
        for files in self._root.glob("wandb/*run-*/files"):
            for link in (files / self._folder.snapshot_directory.name).glob("*"):
                if not (self._root / link.relative_to(files)).exists():
                    link.unlink(missing_ok=True)

    def _rows_on_server(self) -> int:
        return rows_on_server(self._api, self._address) if self._api else self._sent

    def _files_on_server(self) -> set[str]:
        assert self._api is not None
        files = ask_server(self._api, self._address).files(per_page=500)
        return {file.name for file in files if file.size}


def summary(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The agent's last and best success and the reference policies'; empty if not measured."""
    if not (key := main_success_key(_measured(rows))):
        return {}
    scored = [row for row in rows if row.get(str(key)) is not None]
    last, best = scored[-1], max(scored, key=lambda row: row[str(key)])
    values = {
        "final": last[str(key)],
        "final_low": last.get(f"{key}_low"),
        "final_high": last.get(f"{key}_high"),
        "final_ever": last.get(key.for_metric("ever_achieved")),
        "best": best[str(key)],
        "best_env_steps": best["env_steps"],
        **{policy: last.get(key.for_policy(policy)) for policy in REFERENCE_POLICIES},
    }
    return {f"success/{name}": value for name, value in values.items() if value is not None}


def _measured(rows: Sequence[dict[str, Any]]) -> set[str]:
    return {key for row in rows for key, value in row.items() if value is not None}
