"""The run folder: where each thing lies, who owns it, and which format it has."""

import json
import secrets
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import filelock
import tomli_w

from glamor.errors import BadInput, RunFailed
from glamor.runs.files import PARTIAL_SUFFIX, Damaged, write_atomically

FORMAT = 4  # each only adds to the one before, so a folder is upgraded by changing the number
# Settings that may differ between launches of one run. All others decide what is learned or scored.
FREE_TO_CHANGE = ("steps", "evaluators", "logging", "wandb", "machine")
_IDENTITY = "run.json"
_LOCK = ".lock"


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise BadInput(f"line {line} of {path} is not UTF-8; save the file as that") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path) + "\n")  # so that an error at the end has a line
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None


class RunFolder:
    """Its files name each other by relative paths, so a folder can be moved or copied."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._owned_id: str | None = None
        self.config_file = self.path / "config.toml"
        self.metrics_file = self.path / "metrics.jsonl"
        self.goal_directory = self.path / "goals"
        self.snapshot_directory = self.path / "snapshots"
        self.checkpoint_directory = self.path / "checkpoints"
        self.dataset_directory = self.path / "log"
        self.parent_directory = self.path / "parent"
        self.report_file = self.path / "report.html"

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """An existing run, in a format that this release reads."""
        folder = cls(path)
        if not folder.holds_run():
            raise BadInput(f"{path} is not a run folder; give the one that `glamor train` printed")
        if (found := folder._identity()["format"]) > FORMAT:
            raise BadInput(f"{path} has format {found}, newer than {FORMAT}; upgrade glamor")
        return folder

    def holds_run(self) -> bool:
        return (self.path / _IDENTITY).is_file()

    @property
    def id(self) -> str:
        """Drawn once, when the run is created; also its id on W&B."""
        return str(self._identity()["id"])

    def _identity(self) -> dict[str, Any]:
        path = self.path / _IDENTITY
        try:
            identity = json.loads(path.read_bytes())
            return {**identity, "format": int(identity["format"])}
        except (ValueError, KeyError, TypeError):
            raise Damaged(f"{path} is damaged; restore it from a copy") from None

    def _write_identity(self, identity: dict[str, Any]) -> None:
        write_atomically(self.path / _IDENTITY, json.dumps(identity).encode())

    @contextmanager
    def own(self) -> Iterator[Self]:
        """Create the run if it is new, and keep other processes from writing to it."""
        if not self.holds_run() and self._is_in_use():
            raise BadInput(f"{self.path} exists and is not a run; choose a new or empty folder")
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise BadInput(f"{self.path} is in use by another process; stop that first") from None
        except OSError as error:
            raise BadInput(f"cannot write to {self.path}: {error.strerror}") from None
        is_new = not self.holds_run()
        try:
            if is_new:
                self._write_identity({"format": FORMAT, "id": secrets.token_hex(6)})
            for leftover in list(self.path.rglob(f".*{PARTIAL_SUFFIX}")):
                leftover.unlink()
            self._owned_id = self.open(self.path).id
            if (identity := self._identity())["format"] < FORMAT:
                self._write_identity({**identity, "format": FORMAT})
            yield self
        except BadInput:
            if is_new and not self.metrics_file.exists():
                self._discard()
            raise
        finally:
            self._owned_id = None
            lock.release()

    def _discard(self) -> None:
        """Undo a run that was refused before it began, so that a mended command is not refused."""
        for directory in (self.goal_directory, self.dataset_directory, self.parent_directory):
            shutil.rmtree(directory, ignore_errors=True)
        for name in (self.config_file.name, _IDENTITY, _LOCK):
            (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):
            self.path.rmdir()

    def check_in_place(self) -> None:
        """Call it before writing. The lock follows a moved folder, but the path does not."""
        if self._owned_id and not (self.holds_run() and self.id == self._owned_id):
            raise RunFailed(f"{self.path} was moved or deleted; resume the run where it is now")

    def _is_in_use(self) -> bool:
        names = (entry.name for entry in self.path.glob("*"))
        return self.path.is_file() or any(not name.startswith(".") for name in names)

    def read_config(self) -> dict[str, Any]:
        """A run that a script assembled may have none."""
        return read_toml(self.config_file) if self.config_file.exists() else {}

    def first_config(self) -> dict[str, Any] | None:
        """The first launch's config, which an edit of config.toml cannot change."""
        return self._identity().get("first_config")

    def write_script_config(self, config: dict[str, Any]) -> None:
        """Settings to be shown only: no command will take them for its own."""
        write_atomically(self.config_file, tomli_w.dumps(config, multiline_strings=True).encode())

    def write_config(self, config: dict[str, Any]) -> None:
        self.write_script_config(config)
        if self.first_config() is None:
            self._write_identity({**self._identity(), "first_config": config})

    def rows(self, start: int = 0, containing: bytes = b"") -> list[dict[str, Any]]:
        """The rows of metrics.jsonl from number `start` on, of lines `containing` that text."""
        rows = []
        for number, line in enumerate(self._lines()[start:], start + 1):
            if containing not in line:
                continue
            try:
                row = json.loads(line)
                rows.append({**row, "env_steps": int(row["env_steps"])})
            except (ValueError, KeyError, TypeError):
                raise Damaged(f"line {number} of {self.metrics_file} is no row; mend it") from None
        return rows

    def count_rows(self) -> int:
        return len(self._lines())

    def _lines(self) -> list[bytes]:
        """Those of metrics.jsonl, less a last one that is cut short."""
        return (
            self.metrics_file.read_bytes().split(b"\n")[:-1] if self.metrics_file.exists() else []
        )

    def recorded_steps(self) -> int:
        """The `env_steps` of the last row, or −1 before the first."""
        return max((row["env_steps"] for row in self.rows()), default=-1)

    def snapshots(self) -> dict[int, Path]:
        """Snapshot files by their step, oldest first."""
        paths = self.snapshot_directory.glob("*.safetensors")
        return dict(sorted((int(path.stem), path) for path in paths if path.stem.isdecimal()))
