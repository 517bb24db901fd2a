"""Faulty environments, and their sound bases. They import no torch, so workers start quickly."""

import os
import random
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

MOVES = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])
PROCESS = {}  # what all instances in a process have in common


class Yard(gymnasium.Env):
    """A healthy world of 5×5 cells, in which one move in ten is lost."""

    def __init__(self, stride=1):
        self.observation_space, self.action_space = Box(0, 4, (2,), np.float64), Discrete(4)
        self.tolerances, self.stride = {"x": 0.5, "y": 0.5}, stride

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.steps = np.array([int(5 * self.draw()) for _ in "xy"]), 0
        return self.observe()

    def step(self, action):
        self.cell = (self.cell + self.stride * MOVES[action] * (self.draw() > 0.1)).clip(0, 4)
        self.steps += 1
        observation, info = self.observe()
        return observation, 0.0, False, False, info

    def draw(self):
        return self.np_random.random()

    def observe(self):
        return self.cell.astype(float), {"labels": dict(zip("xy", self.cell, strict=True))}


class Glitchy(Yard):
    """Its second feature is `value` wherever `when(env)` holds."""

    def __init__(self, when, value=np.nan):
        super().__init__()
        self.when, self.value = when, value

    def observe(self):
        observation, info = super().observe()
        if self.when(self):
            observation[1] = self.value
        return observation, info


def with_hole():
    return Glitchy(lambda env: env.cell.tolist() == [4, 4] and env.steps > 0)


def breakable():
    return Glitchy(lambda env: env.steps == 2 and PROCESS.get("broken", False))


class Keyed(Glitchy):
    def __init__(self, when, value):
        super().__init__(when, value)
        parts = {"eye": Box(0, 1, (8, 8)), "place": self.observation_space, "speed": Box(0, 1)}
        self.observation_space = Dict(parts)

    def observe(self):
        place, info = super().observe()
        return {"eye": np.zeros((8, 8)), "place": place, "speed": [0.0]}, info


def _shared(name):
    return property(lambda _: PROCESS[name], lambda _, value: PROCESS.update({name: value}))


class OneSimulator(Yard):
    cell = _shared("cell")


class OneSetting(Yard):
    """Instances with the same stride agree, but the newest one's applies to all."""

    stride = _shared("stride")


class OneCanvas(Yard):
    """It draws the cell of whichever instance was reset last."""

    render_mode = "rgb_array"

    def reset(self, *, seed=None, options=None):
        PROCESS["drawn"] = self
        return super().reset(seed=seed)

    def render(self):
        return np.full((4, 4, 3), PROCESS["drawn"].cell @ (5, 1), np.uint8)


class OneConnection(Yard):
    """Closing any instance disconnects all."""

    def __init__(self):
        super().__init__()
        PROCESS["connected"] = True

    def step(self, action):
        assert PROCESS["connected"], "not connected"
        return super().step(action)

    def close(self):
        PROCESS["connected"] = False


class OnlyOne(Yard):
    def __init__(self):
        super().__init__()
        assert not PROCESS.get("taken"), "already running"
        PROCESS["taken"] = True

    def close(self):
        PROCESS["taken"] = False


class OneServer(Yard):
    """Its state is in a file, which all processes share."""

    def __init__(self, path):
        super().__init__()
        self.path = Path(path)

    cell = property(
        lambda self: np.frombuffer(self.path.read_bytes(), int),
        lambda self, value: self.path.write_bytes(value.tobytes()),
    )


class UnseededGlobal(Yard):
    def draw(self):
        return np.random.random()


class SeededGlobal(UnseededGlobal):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset(seed=seed)


class Unseeded(Yard):
    def draw(self):
        return random.SystemRandom().random()


class UnseededSimulator(Unseeded, OneSimulator):
    pass


class RarelyUnseeded(Yard):
    """Two plays of an episode often agree by chance."""

    def step(self, action):
        return super().step(action if np.random.random() > 0.05 else 3 - action)


class Counter(gymnasium.Env):
    """Shows [step, hash of the actions so far], always in the same array and the same dict."""

    def __init__(self, dies_at=None):
        self.observation_space = gymnasium.spaces.Box(0, 1e4, (2,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(3)
        self.dies_at = dies_at
        self.shown, self.labels = np.zeros(2, np.float32), {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(0, self.np_random.integers(9973))

    def step(self, action):
        shown, info = self.show(self.shown[0] + 1, (self.shown[1] * 3 + action + 1) % 9973)
        return shown, 1.0, self.shown[0] == self.dies_at, False, info

    def show(self, step, code):
        self.shown[:] = step, code
        self.labels.update(step=step, code=code)
        return self.shown, {"labels": self.labels}


class Raises(Counter):
    def step(self, action):
        raise KeyError("no such joint")


class Dies(Counter):
    def step(self, action):
        os.kill(os.getpid(), signal.SIGKILL)
