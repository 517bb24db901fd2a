"""Train from a preset or from your own script. The same command resumes its run."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from glamor.cli.choosing import (
    Adjust,
    add_config_arguments,
    add_config_files,
    chosen_config,
    from_start,
    with_named_algorithm,
)
from glamor.cli.parser import Parser, exit_code_of
from glamor.cli.scripts import hand_over
from glamor.config.schema import Config
from glamor.plugins import being_read_for
from glamor.runner.inputs import from_script


def add_arguments(parser: Parser, adjust: Adjust = replace) -> None:
    add_config_arguments(parser, adjust=adjust)
    add_run_dir(parser)


def add_run_dir(parser: Parser) -> None:
    parser.add_argument(
        "--run-dir",
        type=Path,
        metavar="DIR",
        help="the run's folder; default: runs/PRESET-ENV-sSEED-HASH",
    )


def run(args: argparse.Namespace) -> None:
    from glamor.runner.train import launch

    launch(chosen_config(args), args.run_dir)


def main(config: Config, argv: Sequence[str] | None = None) -> None:
    """A script's last line: apply the command line's flags to `config`, train or resume, and exit.

    It returns only when the script is being imported for one of its classes.
    """
    if being_read_for() == "class":
        return
    if being_read_for() == "config":
        hand_over(from_script(config))

    def command() -> None:
        from glamor.runner.train import launch

        start = from_script(config)
        parser = Parser(Path(sys.argv[0]).name, "Train. The same command resumes its run.")
        add_config_files(parser)
        add_run_dir(parser)
        parser.take_settings(lambda words: with_named_algorithm(start, words))
        args = parser.parse(sys.argv[1:] if argv is None else argv)
        launch(from_start(start, args), args.run_dir)

    raise SystemExit(exit_code_of(command))
