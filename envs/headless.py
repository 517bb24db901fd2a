"""Rendering without a screen. Libraries read these variables once, as they are imported."""

import ctypes.util
import functools
import importlib
import os
import sys

from glamor.errors import BadInput


@functools.cache
def render_off_screen() -> None:
    """Choose back ends that need no display, unless the user has chosen others."""
    if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
        os.environ["MUJOCO_GL"] = "osmesa" if ctypes.util.find_library("OSMesa") else "egl"
    os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa's threads cost more than they save here
    # dm_control, which ogbench imports too, would with OSMesa raise at exit.
    os.environ.setdefault("DISABLE_RENDER_THREAD_OFFLOADING", "1")
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it would land in `--json` output


def import_extra(package: str, extra: str) -> None:
    """Import the package of an optional suite of environments, set to render off screen."""
    render_off_screen()
    try:
        importlib.import_module(package)
    except ImportError as error:
        raise BadInput(
            f"this environment needs the `{extra}` extra ({error}); "
            f"run `pip install '.[{extra}]'` in glamor's folder"
        ) from None
