"""What the `gym` and `control` presets learn, given only flags that describe the task.

Further flags go to `glamor train`. Needs minigrid, gymnasium-robotics and the `control` extra.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from glamor.data.trajectory import Goal
from glamor.envs.config import GymConfig
from glamor.runs.folder import RunFolder
from glamor.runs.goal_files import write_goals
from glamor.seeds import draw_seed, random_stream

FULL_VIEW = "minigrid.wrappers:RGBImgObsWrapper"
MINIGRID = f"--env.wrappers {FULL_VIEW} --env.keys image --env.labels minigrid --goals.labels x,y"
TASKS = {
    "empty": f"gym --env.id MiniGrid-Empty-8x8-v0 {MINIGRID} --goals.kind every",
    "four-rooms": f"gym --env.id MiniGrid-FourRooms-v0 {MINIGRID} --goals.files.test GOALS",
    "point-maze": "gym --env.id PointMaze_UMaze-v3 --env.horizon 300 "
    "--env.labels x=achieved_goal.0,y=achieved_goal.1 --goals.start independent "
    "--goals.kind diverse",
    "frozen-lake": "gym --env.id FrozenLake-v1 --env.labels observation --goals.kind every "
    "--evaluation.episodes-per-goal 25",
    "mountain-car": "gym --env.id MountainCar-v0 --env.labels observation",
    "pendulum": "gym --env.id Pendulum-v1 --env.labels observation",
    "point-mass": "control --env.id point_mass",
    "reacher": "control --env.id reacher",
}
MIDDLE = 9  # the row and the column of FourRooms' inner walls


def in_other_room(start: dict[str, float], goal: dict[str, float]) -> bool:
    return any((start[axis] < MIDDLE) != (goal[axis] < MIDDLE) for axis in "xy")


def behind_wall(start: dict[str, float], goal: dict[str, float]) -> bool:
    """Whether the straight line to the goal crosses the U's inner wall."""
    x, y = (np.linspace(start[axis], goal[axis], 200) for axis in "xy")
    return bool(((x < 0.5) & (np.abs(y) < 0.5)).any())


HARD: dict[str, Callable[[dict[str, float], dict[str, float]], bool]] = {
    "four-rooms": in_other_room,
    "point-maze": behind_wall,
}


def write_four_rooms_goals(path: Path, seed: int, count: int = 128) -> None:
    """Write goals on random free cells, each in its own layout; half are in another room."""
    config = GymConfig(
        id="MiniGrid-FourRooms-v0", wrappers=(FULL_VIEW,), keys=("image",), labels=("minigrid",)
    )
    env, goals = config.make(), []
    spaces = config.spaces(env)
    world: Any = env.unwrapped
    for number in range(count):
        rng = random_stream(seed, "four rooms", number)
        start = env.reset(seed=(reset_seed := draw_seed(rng)))[1]["labels"]
        cells = [
            (x, y)
            for x, y in np.ndindex(world.width, world.height)
            if world.grid.get(x, y) is None
            and MIDDLE not in (x, y)
            and in_other_room(start, {"x": x, "y": y}) == number % 2
        ]
        world.agent_pos, world.agent_dir = cells[rng.integers(len(cells))], int(rng.integers(4))
        observation, *_, info = env.step(world.actions.done)  # it changes nothing
        goals.append(Goal(spaces.frame(observation), info["labels"], None, reset_seed))
    write_goals(path, goals, config.id)


def measure(task: str, directory: Path, goal_seed: int, flags: list[str]) -> str:
    folder, goal_file = directory / task, directory / f"{task}.goals"
    if folder.exists():
        sys.exit(f"{folder} exists, and a resumed run would be timed wrongly; give another --out")
    if task == "four-rooms":
        write_four_rooms_goals(goal_file, goal_seed)
    words = [str(goal_file) if word == "GOALS" else word for word in shlex.split(TASKS[task])]
    words += ["--run-dir", str(folder), "--goals.seed", str(goal_seed), *flags]
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "glamor", "train", *words], check=True, stdout=sys.stderr)
    seconds = time.perf_counter() - started

    row = RunFolder.open(folder).rows()[-1]
    agent, random, idle = (
        row[f"eval/{policy}_test/total_achieved"] for policy in ("closed", "random", "idle")
    )
    low, high = (row[f"eval/closed_test/total_achieved_{end}"] for end in ("low", "high"))
    line = f"{task:13}{agent:.2f} ({low:.2f} to {high:.2f})  random {random:.2f}  idle {idle:.2f}"
    line += f"  {seconds:.0f} s"
    if task in HARD:
        lines = (folder / row["eval/closed_test/records"]["records"]).read_text().splitlines()
        hard = [
            each["achieved"]
            for each in map(json.loads, lines)
            if HARD[task](each["start_labels"], each["goal_labels"])
        ]
        line += f"  {fmean(hard):.2f} of the {len(hard)} {HARD[task].__name__.replace('_', ' ')}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--out", type=Path, default=Path("runs/learning"))
    parser.add_argument("--goal-seed", type=int, default=0)
    args, flags = parser.parse_known_args()
    for task in args.tasks:
        print(measure(task, args.out, args.goal_seed, flags), flush=True)


if __name__ == "__main__":
    main()
