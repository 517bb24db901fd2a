"""Learn to reach goals given as pictures, by planning with an inverse dynamics model."""

import sys
from collections.abc import Sequence
from importlib import metadata

from glamor.cli import (
    check,
    data,
    evaluate,
    finetune,
    goals,
    meta,
    plot,
    reach,
    report,
    resume,
    sweep,
    sync,
    train,
    workspace,
)
from glamor.cli.parser import Parser, exit_code_of
from glamor.errors import unknown

COMMANDS = {
    "check": check,
    "goals": goals,
    "data": data,
    "train": train,
    "resume": resume,
    "finetune": finetune,
    "meta": meta,
    "sweep": sweep,
    "eval": evaluate,
    "reach": reach,
    "plot": plot,
    "report": report,
    "sync": sync,
    "workspace": workspace,
}


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code_of(lambda: _dispatch(sys.argv[1:] if argv is None else argv))


def _dispatch(argv: Sequence[str]) -> None:
    if not argv or argv[0] in ("-h", "--help"):
        print(f"usage: glamor COMMAND [--help]\n       glamor --version\n\n{__doc__}\n")
        for name, command in COMMANDS.items():
            print(f"  {name:11}{str(command.__doc__).splitlines()[0]}")
        return
    if argv[0] == "--version":
        print(f"glamor {metadata.version('glamor')}")
        return
    if argv[0] not in COMMANDS:
        raise unknown("command", argv[0], COMMANDS)
    command = COMMANDS[argv[0]]
    parser = Parser(f"glamor {argv[0]}", command.__doc__)
    command.add_arguments(parser)
    command.run(parser.parse(argv[1:]))
