"""Scores of meta-learned weights on held-out tasks, before and after adapting to each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glamor.data.intervals import wilson_interval
from glamor.data.metric_keys import MAIN_TRIAL, EvalKey
from glamor.data.progress import Progress
from glamor.data.results import Records, Result


@dataclass(frozen=True)
class AdaptationEval:
    """Pools the held-out tasks' scores. `scores` gives each task's, by policy, and "records"."""

    scores: Callable[[], Sequence[Mapping[str, Any]]]
    every: int

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        tasks = self.scores()
        records = enumerate(record for each in tasks for record in each["records"])
        numbered = Records([{"episode": n, **each} for n, each in records])
        results: dict[str, Result] = {str(EvalKey(MAIN_TRIAL, "records")): numbered}
        return results | {
            EvalKey(MAIN_TRIAL, name).for_policy(policy): value
            for policy in ("closed", "unadapted")
            for name, value in _pooled([each[policy] for each in tasks]).items()
        }


def _pooled(tasks: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The tasks' scores combined, as if all their episodes came from one trial."""
    counts = [int(each["episodes"]) for each in tasks]
    names = [name for name in tasks[0] if all(name in each for each in tasks)]
    scores = {name: float(np.average([x[name] for x in tasks], weights=counts)) for name in names}
    scores["episodes"] = count = sum(counts)
    if "total_achieved_low" in scores:
        low, high = wilson_interval(round(scores["total_achieved"] * count), count)
        scores |= {"total_achieved_low": low, "total_achieved_high": high}
    return scores
