"""Which run a config means: its default folder, and what may change between launches."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from glamor.errors import BadInput
from glamor.experiments.config import FREE_TO_CHANGE, Config
from glamor.experiments.overrides import as_table, differences, with_table
from glamor.runs.files import safe_name
from glamor.runs.folder import RunFolder


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def default_folder(config: Config) -> Path:
    learning = {key: each for key, each in as_table(config).items() if key not in FREE_TO_CHANGE}
    name = f"{config.preset}-{config.env.id}-s{config.seed}"
    return Path("runs", f"{safe_name(name)[:100]}-{digest(learning)[:8]}")


def saved_config(folder: RunFolder) -> Config:
    return with_table(Config(), folder.read_config(), source=folder.config_file)


def continuing(folder: RunFolder, config: Config) -> Config:
    """`config` as the next launch of the run in `folder`, if there is one."""
    first = folder.holds_run() and RunFolder.open(folder.path).first_config()
    if not first:
        if folder.holds_run() and folder.metrics_file.exists():
            raise BadInput(f"{folder.path} holds a run that a script assembled; run that script")
        return config
    saved = with_table(Config(), first, source=folder.path)
    changes = [
        f"{key} {old!r} -> {new!r}"
        for key, (old, new) in differences(saved, config).items()
        if key.split(".")[0] not in FREE_TO_CHANGE
    ]
    if changes:
        more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
        raise BadInput(
            f"{folder.path} holds a run with other settings ({', '.join(changes[:5])}{more}); "
            "keep them as they were, or train in another folder"
        )
    machine = config.machine
    if folder.config_file.exists():
        saved = saved_config(folder)
    precision = saved.machine.precision if machine.precision == "auto" else machine.precision
    threads = machine.threads or saved.machine.threads
    return replace(config, machine=replace(machine, precision=precision, threads=threads))
