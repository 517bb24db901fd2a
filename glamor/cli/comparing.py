"""What `plot` and `report` share: which runs are compared and how, and where the files go."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from glamor.console import say
from glamor.errors import BadInput
from glamor.reports.compared_runs import SECONDS, STEPS, absolute
from glamor.reports.comparison import Comparison, compare
from glamor.runs.folder import RunFolder
from glamor.settings import split_commas


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", metavar="DIR", nargs="+", help="a run, or a folder of runs")
    metric = (
        "keys of metrics.jsonl, where eval/closed_test/ may be left out; by default "
        "total_achieved, with ever_achieved if an algorithm other than GLAMOR is among the runs"
    )
    add("--metric", metavar="KEY,...", type=split_commas, action="extend", help=metric)
    add("--x", choices=("steps", "time"), help="the x axis; by default steps")
    by = "group by these settings, or by `folder`; by default by all that affect learning"
    add("--by", metavar="SETTING,...", type=split_commas, action="extend", help=by)
    add("--until", metavar="STEPS", type=float, help="compare up to this step")


def comparison_of(folders: Sequence[RunFolder], args: argparse.Namespace) -> Comparison:
    """The comparison that the flags ask for. Its warnings are printed on standard error."""
    if args.until is not None and not 1 <= args.until < 2**63:
        raise BadInput(f"--until is {args.until:g}; give a number of steps, at least 1")
    by = [key.replace("-", "_") for key in args.by or ()]
    x = SECONDS if args.x == "time" else STEPS
    until = args.until and int(args.until)
    comparison = compare(folders, args.metric or (), x, by, until)
    for note in comparison.notes:
        say(f"warning: {note}")
    return comparison


def check_suffixes(flag: str, paths: Sequence[Path], suffixes: Sequence[str]) -> None:
    for path in paths:
        if path.suffix.lower() not in suffixes:
            raise BadInput(f"{flag} is {path}; name a file that ends in {' or '.join(suffixes)}")


def beside(folders: Sequence[RunFolder], name: str) -> Path:
    """The path of `name` in the folder that holds all the runs, or else in the current one."""
    parents = {absolute(folder.path).parent for folder in folders}
    path = parents.pop() / name if len(parents) == 1 else Path(name)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
