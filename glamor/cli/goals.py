"""Make a goal set, or read one from pictures or a run; then show it and save it."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from glamor.cli.check import config_without_data
from glamor.cli.choosing import add_config_arguments, from_run
from glamor.cli.outputs import check_new, sheet_path
from glamor.cli.parser import Parser
from glamor.cli.scripts import is_script
from glamor.config.identity import saved_config
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.runs.folder import RunFolder
from glamor.stopping import interruptible

if TYPE_CHECKING:
    from glamor.data.spaces import Spaces


def add_arguments(parser: Parser) -> None:
    add_config_arguments(parser, default="gym", groups=("env", "goals"), also=", or a run's folder")
    add = parser.add_argument
    add("--set", choices=["test", "train"], default="test", help="the goal set; default: test")
    add("--from", dest="source", metavar="PATH", help="read goals from pictures or a .goals file")
    add("--out", type=Path, metavar="OUT.goals", help="save the set, for `train` and `eval`")
    add("--export", type=Path, metavar="DIR", help="write each goal as a PNG, for `reach`")
    add(
        "--sheet", type=Path, metavar="OUT.png", help="picture of the set; default: in runs/sheets/"
    )


def run(args: argparse.Namespace) -> None:
    from glamor.data.pictures import png_of
    from glamor.evals.contact_sheet import MOST_GOALS, goal_sheet
    from glamor.runner.offline import given_env
    from glamor.runner.probe import probe_env
    from glamor.runner.samplers import make_sampler
    from glamor.runner.task import make_goals
    from glamor.runs.files import write_atomically
    from glamor.runs.goal_files import write_goals
    from glamor.runs.goal_pictures import write_goal_picture

    check_new("--out", args.out, ".goals")
    check_new("--sheet", args.sheet, ".png")
    if args.export and (args.export.is_file() or any(args.export.glob("*"))):
        raise BadInput(f"--export is {args.export}; name a new or empty folder")
    config, earlier = _config(args)
    with interruptible():
        if earlier and not saved_config(RunFolder.open(args.preset)).has_env:
            config, probe, _ = given_env(config, earlier)
        else:
            probe = probe_env(config, earlier)
        env = config.env.id
        with make_sampler(config, probe) as sampler:
            goals = make_goals(config, probe, sampler, args.set)

    labelled = f"with the labels {', '.join(probe.scored)}" if goals[0].labels else "without labels"
    print(f"{len(goals)} goals of {env}, {labelled}")
    if args.out:
        write_goals(args.out, goals, env, probe.spaces)
        print(f"saved: {args.out}")
    if args.export:
        for number, goal in enumerate(goals):
            write_goal_picture(args.export / f"{number:03}.png", goal, probe.spaces, env)
        print(f"pictures: {args.export}")
    sheet = args.sheet or sheet_path("goals", env)
    write_atomically(sheet, png_of(goal_sheet(goals, probe.spaces, probe.scored)))
    print(f"sheet{f' of the first {MOST_GOALS}' if len(goals) > MOST_GOALS else ''}: {sheet}")


def _config(args: argparse.Namespace) -> tuple[Config, "Spaces | None"]:
    """The config, with any source of goals in `goals.files`, and a run's saved spaces."""
    source, earlier = args.source, None
    if RunFolder(args.preset).holds_run() or ("/" in args.preset and not is_script(args.preset)):
        from glamor.runs.snapshots import saved_spaces

        folder = RunFolder.open(args.preset)
        config, earlier = from_run(saved_config(folder), args), saved_spaces(folder)
        if not (source or args.settings or args.config):
            source = str(folder.goal_directory / f"{args.set}.goals")
    else:
        config = config_without_data(args)
    if source:
        config = replace(config, goals=replace(config.goals, files={args.set: source}))
    return config, earlier
