"""Letting a run's snapshot act again: on its goals, on others, or towards one picture."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from glamor.acting.sampler import TrajectorySampler
from glamor.data.progress import Progress
from glamor.data.results import Result, Video, checked_results
from glamor.data.trajectory import NO_ACTIONS, Array
from glamor.evals.label_compare import record
from glamor.evals.policy_video import PolicyVideoEval
from glamor.experiments.config import Config
from glamor.experiments.machine import settle
from glamor.experiments.parts import check_plugins, custom_encoder, make_evaluators, trials
from glamor.experiments.probe import probe_env
from glamor.experiments.sampling import make_sampler
from glamor.experiments.task import Task, goals_from
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel
from glamor.plugins import blaming
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import find_snapshot, read_agent
from glamor.stopping import interruptible


def evaluate(
    folder: RunFolder, config: Config, step: int | None = None, goal_path: Path | None = None
) -> tuple[int, dict[str, Mapping[str, Result]]]:
    """The snapshot's step, and what each of `config.evaluators` gives. The folder is unchanged."""
    check_plugins(config)
    step, snapshot = find_snapshot(folder, step)
    moment, results = Progress(step), {}
    with _reopened(folder, config, snapshot, goal_path) as parts:
        for name, evaluator in make_evaluators(config, *parts).items():
            with blaming(f"evaluator {name!r}"):
                results[name] = checked_results(evaluator.evaluate(moment))
    return step, dict(results)


def reach(
    folder: RunFolder,
    config: Config,
    picture: Path,
    step: int | None = None,
    policy: str = "closed",
    reset_seed: int | None = None,
) -> tuple[dict[str, Any], Video]:
    """One episode as JSON values, with its first plan as "actions"; and its video."""
    step, snapshot = find_snapshot(folder, step)
    config = replace(
        config,
        evaluation=replace(config.evaluation, episodes_per_goal=1),
        machine=replace(config.machine, workers=0),
    )
    with _reopened(folder, config, snapshot, picture) as (task, sampler, model, compute):
        goal = task.goals["test"][0]
        if reset_seed is not None:
            config = replace(config, goals=replace(config.goals, start="own"))
            goal = replace(goal, reset_seed=reset_seed)
        task = replace(task, goals={"test": [goal]})
        trial, moment = (
            trials(config, task, sampler, model, compute)(policy, "test"),
            Progress(step),
        )
        video = PolicyVideoEval(trial, every=1).film(moment)
        [rollout] = trial.rollouts(moment)

    def listed(plan: Array) -> list[Any]:
        return [np.asarray(action).tolist() for action in model.spaces.env_actions(plan)]

    plan, played = listed(rollout.plans.get(0, NO_ACTIONS)), listed(rollout.actions)
    result = record(rollout, trial.tolerances) | {"actions": plan, "played": played}
    return {"env_steps": step, **result}, video


@contextmanager
def _reopened(
    folder: RunFolder, config: Config, snapshot: Path, goal_path: Path | None
) -> Iterator[tuple[Task, TrajectorySampler, GlamorModel, Compute]]:
    with interruptible():
        _, compute = settle(config.machine)
        model = read_agent(snapshot, compute, custom_encoder(config)).model
        probe = probe_env(config, model.spaces)
        task = Task.read(folder.goal_directory, config.env.id)
        if goal_path:
            goals = goals_from(goal_path, config.env.id, probe.spaces, probe.scored)
            task = replace(task, goals={**task.goals, "test": goals})
        with make_sampler(config, probe) as sampler:
            yield task, sampler, model, compute
