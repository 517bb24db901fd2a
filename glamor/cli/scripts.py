"""A user's experiment script in place of a preset's name: running it as far as `glamor.main`."""

import runpy
import sys
from functools import cache
from pathlib import Path

from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.plugins import reading_user_code, wrap_user_errors


class ConfigFound(BaseException):
    """Ends a script at its call of `glamor.main`, and carries its config to the reader."""

    def __init__(self, config: Config) -> None:
        self.config = config


def is_script(name: str) -> bool:
    return name.endswith(".py")


def script_config(name: str) -> Config:
    """The config that the script gives to `glamor.main`."""
    if not (path := Path(name).expanduser().absolute()).is_file():
        raise BadInput(f"there is no script {name}")
    return _read(path, path.read_bytes())


@cache  # by content too, so that a sweep runs its script once and an edit is never missed
def _read(path: Path, content: bytes) -> Config:
    argv, sys.argv = sys.argv, [str(path)]
    sys.path.insert(0, str(path.parent))
    try:
        with reading_user_code("config"), wrap_user_errors(f"the script {path.name}"):
            runpy.run_path(str(path), run_name="__main__")
    except ConfigFound as found:
        return found.config
    finally:
        sys.path.remove(str(path.parent))
        sys.argv = argv
    raise BadInput(
        f"{path.name} ended without calling glamor.main(config); make that its last line"
    )
