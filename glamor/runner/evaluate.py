"""Evaluating a run's snapshots: on its own goals, on others, or towards one picture."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glamor.acting.agent import Agent
from glamor.acting.config import PlannerConfig
from glamor.algorithms.lookup import algorithm_of
from glamor.config.identity import saved_config
from glamor.config.schema import Config, EvaluationConfig
from glamor.data.metric_keys import REFERENCE_POLICIES
from glamor.data.progress import Progress
from glamor.data.results import Result, Video, checked_results
from glamor.data.trajectory import NO_ACTIONS, Array
from glamor.errors import BadInput
from glamor.evals.causes import cause_shares
from glamor.evals.config import LabelsConfig
from glamor.evals.label_compare import LabelCompareEval, record
from glamor.evals.policy_video import PolicyVideoEval
from glamor.interfaces import Buffer
from glamor.models.compute import Compute
from glamor.outcomes.predictor import OutcomePredictor
from glamor.plugins import wrap_user_errors
from glamor.runner.compatibility import check_plugins
from glamor.runner.device import setup_device
from glamor.runner.evaluators import Evaluators, Trials
from glamor.runner.loading import agent_of, read_agent
from glamor.runner.offline import given_env
from glamor.runner.outcome import importance_of
from glamor.runner.probe import probe_env
from glamor.runner.samplers import make_sampler
from glamor.runner.task import Task, goals_from, make_task
from glamor.runs.experience import Experience
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import find_snapshot
from glamor.stopping import interruptible


@dataclass(frozen=True)
class Scored:
    """One snapshot under one variant of the evaluation settings."""

    env_steps: int
    variant: int
    scores: dict[str, Result]  # with those of the reference policies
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
    references: dict[int, dict[str, Result]] = {}  # by episodes per goal, the one thing they read
    with _reopened(folder, config, next(iter(snapshots.values())), goal_path) as opened:
        first, compute, action_names = opened
        for step, snapshot in snapshots.items():
            agent = _with_task_tolerances(read_agent(snapshot, config, compute), first.task)
            for number, variant in enumerate(variants):
                # With a budget of one step, no trained snapshot is an interim one.
                scoring = replace(first.config, evaluation=variant, steps=1)
                trials = replace(first, config=scoring, agent=agent)
                if (episodes := variant.episodes_per_goal) not in references:
                    references[episodes] = _reference_scores(trials, policy)
                evaluators = _evaluators(folder, trials, action_names, step)
                scored = _score(evaluators, policy, step, number, search)
                yield replace(scored, scores=scored.scores | references[episodes])


def _reference_scores(trials: Trials, policy: str) -> dict[str, Result]:
    scores: dict[str, Result] = {}
    for name in REFERENCE_POLICIES:
        if name != policy and (trial := trials.trial(name)).is_scored:
            scores |= LabelCompareEval(trial, 1).evaluate(Progress())
    return scores


def _evaluators(folder: RunFolder, trials: Trials, names: Sequence[str], step: int) -> Evaluators:
    config, spaces, importance = trials.config, trials.agent.model.spaces, importance_of(trials)
    experience = Experience(folder, config.buffer.frames(spaces.frame_bytes))

    def buffer() -> Buffer:
        refilled = algorithm_of(config).make_buffer(config, spaces)
        for episodes in experience.episodes(step):
            refilled.append(episodes)
        return refilled

    uncontrollable = importance.uncontrolled if importance else dict
    return Evaluators(trials, names, buffer, experience.labels, uncontrollable)


def _score(evaluators: Evaluators, policy: str, step: int, variant: int, search: bool) -> Scored:
    moment, trial, made = Progress(step), evaluators.trials.trial(policy), evaluators.all()
    started, others = time.perf_counter(), dict[str, Result]()
    with wrap_user_errors(f"the policy {policy}"):
        scores = LabelCompareEval(trial, 1).evaluate(moment)
    seconds = time.perf_counter() - started
    diagnoser = evaluators.diagnoser(policy, len(trial.goals) if search else 0)
    records = diagnoser.records(trial, moment)
    scores |= cause_shares(trial, records)
    for name, evaluator in made.items():
        with wrap_user_errors(f"evaluator {name!r}"):
            others |= checked_results(evaluator.evaluate(moment), scores | others)
    failures = [each for each in records if each["cause"]]
    return Scored(step, variant, scores, others, failures, seconds)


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
    with _reopened(folder, config, snapshot, picture) as (trials, _, _):
        goal, *others = trials.task.goals["test"]
        if others:
            raise BadInput(
                f"{picture} holds {len(others) + 1} goals; give one picture, or use eval"
            )
        goal = goal if reset_seed is None else replace(goal, reset_seed=reset_seed, task=None)
        trial = replace(trials, task=replace(trials.task, goals={"test": [goal]})).trial(policy)
        video = PolicyVideoEval(trial, every=1).film(moment := Progress(step))
        [rollout] = trial.rollouts(moment)

    def listed(plan: Array) -> list[Any]:
        return [
            np.asarray(action).tolist() for action in trials.agent.model.spaces.env_actions(plan)
        ]

    plan, played = listed(rollout.plans.get(0, NO_ACTIONS)), listed(rollout.actions)
    result = record(rollout, trial.tolerances) | {"actions": plan, "played": played}
    predictor = trials.agent.predictor
    if isinstance(predictor, OutcomePredictor) and trials.task.tolerances and step:
        probability = float(predictor.first_plan_probabilities([rollout])[0])
        result["predicted_chance"] = None if math.isnan(probability) else probability
    marks = {"privileged": trial.privileged, **({"named_parts": True} if trial.named_parts else {})}
    return {"env_steps": step, **result, **marks}, video


@contextmanager
def _reopened(
    folder: RunFolder, config: Config, snapshot: Path, goal_path: Path | None
) -> Iterator[tuple[Trials, Compute, Sequence[str]]]:
    """Open a snapshot in the run's environment: its trials, device and action names."""
    with interruptible():
        _, compute = setup_device(config.machine)
        agent = read_agent(snapshot, config, compute)
        model = agent.model
        has_task = saved_config(folder).has_env
        if has_task:
            probe = acting = probe_env(config, model.spaces)
        else:
            config, probe, acting = given_env(config, model.spaces)
        with (
            make_sampler(config, probe) as sampler,
            nullcontext(sampler) if acting is probe else make_sampler(config, acting) as agents,
        ):
            if has_task:
                task = Task.read(folder.goal_directory, config.env.id)
            else:
                task = make_task(config, probe, sampler)
            if goal_path:
                goals = goals_from(goal_path, config.env.id, probe.spaces, probe.scored)
                task = replace(task, goals={**task.goals, "test": goals})
            trials = Trials(config, task, agents, _with_task_tolerances(agent, task), sampler)
            yield trials, compute, acting.action_names


def _with_task_tolerances(agent: Agent, task: Task) -> Agent:
    """`agent` with its outcome model set to the task's tolerances, in place of a dataset's."""
    if not isinstance(predictor := agent.predictor, OutcomePredictor):
        return agent
    fitting = predictor.with_tolerances(task.tolerances)
    return agent_of(agent.model, PlannerConfig(), predictor.compute, fitting)
