"""Continue a run from its last checkpoint."""

import argparse

from glamor.cli.parser import Parser
from glamor.cli.run_argument import add_run_argument
from glamor.config.identity import saved_config
from glamor.config.overrides import with_flags
from glamor.runner.train import launch
from glamor.runs.folder import FREE_TO_CHANGE, RunFolder


def add_arguments(parser: Parser) -> None:
    add_run_argument(parser, FREE_TO_CHANGE)
    words = "first replace a damaged config.toml with the settings recorded in run.json"
    parser.add_argument("--restore-config", action="store_true", help=words)


def run(args: argparse.Namespace) -> None:
    folder = RunFolder.open(args.dir)
    if args.restore_config:
        folder.restore_config()
    launch(with_flags(saved_config(folder), args.settings), args.dir)
