"""Which run a config means: its default folder, and what may change between launches."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from glamor.config.overrides import Table, as_table, differences, with_file, with_table
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.runs.files import digest, safe_name
from glamor.runs.folder import FREE_TO_CHANGE, RunFolder


def learning_settings(config: Config) -> Table:
    return {key: each for key, each in as_table(config).items() if key not in FREE_TO_CHANGE}


def default_folder(config: Config) -> Path:
    algo = "" if config.algo == "glamor" else f"-{config.algo}"
    name = f"{config.preset}{algo}-{config.env.id or Path(config.data.path).stem}-s{config.seed}"
    stem = safe_name(name)[:100]
    path = Path("runs", f"{stem}-{digest(learning_settings(config))[:8]}")
    # A release that adds a setting changes the hash, and the same command must find its run.
    for other in [] if path.exists() else sorted(path.parent.glob(f"{stem}-{'[0-9a-f]' * 8}")):
        with suppress(BadInput):
            if (first := _first_config(RunFolder.open(other))) and not _changes(first, config):
                return other
    return path


def _first_config(folder: RunFolder) -> Config | None:
    table = folder.first_config()
    return with_table(Config(), table, lambda _: folder.path) if table else None


def _changes(saved: Config, config: Config) -> list[str]:
    """To settings that decide what is learned or scored."""
    return [
        f"{key} {old!r} -> {new!r}"
        for key, (old, new) in differences(saved, config).items()
        if key.split(".")[0] not in FREE_TO_CHANGE and key != "parent.path"  # its id tells
    ]


def saved_config(folder: RunFolder) -> Config:
    if folder.metrics_file.exists() and not folder.first_config():
        raise BadInput(f"{folder.path} holds a run that a script assembled; use that script")
    return with_file(Config(), folder.config_file)


def resume_config(folder: RunFolder, config: Config) -> Config:
    """`config` as the next launch of the run in `folder`, if there is one."""
    saved = _first_config(RunFolder.open(folder.path)) if folder.holds_run() else None
    if not saved:
        if folder.holds_run() and folder.metrics_file.exists():
            raise BadInput(f"{folder.path} holds a run that a script assembled; run that script")
        return config
    if changes := _changes(saved, config):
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
