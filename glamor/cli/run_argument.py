"""The arguments of a command that works on an existing run."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from glamor.cli.parser import Parser
from glamor.config.identity import resume_config, saved_config
from glamor.config.overrides import with_flags
from glamor.config.presets import PRESETS
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.evals.config import POLICIES
from glamor.plugins import check_choice
from glamor.runs.folder import RunFolder


def add_run_argument(parser: Parser, groups: Sequence[str]) -> None:
    """Add the run's folder, and flags for `groups` of its settings."""
    parser.add_argument(
        "dir", type=Path, help="the run's folder; give it with --help to see that run's settings"
    )
    parser.take_settings(_named_run, groups)


def _named_run(argv: Sequence[str]) -> Config:
    runs = (folder for folder in map(RunFolder, argv) if folder.holds_run())
    return next(map(saved_config, runs), PRESETS["gridworld"])


def add_snapshot_arguments(parser: Parser, groups: Sequence[str]) -> None:
    """Add the arguments of a command in which a run's snapshot acts."""
    add_run_argument(parser, groups)
    parser.add_argument(
        "--policy",
        default="closed",
        help=f"the policy that acts: {', '.join(POLICIES)} or module:Name; default: closed",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def scoring_config(
    args: argparse.Namespace, groups: Sequence[str], instead: Mapping[str, str | None] | None = None
) -> Config:
    """The run's config under the command's settings, with some values replaced by `instead`."""
    check_choice("policy", args.policy, POLICIES)
    folder = RunFolder.open(args.dir)
    saved = resume_config(folder, saved_config(folder))
    config = with_flags(saved, {**args.settings, **(instead or {})})
    if not saved.has_env:
        groups = (*groups, "env", "goals")
    for key in args.settings:
        if key in ("env.horizon", "env.stack"):
            raise BadInput(f"{key} is fixed by the run; leave it out")
        if key.split(".")[0] not in groups:
            raise BadInput(f"{key} is fixed by the run; give only {', '.join(groups)} settings")
    return config
