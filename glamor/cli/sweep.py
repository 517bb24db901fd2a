"""Train a grid of runs, locally or on a Ray cluster. The same command resumes it.

Commas give the values of the preset or of any setting: --seed 0-4 --env.slip 0,0.2 is ten runs.
A setting that is itself a list takes brackets: --model.channels '[16,32],[32,64]'.
"""

import argparse
import shlex
from pathlib import Path

from glamor.cli.choosing import add_config_arguments, chosen_config
from glamor.cli.parser import Parser
from glamor.cli.placement import add_placement_arguments, chosen_placement
from glamor.config.schema import Config
from glamor.errors import BadInput, RunFailed
from glamor.runs.folder import RunFolder
from glamor.stopping import Stopped
from glamor.sweeps.folders import folders_for, run_folders
from glamor.sweeps.grid import grid_configs
from glamor.sweeps.status import SweepRun, say_code_changes, status_table


def add_arguments(parser: Parser) -> None:
    add_config_arguments(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the folder that holds the runs")
    add("--status", action="store_true", help="show each run's progress, and start none")
    add_placement_arguments(parser, "run")


def run(args: argparse.Namespace) -> None:
    from glamor.sweeps.run import sweep

    placement = chosen_placement(args)
    if args.out.is_file() or RunFolder(args.out).holds_run():
        raise BadInput(f"{args.out} is a file or a single run; give --out a folder to hold runs")
    configs = sweep_configs(args)
    runs = list(map(SweepRun, configs, folders_for(configs, args.settings, args.out)))
    say_code_changes(runs)
    if not args.status:
        try:
            sweep(runs, placement)
        except Stopped as stop:
            _show(runs, args.out)
            stop.add_note("the same command goes on from here")
            raise
    if failed := _show(runs, args.out):
        raise RunFailed(
            f"{failed} of {len(runs)} runs failed; their logs are in {runs[0].log.parent}, "
            "and the sweep's command tries them again"
        )


def sweep_configs(args: argparse.Namespace) -> list[Config]:
    def choose(cell: dict[str, str | None]) -> Config:
        settings = {key: text for key, text in cell.items() if key != "preset"}
        one = argparse.Namespace(preset=cell["preset"], config=args.config, settings=settings)
        return chosen_config(one)

    return grid_configs({"preset": args.preset, **args.settings}, choose)


def _show(runs: list[SweepRun], out: Path) -> int:
    """Print the table and the next commands, and return how many runs failed."""
    statuses = {run: run.status() for run in runs}
    print(status_table(statuses))
    if others := set(run_folders(out)) - {run.path for run in runs}:
        print(f"{out} also holds {len(others)} of other settings, which plots of it will include")
    if any(each.state == "finished" for each in statuses.values()):
        for command in ("plot", "report"):
            print(f"next: {shlex.join(['glamor', command, str(out)])}")
    return sum(each.state == "failed" for each in statuses.values())
