"""The one place that builds a run's parts from a config."""

from collections.abc import Callable
from functools import cache
from typing import Any

from glamor.acting.planner import SamplingPlanner
from glamor.acting.policies import ClosedLoopPolicy, IdlePolicy, OpenLoopPolicy, RandomPolicy
from glamor.acting.sampler import TrajectorySampler
from glamor.evals.config import CustomConfig, LabelsConfig, TrialConfig, VideoConfig
from glamor.evals.label_compare import LabelCompareEval
from glamor.evals.policy_video import PolicyVideoEval
from glamor.evals.trial import Trial
from glamor.experiments.config import Config
from glamor.experiments.task import Task
from glamor.interfaces import Evaluator, Policy
from glamor.models.compute import Compute
from glamor.models.glamor_model import EncoderFactory, GlamorModel
from glamor.plugins import build_plugin, check_plugin, is_plugin, load_plugin, short_name
from glamor.training.collection import Collection


def check_plugins(config: Config) -> None:
    """Import the user's policies and evaluators, and see that they take what they will be given."""
    policies = {"collection.policy": config.collection.policy}
    for name, each in config.evaluators.items():
        if isinstance(each, TrialConfig):
            policies[f"evaluators.{name}.policy"] = each.policy
        if isinstance(each, CustomConfig):
            check_plugin(each.kind, f"evaluators.{name}.kind", ("trial", "every"), each.options)
    for key, name in policies.items():
        if is_plugin(name):
            check_plugin(name, key, ("planner", "spaces"), {})


def custom_encoder(config: Config) -> EncoderFactory | None:
    name = config.model.encoder
    return load_plugin(name, "model.encoder") if is_plugin(name) else None


def make_policy(name: str, planner: SamplingPlanner, replan_every: int = 1) -> Policy:
    spaces = planner.model.spaces
    shipped: dict[str, Policy] = {
        "closed": ClosedLoopPolicy(planner, replan_every),
        "open": OpenLoopPolicy(planner),
        "random": RandomPolicy(spaces.n_actions),
        "idle": IdlePolicy(),
    }
    return shipped.get(name) or build_plugin(name, "policy", "act", planner, spaces)


def make_source(
    config: Config, task: Task, sampler: TrajectorySampler, model: GlamorModel, compute: Compute
) -> Collection:
    planner = SamplingPlanner(model, config.collection.planner, compute)
    policy = make_policy(config.collection.policy, planner)
    return Collection(sampler, policy, task.goals["train"], config.collection, config.seed)


def make_evaluators(
    config: Config, task: Task, sampler: TrajectorySampler, model: GlamorModel, compute: Compute
) -> dict[str, Evaluator]:
    trial = trials(config, task, sampler, model, compute)
    evaluators: dict[str, Any] = {}
    for name, each in config.evaluators.items():
        match each:
            case LabelsConfig():
                floors = [trial(p, each.goals) for p in ("random", "idle") if p != each.policy]
                evaluators[name] = LabelCompareEval(
                    trial(each.policy, each.goals), each.every, floors
                )
            case VideoConfig():
                filmed = trial(each.policy, each.goals)
                evaluators[name] = PolicyVideoEval(filmed, each.every, each.episodes)
            case CustomConfig():
                arguments = (trial(each.policy, each.goals), each.every)
                made = build_plugin(each.kind, "evaluator", "evaluate", *arguments, **each.options)
                evaluators[name] = made
                if not hasattr(made, "every"):
                    made.every = each.every
    return evaluators


def trials(
    config: Config, task: Task, sampler: TrajectorySampler, model: GlamorModel, compute: Compute
) -> Callable[[str, str], Trial]:
    """One trial for each pair of names, so that evaluators of the same pair share rollouts."""
    planner = SamplingPlanner(model, config.evaluation.planner, compute)

    @cache
    def trial(policy: str, goals: str) -> Trial:
        return Trial(
            f"{short_name(policy)}_{goals}",
            sampler,
            make_policy(policy, planner, config.evaluation.replan_every),
            task.goals[goals],
            task.tolerances_of(goals),
            config.evaluation.episodes_per_goal,
            config.goals.seed,
            own_starts=config.goals.start == "own",
        )

    return trial
