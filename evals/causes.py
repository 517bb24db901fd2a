"""The likely cause of each failed episode, with its evidence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from glamor.data.labels import Comparison, Gaps
from glamor.data.progress import Progress
from glamor.data.results import CAUSES
from glamor.data.trajectory import Array, Trajectory
from glamor.evals.label_compare import record
from glamor.evals.trial import Trial
from glamor.interfaces import Policy

STUCK_SHARE = 1 / 3  # of the steps, so that moving back and forth counts as stuck too


@dataclass(frozen=True)
class Diagnoser:
    """Finds the likely cause of each failure of a trial.

    `seen` gives the training data's labels at a step, or None if they are no longer stored.
    `wider`, a policy with a larger search, replays the worst `retries` failures. The number
    replayed then doubles for as long as at least half of the latest ones succeed.
    """

    seen: Callable[[int], Mapping[str, Array] | None]
    wider: Policy | None = None
    wider_words: str = "a larger search"
    retries: int = 4
    # The labels that hardly respond to actions, each with its relative sensitivity.
    uncontrolled: Callable[[], Mapping[str, float]] = dict

    def records(self, trial: Trial, moment: Progress) -> list[dict[str, Any]]:
        """Every episode's record with `missed`, `cause` and `evidence`, the worst first."""
        rollouts = trial.rollouts(moment)
        records = [
            {
                "episode": n,
                **record(each, trial.tolerances),
                "missed": [],
                "cause": "",
                "evidence": "",
            }
            for n, each in enumerate(rollouts)
        ]
        if not trial.is_scored:
            return records
        results = [Comparison(each, trial.tolerances) for each in rollouts]
        order = sorted(
            range(len(rollouts)),
            key=lambda n: (results[n].achieved, -results[n].distances[-1], -len(rollouts[n])),
        )
        failed = [n for n in order if not results[n].achieved]
        seen = self.seen(moment.env_steps) if failed and trial.tolerances else None
        visits = {n: _visits(seen, trial, rollouts[n]) for n in failed}
        insensitive = self.uncontrolled() if failed and moment.env_steps else {}
        uncontrolled = {
            n: name for n in failed for name in results[n].missed if name in insensitive
        }
        unexplained = [n for n in failed if visits[n][0] != 0 and n not in uncontrolled]
        again = self._retry(trial, unexplained)
        for n in failed:
            cause, evidence = self._explain(trial, results[n], rollouts[n], visits[n], again.get(n))
            if name := uncontrolled.get(n):
                cause, share = "uncontrolled", insensitive[name]
                evidence = f"Actions move {name} {share:.0%} as much as the most sensitive label."
            records[n] |= {"missed": results[n].missed, "cause": cause, "evidence": evidence}
        return [records[n] for n in order]

    def _retry(self, trial: Trial, numbers: list[int]) -> dict[int, Trajectory]:
        again: dict[int, Trajectory] = {}
        while self.wider and (batch := numbers[len(again) :][: max(self.retries, len(again))]):
            again |= zip(batch, trial.play(batch, self.wider), strict=True)
            if 2 * sum(Comparison(again[n], trial.tolerances).achieved for n in batch) < len(batch):
                break
        return again

    def _explain(
        self,
        trial: Trial,
        result: Comparison,
        rollout: Trajectory,
        visits: tuple[int | None, str],
        again: Trajectory | None,
    ) -> tuple[str, str]:
        count, data = visits
        if count == 0:
            return "unseen", data
        if again is not None and Comparison(again, trial.tolerances).achieved:
            words = f"From the same start, {self.wider_words} reached it in {len(again)} steps."
            return "search", words
        cause, story = _cause_from_episode(trial, result, rollout)
        search = f"A larger search {'was not tried' if again is None else 'failed too'}."
        return cause, " ".join([story, data, *([search] if self.wider else [])])


def _cause_from_episode(trial: Trial, result: Comparison, rollout: Trajectory) -> tuple[str, str]:
    """The cause that the episode itself suggests, and a sentence on what happened."""
    steps, distances = len(rollout), result.distances
    ran_out = steps == trial.sampler.spaces.horizon
    if result.ever_achieved:
        last = np.flatnonzero(result.arrived)[-1]
        return "passed", f"It was at the goal at step {last} and went on to step {steps}."
    if rollout.terminated or (rollout.truncated and not ran_out):
        return "ended", f"The environment ended the episode at step {steps}."
    if steps == 0:
        return "short", "It chose to stop at once."
    if not trial.tolerances:
        return "unknown", "There are no labels to tell how near it came."
    if not np.isfinite(distances[-1]):
        return "unknown", "A label was NaN or missing at the last step."
    there = Gaps(rollout.labels, rollout.as_goal(steps).labels, trial.tolerances).arrived
    first = int(there.argmax())
    if ran_out and first <= steps / 2 and there[first:].mean() >= STUCK_SHARE:
        stay = f"{there[first + 1 :].sum()} of the other {steps - first}"
        return (
            "short",
            f"It got stuck: it came to its last place at step {first}, and spent {stay} there.",
        )
    nearest, start = int(distances.argmin()), distances[np.isfinite(distances)][0]
    if distances[-1] > distances[nearest] or (ran_out and distances[-1] == start):
        return "unknown", f"It came nearest at step {nearest} of {steps}."
    way = f"{1 - distances[-1] / start:.0%} of the way there by the labels"
    if nearest < steps:
        return "short", f"It got no nearer after step {nearest} of {steps}, {way}."
    what = "Its steps ran out" if ran_out else "It chose to stop"
    return "short", f"{what} at step {steps} while it was getting nearer, {way}."


def cause_shares(trial: Trial, records: list[dict[str, Any]]) -> dict[str, float]:
    """The share of all episodes that failed for each cause, if success is measured."""
    if not trial.is_scored:
        return {}
    causes = [each["cause"] for each in records]
    return {trial.key(f"cause_{cause}"): causes.count(cause) / len(causes) for cause in CAUSES}


def _visits(
    seen: Mapping[str, Array] | None, trial: Trial, rollout: Trajectory
) -> tuple[int | None, str]:
    """The number of training frames at an episode's goal, if known, and a sentence saying so."""
    if seen is None or (seen and not seen.keys() >= trial.tolerances.keys()):
        return None, "The labels of this step's training data are not stored."
    if not seen:
        return 0, "Nothing had been played yet."
    assert rollout.goal is not None
    gaps = Gaps(seen, rollout.goal.labels, trial.tolerances)
    count, frames = int(gaps.arrived.sum()), f"{len(gaps.arrived):,} training frames in the buffer"
    if count:
        return count, f"{count:,} of the {frames} are at this goal."
    nearest = gaps.distances.min()
    return 0, f"None of the {frames} is at this goal; the nearest is {nearest:.1f} tolerances away."
