"""The config that a command line chooses: a preset or a script, then files, then flags."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

from glamor.algorithms.lookup import with_algorithm, with_all_options
from glamor.cli.parser import Parser
from glamor.cli.scripts import is_script, script_config
from glamor.config.overrides import flatten, with_file, with_flags
from glamor.config.presets import PRESETS, preset
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.runner.inputs import edited_keys, with_files_read
from glamor.runner.suited_preset import TASK_KEYS, suited_preset
from glamor.runs.folder import FREE_TO_CHANGE, read_toml
from glamor.runs.migrations import is_complete_config

Adjust: TypeAlias = Callable[[Config], Config]  # what a command changes in every preset


def add_config_arguments(
    parser: Parser,
    default: str = "",
    groups: Sequence[str] = (),
    also: str = "",
    adjust: Adjust = replace,
) -> None:
    """Add the preset (required without a `default`), `--config`, and the settings of `groups`."""
    names = f"{', '.join(PRESETS)}, or your own script.py{also}"
    names += f"; default: {default}" if default else ""
    parser.add_argument("preset", nargs="?" if default else None, default=default, help=names)
    add_config_files(parser)

    def named_preset(argv: Sequence[str]) -> Config:
        words = (each for word in argv for each in word.split(","))
        name = next((x for x in words if x in PRESETS or is_script(x)), default or "gridworld")
        return with_named_algorithm(adjust(starting_config(name)), argv)

    parser.take_settings(named_preset, groups)


def add_config_files(parser: Parser) -> None:
    words = "a TOML file of settings; later files override earlier ones, and flags override all"
    parser.add_argument(
        "--config", type=Path, action="append", default=[], metavar="FILE", help=words
    )


def starting_config(name: str) -> Config:
    return script_config(name) if is_script(name) else preset(name)


def with_named_algorithm(config: Config, argv: Sequence[str]) -> Config:
    """`config` with the `--algo` of a command line that is not parsed yet; of several, the last."""
    words = [each for word in argv for each in word.split("=", 1)]
    named = [name for flag, name in pairwise(words) if flag == "--algo"]
    if not named or named[-1].startswith("-"):
        return config
    return with_algorithm(config, named[-1].split(",")[-1])


def chosen_config(args: argparse.Namespace, adjust: Adjust = replace) -> Config:
    """The config of the named preset or script, with the command's files and flags."""
    return from_start(starting_config(args.preset), args, adjust)


def from_start(start: Config, args: argparse.Namespace, adjust: Adjust = replace) -> Config:
    """The config of a new run: another algorithm brings its defaults, and files are read."""
    files = (read_toml(path).get("algo") for path in reversed(args.config))
    algo = args.settings.get("algo") or next(filter(None, files), start.algo)
    if algo != start.algo and isinstance(algo, str):
        start = with_algorithm(start, algo)
    if start.preset == "gym":  # the other flags are for the preset that it hands over to
        task = {key: x for key, x in args.settings.items() if re.match(TASK_KEYS, key)}
        asked = with_arguments(start, argparse.Namespace(config=args.config, settings=task))
        choice = suited_preset(with_all_options(asked), given_keys(args) | edited_keys(start))
        start = choice.applied(start, edited_keys(start))
    config = with_all_options(with_arguments(start := adjust(start), args))
    return with_files_read(config, given_keys(args) | edited_keys(start))


def from_run(saved: Config, args: argparse.Namespace) -> Config:
    """A stored run's config with the command's files and flags. Only new files are read."""
    return with_files_read(with_arguments(saved, args), given_keys(args), saved)


def given_keys(args: argparse.Namespace) -> set[str]:
    """The dotted keys of the settings that the command's flags and files give."""
    return {*args.settings, *(key for path in args.config for key, _ in flatten(read_toml(path)))}


def with_arguments(start: Config, args: argparse.Namespace) -> Config:
    config, complete = start, None  # a run's own file, and its algorithm
    for path in args.config:
        if is_complete_config(read_toml(path)):
            # Settings that its release lacked are off, as on a resume, whatever the preset says.
            plain = Config(**{name: getattr(config, name) for name in FREE_TO_CHANGE})
            config = with_file(plain, path)
            complete = path, config.algo
        else:
            config = with_file(config, path)
    config = with_flags(config, args.settings)
    if complete and complete[1] != config.algo:
        raise BadInput(
            f"{complete[0]} holds all settings of a {complete[1]} run, which would not suit "
            f"{config.algo}; give a file with only those that both share, such as [env] and [goals]"
        )
    if config.preset != start.preset:
        raise BadInput(f"the settings are for preset {config.preset!r}; name it after the command")
    return config
