"""What W&B's list of runs shows of a run: its group and summary."""

from collections.abc import Sequence
from typing import Any

from glamor.config.identity import experiment_key
from glamor.runs.files import safe_name
from glamor.runs.folder import RunFolder
from glamor.runs.terminal import REFERENCE_POLICIES, scored_trials

MAIN_TRIAL = "eval/closed_test"


def default_group(folder: RunFolder) -> str | None:
    """One for all seeds of an experiment. A run that saved no config has none."""
    if not (config := folder.first_config()) or not (key := experiment_key(folder)):
        return None
    env = config.get("env")
    words = [config.get("preset"), env.get("id") if isinstance(env, dict) else env]
    return "-".join([*(safe_name(str(word))[:50] for word in words if word), key[:8]])


def summary(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The agent's last and best success, and the floors; nothing if it was not measured."""
    keys = [key for row in rows for key in scored_trials(row) if row[key] is not None]
    agents = [key for key in keys if key.split("/")[1].rsplit("_", 1)[0] not in REFERENCE_POLICIES]
    if not agents:
        return {}
    key = min(agents, key=lambda each: each != f"{MAIN_TRIAL}/total_achieved")
    scored = [row for row in rows if row.get(key) is not None]
    last, best = scored[-1], max(scored, key=lambda row: row[key])
    goals = key.split("/")[1].rsplit("_", 1)[1]
    values = {
        "final": last[key],
        "final_low": last.get(f"{key}_low"),
        "final_high": last.get(f"{key}_high"),
        "final_ever": last.get(key.replace("total_", "ever_")),
        "best": best[key],
        "best_env_steps": best["env_steps"],
        **{floor: last.get(f"eval/{floor}_{goals}/total_achieved") for floor in REFERENCE_POLICIES},
    }
    return {f"success/{name}": value for name, value in values.items() if value is not None}
