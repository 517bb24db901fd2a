"""The user's own code, named in a config as `module:Name`."""

import importlib
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from glamor.errors import BadInput, RunFailed, describe, unknown

_purpose = ContextVar("purpose", default="")
_script_folders: dict[str, str] = {}  # by the name under which the script is imported


def is_plugin(name: str) -> bool:
    return ":" in name


def short_name(name: str) -> str:
    return name.rpartition(":")[2]


def name_of(plugin: Any) -> str:
    """The `module:Name` of a class or function. A script's module is its file's name."""
    module = plugin.__module__
    if module == "__main__" and (script := running_script()):
        module = script.stem
    return f"{module}:{getattr(plugin, '__name__', type(plugin).__name__)}"


def running_script() -> Path | None:
    """The script's file, if one is running. From now on, importing its name gives that script."""
    main = sys.modules["__main__"]
    if not (file := getattr(main, "__file__", None)) or not file.endswith(".py"):
        return None
    sys.modules.setdefault(Path(file).stem, main)
    return Path(file).absolute()


def look_beside(script: str) -> None:
    """Find modules in the folder of a run's script too, from wherever the run is opened."""
    if script:
        _script_folders[Path(script).stem] = folder = str(Path(script).parent)
        if folder not in sys.path:
            sys.path.append(folder)


@contextmanager
def reading_user_code(purpose: Literal["class", "config"]) -> Iterator[None]:
    """Mark that a user's file is being run only for a class or its config, and must not train."""
    token = _purpose.set(purpose)
    try:
        yield
    finally:
        _purpose.reset(token)


def being_read_for() -> str:
    """The purpose of the innermost `reading_user_code`; nothing outside of one."""
    return _purpose.get()


def check_choice(what: str, name: str, shipped: Sequence[str]) -> None:
    if not isinstance(name, str):
        raise BadInput(f"{what} takes a name, not an object; give your own as the text module:Name")
    if name not in shipped and not is_plugin(name):
        raise unknown(what, name, shipped, f"choose from {', '.join(shipped)} or module:Name")


def import_module(module: str, setting: str) -> None:
    """Import a user's module, looking in the current folder first, as `python -m` would."""
    if module.endswith(".py") or "/" in module:
        dotted = module.removesuffix(".py").strip("./").replace("/", ".")
        raise BadInput(f"{setting} names the file {module}; name its module, as in {dotted}:Name")
    here = str(Path.cwd())
    # A run's script comes before a namesake in the current folder, which may hold another loss.
    first = [each for each in (_script_folders.get(module), here) if each]
    sys.path[:0] = first
    try:
        with (
            reading_user_code("class"),
            wrap_user_errors(
                f"{setting} names the module {module!r}, and importing it from {here}"
            ),
        ):
            importlib.import_module(module)
    finally:
        # Left at the front, a folder such as wandb/ or a file such as random.py could hide ours.
        for each in first:
            sys.path.remove(each)
        if here not in sys.path:
            sys.path.append(here)


def load_plugin(name: str, setting: str) -> Any:
    """The function or class that `name`, the value of `setting`, stands for."""
    if not is_plugin(name):
        raise BadInput(f"{setting} is {name!r}; give it as module:Name")
    module = name.partition(":")[0]
    import_module(module, setting)
    try:
        found = attrgetter(short_name(name))(sys.modules[module])
    except AttributeError:
        found = None
    if not callable(found):
        raise BadInput(f"{setting} is {name!r}, and {module} has no such class or function")
    return found


def check_plugin(
    name: str, setting: str, arguments: Sequence[str], options: Mapping[str, Any]
) -> None:
    """Refuse a plug-in that cannot be called with the positional `arguments` and with `options`."""
    try:
        inspect.signature(load_plugin(name, setting)).bind(*arguments, **options)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{key}=..." for key in options)])
        raise BadInput(f"{setting}: {short_name(name)}({call}) must work, but {error}") from None


def takes(name: str, setting: str, keywords: Sequence[str]) -> list[str]:
    """The `keywords` that a plug-in names among its arguments."""
    parameters = inspect.signature(load_plugin(name, setting)).parameters
    return [each for each in keywords if each in parameters]


def build_plugin(name: str, what: str, method: str, /, *args: Any, **options: Any) -> Any:
    """Call a plug-in, and check that what it returns has `method`."""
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
