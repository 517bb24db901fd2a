"""Set up a project's dashboard on Weights & Biases.

Saves a view named glamor. Run again, it puts that view's panels back in place of your edits.
"""

import argparse

from glamor.config.tracking import WandbConfig, destination
from glamor.stopping import interruptible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", help=f"the W&B project; default: {WandbConfig().project}")
    parser.add_argument("--entity", help="the W&B team or user; by default your own default")


def run(args: argparse.Namespace) -> None:
    config = WandbConfig(**destination(args.project, args.entity))
    with interruptible():
        from glamor.tracking.workspace import save_workspace

        url, is_new = save_workspace(config.project, config.entity)
    print(f"{'created' if is_new else 'updated'}: {url}")
