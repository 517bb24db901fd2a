"""Learn to reach goals given as pictures, by planning with an inverse dynamics model."""

import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from types import ModuleType

from glamor.cli.parser import Parser, exit_code_of
from glamor.errors import unknown

NAMES = "check goals data train resume finetune meta sweep eval reach plot report sync workspace"
COMMANDS = NAMES.split()


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code_of(lambda: _dispatch(sys.argv[1:] if argv is None else argv))


def _dispatch(argv: Sequence[str]) -> None:
    if not argv or argv[0] in ("-h", "--help"):
        print(f"usage: glamor COMMAND [--help]\n       glamor --version\n\n{__doc__}\n")
        for name in COMMANDS:
            print(f"  {name:11}{str(_module(name).__doc__).splitlines()[0]}")
        return
    if argv[0] == "--version":
        print(f"glamor {metadata.version('glamor')}")
        return
    if argv[0] not in COMMANDS:
        raise unknown("command", argv[0], COMMANDS)
    command = _module(argv[0])
    parser = Parser(f"glamor {argv[0]}", command.__doc__)
    command.add_arguments(parser)
    command.run(parser.parse(argv[1:]))


def _module(command: str) -> ModuleType:
    """The command's file. It has `add_arguments` and `run`, and its docstring is the help."""
    return import_module(f"glamor.cli.{'evaluate' if command == 'eval' else command}")
