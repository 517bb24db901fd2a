"""The config that a command line chooses: a preset, then files, then flags."""

import argparse
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, get_args

from glamor.algorithms.baseline_presets import for_algo
from glamor.cli.parser import Parser
from glamor.config.overrides import with_file, with_flags
from glamor.config.presets import PRESETS
from glamor.config.schema import Algo, Config, DataConfig
from glamor.envs.config import GridConfig
from glamor.errors import BadInput, unknown
from glamor.runs.folder import FREE_TO_CHANGE, read_text, read_toml

_IN_EVERY_RUNS_CONFIG = {"preset", "seed", "env", "goals", "model", "loop", *FREE_TO_CHANGE}


Adjust: TypeAlias = Callable[[Config], Config]  # what a command changes in every preset


def add_config_arguments(
    parser: Parser,
    default: str = "",
    groups: Sequence[str] = (),
    also: str = "",
    adjust: Adjust = replace,
) -> None:
    """Without a `default` the preset is required. `--help` lists the settings of `groups`."""
    names = ", ".join(PRESETS) + also + (f"; default: {default}" if default else "")
    parser.add_argument("preset", nargs="?" if default else None, default=default, help=names)
    add_config_files(parser)

    def named_preset(argv: Sequence[str]) -> Config:
        words = [word.removeprefix("--algo=") for word in argv]
        preset = PRESETS[next((word for word in words if word in PRESETS), default or "gridworld")]
        algo: Algo = next((algo for algo in get_args(Algo) if algo in words), "glamor")
        return for_algo(adjust(preset), algo)

    parser.take_settings(named_preset, groups)


def add_config_files(parser: Parser) -> None:
    words = "TOML settings; later files win, and flags win over all"
    parser.add_argument(
        "--config", type=Path, action="append", default=[], metavar="FILE", help=words
    )


def chosen_config(
    args: argparse.Namespace, base: Config | None = None, adjust: Adjust = replace
) -> Config:
    """Laid over `base`, by default the named preset."""
    if base is None and args.preset not in PRESETS:
        raise unknown("preset", args.preset, PRESETS)
    if base is None:
        preset = adjust(PRESETS[args.preset])
        base = for_algo(preset, _laid_over(preset, args).algo)
    config = _laid_over(base, args)
    if config.preset != base.preset:
        raise BadInput(f"the settings are for preset {config.preset!r}; name it after the command")
    if isinstance(config.env, GridConfig) and _is_file_name(config.env.layout):
        config = replace(config, env=replace(config.env, layout=_map_in(Path(config.env.layout))))
    if config.goals.files != base.goals.files:
        paths = [Path(config.goals.files[name]) for name in sorted(config.goals.files)]
        checksum = _checksum(file for path in paths for file in _goal_files(path))
        config = replace(config, goals=replace(config.goals, files_checksum=checksum))
    if config.data.path != base.data.path:
        config = replace(config, data=_located(config.data))
    return config


def _laid_over(config: Config, args: argparse.Namespace) -> Config:
    whole = None  # a run's own file, and its algorithm
    for path in args.config:
        if is_whole := read_toml(path).keys() >= _IN_EVERY_RUNS_CONFIG:
            # Settings that its release lacked are off, as on a resume, whatever the preset says.
            config = Config(**{name: getattr(config, name) for name in FREE_TO_CHANGE})
        config = with_file(config, path)
        if is_whole:
            whole = path, config.algo
    config = with_flags(config, args.settings)
    if whole and whole[1] != config.algo:
        raise BadInput(
            f"{whole[0]} holds all settings of a {whole[1]} run, which would not suit "
            f"{config.algo}; give a file with only those that both share, such as [env] and [goals]"
        )
    return config


def _is_file_name(layout: str) -> bool:
    is_map = set(layout) <= set("#.S \t\r\n") or "\n" in layout or len(layout) > 250
    return not is_map and (Path(layout).exists() or len(Path(layout).suffix) > 2 or "/" in layout)


def _map_in(path: Path) -> str:
    """The map itself goes into the config, so that a run depends on no other file."""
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
    """So that a command whose files have changed means another run."""
    checksum = 0
    for path in files:
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
