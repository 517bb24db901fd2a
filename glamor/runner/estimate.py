"""A snapshot's success, estimated from a log with no environment."""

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
from glamor.outcomes import estimates
from glamor.outcomes.off_policy import SoftenedAgent, logged_steps
from glamor.runner.device import setup_device
from glamor.runner.loading import read_agent
from glamor.runner.offline import tolerances_in
from glamor.runner.task import Task, goals_from
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import find_snapshot
from glamor.seeds import random_stream

METHODS = {
    "importance_sampling": estimates.importance_sampling,
    "weighted": estimates.weighted,
    "direct": estimates.direct,
    "doubly_robust": estimates.doubly_robust,
}
GOAL_SHARE = 0.1  # of a log's episodes, at most, give their endings as goals


def estimate(
    folder: RunFolder,
    config: Config,
    path: Path,
    step: int | None,
    goal_path: Path | None,
    epsilon: float,
) -> dict[str, Any]:
    """As JSON values. An estimate that is withheld is None, and `withheld` says why."""
    step, snapshot = find_snapshot(folder, step)
    _, compute = setup_device(config.machine)
    agent = read_agent(snapshot, config, compute)
    spaces, predictor = agent.model.spaces, agent.predictor
    episodes, horizon, too_short = _episodes(path, spaces)
    episodes, goals, tolerances = _task(folder, config, episodes, goal_path, spaces)
    for episode in episodes:
        if missing := tolerances.keys() - episode.labels.keys():
            raise BadInput(f"{path} lacks the label {min(missing)!r}, so success cannot be told")

    planner = agent.make_planner(config.evaluation.planner)
    predictor = predictor and predictor.with_tolerances(tolerances)
    order = random_stream(0, "logged goals").permutation(len(episodes)) % len(goals)
    pairs = [(episode, goals[n]) for episode, n in zip(episodes, order.tolist(), strict=True)]
    steps = logged_steps(
        SoftenedAgent(planner, spaces, epsilon, predictor), pairs, tolerances, horizon
    )

    weights = estimates.weights_of(steps)
    has_weights = not np.isnan(steps.ratios).any()
    no_weights = (
        estimates.distrust(weights) if has_weights else "the log lacks behaviour probabilities"
    )
    no_model = "" if predictor else "the run has no outcome model of these labels"
    if np.isnan(steps.state_values).any():
        no_model = "some plans are longer than outcome.lookahead"
    reasons = (no_weights, no_weights, no_model, no_weights or no_model)
    withheld = {name: why for name, why in zip(METHODS, reasons, strict=True) if why}
    return {
        "env_steps": step,
        **{name: None if name in withheld else asdict(x(steps)) for name, x in METHODS.items()},
        "withheld": withheld,
        "effective_sample_size": estimates.effective_size(weights) if has_weights else None,
        "episodes": len(episodes),
        "too_short": too_short,
        "goals": min(len(goals), len(episodes)),
        "horizon": horizon,
        "epsilon": epsilon,
        "privileged": config.is_privileged,
    }


def _episodes(path: Path, spaces: Spaces) -> tuple[list[Trajectory], int, int]:
    """Their starts, the horizon that most of them allow, and how many were cut off before it."""
    log = open_dataset(path, free_memory())
    size = sum(min(n, spaces.horizon) + 1 for n in log.lengths) * spaces.frame_bytes
    if size > free_memory() / 2:
        raise BadInput(f"{path} has {size / 1e9:,.1f} GB of frames to hold; give fewer episodes")
    starts = (next(each.pieces(spaces.horizon)) for each in DatasetReader(log, spaces))
    episodes = [replace(each, frames=each.frames.copy()) for each in starts]
    horizon = statistics.median_high(
        [len(x) for x in episodes if not x.terminated] or [spaces.horizon]
    )
    kept = [each for each in episodes if each.terminated or len(each) >= horizon]
    return kept, horizon, len(episodes) - len(kept)


def _task(
    folder: RunFolder,
    config: Config,
    episodes: list[Trajectory],
    goal_path: Path | None,
    spaces: Spaces,
) -> tuple[list[Trajectory], list[Goal], Tolerances]:
    """The episodes that are left to weigh, the goals and the tolerances."""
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
        raise BadInput("an estimate needs goals with labels: the run's, --goals, or ten episodes'")
    return episodes, goals, tolerances
