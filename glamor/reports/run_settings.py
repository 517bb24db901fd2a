"""A stored run's settings, in a form that compares between releases."""

from contextlib import suppress
from typing import Any

from glamor.config.overrides import as_table, flatten, with_table
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.reports.labels import REWARD_KEY
from glamor.runs.folder import FREE_TO_CHANGE, RunFolder


def run_settings(folder: RunFolder) -> dict[str, Any]:
    """By dotted key, with defaults for those that its release lacked; none for a script's run."""
    if not (first := folder.first_config()):
        return {}
    table = first | {key: x for key, x in folder.read_config().items() if key in FREE_TO_CHANGE}
    with suppress(BadInput):  # a run with settings that this release lacks can still be compared
        table = as_table(with_table(Config(), table))
    algo = table.get("algo", "glamor")
    settings = {key: each for key, each in flatten(table) if each != {}}
    ranks = (value for key, value in settings.items() if key.endswith(".planner.rank"))
    return {
        "algo": algo,
        REWARD_KEY: algo in ("dqn-her", "ppo") or any(rank != "ratio" for rank in ranks),
        **settings,
    }
