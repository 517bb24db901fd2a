"""The user's own code, named in a config as `module:Name`."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from glamor.errors import BadInput, RunFailed, describe, unknown


def is_plugin(name: str) -> bool:
    return ":" in name


def short_name(name: str) -> str:
    return name.rpartition(":")[2]


def check_choice(what: str, name: str, shipped: Sequence[str]) -> None:
    if name not in shipped and not is_plugin(name):
        raise unknown(what, name, shipped, f"choose from {', '.join(shipped)} or module:Name")


def import_module(module: str, setting: str) -> None:
    """Look in the current folder first, as `python -m` would."""
    if module.endswith(".py") or "/" in module:
        dotted = module.removesuffix(".py").strip("./").replace("/", ".")
        raise BadInput(f"{setting} names the file {module}; name its module, as in {dotted}:Name")
    here = str(Path.cwd())
    sys.path.insert(0, here)
    try:
        with wrap_user_errors(
            f"{setting} names the module {module!r}, and importing it from {here}"
        ):
            importlib.import_module(module)
    finally:
        # Left at the front, a folder such as wandb/ or a file such as random.py could hide ours.
        sys.path.remove(here)
        if here not in sys.path:
            sys.path.append(here)


def load_plugin(name: str, setting: str) -> Any:
    """The function or class that `name`, the value of `setting`, stands for."""
    if not is_plugin(name):
        raise BadInput(f"{setting} is {name!r}; give it as module:Name")
    module = name.partition(":")[0]
    import_module(module, setting)
    try:
        found = pkgutil.resolve_name(name)
    except (AttributeError, ValueError):
        found = None
    if not callable(found):
        raise BadInput(f"{setting} is {name!r}, and {module} has no such class or function")
    return found


def check_plugin(
    name: str, setting: str, arguments: Sequence[str], options: Mapping[str, Any]
) -> None:
    """Refuse it if it cannot be called with the positional `arguments` and with `options`."""
    try:
        inspect.signature(load_plugin(name, setting)).bind(*arguments, **options)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{key}=..." for key in options)])
        raise BadInput(f"{setting}: {short_name(name)}({call}) must work, but {error}") from None


def build_plugin(name: str, what: str, method: str, /, *args: Any, **options: Any) -> Any:
    """An instance, which must have `method`."""
    with wrap_user_errors(f"making the {what} {name}"):
        made = load_plugin(name, what)(*args, **options)
    if not callable(getattr(made, method, None)):
        raise BadInput(f"the {what} {name} has no method {method}; add one")
    return made


@contextmanager
def wrap_user_errors(what: str) -> Iterator[None]:
    """Report what the user's code raises while a run is set up as bad input, with its place."""
    try:
        yield
    except (BadInput, RunFailed):
        raise
    except Exception as error:
        raise BadInput(f"{what} raised {describe(error, place=True)}") from None
