"""Any Gymnasium environment: making it from its settings, and working out its spaces."""

import inspect
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator

from glamor.acting.env_pool import Env
from glamor.data.action_map import ActionMap
from glamor.data.preprocessing import Preprocessing
from glamor.data.spaces import Spaces
from glamor.envs.action_repeat import PLAN_STEPS, choose_action_repeat
from glamor.envs.gym_labels import Labelled, Source
from glamor.envs.gym_settings import GymSettings
from glamor.envs.headless import import_extra, render_off_screen
from glamor.envs.ogbench_names import env_name
from glamor.envs.robotics import fit_for_filming, register_robotics
from glamor.errors import BadInput, unknown
from glamor.plugins import import_module, load_plugin, short_name

# The package to import for an id that contains one of these strings.
PACKAGES = {
    "MiniGrid-": "minigrid",
    "BabyAI-": "minigrid",
    "ALE/": "ale_py",
    "NoFrameskip-": "ale_py",
}
ROBOTICS = ("Fetch", "Hand", "PointMaze_", "AntMaze_", "Adroit", "Franka")  # how its ids begin
RENDERED_STACK = 3  # a single picture shows no motion


def make_gym(config: GymSettings) -> Env:
    """The environment with its wrappers and labels. Observations and actions are unchanged."""
    render_off_screen()
    wrappers = [(load_plugin(name, "env.wrappers"), short_name(name)) for name in config.wrappers]
    sources = [Source(text) for text in config.labels]
    make, can_render = _maker(config)
    _fix_mujoco_rendering()
    env = make(**({"render_mode": "rgb_array"} if can_render else {}) | deepcopy(config.kwargs))
    _fix_mujoco_rendering()  # a factory may import MuJoCo only when it is called
    # The agent may see the pictures, by way of a factory or a wrapper too.
    is_seen = config.observation == "render" or wrappers or ":" in config.id
    env = fit_for_filming(env, plain=not (is_seen or "width" in config.kwargs))
    for wrapper, name in wrappers:
        env = wrapper(env, **deepcopy(config.wrapper_kwargs.get(name, {})))
    if not isinstance(env, gymnasium.Env):
        raise BadInput(f"{config.id} gives a {type(env).__name__}; it must give a gymnasium.Env")
    if config.horizon:
        env = gymnasium.wrappers.TimeLimit(env, config.horizon)
        for limit in _time_limits(env):
            limit._max_episode_steps = config.horizon
    return Labelled(env, sources)


def _fix_mujoco_rendering() -> None:
    if "gymnasium.envs.mujoco.mujoco_rendering" in sys.modules:
        from glamor.envs import mujoco_viewer

        mujoco_viewer.install()


def _maker(config: GymSettings) -> tuple[Callable[..., Any], bool]:
    """The function that makes the environment, and whether it takes a `render_mode`."""
    module, _, name = config.id.rpartition(":")
    if not name:
        raise BadInput("there is no environment; give --env.id, such as --env.id Pendulum-v1")
    known = (package for part, package in PACKAGES.items() if part in name)
    if module := module or next(known, ""):
        import_module(module, "env.id")
    is_unknown = not module and name not in gymnasium.registry
    if "gymnasium_robotics" in sys.modules or (is_unknown and name.startswith(ROBOTICS)):
        register_robotics()
    creator: Any = name in gymnasium.registry and gymnasium.registry[name].entry_point
    may_be_ogbench = str(creator).startswith("ogbench.") if creator else module in ("", "ogbench")
    if may_be_ogbench and (ogbench_name := env_name(name)):
        import_extra("ogbench", "ogbench")
        from glamor.envs.ogbench_env import make_ogbench

        if ogbench_name in gymnasium.registry:
            return partial(make_ogbench, gymnasium.registry[ogbench_name]), False
    if name not in gymnasium.registry:
        if module and name.isidentifier():
            factory = load_plugin(config.id, "env.id")
            return factory, _takes_render_mode(factory)
        fix = "give module:ID if a module registers it, or module:function for a factory"
        raise unknown("Gymnasium id", name, gymnasium.registry, otherwise=fix)
    spec = gymnasium.registry[name]
    if spec.entry_point == "ale_py.env:AtariEnv":
        spec = replace(spec, entry_point="glamor.envs.ale:QuickAtariEnv")
    creator = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    return partial(gymnasium.make, spec, disable_env_checker=True), _takes_render_mode(creator)


def _takes_render_mode(creator: Any) -> bool:
    parameters = inspect.signature(creator).parameters
    is_open = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    modes = getattr(creator, "metadata", {}).get("render_modes", [])
    if not modes:
        return "render_mode" in parameters
    return "rgb_array" in modes and (is_open or "render_mode" in parameters)


def gym_spaces(config: GymSettings, env: Env, hold: int = 0) -> Spaces:
    actions = ActionMap.of(env.action_space, config.bins, config.combine)
    limit = time_limit(env)
    own = None  # the preprocessing of its observations, as opposed to its rendered pictures
    if config.observation == "render":
        pictures = Preprocessing.of(_picture_space(env), (), config.image_size, "channels-last")
        preprocessing = replace(pictures, rendered=True)
        with suppress(BadInput):
            own = Preprocessing.of(env.observation_space, config.keys)
    else:
        layout = None if config.observation == "auto" else config.observation
        own = Preprocessing.of(env.observation_space, config.keys, config.image_size, layout)
        preprocessing = own
    hold = config.hold or hold or (choose_action_repeat(env, own, actions, limit) if own else 1)
    horizon = math.ceil(limit / hold) if limit else PLAN_STEPS
    if not config.horizon:
        horizon = min(horizon, PLAN_STEPS)
    stack = config.stack or (RENDERED_STACK if preprocessing.rendered else 1)
    return Spaces.of(env, horizon, stack, preprocessing, actions, hold)


def time_limit(env: Env) -> int:
    """The most steps that its wrappers allow an episode; 0 if there is no such wrapper."""
    return min((each._max_episode_steps for each in _time_limits(env)), default=0)


def _time_limits(env: Env) -> Iterator[gymnasium.wrappers.TimeLimit[Any, Any]]:
    """The time limits around `env`, including a factory's, which `env.spec` does not list."""
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            yield env
        env = env.env


def _picture_space(env: Env) -> gymnasium.Space[Any]:
    if env.render_mode != "rgb_array":
        raise BadInput(
            "env.observation is render, but the environment's render_mode is not rgb_array; "
            "if it has that mode, give --env.kwargs.render_mode rgb_array"
        )
    env.reset(seed=0)
    shape = np.asarray(env.render()).shape
    return gymnasium.spaces.Box[np.uint8](0, 255, shape, np.uint8)
