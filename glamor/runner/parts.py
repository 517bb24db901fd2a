"""The one place that builds a run's parts from a config."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from glamor.acting.config import PlannerConfig
from glamor.acting.planners import make_planner
from glamor.acting.policies import ClosedLoopPolicy, IdlePolicy, OpenLoopPolicy, RandomPolicy
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.config.schema import Config
from glamor.data.trajectory import Trajectory
from glamor.evals.causes import Diagnoser
from glamor.evals.config import (
    CoverageConfig,
    CustomConfig,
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
from glamor.interfaces import Evaluator, Policy
from glamor.models.compute import Compute
from glamor.models.goal_model import EncoderFactory, GoalModel
from glamor.outcomes.importance import FeatureImportance
from glamor.outcomes.predictor import OutcomePredictor
from glamor.plugins import build_plugin, is_plugin, load_plugin, short_name, wrap_user_errors
from glamor.runner.task import Task
from glamor.runs.experience import Experience
from glamor.runs.terminal import REFERENCE_POLICIES
from glamor.training.collection import Collection

# A larger search has this many times the samples, and at least so many. A beam repeats none.
WIDER_FACTOR, WIDER_SAMPLES, WIDER_BEAM = 4, 128, 16
HELD_OUT_STEPS, HELD_OUT_EPISODES = 3000, 100  # at least


def custom_encoder(config: Config) -> EncoderFactory | None:
    name = config.model.encoder
    return load_plugin(name, "model.encoder") if is_plugin(name) else None


@dataclass(frozen=True)
class Parts:
    """Builds what collects and what evaluates, from what they have in common."""

    config: Config
    task: Task
    sampler: TrajectorySampler
    model: GoalModel
    compute: Compute
    experience: Experience
    action_names: Sequence[str]
    predictor: OutcomePredictor | None = None
    held_out: Sequence[Trajectory] = ()
    _trials: dict[tuple[str, str], Trial] = field(default_factory=dict, init=False)

    def source(self) -> Collection:
        config = self.config.collection
        policy = self._policy(config.policy, config.planner, replan_every=1)
        return Collection(self.sampler, policy, self.task.goals["train"], config, self.config.seed)

    def evaluators(self) -> dict[str, Evaluator]:
        configs = self.config.evaluators.items() if self.config.has_env else ()
        return {name: self._evaluator(x) for name, x in configs if not isinstance(x, OffConfig)}

    def _evaluator(self, config: TrialConfig | CoverageConfig) -> Any:
        if isinstance(config, CoverageConfig):
            return CoverageEval(self.experience.labels, self.task.tolerances, config.every)
        trial = self.trial(config.policy, config.goals)
        match config:
            case LabelsConfig():
                floors = [
                    self.trial(p, config.goals) for p in REFERENCE_POLICIES if p != config.policy
                ]
                return LabelCompareEval(trial, config.every, floors)
            case VideoConfig():
                return PolicyVideoEval(trial, config.every, config.episodes)
            case ReviewConfig():
                causes = self.diagnoser(config.policy, config.retries)
                return ReviewEval(trial, config.every, causes, config.episodes, self.action_names)
            case CustomConfig(kind=name, every=every, options=options):
                made = build_plugin(name, "evaluator", "evaluate", trial, every, **options)
                if not hasattr(made, "every"):
                    made.every = every
                return made

    def trial(self, policy: str, goals: str = "test") -> Trial:
        """One for each pair of names, so that evaluators of the same pair share rollouts."""
        if (policy, goals) not in self._trials:
            self._trials[policy, goals] = Trial(
                f"{short_name(policy)}_{goals}",
                self.sampler,
                self._policy(policy, self.config.evaluation.planner),
                self.task.goals[goals],
                self.task.tolerances_of(goals),
                self.config.evaluation.episodes_per_goal,
                self.config.goals.seed,
                own_starts=self.config.goals.start == "own",
                privileged=self.config.is_privileged and policy not in REFERENCE_POLICIES,
            )
        return self._trials[policy, goals]

    def diagnoser(self, policy: str, retries: int) -> Diagnoser:
        planner = self.config.evaluation.planner
        planner = planner if policy == "closed" else planner.to_the_end()
        samples = max(
            WIDER_FACTOR * planner.samples,
            WIDER_BEAM if planner.search == "beam" else WIDER_SAMPLES,
        )
        searches = policy not in REFERENCE_POLICIES and self.config.algo == "glamor"
        wider = (
            self._policy(policy, replace(planner, samples=samples, open_samples=0))
            if searches
            else None
        )
        words = f"a search of {samples} samples instead of {planner.samples}"
        uncontrolled = self.reliance.uncontrolled if self.reliance else dict
        return Diagnoser(self.experience.labels, wider, words, retries, uncontrolled)

    @cached_property
    def reliance(self) -> FeatureImportance | None:
        """On random episodes that are never trained on; with no environment, on the log's."""
        if not self.predictor or not (self.config.has_env or self.held_out):
            return None
        count = max(math.ceil(HELD_OUT_STEPS / self.model.spaces.horizon), HELD_OUT_EPISODES)
        episodes = [Episode(self.config.goals.seed, "held out", n) for n in range(count)]
        random = RandomPolicy(self.model.spaces.n_actions)

        def held_out() -> Sequence[Trajectory]:
            return self.held_out or list(self.sampler.sample(random, episodes))

        return FeatureImportance(self.predictor, held_out, self.config.buffer)

    def _policy(self, name: str, config: PlannerConfig, replan_every: int = 0) -> Policy:
        is_closed, spaces = name == "closed", self.model.spaces
        planner = make_planner(
            self.model, config if is_closed else config.to_the_end(), self.compute, self.predictor
        )
        shipped: dict[str, Policy] = {
            "closed": ClosedLoopPolicy(
                planner, replan_every or self.config.evaluation.replan_every
            ),
            "open": OpenLoopPolicy(planner),
            "random": RandomPolicy(spaces.n_actions),
            "idle": IdlePolicy(),
        }
        if name in shipped:
            return shipped[name]
        policy: Policy = build_plugin(name, "policy", "act", planner, spaces)
        # Collection would first ask it thousands of steps in.
        with wrap_user_errors(f"the policy {name}"):
            goal = next(iter(self.task.goals.values()))[0]
            list(self.sampler.sample(policy, [Episode(0, "policy check", 0, goal, stop_after=1)]))
        return policy
