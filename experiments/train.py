"""Train from a preset. The same command resumes its run."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from glamor.errors import BadInput, unknown
from glamor.experiments.arguments import Parser, exit_code_of
from glamor.experiments.config import Config
from glamor.experiments.overrides import with_flags, with_table
from glamor.experiments.presets import PRESETS


def add_arguments(parser: Parser) -> None:
    parser.add_argument("preset", help=", ".join(PRESETS))
    parser.add_argument(
        "--run-dir", type=Path, metavar="DIR", help="default: runs/PRESET-ENV-sSEED-HASH"
    )
    parser.add_argument(
        "--config",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="TOML settings; later files win, and flags win over all",
    )
    parser.take_settings(_named_preset)


def _named_preset(argv: Sequence[str]) -> Config:
    return next((PRESETS[word] for word in argv if word in PRESETS), PRESETS["gridworld"])


def run(args: argparse.Namespace) -> None:
    from glamor.experiments.launch import launch
    from glamor.runs.folder import read_toml

    if args.preset not in PRESETS:
        raise unknown("preset", args.preset, PRESETS)
    config = PRESETS[args.preset]
    for path in args.config:
        config = with_table(config, read_toml(path), source=path)
    config = with_flags(config, args.settings)
    if config.preset != args.preset:
        raise BadInput(f"the settings are for preset {config.preset!r}; name it after `train`")
    launch(config, args.run_dir)


def main(preset: str) -> int:
    """What an experiment script runs: `glamor train PRESET` with the script's own arguments."""
    parser = Parser("glamor train", __doc__)
    add_arguments(parser)
    return exit_code_of(lambda: run(parser.parse([preset, *sys.argv[1:]])))
