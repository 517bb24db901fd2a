"""A viewer for Gymnasium's MuJoCo environments whose pictures depend on the state alone.

Gymnasium's own draws into, and frees objects of, whichever OpenGL context was used last. Closing
one environment thus turns the pictures of all others black. Each also holds a context of its own,
which in software takes over 100 MB.
"""

import atexit
import weakref
import zlib
from typing import Any, ClassVar

import mujoco
import numpy as np
from gymnasium.envs.mujoco import mujoco_rendering

# The arrays of a model that a context is built from.
UPLOADED = ("mesh_vert", "mesh_face", "tex_data", "hfield_data", "skin_vert", "mat_texid")


class _Context:
    """An OpenGL context with a model's meshes and textures."""

    current: ClassVar["weakref.ref[_Context] | None"] = None
    latest: ClassVar["_Context | None"] = None  # kept for the next instance, as it is slow to make
    is_open = False

    def __init__(self, gl: Any, model: Any) -> None:
        self.gl = gl
        self.make_current()
        self.con = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.con)
        self.is_open = True
        atexit.register(_free, weakref.ref(self))  # later in the shutdown, OpenGL is gone

    def make_current(self) -> None:
        self.gl.make_current()
        _Context.current = weakref.ref(self)

    def __del__(self) -> None:
        if not self.is_open:
            return
        self.is_open = False
        self.gl.make_current()
        self.con.free()
        self.gl.free()
        # The garbage collector may call this in the middle of another viewer's picture.
        if (current := self.current and self.current()) and current.is_open:
            current.make_current()


def _free(reference: weakref.ref[_Context]) -> None:
    if context := reference():
        context.__del__()


_contexts = weakref.WeakValueDictionary[Any, _Context]()


class SharedContextViewer(mujoco_rendering.OffScreenViewer):
    """Shares its context with the viewers of all models that look alike."""

    def __init__(
        self,
        model: Any,
        data: Any,
        width: int,
        height: int,
        max_geom: int = 1000,
        visual_options: dict[int, bool] | None = None,
    ) -> None:
        planes = model.geom_size * (model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE))[:, None]
        arrays = [planes, *(getattr(model, name) for name in UPLOADED)]
        key = width, height, model.stat.extent, repr(model.vis), *map(zlib.crc32, arrays)
        if not (context := _contexts.get(key)):
            self._get_opengl_backend(width, height)
            context = _contexts[key] = _Context(self.opengl_context, model)
        self._context = _Context.latest = context
        self.opengl_context, self.con = context.gl, context.con
        self.model, self.data, self.viewport = model, data, mujoco.MjrRect(0, 0, width, height)
        self._markers, self._overlays = [], {}
        self.scn, self.cam = mujoco.MjvScene(model, max_geom), mujoco.MjvCamera()
        self.vopt, self.pert = mujoco.MjvOption(), mujoco.MjvPerturb()
        for flag, value in (visual_options or {}).items():
            self.vopt.flags[flag] = value
        self.cam.type, self.cam.fixedcamid = mujoco.mjtCamera.mjCAMERA_FREE, -1
        self.cam.distance = model.stat.extent
        # Gymnasium aims the free camera at the state in which the first picture is taken.
        mujoco.mj_kinematics(model, initial := mujoco.MjData(model))
        self.cam.lookat[:] = np.median(initial.geom_xpos, axis=0)

    def make_context_current(self) -> None:
        self._context.make_current()

    def render(self, *args: Any, **kwargs: Any) -> Any:
        self.make_context_current()
        return super().render(*args, **kwargs)

    def free(self) -> None:
        vars(self).pop("_context", None)

    def close(self) -> None:
        self.free()  # Gymnasium's also shuts GLFW down, for every viewer


def draw_plainly(model: Any, side: int) -> None:
    """Draw a model without shadows, reflections and multisampling, which cost the most."""
    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    model.vis.global_.offwidth = model.vis.global_.offheight = side
    model.mat_reflectance[:] = 0


def install() -> None:
    """Make Gymnasium use this viewer from now on."""
    vars(mujoco_rendering)["OffScreenViewer"] = SharedContextViewer
