"""A viewer for Gymnasium's MuJoCo environments whose pictures depend on the state alone.

Gymnasium's own draws into, and frees objects of, whichever OpenGL context was used last. Closing
one environment thus turns the pictures of all others black.
"""

import atexit
import weakref
from typing import Any, ClassVar

import mujoco
import numpy as np
from gymnasium.envs.mujoco import mujoco_rendering


class OwnContextViewer(mujoco_rendering.OffScreenViewer):
    _current: ClassVar["weakref.ref[OwnContextViewer] | None"] = None
    _is_open = False

    def __init__(self, model: Any, data: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(model, data, *args, **kwargs)
        self._is_open = True
        atexit.register(_free, weakref.ref(self))  # later in the shutdown, OpenGL is gone
        # Gymnasium aims the free camera at the state in which the first picture is taken.
        mujoco.mj_kinematics(model, initial := mujoco.MjData(model))
        self.cam.lookat[:] = np.median(initial.geom_xpos, axis=0)

    def make_context_current(self) -> None:
        self.opengl_context.make_current()
        OwnContextViewer._current = weakref.ref(self)

    def render(self, *args: Any, **kwargs: Any) -> Any:
        self.make_context_current()
        return super().render(*args, **kwargs)

    def free(self) -> None:
        if not self._is_open:
            return
        self._is_open = False
        self.opengl_context.make_current()
        self.con.free()
        self.opengl_context.free()
        # The garbage collector may call this in the middle of another viewer's picture.
        if (current := self._current and self._current()) and current._is_open:
            current.make_context_current()

    def close(self) -> None:
        self.free()  # Gymnasium's also shuts GLFW down, for every viewer


def _free(reference: weakref.ref[OwnContextViewer]) -> None:
    if viewer := reference():
        viewer.free()


def install() -> None:
    """Make Gymnasium use this viewer from now on."""
    vars(mujoco_rendering)["OffScreenViewer"] = OwnContextViewer
