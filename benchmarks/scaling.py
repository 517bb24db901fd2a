"""Time and memory of each thing that users call, at its usual size and at ten times that."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
from timing import median_seconds

import glamor
from glamor.envs.grid import GridWorld
from glamor.envs.grid_layouts import built_in_layout

COSTLY_SECONDS = 1e-3
DATASET_ROWS = [100_000, 1_000_000]
OWN = "gym --goals.train 16 --goals.test 16 --goals.tolerances.x 0.5 --goals.tolerances.y 0.5"
OWN += " --env.hold 1 --loop.min-step-learn 1000 --env.id"
# The usual size first. Each run has its own folder, or it would resume another.
JOBS = {
    "start-up: --help": ("--help", []),
    "start-up: train": ("train maze --steps 1", []),
    "goals": ("goals maze --goals.kind diverse --goals.test {}", [128, 1280]),
    "eval, episodes": ("eval run --no-search --evaluation.episodes-per-goal {}", [1, 10]),
    "eval --video": ("eval run --no-search --video eval.mp4", []),
    "reach": ("reach run --goal pictures/000.png", []),
    "train, horizon": (
        "train maze --steps 28800 --collection.epsilon.start 0.5 --env.horizon {}",
        [30, 300],
    ),
    "video, episodes": (
        "train maze --steps 1 --evaluators.video.episodes {0} --run-dir v{0}",
        [7, 70],
    ),
    "train, buffer": (
        "train maze --loop.replay-ratio 0.01 --steps {0} --buffer.capacity {0} "
        "--collection.epsilon.end 1 --evaluators.labels.every {0} --evaluators.video.kind off "
        "--evaluators.review.every {0}",
        [100_000, 1_000_000],
    ),
    "train, dataset": (
        "train gym --data {0}.npz --data.updates 100 --run-dir d{0}",
        DATASET_ROWS,
    ),
    "own cheap env": (
        f"train {OWN} scaling:cheap --steps {{0}} --run-dir o{{0}}",
        [3200, 32_000],
    ),
    "own costly env": (
        f"train {OWN} scaling:costly --steps {{0}} --run-dir c{{0}}",
        [3200, 32_000],
    ),
}


def cheap(**_: Any) -> GridWorld:
    return GridWorld(built_in_layout("open"))


class Costly(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A wrapper that keeps a core busy in Python at each step."""

    def step(self, action: Any) -> Any:
        until = time.process_time() + COSTLY_SECONDS
        while time.process_time() < until:
            pass
        return super().step(action)


def costly(**_: Any) -> Costly:
    return Costly(cheap())


def save_walks(path: Path, rows: int) -> None:
    """A dataset of random walks in five dimensions, a thousand rows each."""
    actions = np.random.default_rng(0).uniform(-1, 1, (rows // 1000, 1000, 5)).astype(np.float32)
    places, ends = (actions.cumsum(1) - actions).reshape(rows, 5), np.arange(rows) % 1000 == 999
    np.savez(path, observations=places, actions=actions.reshape(rows, 5), terminals=ends)


def cost(command: str, directory: str) -> tuple[float, float]:
    """A command's seconds, and the peak megabytes of its largest process or of this one."""
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    started = time.perf_counter()
    with Path(directory, "log").open("w+") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "glamor", *shlex.split(command)],
            cwd=directory,
            env={
                **os.environ,
                "PYTHONPATH": paths,
                "XDG_CACHE_HOME": directory,
                "WANDB_MODE": "offline",
            },
            stdout=log,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(Path(log.name).read_text())
    return time.perf_counter() - started, usage.ru_maxrss / 1e3


def main() -> None:
    with TemporaryDirectory() as scratch:
        cost("train maze --steps 9600 --run-dir run", scratch)
        cost("goals run --export pictures", scratch)
        for rows in DATASET_ROWS:
            save_walks(Path(scratch, f"{rows}.npz"), rows)
        for name, (command, sizes) in JOBS.items():
            costs = [cost(command.format(size), scratch) for size in sizes or [0]]
            line = "".join(f"{seconds:7.1f} s{megabytes:6.0f} MB" for seconds, megabytes in costs)
            if sizes:
                line += f"  {costs[1][0] / costs[0][0]:.1f}× the time"
            print(f"{name:18}{line}", flush=True)

        agent = glamor.load(Path(scratch, "run"))
        goals = GridWorld(built_in_layout("maze"), pixels=True).list_goals()

        def act() -> None:
            agent.reset()
            agent.act(goals[38].frame, goals[0].frame)

        print(f"{'agent.act':18}{median_seconds(act) * 1e3:7.1f} ms")


if __name__ == "__main__":
    main()
