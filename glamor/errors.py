"""The failures that the command line reports in one line."""

import difflib
import traceback
from collections.abc import Iterable
from pathlib import Path


class BadInput(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


class RunFailed(RuntimeError):
    """A run cannot go on. Its last checkpoint is intact."""


def unknown(what: str, name: str, known: Iterable[str], otherwise: str = "") -> BadInput:
    """The error for a misspelt name: it offers the nearest known name, or else all of them."""
    names = list(known)
    bare = {each.lstrip("-"): each for each in names}  # dashes would make all flags look alike
    nearest = [bare[each] for each in difflib.get_close_matches(name.lstrip("-"), bare, n=1)]
    otherwise = otherwise or f"choose from {', '.join(names)}"
    fix = f"did you mean {nearest[0]!r}?" if nearest else otherwise
    return BadInput(f"unknown {what} {name!r}; {fix}")


def failure_text(error: BaseException) -> str:
    """What a command or a job prints as it fails: the error's notes, then its message."""
    return "\n".join([*getattr(error, "__notes__", []), f"glamor: {error}"])


def describe(error: BaseException, place: bool = False) -> str:
    """An exception's type and message on one line, and with `place`, where it was raised."""
    line = " ".join(f"{type(error).__name__}: {error}".split())
    frames = traceback.extract_tb(error.__traceback__) if place else []
    ours = str(Path(__file__).parent)
    for frame in frames[-1:]:
        if not frame.filename.startswith(("<", ours)):
            line += f" (in {frame.name}, {Path(frame.filename).name}:{frame.lineno})"
    return line
