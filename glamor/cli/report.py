"""Rewrite each run's report.html, and compare several runs in a page and a table.

The pages open from disk, with no server or network.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from glamor.cli import comparing
from glamor.console import say
from glamor.errors import BadInput
from glamor.reports.compared_runs import find_runs
from glamor.reports.comparison import NothingScored
from glamor.reports.html_report import write_report
from glamor.reports.own_files import write_own
from glamor.reports.tables import TABLES
from glamor.runs.folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    comparing.add_arguments(parser)
    page = "the page; by default comparison.html beside the runs"
    parser.add_argument("--out", metavar="FILE", type=Path, help=page)
    table = "a .md, .tex or .csv file, and may be repeated; by default Markdown beside the page"
    parser.add_argument("--table", metavar="FILE", type=Path, action="append", help=table)


def run(args: argparse.Namespace) -> None:
    comparing.check_suffixes("--out", [args.out] if args.out else (), (".html",))
    comparing.check_suffixes("--table", args.table or (), (".md", ".tex", ".csv"))
    folders, failures = find_runs(args.folders, say), []
    for folder in folders:
        try:
            write_report(RunFolder.open(folder.path), afresh=True)
            print(folder.report_file)
        except BadInput as error:  # one damaged run does not hold up the others
            failures.append(error)
    is_asked_for = any((args.metric, args.x, args.by, args.until, args.out, args.table))
    if len(failures) < len(folders) and (len(folders) > 1 or is_asked_for):
        _compare(folders, args, is_asked_for)
    if failures:
        for each in failures[1:]:
            say(str(each))
        raise failures[0]


def _compare(folders: Sequence[RunFolder], args: argparse.Namespace, is_asked_for: bool) -> None:
    from glamor.reports.comparison_page import comparison_page

    try:
        comparison = comparing.comparison_of(folders, args)
    except NothingScored as error:
        if is_asked_for:
            raise
        return say(f"there is no comparison: {error}")
    page = args.out or comparing.beside(folders, "comparison.html")
    tables = args.table or [page.with_suffix(".md")]
    texts = {path: TABLES[path.suffix.lower()](comparison) for path in tables}
    texts[page] = comparison_page(comparison, page, tables)
    write_own({path: text.encode() for path, text in texts.items()})
    return print(*texts, sep="\n")
