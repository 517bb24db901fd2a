"""Go on with a run from its last checkpoint."""

import argparse
from pathlib import Path

from glamor.experiments.arguments import Parser
from glamor.experiments.config import FREE_TO_CHANGE
from glamor.experiments.overrides import with_flags
from glamor.experiments.presets import GRIDWORLD


def add_arguments(parser: Parser) -> None:
    parser.add_argument("dir", type=Path, help="the run's folder; settings default to the run's")
    parser.take_settings(lambda _: GRIDWORLD, FREE_TO_CHANGE)


def run(args: argparse.Namespace) -> None:
    from glamor.experiments.identity import saved_config
    from glamor.experiments.launch import launch
    from glamor.runs.folder import RunFolder

    launch(with_flags(saved_config(RunFolder.open(args.dir)), args.settings), args.dir)
