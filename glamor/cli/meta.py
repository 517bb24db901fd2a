"""Meta-learn initial weights that adapt quickly to a family of tasks.

The same command resumes the run.
"""

import argparse
import json
import shlex

from glamor.cli import train
from glamor.cli.choosing import chosen_config
from glamor.cli.parser import Parser
from glamor.cli.placement import add_placement_arguments, chosen_placement
from glamor.config.overrides import flatten
from glamor.config.presets import for_meta
from glamor.errors import BadInput
from glamor.runner.train import launch


def add_arguments(parser: Parser) -> None:
    train.add_arguments(parser, for_meta)
    add_placement_arguments(parser, "task")


def run(args: argparse.Namespace) -> None:
    from glamor.runner.families import task_settings

    config = chosen_config(args, adjust=for_meta)
    if config.meta.method == "off":
        raise BadInput("meta.method is off; choose reptile, batched-reptile, fomaml or pooled")
    launch(config, args.run_dir, chosen_placement(args))
    for table in task_settings(config)[-config.meta.held_out :]:
        flags = (word for key, x in flatten(table, "--env") for word in (key, _as_flag(x)))
        print(f"held out: {shlex.join(flags)}")


def _as_flag(value: object) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    return value if isinstance(value, str) else json.dumps(value)
