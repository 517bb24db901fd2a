"""Where on W&B a run goes. The run folder remembers it, so every shell finds the same copy."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from glamor.config.identity import experiment_key
from glamor.config.tracking import WandbConfig
from glamor.runs.files import Damaged, safe_name, write_atomically
from glamor.runs.folder import RunFolder
from glamor.tracking.sweep_trials import saved_trial

DEFAULTS = {"project": "glamor", "job_type": "train"}
_FIELDS = ("entity", "project", "group", "job_type", "name")
_FILE = "wandb.json"  # not under wandb/, which users may delete


@dataclass
class _Record:
    fields: dict[str, str] = field(default_factory=dict)
    is_uploaded: bool = False
    deletions: dict[str, int] = field(default_factory=dict)  # of its copies, by entity/project


class Destination:
    """A run's entity, project, group, job type, name and id on W&B.

    `flags` are those of `glamor sync`, and `shell` holds the values of wandb's own variables.
    """

    def __init__(
        self,
        folder: RunFolder,
        config: WandbConfig,
        flags: Mapping[str, str],
        shell: Mapping[str, str | None],
    ) -> None:
        self._path = folder.path / _FILE
        self._record = record = self._read()
        trial = saved_trial(folder)
        self.sweep = trial.sweep if trial else None
        self._first_id = trial.run_id if trial else folder.id
        # Runs from before this record existed have their project in their first settings.
        first = {"project": (folder.first_config() or {}).get("wandb", {}).get("project")}
        settings = (asdict(trial) if trial else {}, asdict(config))
        if record.is_uploaded:
            self._chosen = _first_given(*settings, record.fields, shell)
        else:
            self._chosen = _first_given(*settings, first, flags, shell, record.fields)
        defaults = {**DEFAULTS, "group": default_group(folder), "name": folder.path.resolve().name}
        self.fields = _first_given(flags, self._chosen, defaults)

    @property
    def project_path(self) -> str:
        return f"{self.fields.get('entity', '')}/{self.fields['project']}"

    @property
    def run_id(self) -> str:
        """W&B never takes the id of a deleted run again, so each new copy gets a number."""
        deletions = self._record.deletions.get(self.project_path, 0)
        return f"{self._first_id}-{deletions + 1}" if deletions else self._first_id

    def note_launch(self) -> None:
        """Remember this shell's variables for a later upload from a shell without them."""
        if not self._record.is_uploaded:
            self._record.fields = self._chosen
            self._save()

    def note_upload(self, entity: str, project: str) -> None:
        """Keep the run where it went online, even if that was only the default."""
        self._record.fields = {"entity": entity, "project": project} | self._chosen
        self._record.is_uploaded = True
        self._save()

    def note_deletion(self) -> None:
        deletions = self._record.deletions
        deletions[self.project_path] = deletions.get(self.project_path, 0) + 1
        self._save()

    def _save(self) -> None:
        write_atomically(self._path, json.dumps(asdict(self._record)).encode())

    def _read(self) -> _Record:
        try:
            return _Record(**json.loads(self._path.read_bytes()))
        except FileNotFoundError:
            return _Record()
        except (ValueError, TypeError):
            raise Damaged(f"{self._path} is damaged; restore it from a copy or delete it") from None


def default_group(folder: RunFolder) -> str | None:
    """The W&B group that all seeds of an experiment share; None if the run saved no config."""
    if not (config := folder.first_config()) or not (key := experiment_key(folder)):
        return None
    env = config.get("env")
    words = [config.get("preset"), env.get("id") if isinstance(env, dict) else env]
    return "-".join([*(safe_name(str(word))[:50] for word in words if word), key[:8]])


def _first_given(*sources: Mapping[str, str | None]) -> dict[str, str]:
    """Each field's value in the first source where it is not empty."""
    return {key: value for each in reversed(sources) for key in _FIELDS if (value := each.get(key))}
