"""OGBench's environments, made repeatable from a reset seed and cheap to film."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import gettempdir
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from glamor.acting.env_pool import Env
from glamor.data.labels import EXACT, Ball
from glamor.envs.mujoco_viewer import SharedContextViewer, draw_plainly
from glamor.seeds import draw_seed, random_stream

SIDE = 200  # of a picture
ARMS_AT_ONCE = 10  # each holds about 180 MB of meshes and textures
FIRST_CUBE, CUBE_VALUES, BUTTON_VALUES = 19, 9, 4  # in an arm's observation
CUBE_RADIUS = 0.4  # 4 cm, in the observation's units


def make_ogbench(spec: EnvSpec, **kwargs: Any) -> Env:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*precision lowered")
        return OGBench(gymnasium.make(spec, disable_env_checker=True, **kwargs), spec.id)


class OGBench(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gives an environment its own source of the noise that it takes from numpy's global one."""

    def __init__(self, env: Env, name: str) -> None:
        super().__init__(env)
        world: Any = env.unwrapped
        self._world: Any = world
        self._viewer: SharedContextViewer | None = None
        self._has_noisy_steps = "teleport" in name or "powderworld" in name
        self._is_filmed = not name.startswith(("visual-", "powderworld"))
        self.goal_labels, self.goal_tolerances = _labels(world) if self._is_filmed else ({}, {})
        if isinstance(getattr(type(world), "action_space", None), property):
            # An arm makes a new, unseeded space whenever it draws the actions that settle a goal.
            fixed = {"action_space": world.action_space}
            world.__class__ = type(type(world).__name__, (type(world),), fixed)
            self.most_instances = ARMS_AT_ONCE
        elif (xml := Path(getattr(world, "fullpath", ""))).parent == Path(gettempdir()):
            xml.unlink()  # a maze leaves it behind
        world.render_mode = "rgb_array" if self._is_filmed else None
        if self._is_filmed:
            world.render = self._picture  # which a reset calls for the goal's picture
        if "powderworld" not in name:
            self.reset(seed=0)  # an arm has no observation space before

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        noise = self.np_random if seed is None else random_stream(seed, "ogbench")
        self._world.action_space.seed(draw_seed(noise))
        with _as_global(noise):
            first = self.env.reset(seed=seed, options=options)
        if self._has_noisy_steps:
            self.np_random = noise  # powderworld never seeds it
        return first

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        with _as_global(self.np_random) if self._has_noisy_steps else nullcontext():
            return self.env.step(action)

    def render(self) -> Any:
        return self._world.render()

    def _picture(self) -> Any:
        world, viewer = self._world, self._viewer
        if viewer is None or viewer.model is not world.model:
            draw_plainly(world.model, SIDE)
            viewer = self._viewer = SharedContextViewer(world.model, world.data, SIDE, SIDE)
        camera = getattr(world, "custom_camera", "front")
        if isinstance(camera, str | int):
            return viewer.render("rgb_array", world.model.camera(camera).id)
        viewer.cam = camera
        return viewer.render("rgb_array")

    def close(self) -> None:
        for name in ("custom_renderer", "_renderer"):
            # MuJoCo's renderer would free its objects in whichever context was used last.
            if (renderer := getattr(self._world, name, None)) and renderer._mjr_context:
                renderer._gl_context.make_current()
                renderer._mjr_context.free()
                renderer.close()
        self._viewer = None
        vars(self._world).pop("render", None)  # a cycle, which would keep the model in memory
        super().close()


@contextmanager
def _as_global(rng: np.random.Generator) -> Iterator[None]:
    """Let `np.random`'s functions draw from `rng`, and leave their own state as it was."""
    random: Any = np.random
    bits, state = random.get_bit_generator(), random.get_state(legacy=False)
    random.set_bit_generator(rng.bit_generator)
    try:
        yield
    finally:
        random.set_bit_generator(bits)
        random.set_state(state)


def _labels(world: Any) -> tuple[dict[str, str], dict[str, float | Ball]]:
    """The values of an observation that success is about, by name, and their tolerances."""
    found: dict[str, tuple[int, float | Ball]] = {}

    def add_point(name: str, first: int, axes: str, radius: float) -> None:
        for index, axis in enumerate(axes, first):
            found[f"{name}_{axis}".lstrip("_")] = index, Ball(radius, name or "position")

    if hasattr(world, "get_agent_ball_xy"):
        add_point("ball", world.model.nq - 7, "xy", world._goal_tol)
    elif hasattr(world, "get_xy"):
        add_point("", 0, "xy", world._goal_tol)
    cubes, buttons = getattr(world, "_num_cubes", 0), getattr(world, "_num_buttons", 0)
    for n in range(cubes):
        name = f"cube{n + 1}" if cubes > 1 else "cube"
        add_point(name, FIRST_CUBE + n * CUBE_VALUES, "xyz", CUBE_RADIUS)
    first = FIRST_CUBE + cubes * CUBE_VALUES
    for n in range(buttons):
        found[f"button{n + 1}"] = first + n * BUTTON_VALUES + 1, EXACT
    if cubes and buttons:  # the scene; 4 cm again, at two other scales
        first += buttons * BUTTON_VALUES
        found |= {"drawer": (first, 0.72), "window": (first + 2, 0.6)}
    return (
        {name: f"observation.{index}" for name, (index, _) in found.items()},
        {name: tolerance for name, (_, tolerance) in found.items()},
    )
