"""Where commands put the files that they make. No file of the user's is ever replaced."""

import itertools
from pathlib import Path

from glamor.errors import BadInput
from glamor.runs.files import safe_name


def check_new(flag: str, path: Path | None, suffix: str) -> None:
    if path and (path.exists() or path.suffix.lower() != suffix):
        raise BadInput(f"{flag} is {path}; name a {suffix} file that does not exist yet")


def unused(stem: str, suffix: str) -> Path:
    """A file name that is free in the current folder, numbered if need be."""
    paths = (Path(f"{stem}{f'-{n}' if n > 1 else ''}{suffix}") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def sheet_path(command: str, env: str) -> Path:
    """The path of a command's latest contact sheet."""
    return Path("runs", "sheets", f"{command}-{safe_name(env)[:100]}.png")
