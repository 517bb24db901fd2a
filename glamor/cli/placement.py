"""The flags of a command that runs jobs, here or on a Ray cluster."""

import argparse

from glamor.cli.parser import Parser
from glamor.errors import BadInput
from glamor.jobs.run import Placement


def add_placement_arguments(parser: Parser, job: str) -> None:
    add = parser.add_argument
    add("--cluster", metavar="ADDRESS", help="use a running Ray cluster: HOST:PORT or auto")
    add("--jobs", type=int, metavar="N", help=f"maximum {job}s at once; default: as many as fit")
    add("--cpus", type=int, default=1, metavar="N", help=f"cores for each {job}; default: 1")
    gpus = f"GPUs for each {job}, or a share of one; default: 1 if there is a GPU"
    add("--gpus", type=float, metavar="N", help=gpus)
    memory = f"memory to reserve for each {job}; default: 1 GB plus its full replay buffer"
    add("--memory", type=float, metavar="GB", help=memory)


def chosen_placement(args: argparse.Namespace) -> Placement:
    for flag in ("jobs", "cpus", "memory"):
        if (value := getattr(args, flag)) is not None and not 0 < value < 1e9:
            raise BadInput(f"--{flag} is {value}; give a number above 0")
    if args.gpus and not (0.01 <= args.gpus < 1 or (args.gpus > 0 and args.gpus.is_integer())):
        raise BadInput(f"--gpus is {args.gpus}; give a whole number, or a share from 0.01 to 1")
    return Placement(args.cpus, args.gpus, args.memory, args.cluster, args.jobs)
