"""Completing a config: its script, its algorithm's options, and the files that it names."""

import zlib
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from glamor.algorithms.lookup import with_all_options
from glamor.config.overrides import differences
from glamor.config.presets import preset_behind
from glamor.config.schema import Config, DataConfig
from glamor.envs.config import GridConfig
from glamor.envs.ogbench_names import dataset_file
from glamor.errors import BadInput
from glamor.plugins import look_beside, running_script
from glamor.runner.suited_preset import start_of, suited_preset
from glamor.runs.folder import read_text


def from_script(config: Config) -> Config:
    """A config that was written in Python, checked as flags are, with the running script's path."""
    if not isinstance(config, Config):
        raise BadInput(f"give a glamor.Config, such as glamor.preset('maze'), not {config!r:.40}")
    config = replace(config, script=config.script or str(running_script() or ""))
    look_beside(config.script)
    return with_all_options(config)


def edited_keys(config: Config) -> set[str]:
    """The dotted keys of the settings in which a script departs from its preset."""
    return set(differences(start_of(config), config))


def with_files_read(
    config: Config, given: Collection[str], earlier: Config | None = None
) -> Config:
    """`config` with a map's text in place of its file, and checksums of files that `earlier` lacks.

    A dataset also sets the budget, but for the settings whose keys the user has `given`.
    """
    if not earlier:
        config = _with_ogbench_data(suited_preset(config, given).applied(config, given), given)
        given = {*given, *differences(preset_behind(config), start_of(config))}
    earlier = earlier or Config()
    if isinstance(config.env, GridConfig) and _is_file_name(config.env.layout):
        config = replace(config, env=replace(config.env, layout=_map_in(Path(config.env.layout))))
    if config.goals.files != earlier.goals.files:
        paths = [Path(config.goals.files[name]) for name in sorted(config.goals.files)]
        checksum = _checksum(file for path in paths for file in _goal_files(path))
        config = replace(config, goals=replace(config.goals, files_checksum=checksum))
    if config.data.path != earlier.data.path:
        from glamor.runner.budget import with_dataset_budget

        config = with_dataset_budget(replace(config, data=_located(config.data)), given)
    budgets = {f"data.{name}" for name in ("updates", "passes") if getattr(config.data, name)}
    if not config.data.path and (budgets := budgets & set(given)):
        raise BadInput(f"{min(budgets)} needs a dataset; give --data, or count --steps")
    return config


def _with_ogbench_data(config: Config, given: Collection[str]) -> Config:
    if config.preset != "ogbench" or config.data.path or "data.path" in given:
        return config
    return replace(config, data=replace(config.data, path=str(dataset_file(config.env.id))))


def _is_file_name(layout: str) -> bool:
    is_map = set(layout) <= set("#.S \t\r\n") or "\n" in layout or len(layout) > 250
    return not is_map and (Path(layout).exists() or len(Path(layout).suffix) > 2 or "/" in layout)


def _map_in(path: Path) -> str:
    """A map file's text, which goes into the config so that a run depends on no other file."""
    from glamor.envs.grid_layouts import read_layout

    cells = read_layout(read_text(path) + "\n", source=str(path))
    return "".join("".join(row) + "\n" for row in cells)


def _goal_files(path: Path) -> list[Path]:
    from glamor.runs.goal_pictures import picture_files

    if not path.exists():
        raise BadInput(f"goals.files names {path}, and there is no such file or folder")
    return picture_files(path) if path.is_dir() else [path]


def _located(data: DataConfig) -> DataConfig:
    from glamor.datasets.opening import dataset_files

    if not data.path:
        return DataConfig()
    path = Path(data.path).expanduser()
    return replace(data, path=str(path), checksum=_checksum(dataset_files(path)))


def _checksum(files: Iterable[Path]) -> str:
    """A checksum of the files' content, so that changed files mean another run."""
    checksum = 0
    for path in files:
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
