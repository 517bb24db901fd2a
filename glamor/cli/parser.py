"""What the scripts and the `glamor` command share: flags, help, errors and exit codes."""

import argparse
import dataclasses
import os
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NoReturn

from glamor.cli.settings_help import settings_help, settings_of
from glamor.config.overrides import keys_ending_in
from glamor.config.schema import Config
from glamor.errors import BadInput, RunFailed, failure_text, unknown
from glamor.stopping import Stopped, stop_on_signals
from glamor.tracking.sweep_trials import agents_trial


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors are one line, and which can take settings as flags."""

    def __init__(self, prog: str, description: str | None) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, add_help=False)
        self._help_config: Callable[[Sequence[str]], Config] | None = None
        self._groups: Sequence[str] = ()

    def take_settings(
        self, help_config: Callable[[Sequence[str]], Config], groups: Sequence[str] = ()
    ) -> None:
        """Gather unknown flags in `args.settings`, by dotted key.

        `--help` lists `groups` (by default all) of the config that the arguments select.
        """
        self._help_config, self._groups = help_config, groups

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}; see `{self.prog} --help`")

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        if {"-h", "--help"} & set(argv):
            print(self._help(argv), end="")
            raise SystemExit(0)
        own = list(self._option_string_actions)
        flags = dict.fromkeys(each.split("=")[0] for each in argv if each.startswith("--"))
        settings = [flag for flag in flags if flag not in [*own, "--"]]
        for flag in settings:
            self._check_group(flag, own, argv)
            self.add_argument(flag, dest=flag, nargs="?")
        args = self.parse_args(argv)
        args.settings = {_key(flag): vars(args).pop(flag) for flag in settings}
        return args

    def _check_group(self, flag: str, own: list[str], argv: Sequence[str]) -> None:
        """Refuse a flag with no dot that is misspelt or lacks its group, and suggest the fix."""
        groups = [field.name for field in dataclasses.fields(Config)] if self._help_config else []
        if groups and ("." in _key(flag) or _key(flag) in groups):
            return
        settings = settings_of(self._help_config(argv), self._groups) if self._help_config else []
        flags = {each.key: each.flag for each in settings}
        if meant := [flags[key] for key in keys_ending_in(_key(flag), flags)]:
            raise BadInput(f"unknown flag {flag!r}; did you mean {' or '.join(map(repr, meant))}?")
        short = [*own, *(each.flag for each in settings if "." not in each.key)]
        raise unknown("flag", flag, short, otherwise=f"see `{self.prog} --help`")

    def _help(self, argv: Sequence[str]) -> str:
        if self._help_config is None:
            return self.format_help()
        asked = next((y for x, y in pairwise(argv) if x in ("-h", "--help")), "")
        return self.format_help() + settings_help(self._help_config(argv), self._groups, asked)


def _key(flag: str) -> str:
    return "data.path" if flag == "--data" else flag.removeprefix("--").replace("-", "_")


def exit_code_of(command: Callable[[], None]) -> int:
    """Run a command: 0 if done, 1 if it failed, 2 on bad input, 128 + signal if it was stopped."""
    # Read when torch loads. Its idle threads would spin for milliseconds on the workers' cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    try:
        with stop_on_signals():
            command()
    except (Stopped, BadInput, RunFailed, OSError) as error:
        print(failure_text(error), file=sys.stderr)
        if isinstance(error, Stopped):
            # `wandb agent` would count a stopped trial as a failure.
            return 0 if agents_trial() else error.exit_code
        return 2 if isinstance(error, BadInput) else 1
    return 0
