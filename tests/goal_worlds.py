"""Small environments that set their own goals, in Gymnasium-Robotics' way and in OGBench's."""

import gymnasium
import numpy as np
from gymnasium import spaces

RADIUS = 0.1


class Slider(gymnasium.Env):
    """A point in a square with a clock beside it. It counts its own steps up to `limit`."""

    def __init__(self, limit=7, ends=False):
        self.limit, self.ends = limit, ends
        self.action_space = spaces.Box(-1, 3, (2,), np.float32)  # the middle stands still
        self.observation_space = spaces.Dict(
            {key: spaces.Box(-99, 99, (len(x),), np.float64) for key, x in self._start().items()}
        )

    def _start(self):
        self.place, self.steps = np.zeros(2), 0
        self.goal = self.np_random.uniform(0.2, 0.5, 2)
        return self._observe()

    def _observe(self):
        state = np.append(self.place, self.steps / 100)
        return {"observation": state, "achieved_goal": self.place, "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._start(), {}

    def compute_reward(self, achieved, desired, info):
        return -float(np.linalg.norm(achieved - desired) > RADIUS)

    def step(self, action):
        self.place, self.steps = self.place + 0.1 * (action - 1), self.steps + 1
        reward = self.compute_reward(self.place, self.goal, {})
        ended = self.ends and reward == 0
        return self._observe(), reward, ended, self.steps >= self.limit, {"is_success": reward == 0}


class Tasks(Slider):
    """The same with three tasks, whose goals are whole observations. Arriving ends nothing."""

    num_tasks = 3

    def __init__(self, limit=7):
        super().__init__(limit)
        self.observation_space = self.observation_space["observation"]

    def reset(self, *, seed=None, options=None):
        first, _ = super().reset(seed=seed)
        task = (options or {}).get("task_id") or self.np_random.integers(1, 4)
        self.goal = np.array([0.2 * task, self.goal[1]])
        return first["observation"], {"goal": np.append(self.goal, 0)}

    def step(self, action):
        seen, *rest, info = super().step(action)
        return seen["observation"], *rest, {"success": info["is_success"]}


class Pictured(Tasks):
    """The same as pictures, which give no labels."""

    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(0, 255, (8, 8), np.uint8)

    def reset(self, *, seed=None, options=None):
        seen, info = super().reset(seed=seed, options=options)
        return self._drawn(seen), {"goal": self._drawn(info["goal"])}

    def step(self, action):
        seen, *rest = super().step(action)
        return self._drawn(seen), *rest

    def _drawn(self, state):
        picture = np.zeros((8, 8), np.uint8)
        picture[tuple(np.clip(state[:2] * 10, 0, 7).astype(int))] = 255
        return picture
