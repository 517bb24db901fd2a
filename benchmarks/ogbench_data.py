"""Make OGBench datasets again from their protocols, for machines that cannot download them.

    python benchmarks/ogbench_data.py pointmaze-large-stitch-v0 cube-single-play-v0 --out DIR

The protocols are those of Park et al. 2025, "OGBench: Benchmarking Offline Goal-Conditioned RL".
The files have the published layout and size, but other random draws.
"""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from ogbench.manipspace.oracles.plan.cube_plan import CubePlanOracle
from tqdm import trange

Cell = tuple[int, int]
# An episode's observations and actions: a row of each for every step.
Episode = tuple[list[np.ndarray], list[np.ndarray]]
ACTION_NOISE = 0.5
STITCH_CELLS = 4
CUBE = ("cube", "single", "play")


def maze_episodes(env: Any, steps: int, stitch: bool) -> Callable[[], Episode]:
    """Return a maker of episodes in which a noisy expert walks to random cells."""
    maze = env.unwrapped
    free = [(int(i), int(j)) for i, j in np.argwhere(maze.maze_map == 0)]

    def in_corridor(i: int, j: int) -> bool:
        up, down, left, right = maze.maze_map[[i - 1, i + 1, i, i], [j, j, j - 1, j + 1]]
        return bool(up == down != left == right)

    @functools.cache
    def route(cell: Cell, goal: Cell) -> tuple[np.ndarray, np.ndarray]:
        subgoal, distances = maze.get_oracle_subgoal(maze.ij_to_xy(cell), maze.ij_to_xy(goal))
        return subgoal, distances

    def pick(cells: list[Cell]) -> Cell:
        return cells[np.random.randint(len(cells))]

    junctions = [cell for cell in free if not in_corridor(*cell)]

    def episode() -> Episode:
        start = pick(free)
        if stitch:
            distances = route(start, start)[1]
            goal = pick([cell for cell in free if distances[cell] == STITCH_CELLS] or [start])
        else:
            goal = pick(junctions)
        observation, _ = env.reset(options={"task_info": {"init_ij": start, "goal_ij": goal}})
        observations, actions = [], []
        for _ in range(steps):
            direction = route(maze.xy_to_ij(observation), goal)[0] - observation
            direction /= np.linalg.norm(direction) + 1e-6
            observations.append(observation)
            actions.append(np.clip(np.random.normal(direction, ACTION_NOISE), -1, 1))
            observation, *_, info = env.step(actions[-1])
            if info["success"] and not stitch:
                goal = pick(junctions)
                maze.set_goal(goal)
        return observations, actions

    return episode


def cube_episodes(env: Any, steps: int) -> Callable[[], Episode]:
    """Return a maker of episodes in which a scripted arm moves the cube from place to place."""
    oracle = CubePlanOracle(env=env, noise=0.1, noise_smoothing=0.5)

    def episode() -> Episode:
        observation, info = env.reset()
        oracle.reset(observation, info)
        observations, actions = [], []
        for _ in range(steps):
            observations.append(observation)
            actions.append(np.clip(oracle.select_action(observation, info), -1, 1))
            observation, *_, info = env.step(actions[-1])
            if oracle.done:
                oracle.reset(*env.unwrapped.set_new_target(p_stack=0))
        return observations, actions

    return episode


def make_dataset(name: str, episodes: int | None, seed: int) -> dict[str, np.ndarray]:
    """Return the arrays of a dataset, with the published number of episodes unless given."""
    family, size, kind, version = name.split("-")
    if (family, kind) == ("pointmaze", "stitch"):
        published, steps = 5000, 201
    elif (family, kind) == ("pointmaze", "navigate") or (family, size, kind) == CUBE:
        published, steps = (500, 2001) if size == "giant" else (1000, 1001)
    else:
        raise SystemExit(f"No protocol for {name}: only for point mazes and cube-single-play-v0.")
    mode: dict[str, Any] = {"mode": "data_collection"} if family == "cube" else {}
    env = gymnasium.make(
        f"{family}-{size}-{version}", terminate_at_goal=False, max_episode_steps=steps, **mode
    )
    np.random.seed(seed)  # OGBench draws from numpy's global generator
    env.reset(seed=seed)
    play = cube_episodes(env, steps) if mode else maze_episodes(env, steps, kind == "stitch")
    played = [
        [np.array(rows, np.float32) for rows in play()]
        for _ in trange(episodes or published, desc=name, unit="episode")
    ]
    observations, actions = (np.concatenate(column) for column in zip(*played, strict=True))
    terminals = np.arange(len(actions)) % steps == steps - 1
    return {"observations": observations, "actions": actions, "terminals": terminals}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", help="dataset names, as OGBench spells them")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the .npz files")
    parser.add_argument("--episodes", type=int, help="fewer episodes than the published dataset")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        arrays: dict[str, Any] = make_dataset(name, args.episodes, args.seed)
        np.savez(args.out / f"{name}.npz", **arrays)


if __name__ == "__main__":
    main()
