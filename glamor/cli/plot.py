"""Plot learning curves with intervals over seeds, and write their data as CSV."""

import argparse
from pathlib import Path

from glamor.cli import comparing
from glamor.console import say
from glamor.reports.compared_runs import find_runs
from glamor.reports.own_files import write_own
from glamor.reports.tables import csv_curves


def add_arguments(parser: argparse.ArgumentParser) -> None:
    comparing.add_arguments(parser)
    words = "a .png, .pdf or .svg file, or one per --out; by default curves.png beside the runs"
    parser.add_argument("--out", metavar="FILE", type=Path, action="append", help=words)


def run(args: argparse.Namespace) -> None:
    comparing.check_suffixes("--out", args.out or (), (".png", ".pdf", ".svg"))
    from glamor.reports.figure import figure_bytes

    folders = find_runs(args.folders, say)
    comparison = comparing.comparison_of(folders, args)
    paths = args.out or [comparing.beside(folders, "curves.png")]
    contents = {path: figure_bytes(comparison, path.suffix.lower()) for path in paths}
    data = csv_curves(comparison).encode()
    contents |= {path.with_suffix(".csv"): data for path in paths}
    write_own(contents)
    print(*contents, sep="\n")
