"""Trials of `wandb agent`: each has a folder of its own, which remembers its W&B run."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from glamor.errors import BadInput
from glamor.runs.files import Damaged, safe_name, write_atomically
from glamor.runs.folder import RunFolder

AGENT_VARIABLES = ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH")
_TRIAL_FILE = "sweep.json"  # not under wandb/, which users may delete


@dataclass(frozen=True)
class SweepTrial:
    sweep: str
    run_id: str
    project: str
    entity: str


def trial_folder(path: str | Path) -> Path:
    """Add the trial's id to `path` when run by an agent, as a sweep may repeat its settings."""
    if (trial := agents_trial()) is None:
        return Path(path)
    suffix = f"-{safe_name(trial.run_id)}"
    path = Path(path).resolve() if Path(path).name in ("", "..") else Path(path)
    return path.with_name(path.name.removesuffix(suffix) + suffix)


def join_sweep(folder: RunFolder) -> None:
    """Record a new run as the agent's trial, if there is one and no other run has claimed it."""
    if (trial := agents_trial()) is None:
        return
    if (saved := saved_trial(folder)) and saved.run_id != trial.run_id:
        raise BadInput(
            f"{folder.path} holds trial {saved.run_id} of a sweep; "
            "give each trial a folder of its own"
        )
    # The agent removes WANDB_SERVICE, so it comes from a script that logs to the trial itself.
    if saved or folder.count_rows() or "WANDB_SERVICE" in os.environ:
        return
    parameters = Path(os.environ["WANDB_SWEEP_PARAM_PATH"])
    claim = parameters.with_suffix(".glamor")  # a script may train several runs in one trial
    with suppress(FileExistsError), claim.open("x") as file:
        file.write(folder.id)
    if claim.read_text() == folder.id:
        write_atomically(parameters_file(folder), parameters.read_bytes())
        write_atomically(folder.path / _TRIAL_FILE, json.dumps(asdict(trial)).encode())


def saved_trial(folder: RunFolder) -> SweepTrial | None:
    path = folder.path / _TRIAL_FILE
    try:
        return SweepTrial(**json.loads(path.read_bytes())) if path.exists() else None
    except (ValueError, TypeError):
        raise Damaged(f"{path} is damaged; restore it from a copy") from None


def parameters_file(folder: RunFolder) -> Path:
    """The run's copy of the agent's parameter file, whose names the sweep's charts use."""
    return folder.path / "sweep.yaml"


def agents_trial() -> SweepTrial | None:
    """The trial for which `wandb agent` started this process, if it did."""
    sweep, run_id, parameters = (os.environ.get(name, "") for name in AGENT_VARIABLES)
    project, entity = (os.environ.get(name, "") for name in ("WANDB_PROJECT", "WANDB_ENTITY"))
    return SweepTrial(sweep, run_id, project, entity) if sweep and run_id and parameters else None
