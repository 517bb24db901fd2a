"""Go on with a run from its last checkpoint."""

import argparse

from glamor.cli.parser import Parser
from glamor.cli.run_argument import add_run_argument
from glamor.config.identity import saved_config
from glamor.config.overrides import with_flags
from glamor.runs.folder import FREE_TO_CHANGE, RunFolder


def add_arguments(parser: Parser) -> None:
    add_run_argument(parser, FREE_TO_CHANGE)


def run(args: argparse.Namespace) -> None:
    from glamor.runner.train import launch

    launch(with_flags(saved_config(RunFolder.open(args.dir)), args.settings), args.dir)
