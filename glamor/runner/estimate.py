"""A snapshot's success, estimated from a dataset without an environment."""

import statistics
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from glamor.config.schema import Config
from glamor.data.labels import Tolerances
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Goal, Trajectory
from glamor.datasets.opening import open_dataset
from glamor.datasets.reading import DatasetReader
from glamor.errors import BadInput
from glamor.jobs.hardware import free_memory
from glamor.outcomes.off_policy import evaluate_policy
from glamor.outcomes.target_policy import closed_loop
from glamor.runner.device import setup_device
from glamor.runner.loading import read_agent
from glamor.runner.offline import tolerances_in
from glamor.runner.task import Task, goals_from
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import find_snapshot
from glamor.seeds import random_stream

GOAL_SHARE = 0.1  # of a dataset's episodes, at most, give their endings as goals


def estimate(
    folder: RunFolder,
    config: Config,
    path: Path,
    step: int | None,
    goal_path: Path | None,
    epsilon: float,
) -> dict[str, Any]:
    """The estimates as JSON values. One that is withheld is None, and `withheld` says why."""
    step, snapshot = find_snapshot(folder, step)
    _, compute = setup_device(config.machine)
    agent = read_agent(snapshot, config, compute)
    planner, spaces = agent.make_planner(config.evaluation.planner), agent.model.spaces
    if spaces.is_continuous:
        raise BadInput("off-policy estimates need discrete actions; train with --env.bins 3")
    episodes, horizon = _episodes(path, spaces)
    episodes, goals, tolerances = _task(folder, config, episodes, goal_path, spaces)
    for episode in episodes:
        if missing := tolerances.keys() - episode.labels.keys():
            raise BadInput(f"{path} lacks the label {min(missing)!r}, which success is scored on")

    data, policy = closed_loop(planner, spaces, episodes, goals, tolerances, horizon, epsilon)
    behaviour = np.full(data.actions.shape, np.nan)
    behaviour[data.is_played] = np.concatenate([each.probabilities for each in episodes])
    evaluation = evaluate_policy(data, policy, behaviour)
    results = evaluation.results.items()
    return {
        "env_steps": step,
        **{name: None if isinstance(x, str) else asdict(x) for name, x in results},
        "withheld": {name: why for name, why in results if isinstance(why, str)},
        "effective_sample_size": evaluation.effective_sample_size,
        "episodes": len(episodes),
        "too_short": evaluation.too_short,
        "goals": len(goals),
        "horizon": horizon,
        "epsilon": epsilon,
        "privileged": config.is_privileged,
    }


def _episodes(path: Path, spaces: Spaces) -> tuple[list[Trajectory], int]:
    """The dataset's episodes up to the agent's horizon, and the horizon that most reach."""
    dataset = open_dataset(path, free_memory())
    size = sum(min(n, spaces.horizon) + 1 for n in dataset.lengths) * spaces.array_bytes
    if size > free_memory() / 2:
        raise BadInput(f"{path} has {size / 1e9:,.1f} GB of frames to hold; give fewer episodes")
    starts = (next(each.pieces(spaces.horizon)) for each in DatasetReader(dataset, spaces))
    episodes = [replace(each, frames=each.frames.copy()) for each in starts]
    horizon = statistics.median_high(
        [len(x) for x in episodes if not x.terminated] or [spaces.horizon]
    )
    return episodes, horizon


def _task(
    folder: RunFolder,
    config: Config,
    episodes: list[Trajectory],
    goal_path: Path | None,
    spaces: Spaces,
) -> tuple[list[Trajectory], list[Goal], Tolerances]:
    """The episodes that did not supply a goal, the goals and the tolerances."""
    goals: list[Goal] = []
    if folder.goal_directory.exists():
        task = Task.read(folder.goal_directory, config.env.id)
        goals, tolerances = task.goals["test"], task.tolerances
    else:
        tolerances = tolerances_in(episodes, config.goals)
    if goal_path:
        goals = goals_from(goal_path, config.env.id, spaces, tuple(tolerances))
    elif not goals:
        count = min(config.goals.test, int(GOAL_SHARE * len(episodes)))
        given = set(random_stream(0, "goal episodes").permutation(len(episodes))[:count].tolist())
        goals = [x.as_goal(len(x)) for n, x in enumerate(episodes) if n in given]
        episodes = [x for n, x in enumerate(episodes) if n not in given]
    if not (tolerances and goals and goals[0].labels):
        raise BadInput(
            "an estimate needs goals with labels: the run's own, those of --goals, "
            "or the endings of a dataset with at least ten episodes"
        )
    return episodes, goals, tolerances
