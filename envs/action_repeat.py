"""Choosing the action repeat, so that a long episode of small steps becomes a short plan."""

import math
import statistics
from dataclasses import replace

import numpy as np
from gymnasium import spaces

from glamor.acting.env_pool import Env
from glamor.data.action_map import ActionMap
from glamor.data.finite import first_non_finite
from glamor.data.preprocessing import Preprocessing
from glamor.data.trajectory import Array
from glamor.seeds import random_stream

PLAN_STEPS = 50  # what the model plans well, and the default horizon
MEASURED_STEPS = 600
MAX_DISCARDED = 12  # more episodes with a glitch than without
SMALL_SIDE = 24  # of images, while measuring


def choose_action_repeat(env: Env, reader: Preprocessing, actions: ActionMap, limit: int) -> int:
    """The action repeat, measured on random episodes of at most `limit` steps.

    It brings a typical episode down to PLAN_STEPS, but is never so large that an observation
    says little about the next. On a grid it is 1, since repeating would skip cells.
    """
    reader = replace(reader, size=(SMALL_SIDE, SMALL_SIDE))
    is_continuous = isinstance(env.action_space, spaces.Box)
    if limit <= PLAN_STEPS or not (is_continuous or reader.vectors):
        return 1
    if not (episodes := _random_play(env, reader, actions, limit)):
        return 1
    frames = np.concatenate(episodes)
    varies = frames.std(0) > 0
    distinct = [len(np.unique(feature)) for feature in frames.T[varies]]
    if not distinct or not (is_continuous or max(distinct) > len(frames) / 2):
        return 1
    length = statistics.median(len(each) - 1 for each in episodes)
    if length >= MEASURED_STEPS:
        length = limit
    for repeat in range(min(math.ceil(length / PLAN_STEPS), MEASURED_STEPS // 4), 1, -1):
        changes = np.concatenate([each[repeat:] - each[:-repeat] for each in episodes])[:, varies]
        # Below 1, a feature's correlation with itself `repeat` steps later is above a half.
        if np.median(np.square(changes).mean(0) / frames.var(0)[varies]) < 1:
            return repeat
    return 1


def _random_play(env: Env, reader: Preprocessing, actions: ActionMap, limit: int) -> list[Array]:
    """Flat frames [T + 1, F] of each random episode that is finite."""
    rng = random_stream(0, "hold")
    episodes: list[Array] = []
    discarded = 0
    while sum(map(len, episodes)) < MEASURED_STEPS and discarded < len(episodes) + MAX_DISCARDED:
        frames = [reader.frame(env.reset(seed=len(episodes) + discarded)[0])]
        for number in rng.integers(actions.count, size=min(limit, MEASURED_STEPS)).tolist():
            observation, _, terminated, truncated, _ = env.step(actions.env_action(number))
            frames.append(reader.frame(observation))
            if terminated or truncated:
                break
        flat = np.array(frames, np.float64).reshape(len(frames), -1)
        if first_non_finite(flat) is None:
            episodes.append(flat)
        else:
            discarded += 1
    return episodes
