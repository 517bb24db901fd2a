"""What the scripts and the `glamor` command share: flags, help, errors and exit codes."""

import argparse
import dataclasses
import json
import os
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from glamor.config.schema import Config
from glamor.errors import BadInput, RunFailed, unknown
from glamor.stopping import Stopped, stop_on_signals


class Parser(argparse.ArgumentParser):
    """Fails in one line. With `take_settings`, other flags land in `settings` by dotted key."""

    def __init__(self, prog: str, description: str | None) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, add_help=False)
        self._help_config: Callable[[Sequence[str]], Config] | None = None
        self._groups: Sequence[str] = ()

    def take_settings(
        self, help_config: Callable[[Sequence[str]], Config], groups: Sequence[str] = ()
    ) -> None:
        """`--help` lists `groups` (by default all) of the config that the arguments select."""
        self._help_config, self._groups = help_config, groups

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}; see `{self.prog} --help`")

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        if {"-h", "--help"} & set(argv):
            print(self.format_help() + self._settings_help(argv), end="")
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
        """A flag without a dot may be a slip for one of the command's own, or lack its group."""
        groups = [field.name for field in dataclasses.fields(Config)] if self._help_config else []
        if groups and ("." in _key(flag) or _key(flag) in groups):
            return
        flags = [*own, *(each for each, _, _ in self._settings(argv))]
        whole = [each for each in flags if each.endswith(f".{flag[2:].replace('_', '-')}")]
        if whole:
            raise BadInput(f"unknown flag {flag!r}; did you mean {' or '.join(map(repr, whole))}?")
        short = [each for each in flags if "." not in each]
        raise unknown("flag", flag, short, otherwise=f"see `{self.prog} --help`")

    def _settings(self, argv: Sequence[str]) -> Iterator[tuple[str, Any, str]]:
        """The flag, value and description of each setting that this command takes."""
        described = _described(self._help_config(argv), "", "") if self._help_config else ()
        for key, value, description in described:
            if key != "preset" and (not self._groups or key.split(".")[0] in self._groups):
                yield f"--{key.replace('_', '-')}", value, description

    def _settings_help(self, argv: Sequence[str]) -> str:
        if self._help_config is None:
            return ""
        lines = ["\nsettings (lists are comma-separated):"]
        for flag, value, description in self._settings(argv):
            shown = ",".join(map(str, value)) if isinstance(value, tuple) else json.dumps(value)
            lines += [f"  {flag} {shown}", textwrap.indent(textwrap.fill(description, 72), " " * 8)]
        return "\n".join(lines) + "\n"


def _key(flag: str) -> str:
    return "data.path" if flag == "--data" else flag.removeprefix("--").replace("-", "_")


def _described(value: Any, key: str, description: str) -> Iterator[tuple[str, Any, str]]:
    """Each setting's dotted key, value and description."""
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            inner = f"{key}.{field.name}".lstrip(".")
            # Schedules share their fields' descriptions, so theirs start with what is scheduled.
            lead = f"{description} " if type(value).__name__.endswith("Schedule") else ""
            text = lead + field.metadata["description"]
            yield from _described(getattr(value, field.name), inner, text)
    elif isinstance(value, dict):
        for name, each in (value or {"NAME": ()}).items():
            yield from _described(each, f"{key}.{name}", description)
    else:
        yield key, value, description


def exit_code_of(command: Callable[[], None]) -> int:
    """Run a command: 0 if done, 1 if it failed, 2 on bad input, 128 + signal if it was stopped."""
    # Read when torch loads. Its idle threads would spin for milliseconds on the workers' cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    try:
        with stop_on_signals():
            command()
    except Stopped as stop:
        return _report(stop, stop.exit_code)
    except BadInput as error:
        return _report(error, 2)
    except (RunFailed, OSError) as error:
        return _report(error, 1)
    return 0


def _report(error: BaseException, code: int) -> int:
    print(*getattr(error, "__notes__", []), f"glamor: {error}", sep="\n", file=sys.stderr)
    return code
