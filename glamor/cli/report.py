"""Write each run's report.html afresh. It opens from disk, with no server or network."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", nargs="+", help="a run folder")


def run(args: argparse.Namespace) -> None:
    from glamor.reports.html_report import write_report
    from glamor.runs.folder import RunFolder

    for folder in [RunFolder.open(path) for path in args.folders]:
        write_report(folder, afresh=True)
        print(folder.report_file)
