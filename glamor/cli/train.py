"""Train from a preset or from your own script. The same command resumes its run."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from glamor.cli import choosing
from glamor.cli.parser import Parser, exit_code_of
from glamor.cli.scripts import ConfigFound
from glamor.config.schema import Config
from glamor.plugins import being_read_for
from glamor.runner.inputs import from_script
from glamor.runner.train import launch


def add_arguments(parser: Parser, adjust: choosing.Adjust = replace) -> None:
    choosing.add_config_arguments(parser, adjust=adjust)
    add_run_dir(parser)


def add_run_dir(parser: Parser) -> None:
    words = "the run's folder; default: runs/PRESET-ENV-sSEED-HASH"
    parser.add_argument("--run-dir", type=Path, metavar="DIR", help=words)


def run(args: argparse.Namespace) -> None:
    launch(choosing.chosen_config(args), args.run_dir)


def main(config: Config, argv: Sequence[str] | None = None) -> None:
    """A script's last line: apply the command line's flags to `config`, train or resume, and exit.

    It returns only when the script is being imported for one of its classes.
    """
    if being_read_for() == "class":
        return
    if being_read_for() == "config":
        raise ConfigFound(from_script(config))

    def command() -> None:
        start = from_script(config)
        parser = Parser(Path(sys.argv[0]).name, "Train. The same command resumes its run.")
        choosing.add_config_files(parser)
        add_run_dir(parser)
        parser.take_settings(lambda words: choosing.with_named_algorithm(start, words))
        args = parser.parse(sys.argv[1:] if argv is None else argv)
        launch(choosing.from_start(start, args), args.run_dir)

    raise SystemExit(exit_code_of(command))
