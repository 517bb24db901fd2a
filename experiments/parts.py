"""The one place that builds a run's parts from a config."""

from collections.abc import Callable
from functools import cache

from glamor.acting.planner import SamplingPlanner
from glamor.acting.policies import ClosedLoopPolicy, IdlePolicy, OpenLoopPolicy, RandomPolicy
from glamor.acting.sampler import TrajectorySampler
from glamor.evals.config import LabelsConfig, VideoConfig
from glamor.evals.label_compare import LabelCompareEval
from glamor.evals.policy_video import PolicyVideoEval
from glamor.evals.trial import Trial
from glamor.experiments.config import Config
from glamor.experiments.machine import count_workers
from glamor.experiments.task import Probe, Task
from glamor.interfaces import Evaluator, Policy
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel
from glamor.training.collection import Collection

MIN_SIDE_BY_SIDE = 32  # episodes; evaluation gains from batches even where rounds are small


def make_sampler(config: Config, probe: Probe) -> TrajectorySampler:
    batch_size = max(config.collection.episodes_per_round, MIN_SIDE_BY_SIDE)
    workers = min(count_workers(config.machine, probe.step_seconds), batch_size)
    return TrajectorySampler(config.env.make, probe.spaces, batch_size, workers)


def make_source(
    config: Config, task: Task, sampler: TrajectorySampler, model: GlamorModel, compute: Compute
) -> Collection:
    policy = OpenLoopPolicy(SamplingPlanner(model, config.collection.planner, compute))
    return Collection(sampler, policy, task.goals["train"], config.collection, config.seed)


def make_evaluators(
    config: Config, task: Task, sampler: TrajectorySampler, model: GlamorModel, compute: Compute
) -> dict[str, Evaluator]:
    trial = _trials(
        config, task, sampler, SamplingPlanner(model, config.evaluation.planner, compute)
    )
    evaluators: dict[str, Evaluator] = {}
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
    return evaluators


def _trials(
    config: Config, task: Task, sampler: TrajectorySampler, planner: SamplingPlanner
) -> Callable[[str, str], Trial]:
    """One trial for each pair of names, so that evaluators of the same pair share rollouts."""
    policies: dict[str, Policy] = {
        "closed": ClosedLoopPolicy(planner, config.evaluation.replan_every),
        "open": OpenLoopPolicy(planner),
        "random": RandomPolicy(sampler.spaces.n_actions),
        "idle": IdlePolicy(),
    }

    @cache
    def trial(policy: str, goals: str) -> Trial:
        return Trial(
            f"{policy}_{goals}",
            sampler,
            policies[policy],
            task.goals[goals],
            task.tolerances,
            config.evaluation.episodes_per_goal,
            config.goals.seed,
        )

    return trial
