"""Finding out, by its behaviour, whether an environment sets its own goals and tests success."""

import math
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from glamor.acting.env_pool import Env, attribute
from glamor.data.labels import Ball
from glamor.data.own_goals import OwnGoals
from glamor.data.spaces import Spaces
from glamor.envs.gym_env import time_limit
from glamor.envs.gym_settings import MAX_HORIZON
from glamor.errors import BadInput

MOST_LABELS = 64
FARTHEST = 1e6  # goal distance that is searched for the edge of success


def own_goals_of(env: Env) -> OwnGoals | None:
    """The convention that `env` follows, if any. It is reset, and may take a step."""
    observation, info = env.reset(seed=0)
    keys = observation.keys() if isinstance(observation, Mapping) else set()
    is_robotics = {"achieved_goal", "desired_goal"} <= keys
    if not (is_robotics or ("goal" in info and _is_like(info["goal"], observation))):
        return None
    env.action_space.seed(0)
    goal = deepcopy(observation["desired_goal"]) if is_robotics else None
    observation, *_, info = env.step(env.action_space.sample())
    test = next((key for key in ("is_success", "success") if key in info), "")
    if not test or (is_robotics and not data_equivalence(goal, observation["desired_goal"])):
        return None
    if not is_robotics:
        return OwnGoals("goal", test, "first", int(attribute(env, "num_tasks", 0)))
    # Such a maze moves its goal away as soon as it is reached.
    return OwnGoals(
        "desired_goal", test, "first" if attribute(env, "reset_target", False) else "last"
    )


def _is_like(goal: Any, observation: Any) -> bool:
    if isinstance(observation, Mapping):
        return isinstance(goal, Mapping) and goal.keys() == observation.keys()
    return not isinstance(goal, str | Mapping) and np.shape(goal) == np.shape(observation)


def with_own_goals(spaces: Spaces, env: Env, name: str) -> Spaces:
    """`spaces` for the environment's own goals: their parts and labels, and its time limit."""
    if not (own := own_goals_of(env)):
        raise BadInput(
            f"{name} sets no goals of its own: that takes achieved_goal and a fixed desired_goal "
            'in its observation or info["goal"] from a reset, and info["is_success"] or '
            'info["success"] from a step; set goals.kind to diverse'
        )
    if spaces.is_rendered:
        raise BadInput(f"the goals of {name} are no rendered pictures; set goals.kind to diverse")
    if own.source == "desired_goal":
        spaces = _with_achieved_goal(spaces, name)
    spaces = replace(spaces, horizon=math.ceil(_episode_limit(env, name) / spaces.hold))
    about = spaces.goal_parts or ("observation",)
    if own.source == "desired_goal":
        about = ("achieved_goal",)
    labels = attribute(env, "goal_labels", None) or _labels_of(about, spaces)
    return replace(spaces, own_goals=replace(own, labels=tuple(labels.items())))


def _with_achieved_goal(spaces: Spaces, name: str) -> Spaces:
    if all(part.path[:1] != ("achieved_goal",) for part in spaces.parts):
        raise BadInput(f"the goals of {name} are about achieved_goal; add that to env.keys")
    inside = spaces.positions(["achieved_goal"])
    for part in spaces.goal_parts:
        if not np.isin(spaces.positions([part]), inside).all():
            raise BadInput(
                f"goals.parts has {part!r}, and the goals of {name} give only achieved_goal; "
                "name that, or set goals.kind to diverse"
            )
    return replace(spaces, goal_parts=spaces.goal_parts or ("achieved_goal",))


def _labels_of(names: tuple[str, ...], spaces: Spaces) -> dict[str, str]:
    """A label for each number in the named parts, unless they are many."""
    wanted, places = set(spaces.positions(names).tolist()), spaces.recipe.positions()
    labels = {
        "_".join(place): ".".join(place)
        for part in spaces.recipe.vectors
        for index, position in enumerate(places[part.path].tolist())
        if position in wanted and not part.one_hot
        for place in [(*map(str, part.path or ["observation"]), str(index))]
    }
    return labels if len(labels) <= MOST_LABELS else {}


def _episode_limit(env: Env, name: str) -> int:
    """The steps after which `env` cuts an episode off, even if it counts them itself."""
    if limit := time_limit(env):
        return limit
    steps = 0
    env.reset(seed=0)
    for total in range(2 * MAX_HORIZON):
        steps += 1
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if truncated:
            return steps
        if terminated:
            steps = 0
            env.reset(seed=total + 1)
    raise BadInput(f"{name} has no time limit within which to reach a goal; give env.horizon")


def own_tolerances(env: Env, spaces: Spaces, labels: Iterable[str]) -> Mapping[str, float | Ball]:
    """The environment's test as tolerances of its goals' `labels`, where it is a known distance."""
    if not spaces.own_goals or spaces.own_goals.source == "goal":
        known: Mapping[str, float | Ball] = attribute(env, "goal_tolerances", {})
        return known
    radius = _reward_radius(env) or attribute(env, "distance_threshold", 0)
    if attribute(env, "target_rotation", "ignore") != "ignore":  # a hand's goal has an angle too
        radius = 0
    ball = Ball(float(radius), "achieved_goal")
    return {name: ball for name in labels if radius}


def _reward_radius(env: Env) -> float:
    """The distance at which a sparse `compute_reward` changes, if that is alike all round, or 0."""
    space = env.observation_space
    if not (env.has_wrapper_attr("compute_reward") and isinstance(space, gymnasium.spaces.Dict)):
        return 0
    reward, goal = env.get_wrapper_attr("compute_reward"), env.reset(seed=0)[0]["desired_goal"]
    if np.ndim(goal) != 1 or len(goal) > MOST_LABELS:
        return 0
    goal, radii = np.array(goal, np.float64), []
    best = reward(goal, goal, {})
    for direction in (*np.eye(len(goal)), np.full(len(goal), len(goal) ** -0.5)):
        near, far = 0.0, FARTHEST
        for _ in range(60):
            middle = (near + far) / 2
            is_near = reward(goal + middle * direction, goal, {}) == best
            near, far = (middle, far) if is_near else (near, middle)
        radii.append(float(f"{near:.5g}"))
    return radii[0] if len(set(radii)) == 1 and 1e-6 < radii[0] < FARTHEST / 2 else 0
