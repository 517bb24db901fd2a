"""The arguments of a command that works on an existing run."""

from collections.abc import Sequence
from pathlib import Path

from glamor.experiments.arguments import Parser
from glamor.experiments.config import Config
from glamor.experiments.identity import saved_config
from glamor.experiments.presets import GRIDWORLD
from glamor.runs.folder import RunFolder


def add_run_argument(parser: Parser, groups: Sequence[str]) -> None:
    """The run's folder, and `groups` of its settings."""
    parser.add_argument(
        "dir", type=Path, help="the run's folder; with --help, its values are shown"
    )
    parser.take_settings(_named_run, groups)


def _named_run(argv: Sequence[str]) -> Config:
    runs = (folder for folder in map(RunFolder, argv) if folder.holds_run())
    return next(map(saved_config, runs), GRIDWORLD)
