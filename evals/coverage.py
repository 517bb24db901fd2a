"""How much of the environment the training data covers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from glamor.data.labels import Circular, Tolerances, width_of
from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.data.trajectory import Array


@dataclass(frozen=True)
class CoverageEval:
    """Counts the places visited. `seen` gives the buffer's labels at a step, or None if unknown."""

    seen: Callable[[int], Mapping[str, Array] | None]
    tolerances: Tolerances
    every: int

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        labels = self.seen(moment.env_steps) if self.tolerances else None
        if not labels or not labels.keys() >= self.tolerances.keys():
            return {}
        return {"coverage/places": count_places(labels, self.tolerances)}


def count_places(labels: Mapping[str, Array], tolerances: Tolerances) -> int:
    """Count the occupied cells of a grid over the labels, each cell one tolerance wide."""
    cells = []
    for name, tolerance in tolerances.items():
        values = labels[name].astype(np.float64)
        if isinstance(tolerance, Circular):
            values = values % tolerance.period
        cells.append(np.floor(values / width) if (width := width_of(tolerance)) else values)
    rows = np.stack(cells)[:, np.isfinite(cells).all(0)]
    rows = rows[:, np.lexsort(rows)]
    return int(np.diff(rows).any(0).sum()) + bool(rows.size)
