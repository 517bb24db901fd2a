"""The run folder: where each file is, which process owns it, and which format it has."""

import json
import secrets
import shlex
import shutil
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from glamor.errors import BadInput, RunFailed
from glamor.runs import migrations
from glamor.runs.config_file import sign_of_cut, to_toml
from glamor.runs.file_locks import LOCK_FILE, OWNER_FILE, lock_folder
from glamor.runs.files import PARTIAL_SUFFIX, Damaged, write_atomically
from glamor.runs.migrations import FORMAT
from glamor.runs.provenance import Launch, changes_since, describe_launch

# Settings that may differ between launches of one run. All others decide what is learned or scored.
FREE_TO_CHANGE = ("steps", "evaluators", "logging", "wandb", "machine", "script")
_IDENTITY = "run.json"


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise BadInput(f"line {line} of {path} is not UTF-8; save the file as that") from None


def read_toml(path: Path) -> dict[str, Any]:
    """A file of settings. A run's own config.toml is also checked for being complete."""
    folder = RunFolder(path.parent)
    is_a_runs = path == folder.config_file and folder.holds_run()
    return folder.read_config() if is_a_runs else _parse_toml(path)


def _parse_toml(path: Path) -> dict[str, Any]:
    text = read_text(path) + "\n"  # so that an error at the end has a line
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    return migrations.upgraded_config(table) if migrations.is_complete_config(table) else table


class RunFolder:
    """A run's files. They name each other by relative paths, so a run can be moved or copied."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._owned_id: str | None = None
        self.config_file = self.path / "config.toml"
        self.metrics_file = self.path / "metrics.jsonl"
        self.launches_file = self.path / "launches.jsonl"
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
        """A random name that the run gets when it is created; also its id on W&B."""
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
        with lock_folder(self.path):
            is_new = not self.holds_run()
            try:
                if is_new:
                    self._write_identity({"format": FORMAT, "id": secrets.token_hex(6)})
                for leftover in list(self.path.rglob(f".*{PARTIAL_SUFFIX}")):
                    leftover.unlink()
                self._owned_id = self.open(self.path).id
                if (identity := self._identity())["format"] < FORMAT:
                    self._write_identity({**identity, "format": FORMAT})
                with self._forgetting_an_idle_launch():
                    yield self
            except BadInput:
                if is_new and not self.metrics_file.exists():
                    self._discard()
                raise
            finally:
                self._owned_id = None

    @contextmanager
    def _forgetting_an_idle_launch(self) -> Iterator[None]:
        """Take back the record of a launch that finishes, or is refused, with no row added."""
        records, rows = _complete_lines(self.launches_file), self.count_rows()

        def forget() -> None:
            is_idle = self._is_in_place() and self.count_rows() == rows
            if is_idle and _complete_lines(self.launches_file) != records:
                self._write_launches(records)

        try:
            yield
        except BadInput:
            forget()
            raise
        forget()

    def _discard(self) -> None:
        """Undo a run that was refused before it began, so that the corrected command works."""
        for directory in (self.goal_directory, self.dataset_directory, self.parent_directory):
            shutil.rmtree(directory, ignore_errors=True)
        for name in (self.config_file.name, _IDENTITY, LOCK_FILE, OWNER_FILE):
            (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):
            self.path.rmdir()

    def check_in_place(self) -> None:
        """Fail if the folder has moved since it was locked. Call this before writing."""
        if self._owned_id and not self._is_in_place():
            raise RunFailed(f"{self.path} was moved or deleted; resume the run where it is now")

    def _is_in_place(self) -> bool:
        return self.holds_run() and self.id == self._owned_id

    def _is_in_use(self) -> bool:
        names = (entry.name for entry in self.path.glob("*"))
        return self.path.is_file() or any(not name.startswith(".") for name in names)

    def read_config(self) -> dict[str, Any]:
        """The latest launch's settings, with any edits of config.toml. A script's may have none.

        If that file is cut short or gone, the copy in run.json is used; without one it is refused.
        """
        identity = self._identity() if self.holds_run() else {}
        last: dict[str, Any] | None = identity.get("last_config")
        file, recorded = self.config_file, last or identity.get("first_config")
        if not recorded:
            return _parse_toml(file) if file.exists() else {}
        if last and to_toml(last).startswith(file.read_bytes() if file.exists() else b""):
            return migrations.upgraded_config(last)
        # The other settings are checked against the first launch's. Evaluators may be deleted.
        expected = {x: recorded[x] for x in FREE_TO_CHANGE if x in recorded and x != "evaluators"}
        try:
            table = _parse_toml(file)
            if sign := sign_of_cut(file, table, expected):
                raise BadInput(f"{file} is incomplete: {sign}")
        except BadInput as error:
            command = shlex.join(["glamor", "resume", str(self.path), "--restore-config"])
            launch = "latest" if last else "first"
            fix = f"fix it, or go back to the {launch} launch's settings with `{command}`"
            raise Damaged(f"{error}; {fix}") from None
        return table

    def first_config(self) -> dict[str, Any] | None:
        """The first launch's config, which an edit of config.toml cannot change."""
        config = self._identity().get("first_config")
        return migrations.upgraded_config(config) if config else None

    def algorithm_traits(self) -> dict[str, bool]:
        """What comparisons need to know of the run's algorithm, without importing it."""
        algo = (self.first_config() or {}).get("algo", "glamor")
        return self._identity().get("algorithm") or migrations.traits_before_format_5(algo)

    def write_algorithm_traits(self, can_stop: bool, needs_labels: bool) -> None:
        traits = {"can_stop": can_stop, "needs_labels": needs_labels}
        self._write_identity({**self._identity(), "algorithm": traits})

    def write_script_config(self, config: dict[str, Any]) -> None:
        """Save a script's own settings, which are shown but which no command can resume from."""
        write_atomically(self.config_file, to_toml(config))

    def write_config(self, config: dict[str, Any]) -> None:
        """Save a launch's settings in config.toml, and a copy in run.json."""
        self.write_script_config(config)
        identity = self._identity()
        first = identity.get("first_config") or config
        self._write_identity({**identity, "first_config": first, "last_config": config})

    def restore_config(self) -> None:
        """Write config.toml again from the newest copy in run.json."""
        with self.own():
            if config := self._identity().get("last_config") or self.first_config():
                self.write_config(config)

    def launches(self) -> list[Launch]:
        """The code and versions of each launch, oldest first. Earlier releases recorded none."""
        launches = []
        for line in _complete_lines(self.launches_file):
            with suppress(ValueError):  # a damaged record is no reason to refuse a run
                launches.append(json.loads(line))
        return launches

    def record_launch(self, say: Callable[[str], None]) -> None:
        """If this process owns the run, say what code has changed and add the launch's record."""
        if self._owned_id:
            self.check_in_place()
            self.say_code_changes(say)
            record = json.dumps(describe_launch(self.read_config())).encode()
            self._write_launches([*_complete_lines(self.launches_file), record])

    def say_code_changes(self, say: Callable[[str], None]) -> None:
        """Say in one line what code differs from the latest launch's, if any does."""
        for launch in self.launches()[-1:]:
            if changes := changes_since(launch, self.read_config()):
                say(f"the code has changed since this run last trained: {', '.join(changes)}")

    def _write_launches(self, lines: list[bytes]) -> None:
        if lines:
            write_atomically(self.launches_file, (line + b"\n" for line in lines))
        else:
            self.launches_file.unlink(missing_ok=True)

    def rows(self, start: int = 0, containing: bytes = b"") -> list[dict[str, Any]]:
        """The rows of metrics.jsonl from number `start` on, whose lines hold `containing`."""
        rows = []
        for number, line in enumerate(_complete_lines(self.metrics_file)[start:], start + 1):
            if containing not in line:
                continue
            try:
                row = json.loads(line)
                rows.append({**row, "env_steps": int(row["env_steps"])})
            except (ValueError, KeyError, TypeError):
                fault = "is not a JSON object with env_steps; fix or delete it"
                raise Damaged(f"line {number} of {self.metrics_file} {fault}") from None
        return rows

    def count_rows(self) -> int:
        return len(_complete_lines(self.metrics_file))

    def recorded_steps(self) -> int:
        """The `env_steps` of the last row, or −1 before the first."""
        return max((row["env_steps"] for row in self.rows()), default=-1)

    def snapshots(self) -> dict[int, Path]:
        """Snapshot files by their step, oldest first."""
        paths = self.snapshot_directory.glob("*.safetensors")
        return dict(sorted((int(path.stem), path) for path in paths if path.stem.isdecimal()))


def _complete_lines(path: Path) -> list[bytes]:
    """The file's lines, without a last one that is cut short."""
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []
