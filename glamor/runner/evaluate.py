"""Letting a run's snapshots act again: on its goals, on others, or towards one picture."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glamor.acting.agent import Agent
from glamor.config.identity import saved_config
from glamor.config.schema import Config, EvaluationConfig
from glamor.data.progress import Progress
from glamor.data.results import Result, Video, checked_results
from glamor.data.trajectory import NO_ACTIONS, Array
from glamor.errors import BadInput
from glamor.evals.causes import cause_shares
from glamor.evals.config import LabelsConfig
from glamor.evals.label_compare import LabelCompareEval, record
from glamor.evals.policy_video import PolicyVideoEval
from glamor.outcomes.predictor import OutcomePredictor
from glamor.plugins import wrap_user_errors
from glamor.runner.compatibility import check_plugins
from glamor.runner.device import setup_device
from glamor.runner.offline import given_env
from glamor.runner.parts import Parts, custom_encoder
from glamor.runner.probe import probe_env
from glamor.runner.samplers import make_sampler
from glamor.runner.task import Task, goals_from, make_task
from glamor.runs.experience import Experience
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import find_snapshot, read_agent
from glamor.runs.terminal import REFERENCE_POLICIES
from glamor.stopping import interruptible


@dataclass(frozen=True)
class Scored:
    """One snapshot under one variant of the evaluation settings."""

    env_steps: int
    variant: int
    scores: dict[str, Result]  # with the floors'
    others: dict[str, Result]  # of `config.evaluators`
    failures: list[dict[str, Any]]  # records with their causes, the worst first
    seconds: float  # of the scored episodes alone


def evaluate(
    folder: RunFolder,
    config: Config,
    steps: Sequence[int | None],
    variants: Sequence[EvaluationConfig],
    policy: str = "closed",
    goal_path: Path | None = None,
    search: bool = True,
) -> Iterator[Scored]:
    """Every snapshot in `steps` under every variant. The folder is unchanged."""
    check_plugins(
        replace(config, evaluators={**config.evaluators, "": LabelsConfig(policy=policy)})
    )
    snapshots = dict(find_snapshot(folder, step) for step in steps)
    floors: dict[int, dict[str, Result]] = {}  # by episodes per goal; no other setting moves them
    with _reopened(folder, config, next(iter(snapshots.values())), goal_path) as first:
        for step, snapshot in snapshots.items():
            agent = read_agent(snapshot, first.compute, custom_encoder(config))
            first = replace(first, model=agent.model, predictor=_judge(agent, first.task))
            for number, variant in enumerate(variants):
                parts = replace(first, config=replace(first.config, evaluation=variant))
                if variant.episodes_per_goal not in floors:
                    floors[variant.episodes_per_goal] = _floor_scores(parts, policy)
                scored = _score(parts, policy, step, number, search)
                yield replace(scored, scores=scored.scores | floors[variant.episodes_per_goal])


def _floor_scores(parts: Parts, policy: str) -> dict[str, Result]:
    scores: dict[str, Result] = {}
    for name in REFERENCE_POLICIES:
        if name != policy and (trial := parts.trial(name)).tolerances:
            scores |= LabelCompareEval(trial, 1).evaluate(Progress())
    return scores


def _score(parts: Parts, policy: str, step: int, variant: int, search: bool) -> Scored:
    moment, trial, evaluators = Progress(step), parts.trial(policy), parts.evaluators()
    started, others = time.perf_counter(), dict[str, Result]()
    with wrap_user_errors(f"the policy {policy}"):
        scores = LabelCompareEval(trial, 1).evaluate(moment)
    seconds = time.perf_counter() - started
    records = parts.diagnoser(policy, len(trial.goals) if search else 0).records(trial, moment)
    scores |= cause_shares(trial, records)
    for name, evaluator in evaluators.items():
        with wrap_user_errors(f"evaluator {name!r}"):
            others |= checked_results(evaluator.evaluate(moment), scores | others)
    return Scored(
        step, variant, scores, others, [each for each in records if each["cause"]], seconds
    )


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
        goals=config.goals if reset_seed is None else replace(config.goals, start="own"),
        evaluation=replace(config.evaluation, episodes_per_goal=1),
        machine=replace(config.machine, workers=0),
    )
    with _reopened(folder, config, snapshot, picture) as parts:
        goal, *others = parts.task.goals["test"]
        if others:
            raise BadInput(
                f"{picture} holds {len(others) + 1} goals; give one picture, or use eval"
            )
        goal = goal if reset_seed is None else replace(goal, reset_seed=reset_seed)
        trial = replace(parts, task=replace(parts.task, goals={"test": [goal]})).trial(policy)
        video = PolicyVideoEval(trial, every=1).film(moment := Progress(step))
        [rollout] = trial.rollouts(moment)

    def listed(plan: Array) -> list[Any]:
        return [np.asarray(action).tolist() for action in parts.model.spaces.env_actions(plan)]

    plan, played = listed(rollout.plans.get(0, NO_ACTIONS)), listed(rollout.actions)
    result = record(rollout, trial.tolerances) | {"actions": plan, "played": played}
    if parts.predictor and parts.task.tolerances and step:
        chance = float(parts.predictor.first_chances([rollout])[0])
        result["predicted_chance"] = None if math.isnan(chance) else chance
    return {"env_steps": step, **result, "privileged": trial.privileged}, video


@contextmanager
def _reopened(
    folder: RunFolder, config: Config, snapshot: Path, goal_path: Path | None
) -> Iterator[Parts]:
    with interruptible():
        _, compute = setup_device(config.machine)
        agent = read_agent(snapshot, compute, custom_encoder(config))
        model = agent.model
        has_task = saved_config(folder).has_env
        if has_task:
            probe = probe_env(config, model.spaces)
        else:
            config, probe = given_env(config, model.spaces)
        experience = Experience(folder, config.buffer.frames(probe.spaces.frame_bytes))
        with make_sampler(config, probe) as sampler:
            if has_task:
                task = Task.read(folder.goal_directory, config.env.id)
            else:
                task = make_task(config, probe, sampler)
            if goal_path:
                goals = goals_from(goal_path, config.env.id, probe.spaces, probe.scored)
                task = replace(task, goals={**task.goals, "test": goals})
            names, predictor = probe.action_names, _judge(agent, task)
            yield Parts(config, task, sampler, model, compute, experience, names, predictor)


def _judge(agent: Agent, task: Task) -> OutcomePredictor | None:
    """An environment that is given later may have other tolerances than the log had."""
    return agent.predictor and agent.predictor.with_tolerances(task.tolerances)
