"""What Gymnasium-Robotics needs to run on MuJoCo 4, and to be filmed without side effects."""

import copy
import importlib
import io
import sys
from contextlib import redirect_stderr
from types import SimpleNamespace
from typing import Any

import gymnasium

from glamor.acting.env_pool import Env
from glamor.envs.headless import import_extra

ENVS = "gymnasium_robotics.envs"
SIDE = 240  # of a picture that only people see


def register_robotics() -> None:
    """Register Gymnasium-Robotics' ids, and fix its Fetch and hand tasks for MuJoCo 4."""
    with redirect_stderr(io.StringIO()):  # a notice about its Adroit tasks, from every process
        import_extra("gymnasium_robotics", "robotics")
    import mujoco

    # It looks for a numpy integer among MuJoCo's joint types, which no longer equal one.
    joints = SimpleNamespace(**{k: int(x) for k, x in mujoco.mjtJoint.__members__.items()})
    module = vars(importlib.import_module("gymnasium_robotics.utils.mujoco_utils"))
    module["mujoco"] = SimpleNamespace(**vars(mujoco) | {"mjtJoint": joints})


def fit_for_filming(env: Any, plain: bool) -> Any:
    """`env`, ready to be filmed if it is a robot or a maze; `plain` pictures cost less."""
    world, robots = getattr(env, "unwrapped", None), sys.modules.get(f"{ENVS}.robot_env")
    if robots and isinstance(world, robots.MujocoRobotEnv):
        env = Robot(env)
    elif type(world).__module__.startswith(f"{ENVS}.maze"):
        world = getattr(world, "point_env", None) or getattr(world, "ant_env", None)
    else:
        return env
    if plain and (renderer := getattr(world, "mujoco_renderer", None)):
        from glamor.envs.mujoco_viewer import draw_plainly

        draw_plainly(renderer.model, SIDE)
        renderer.width = renderer.height = SIDE
        if type(world).__module__.startswith(f"{ENVS}.fetch"):  # or its marker is a speck
            renderer.default_cam_config = {**renderer.default_cam_config, "distance": 1.5}
    return env


class Robot(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Renders a copy of the state. A robot's own `render` updates it, which alters episodes."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        robot: Any = env.unwrapped
        robot.mujoco_renderer.data = copy.copy(robot.data)

    def render(self) -> Any:
        import mujoco

        robot: Any = self.unwrapped
        data, robot.data = robot.data, robot.mujoco_renderer.data
        mujoco.mj_copyData(robot.data, robot.model, data)
        sites = robot.model.site_pos.copy()  # the goal's marker moves relative to its last place
        try:
            return self.env.render()
        finally:
            robot.data, robot.model.site_pos[:] = data, sites
