"""Rendering without a screen. Libraries read these variables once, as they are imported."""

import ctypes.util
import functools
import os
import sys


@functools.cache
def render_off_screen() -> None:
    """Choose back ends that need no display, unless the user has chosen others."""
    if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
        os.environ["MUJOCO_GL"] = "osmesa" if ctypes.util.find_library("OSMesa") else "egl"
    os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa's threads cost more than they save here
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it would land in `--json` output
