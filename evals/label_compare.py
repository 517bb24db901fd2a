"""Scoring: do an episode's last labels match its goal's?"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from glamor.data.intervals import wilson_interval
from glamor.data.labels import Comparison, Tolerances, compared, width_of
from glamor.data.progress import Progress
from glamor.data.results import Records, Result
from glamor.data.trajectory import Array, Labels, Trajectory
from glamor.evals.trial import Trial

NOT_MEASURED = {"total_achieved": math.nan, "ever_achieved": math.nan}


@dataclass(frozen=True)
class LabelCompareEval:
    """Measures the success rate of `trial`. `floors` are reference policies, played only once."""

    trial: Trial
    every: int
    floors: Sequence[Trial] = ()

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        references = self._reference_scores  # first, so that their rollouts are freed again
        rollouts, tolerances = self.trial.rollouts(moment), self.trial.tolerances
        records = [{"episode": n, **record(each, tolerances)} for n, each in enumerate(rollouts)]
        return {
            **scores_of(self.trial, rollouts),
            self.trial.key("records"): Records(records),
            **references,
        }

    @cached_property
    def _reference_scores(self) -> dict[str, float]:
        scores: dict[str, float] = {}
        for reference in self.floors if self.trial.is_scored else ():
            scores |= scores_of(reference, reference.rollouts(Progress()))
        return scores


def scores_of(trial: Trial, rollouts: list[Trajectory]) -> dict[str, float]:
    scores = {
        **(_label_scores(rollouts, trial.tolerances) if trial.is_scored else NOT_MEASURED),
        "episodes": len(rollouts),
        "episode_length": fmean(len(each) for each in rollouts),
        "episode_reward": fmean(each.rewards.sum() for each in rollouts),
        **({"privileged": 1} if trial.privileged else {}),
        **({"named_parts": 1} if trial.named_parts else {}),
    }
    if glitched := sum(bool(each.glitch) for each in rollouts):
        scores["glitched_episodes"] = glitched
        scores["ended_in_glitch"] = sum(each.ends_in_glitch for each in rollouts)
    return {trial.key(metric): value for metric, value in scores.items()}


def _label_scores(rollouts: list[Trajectory], tolerances: Tolerances) -> dict[str, float]:
    results = [Comparison(each, tolerances) for each in rollouts]
    # An episode that ends in a glitch is a miss, but has no distance to its goal.
    diffs = [x.diffs for x, each in zip(results, rollouts, strict=True) if not each.ends_in_glitch]
    low, high = wilson_interval(sum(each.achieved for each in results), len(results))
    scores = {
        "total_achieved": fmean(each.achieved for each in results),
        "total_achieved_low": low,
        "total_achieved_high": high,
        "ever_achieved": fmean(each.ever_achieved for each in results),
    }
    if tolerances:
        scores["avg_diff"] = fmean(diff for each in diffs for diff in each.values())
    tasks = [each.goal and each.goal.task for each in rollouts]
    for task in sorted({each for each in tasks if each}):
        own = (x.achieved for x, each in zip(results, tasks, strict=True) if each == task)
        scores[f"task{task}_achieved"] = fmean(own)
    if pairs := _position_pairs(tolerances):
        distances = (math.hypot(each[x], each[y]) for each in diffs for x, y in pairs)
        scores["avg_pos_diff"] = fmean(distances)
    for name in tolerances:
        scores[f"achieved_{name}"] = fmean(each.within[name] for each in results)
        scores[f"diff_{name}"] = fmean(each[name] for each in diffs)
    return scores


def _position_pairs(labels: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of labels that make a position, such as (x, y) and (ball_x, ball_y)."""
    names = list(labels)
    xs = [name for name in names if name == "x" or name.endswith("_x")]
    return [(x, y) for x in xs if (y := f"{x[:-1]}y") in names]


def record(rollout: Trajectory, tolerances: Tolerances) -> dict[str, Any]:
    """An episode as JSON values. Its outcome is null if that cannot be measured."""
    result = compared(rollout, tolerances)
    return {
        **({"task_id": rollout.goal.task} if rollout.goal and rollout.goal.task else {}),
        "achieved": result and result.achieved,
        "ever_achieved": result and result.ever_achieved,
        "terminated": rollout.terminated,
        "goal_labels": _finite(rollout.goal.labels if rollout.goal else {}),
        "start_labels": _finite(rollout.as_goal(0).labels),
        "final_labels": _finite(rollout.as_goal(len(rollout)).labels),
        "diffs": _finite(result.diffs if result else {}),
        "tolerances": {name: width_of(each) for name, each in tolerances.items()},
        "reset_seed": rollout.reset_seed,
        "chance_seed": rollout.chance_seed,
        "actions": _shortest(rollout.actions),
    }


def _shortest(actions: Array) -> Any:
    """Actions as lists. Real ones get the fewest digits that give the same float32 back."""
    return (actions.astype(str).astype(float) if actions.dtype.kind == "f" else actions).tolist()


def _finite(labels: Labels) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in labels.items()}
