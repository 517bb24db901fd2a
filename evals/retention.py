"""Retention: how well a fine-tuned agent still reaches its parent's goals."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.evals.label_compare import LabelCompareEval


@dataclass(frozen=True)
class RetentionEval:
    """Tracks `scores` on the parent's goals. `rows` gives the metrics written so far."""

    scores: LabelCompareEval
    rows: Callable[[], Iterable[Mapping[str, Any]]]

    @property
    def every(self) -> int:
        return self.scores.every

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        results, key = self.scores.evaluate(moment), self.scores.trial.key("total_achieved")
        earlier = (row.get(key) for row in self.rows() if row["env_steps"] < moment.env_steps)
        history: list[Any] = [*(each for each in earlier if each is not None), results[key]]
        return results | {
            "retention/before": history[0],
            "retention/worst": min(history),
            "retention/after": history[-1],
        }
