"""A stored run's settings, in a form that can be compared across releases."""

from typing import Any

from glamor.config.identity import first_table
from glamor.config.overrides import flatten
from glamor.reports.labels import REWARD_KEY
from glamor.runs.folder import FREE_TO_CHANGE, RunFolder


def run_settings(folder: RunFolder) -> dict[str, Any]:
    """The run's settings by dotted key; none for a run assembled by hand."""
    if not (first := first_table(folder)):
        return {}
    table = first | {key: x for key, x in folder.read_config().items() if key in FREE_TO_CHANGE}
    algo = table.get("algo", "glamor")
    settings = {key: each for key, each in flatten(table) if each != {}}
    needs_labels = folder.algorithm_traits()["needs_labels"]
    ranks = (value for key, value in settings.items() if key.endswith(".planner.rank"))
    return {
        "algo": algo,
        REWARD_KEY: needs_labels or any(rank != "ratio" for rank in ranks),
        **settings,
    }
