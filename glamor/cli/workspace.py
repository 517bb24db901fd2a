"""Set up a project's dashboard on Weights & Biases.

Saves a view named glamor. Running it again replaces your edits to that view's panels.
"""

import argparse

from glamor.config.tracking import destination_flags
from glamor.stopping import interruptible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", help="the W&B project; default: WANDB_PROJECT, or glamor")
    parser.add_argument("--entity", help="the W&B team or user; default: WANDB_ENTITY, or yours")


def run(args: argparse.Namespace) -> None:
    flags = destination_flags(args.project, args.entity)
    with interruptible():
        from glamor.tracking.workspace import save_workspace

        url, is_new = save_workspace(**flags)
    print(f"{'created' if is_new else 'updated'}: {url}")
