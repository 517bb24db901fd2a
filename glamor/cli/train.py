"""Train from a preset. The same command resumes its run."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from glamor.cli.choosing import Adjust, add_config_arguments, chosen_config
from glamor.cli.parser import Parser, exit_code_of


def add_arguments(parser: Parser, adjust: Adjust = replace) -> None:
    add_config_arguments(parser, adjust=adjust)
    parser.add_argument(
        "--run-dir", type=Path, metavar="DIR", help="default: runs/PRESET-ENV-sSEED-HASH"
    )


def run(args: argparse.Namespace) -> None:
    from glamor.runner.train import launch

    launch(chosen_config(args), args.run_dir)


def main(preset: str) -> int:
    """What an experiment script runs: `glamor train PRESET` with the script's own arguments."""
    parser = Parser("glamor train", __doc__)
    add_arguments(parser)
    return exit_code_of(lambda: run(parser.parse([preset, *sys.argv[1:]])))
