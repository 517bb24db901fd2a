"""Which run a config means, which runs are one experiment, and what a resume may change."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from glamor.config.overrides import (
    Table,
    as_table,
    differences,
    flatten,
    is_same,
    normalised,
    with_file,
    with_table,
)
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.plugins import look_beside, short_name
from glamor.runs.config_file import sign_of_cut
from glamor.runs.files import Damaged, digest, safe_name
from glamor.runs.folder import FREE_TO_CHANGE, RunFolder, read_toml
from glamor.runs.migrations import has_former_bins

# These follow from the parent's id and step, which say which parent it is.
_DERIVED = ("parent.path", "parent.experiment")


def learning_settings(config: Config) -> Table:
    """The non-default settings that decide what a run learns, by dotted key."""
    settings = _non_default(as_table(normalised(config)))
    return {key: value for key, value in settings.items() if _is_fixed(key)}


def experiment_settings(settings: Mapping[str, Any]) -> Table:
    """The settings, by dotted key, that all seeds of a run's experiment share.

    Files count by their checksum and not their path, and a parent by its own experiment.
    """
    shared = {}
    for key, value in settings.items():
        group = key.split(".")[0]
        if group in ("seed", "preset", *FREE_TO_CHANGE):
            continue
        if key in ("parent.path", "parent.id", "parent.step"):
            continue
        if key == "data.path" and (settings.get("data.checksum") or not value):
            continue
        is_goal_file = key.startswith("goals.files.") and settings.get("goals.files_checksum")
        shared[key] = True if is_goal_file else value
    return shared


def experiment_key(folder: RunFolder) -> str | None:
    """A hash that all seeds of one experiment share. A run assembled by hand has none."""
    table = first_table(folder)
    return _experiment_key(table) if table else None


def parent_experiment(config: Config, step: int) -> str:
    """The `parent.experiment` of runs that are fine-tuned from `step` of a run with `config`."""
    method = config.algo if config.meta.method == "off" else config.meta.method
    key = _experiment_key(as_table(normalised(config)))
    # Each seed's last snapshot lies a different few steps past the budget.
    return f"{method}-{digest([key, min(step, config.steps)])[:6]}"


def _experiment_key(table: Table) -> str:
    return digest(experiment_settings(_non_default(table)))


def _non_default(table: Table) -> Table:
    """The non-default settings, by dotted key. Their hash stays when a release adds a setting."""
    settings = dict(flatten(table))
    defaults = _defaults(str(settings.get("env.kind")))
    return {key: x for key, x in settings.items() if not is_same(x, defaults.get(key))}


@cache
def _defaults(env_kind: str) -> Table:
    """The default settings, by dotted key, of a run with this kind of environment."""
    config = normalised(Config())
    with suppress(BadInput):
        config = with_table(config, {"env": {"kind": env_kind}})
    return {key: value for key, value in flatten(as_table(config)) if key != "env.kind"}


def _is_fixed(key: str) -> bool:
    return key.split(".")[0] not in FREE_TO_CHANGE and key not in _DERIVED


def default_folder(config: Config) -> Path:
    algo = "" if config.algo == Config().algo else f"-{short_name(config.algo)}"
    name = f"{config.preset}{algo}-{config.env.id or Path(config.data.path).stem}-s{config.seed}"
    stem = safe_name(name)[:100]
    path = Path("runs", f"{stem}-{digest(learning_settings(config))[:8]}")
    # An earlier release may have hashed the settings differently, and its run must be found.
    for other in [] if path.exists() else sorted(path.parent.glob(f"{stem}-{'[0-9a-f]' * 8}")):
        with suppress(BadInput):
            first = first_config(folder := RunFolder.open(other))
            if first and not _changes(first, _with_stored_bins(folder, config)):
                return other
    return path


def first_config(folder: RunFolder) -> Config | None:
    """The config of the run's first launch, with defaults for settings that its release lacked."""
    table = folder.first_config()
    return with_table(Config(), table, lambda _: folder.path) if table else None


def first_table(folder: RunFolder) -> Table:
    """`first_config` as a table; as it was stored, if it has settings that this release lacks."""
    table = folder.first_config() or {}
    with suppress(BadInput):
        return as_table(with_table(Config(), table)) if table else {}
    return table


def saved_config(folder: RunFolder) -> Config:
    """The settings of the run's latest launch, with any edits that config.toml may make."""
    first = first_config(folder)
    if not first and folder.metrics_file.exists():
        raise BadInput(f"{folder.path} holds a run that a script assembled; use that script")
    if not first and not folder.config_file.exists():
        raise BadInput(f"{folder.path} was stopped before it saved its settings; train it again")
    saved = with_file(Config(), folder.config_file)
    look_beside(saved.script)
    if not first:
        return saved
    _refuse_changes(folder, first, saved)
    # The first launch's tables also have their keys in the order that the run was given them.
    return replace(first, **{name: getattr(saved, name) for name in FREE_TO_CHANGE})


def copied_config(path: Path) -> Config:
    """The config in a file that glamor wrote in full, such as a run's copy of its parent's."""
    table = read_toml(path)
    if sign := sign_of_cut(path, table, {"machine": {"workers": -1}}):
        raise Damaged(f"{path} is incomplete: {sign}; restore it from a copy")
    return with_file(Config(), path)


def resume_config(folder: RunFolder, config: Config) -> Config:
    """`config` as it will be saved, and as the next launch of the run in `folder`, if any."""
    config = normalised(config)
    saved = first_config(RunFolder.open(folder.path)) if folder.holds_run() else None
    if not saved:
        if folder.holds_run() and folder.metrics_file.exists():
            raise BadInput(f"{folder.path} holds a run that a script assembled; run that script")
        return config
    config = _with_stored_bins(folder, config)
    _refuse_changes(folder, saved, config)
    machine = config.machine
    if machine.precision == "auto" or not machine.threads:
        earlier = with_file(Config(), folder.config_file).machine
        precision = earlier.precision if machine.precision == "auto" else machine.precision
        machine = replace(machine, precision=precision, threads=machine.threads or earlier.threads)
    parent = replace(config.parent, experiment=saved.parent.experiment)
    return replace(config, machine=machine, parent=parent)


def _with_stored_bins(folder: RunFolder, config: Config) -> Config:
    """`config` as the command meant it when the run in `folder` began, if it gives no bins."""
    is_default = getattr(config.env, "bins", None) == 0
    if is_default and has_former_bins(folder.first_config() or {}):
        return with_table(config, {"env": {"bins": 3}})
    return config


def _changes(saved: Config, config: Config) -> list[str]:
    """The differences in settings that decide what is learned or scored."""
    changed = differences(saved, config)
    return [f"{key} {old!r} -> {new!r}" for key, (old, new) in changed.items() if _is_fixed(key)]


def _refuse_changes(folder: RunFolder, saved: Config, config: Config) -> None:
    if changes := _changes(saved, config):
        more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
        raise BadInput(
            f"{folder.path} holds a run with other settings ({', '.join(changes[:5])}{more}); "
            "keep them as they were, or train in another folder"
        )
