"""What `plot` and `report` share: which runs are compared and how, and where the files go."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from glamor.errors import BadInput
from glamor.settings import split_commas

if TYPE_CHECKING:
    from glamor.reports.comparison import Comparison
    from glamor.runs.folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", nargs="+", help="a run, or a folder of runs")
    parser.add_argument(
        "--metric",
        metavar="KEY,...",
        type=split_commas,
        action="extend",
        help="keys of metrics.jsonl, where eval/closed_test/ may be left out; by default "
        "total_achieved, with ever_achieved if an algorithm other than GLAMOR is among the runs",
    )
    parser.add_argument("--x", choices=("steps", "time"), help="the x axis; by default steps")
    parser.add_argument(
        "--by",
        metavar="SETTING,...",
        type=split_commas,
        action="extend",
        help="group by these settings, or by `folder`; by default by all that affect learning",
    )
    parser.add_argument("--until", metavar="STEPS", type=float, help="compare up to this step")


def is_asked_for(args: argparse.Namespace) -> bool:
    return bool(args.metric or args.x or args.by or args.until)


def comparison_of(folders: Sequence["RunFolder"], args: argparse.Namespace) -> "Comparison":
    """The comparison that the flags ask for. Its warnings are printed on standard error."""
    from glamor.console import say
    from glamor.reports.compared_runs import SECONDS, STEPS
    from glamor.reports.comparison import compare
    from glamor.reports.run_settings import run_settings

    if args.until is not None and not 1 <= args.until < 2**63:
        raise BadInput(f"--until is {args.until:g}; give a number of steps, at least 1")
    by = [key.replace("-", "_") for key in args.by or ()]
    x = SECONDS if args.x == "time" else STEPS
    until = args.until and int(args.until)
    comparison = compare(folders, run_settings, args.metric or (), x, by, until)
    for note in comparison.notes:
        say(f"warning: {note}")
    return comparison


def check_suffixes(flag: str, paths: Sequence[Path], suffixes: Sequence[str]) -> None:
    for path in paths:
        if path.suffix.lower() not in suffixes:
            raise BadInput(f"{flag} is {path}; name a file that ends in {' or '.join(suffixes)}")


def beside(folders: Sequence["RunFolder"], name: str) -> Path:
    """The path of `name` in the folder that holds all the runs, or else in the current one."""
    from glamor.reports.compared_runs import absolute

    parents = {absolute(folder.path).parent for folder in folders}
    path = parents.pop() / name if len(parents) == 1 else Path(name)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
