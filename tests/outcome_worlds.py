"""Environments in which the outcome model's and the estimates' right answers are known."""

from dataclasses import dataclass

import gymnasium
import numpy as np

from glamor.envs.grid import MOVES
from glamor.outcomes.target_policy import TargetPolicy
from glamor.outcomes.transitions import Transitions

SIDE, SLIP = 5, 0.3
SLIPPERY = "..... .S... ..... ..... ....."
CELLS = [(x, y) for y in range(SIDE) for x in range(SIDE)]
START = CELLS.index((1, 1))


def transitions(slip=SLIP):
    """Probabilities [action, from, to] on that grid, computed without the environment's code."""
    chances = np.zeros((4, SIDE**2, SIDE**2))
    for action in range(4):
        for turn, chance in {0: 1 - slip, 1: slip / 2, 3: slip / 2}.items():
            for number, cell in enumerate(CELLS):
                to = np.clip(np.add(cell, MOVES[(action + turn) % 4]), 0, SIDE - 1)
                chances[action, number, CELLS.index(tuple(to))] += chance
    return chances


@dataclass(frozen=True)
class Table:
    """A Markov decision process, written out."""

    moves: np.ndarray  # [action, from, to]
    start: int = START
    terminal: tuple = ()

    def sample(self, rng, count, steps):
        """Episodes of uniformly random actions, and those actions' probabilities."""
        n_actions, n_states, _ = self.moves.shape
        is_terminal = np.isin(np.arange(n_states), self.terminal)
        actions = rng.integers(n_actions, size=(count, steps))
        states = np.full((count, steps + 1), self.start)
        for step in range(steps):
            here = states[:, step]
            edges = self.moves[actions[:, step], here].cumsum(1)
            states[:, step + 1] = (edges < rng.random((count, 1))).sum(1)
            has_ended = (here < 0) | is_terminal[here]
            states[has_ended, step + 1] = actions[has_ended, step] = -1
        data = Transitions(states, actions, is_terminal, n_actions)
        return data, np.full(actions.shape, 1 / n_actions)

    def success(self, policy):
        """The exact mean over goals, by dynamic programming."""
        states, goals = np.indices(policy.success.shape).reshape(2, -1)
        values = policy.success.astype(float)
        for step in reversed(range(policy.horizon)):
            chosen = policy.act(step, states, goals).reshape(*values.shape, -1)
            chosen[list(self.terminal)] = 0
            later = np.einsum("sga,asg->sg", chosen, self.moves @ values)
            values = np.where(chosen.any(2), later, policy.success)
        return values[self.start].mean()


def walker(goals, horizon):
    """A policy on the grid that moves along x, then along y, and stops at its goal cell."""
    cells, targets = np.array(CELLS), np.array(goals)

    def act(step, states, goals):
        gaps = targets[goals] - cells[states]
        gaps[gaps[:, 0] != 0, 1] = 0
        return (np.sign(gaps)[:, None] == MOVES).all(2).astype(float)

    return TargetPolicy(act, (cells[:, None] == targets).all(2), horizon)


class Distracted(gymnasium.Env):
    """Observes the agent's place on a line, a walker that no action moves, and noise."""

    def __init__(self):
        self.observation_space = gymnasium.spaces.Dict(
            {name: gymnasium.spaces.Box(-9, 9, (1,)) for name in ("own", "walker", "noise")}
        )
        self.action_space = gymnasium.spaces.Discrete(2)
        self.tolerances = {"own": 0.5, "walker": 0.5}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.places = dict.fromkeys(("own", "walker"), 0)
        return self.show()

    def step(self, action):
        self.places["own"] += 2 * action - 1
        self.places["walker"] += self.np_random.integers(0, 3)
        seen, info = self.show()
        return seen, 0.0, False, False, info

    def show(self):
        values = self.places | {"noise": self.np_random.normal()}
        return {name: np.float32([x]) for name, x in values.items()}, {"labels": dict(self.places)}
