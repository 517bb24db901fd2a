"""The policies, trials and evaluators that a config names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from glamor.acting.agent import Agent
from glamor.acting.config import PlannerConfig
from glamor.acting.policies import ClosedLoopPolicy, IdlePolicy, OpenLoopPolicy, RandomPolicy
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.algorithms.lookup import algorithm_of
from glamor.config.schema import Config
from glamor.data.metric_keys import REFERENCE_POLICIES
from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.data.trajectory import Array
from glamor.evals.causes import Diagnoser
from glamor.evals.config import (
    CoverageConfig,
    CustomConfig,
    Feature,
    FeatureConfig,
    LabelsConfig,
    OffConfig,
    ReviewConfig,
    TrialConfig,
    VideoConfig,
)
from glamor.evals.coverage import CoverageEval
from glamor.evals.label_compare import LabelCompareEval
from glamor.evals.policy_video import PolicyVideoEval
from glamor.evals.review import ReviewEval
from glamor.evals.trial import Trial
from glamor.interfaces import Buffer, Evaluator, Policy
from glamor.models.goal_model import GoalModel
from glamor.plugins import build_plugin, short_name, takes, wrap_user_errors
from glamor.runner.compatibility import RUN_PARTS, check_open_loop
from glamor.runner.task import Task

# A larger search has this many times the samples, and at least so many. A beam repeats none.
WIDER_FACTOR, WIDER_SAMPLES, WIDER_BEAM = 4, 128, 16


@dataclass(frozen=True)
class Trials:
    """An agent in an environment with its goals: makes policies and trials by name."""

    config: Config
    task: Task
    sampler: TrajectorySampler
    agent: Agent
    reference_sampler: TrajectorySampler | None = None  # if the agent lacks some of the actions
    _made: dict[tuple[str, str], Trial] = field(default_factory=dict, init=False)

    def trial(self, policy: str, goals: str = "test") -> Trial:
        """The trial of a policy on a goal set. It is made once, so evaluators share rollouts."""
        config = self.config
        if (policy, goals) not in self._made:
            self._made[policy, goals] = Trial(
                f"{short_name(policy)}_{goals}",
                self._sampler_of(policy),
                self.policy(policy, config.evaluation.planner, config.evaluation.replan_every),
                self.task.goals[goals],
                self.task.tolerances_of(goals),
                config.evaluation.episodes_per_goal,
                config.goals.seed,
                own_starts=config.goals.start == "own",
                privileged=config.is_privileged and policy not in REFERENCE_POLICIES,
                named_parts=bool(config.goals.parts) and policy not in REFERENCE_POLICIES,
                interim=(config.evaluation.interim_episodes, config.steps),
            )
        return self._made[policy, goals]

    def policy(self, name: str, config: PlannerConfig, replan_every: int = 1) -> Policy:
        check_open_loop(self.config, self.agent.model.spaces, [name])
        # An agent that learned without an environment does not know that this one judges it.
        config = replace(config, stops=config.stops and not self.sampler.spaces.own_goals)
        planner = self.agent.make_planner(config if name == "closed" else config.to_the_end())
        shipped: dict[str, Policy] = {
            "closed": ClosedLoopPolicy(planner, replan_every),
            "open": OpenLoopPolicy(planner),
            "random": RandomPolicy(self._sampler_of("random").spaces.n_actions),
            "idle": IdlePolicy(),
        }
        if name in shipped:
            return shipped[name]
        policy: Policy = build_plugin(name, "policy", "act", planner, self.agent.model.spaces)
        # Tried now, because collection would first ask it thousands of steps in.
        with wrap_user_errors(f"the policy {name}"):
            goal = next(iter(self.task.goals.values()))[0]
            list(self.sampler.sample(policy, [Episode(0, "policy check", 0, goal, stop_after=1)]))
        return policy

    def _sampler_of(self, policy: str) -> TrajectorySampler:
        return (policy in REFERENCE_POLICIES and self.reference_sampler) or self.sampler


@dataclass(frozen=True)
class Evaluators:
    """Makes the evaluators of `trials.config`, from what they may need to know of the run."""

    trials: Trials
    action_names: Sequence[str]
    buffer: Callable[[], Buffer]
    buffer_labels: Callable[[int], Mapping[str, Array] | None]  # as they were at a step
    uncontrollable_labels: Callable[[], Mapping[str, float]] = dict

    def all(self) -> dict[str, Evaluator]:
        config = self.trials.config
        return {
            name: self._one(each)
            for name, each in config.evaluators.items()
            if config.has_env and not isinstance(each, OffConfig | FeatureConfig)
        }

    def _one(self, config: TrialConfig | CoverageConfig) -> Any:
        trials = self.trials
        if isinstance(config, CoverageConfig):
            return CoverageEval(self.buffer_labels, trials.task.tolerances, config.every)
        trial = trials.trial(config.policy, config.goals)
        match config:
            case LabelsConfig():
                others = (name for name in REFERENCE_POLICIES if name != config.policy)
                references = [trials.trial(name, config.goals) for name in others]
                return LabelCompareEval(trial, config.every, references)
            case VideoConfig():
                return PolicyVideoEval(trial, config.every, config.episodes)
            case ReviewConfig():
                causes = self.diagnoser(config.policy, config.retries)
                return ReviewEval(trial, config.every, causes, config.episodes, self.action_names)
            case CustomConfig(kind=name, every=every, options=options):
                parts = {"model": lambda: trials.agent.model, "buffer": self.buffer}
                wanted = {each: parts[each]() for each in takes(name, "evaluator", RUN_PARTS)}
                made = build_plugin(name, "evaluator", "evaluate", trial, every, **wanted | options)
                if not hasattr(made, "every"):
                    made.every = every
                return _InEvalMode(made, trials.agent.model) if "model" in wanted else made

    def diagnoser(self, policy: str, retries: int) -> Diagnoser:
        config, wider = self.trials.config, None
        planner = config.evaluation.planner
        planner = planner if policy == "closed" else planner.to_the_end()
        least = WIDER_BEAM if planner.search == "beam" else WIDER_SAMPLES
        samples = max(WIDER_FACTOR * planner.samples, least)
        if policy not in REFERENCE_POLICIES and algorithm_of(config).plans_sequences:
            larger = replace(planner, samples=samples, open_samples=0)
            wider = self.trials.policy(policy, larger, config.evaluation.replan_every)
        words = f"a search of {samples} samples instead of {planner.samples}"
        return Diagnoser(self.buffer_labels, wider, words, retries, self.uncontrollable_labels)


@dataclass(frozen=True)
class _InEvalMode:
    """A user's evaluator. In training mode, its forward passes would move BatchNorm's means."""

    evaluator: Evaluator
    model: GoalModel

    @property
    def every(self) -> int:
        return self.evaluator.every

    def evaluate(self, moment: Progress) -> Mapping[str, Result]:
        self.model.set_training(False)
        return self.evaluator.evaluate(moment)


def schedule_of(feature: Feature, config: Config, default: int = 0) -> int:
    """Steps between the evaluations that come with a feature; 0 if they are switched off."""
    if isinstance(config.evaluators.get(feature), OffConfig):
        return 0
    given = (
        x.every for x in config.evaluators.values() if x.kind == feature and hasattr(x, "every")
    )
    return next(given, 0) or default or config.logging.snapshot_every
