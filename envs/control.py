"""DeepMind Control tasks seen through a camera, with labels read from the simulator."""

import contextlib
import functools
import importlib.util
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from glamor.data.trajectory import Array
from glamor.envs.headless import render_off_screen
from glamor.errors import BadInput, describe, unknown

FRAME_SHAPE = (80, 104)
VIDEO_SHAPE = (240, 312)


@dataclass(frozen=True)
class Task:
    """A task. `labels` names the components of its observations, and `angles` are circular."""

    variant: str
    labels: dict[str, list[str]]
    angles: tuple[str, ...] = ()
    frame_skip: int = 1


_ARM = ["root", "shoulder", "elbow", "wrist", "finger", "fingertip", "thumb", "thumbtip"]
# A label's y points up the picture; in the upright tasks that is MuJoCo's z.
TASKS = {
    "point_mass": Task("easy", {"position": ["x", "y"]}, frame_skip=4),
    "reacher": Task("hard", {"position": ["shoulder", "wrist"]}, angles=("shoulder", "wrist")),
    "finger": Task("spin", {"position": ["proximal", "distal", "tip_x", "tip_y"]}),
    "ball_in_cup": Task("catch", {"position": ["cup_x", "cup_y", "ball_x", "ball_y"]}),
    "cartpole": Task("balance", {"position": ["cart", "pole_cos", "pole_sin"]}),
    "pendulum": Task("swingup", {"orientation": ["pole_cos", "pole_sin"]}),
    "manipulator": Task(
        "bring_ball",
        {
            "arm_pos": [f"{joint}_{part}" for joint in _ARM for part in ("sin", "cos")],
            "hand_pos": ["hand_x", "hand_y", "hand_qw", "hand_qy"],
            "object_pos": ["ball_x", "ball_y", "ball_qw", "ball_qy"],
        },
    ),
}


class Control(gymnasium.Env[Array, Array]):
    """Grey frames from camera 0, continuous actions, and an episode that never ends by itself."""

    def __init__(self, task: str, repeat: int = 1, plain: bool = True) -> None:
        if task not in TASKS:
            raise unknown("control task", task, TASKS)
        self._name, self._task, self._plain = task, TASKS[task], plain
        self._camera = _shared_camera(task, plain, FRAME_SHAPE)
        self._world = _load(task)
        self._skip = self._task.frame_skip * repeat
        self.periods = dict.fromkeys(self._task.angles, math.tau)
        fps = 1 / (self._skip * self._world.control_timestep())
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": fps}
        self.render_mode = "rgb_array"
        self.action_space = gymnasium.spaces.Box(-1, 1, self._world.action_spec().shape, np.float32)
        self.observation_space = gymnasium.spaces.Box(0, 255, FRAME_SHAPE, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._world.task.random.seed(self.np_random.integers(2**32, size=2))
        state = self._world.reset().observation
        return self._observe(), self._info(state)

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        steps = [self._world.step(action) for _ in range(self._skip)]
        reward = float(sum(step.reward for step in steps))
        return self._observe(), reward, False, False, self._info(steps[-1].observation)

    def render(self) -> Any:
        return _shared_camera(self._name, self._plain, VIDEO_SHAPE).render(self._world.physics)

    def _observe(self) -> Array:
        return np.array(Image.fromarray(self._camera.render(self._world.physics)).convert("L"))

    def _info(self, state: dict[str, Array]) -> dict[str, Any]:
        labels: dict[str, float] = {}
        for key, names in self._task.labels.items():
            labels.update(zip(names, state[key].ravel().tolist(), strict=True))
        for name, period in self.periods.items():
            labels[name] = math.remainder(labels[name], period)  # a free joint counts its turns
        return {"labels": labels}


class _Camera:
    """Camera 0 of a task, with an OpenGL context and a buffer of just the picture's size."""

    def __init__(self, task: str, plain: bool, shape: tuple[int, int]) -> None:
        self._owner = _load(task).physics  # it holds the contexts and frees them at exit
        import mujoco

        model = self._owner.model.ptr
        model.vis.global_.offheight, model.vis.global_.offwidth = shape
        self._scene = mujoco.MjvScene(model, maxgeom=1000)
        if plain:
            model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
            # Round shapes a few pixels wide need few facets, and facets are most of the work.
            model.vis.quality.numslices, model.vis.quality.numstacks = 16, 8
            self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
            self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        with _needing_opengl():
            self._contexts = self._owner.contexts
        self._options, self._view = mujoco.MjvOption(), mujoco.MjvCamera()
        self._view.type, self._view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        self._viewport = mujoco.MjrRect(0, 0, shape[1], shape[0])
        self._pixels = np.empty((*shape, 3), np.uint8)

    def render(self, physics: Any) -> Array:
        with self._contexts.gl.make_current() as thread:
            # dm_control does not notice when another library has switched contexts.
            thread.call(self._contexts.gl._platform_make_current)
            thread.call(self._draw, physics.model.ptr, physics.data.ptr)
        return self._pixels[::-1].copy()  # OpenGL's rows run upwards

    def _draw(self, model: Any, data: Any) -> None:
        import mujoco

        everything, context = mujoco.mjtCatBit.mjCAT_ALL, self._contexts.mujoco.ptr
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._view, everything, self._scene
        )
        mujoco.mjr_render(self._viewport, self._scene, context)
        mujoco.mjr_readPixels(self._pixels, None, self._viewport, context)


# A context is slow to make and large, so all environments of a task in a process share one.
_shared_camera = functools.cache(_Camera)


def _load(task: str) -> Any:
    """dm_control's environment, without the time limit at which it would reset itself."""
    return _suite().load(task, TASKS[task].variant, task_kwargs={"time_limit": math.inf})


@functools.cache
def _suite() -> Any:
    """Import dm_control's suite, after setting the variables that tell it how to render."""
    if importlib.util.find_spec("dm_control") is None:
        raise BadInput(
            "DM Control needs Python 3.11 or 3.12, and the `control` extra; "
            "run `pip install '.[control]'` in glamor's folder"
        )
    render_off_screen()
    with _needing_opengl():
        return importlib.import_module("dm_control.suite")


@contextlib.contextmanager
def _needing_opengl() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each backend fails in its own way
        raise BadInput(
            f"DM Control cannot render with MUJOCO_GL={os.environ.get('MUJOCO_GL', '')} "
            f"({describe(error)}); install OSMesa (`apt install libosmesa6`) and unset MUJOCO_GL"
        ) from error
