"""A run's group and summary, which W&B shows in its list of runs."""

from collections.abc import Sequence
from typing import Any

from glamor.config.identity import experiment_key
from glamor.data.metric_keys import REFERENCE_POLICIES, main_success_key
from glamor.runs.files import safe_name
from glamor.runs.folder import RunFolder


def default_group(folder: RunFolder) -> str | None:
    """The W&B group that all seeds of an experiment share; None if the run saved no config."""
    if not (config := folder.first_config()) or not (key := experiment_key(folder)):
        return None
    env = config.get("env")
    words = [config.get("preset"), env.get("id") if isinstance(env, dict) else env]
    return "-".join([*(safe_name(str(word))[:50] for word in words if word), key[:8]])


def summary(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The agent's last and best success and the reference policies'; empty if not measured."""
    if not (key := main_success_key(measured_keys(rows))):
        return {}
    scored = [row for row in rows if row.get(str(key)) is not None]
    last, best = scored[-1], max(scored, key=lambda row: row[str(key)])
    values = {
        "final": last[str(key)],
        "final_low": last.get(f"{key}_low"),
        "final_high": last.get(f"{key}_high"),
        "final_ever": last.get(key.for_metric("ever_achieved")),
        "best": best[str(key)],
        "best_env_steps": best["env_steps"],
        **{policy: last.get(key.for_policy(policy)) for policy in REFERENCE_POLICIES},
    }
    return {f"success/{name}": value for name, value in values.items() if value is not None}


def measured_keys(rows: Sequence[dict[str, Any]]) -> set[str]:
    return {key for row in rows for key, value in row.items() if value is not None}
