"""Reading what earlier releases stored. Each function turns an older form into today's."""

import copy
from typing import Any

from glamor.data.trajectory import Array

FORMAT = 6  # a resumed run takes this number; its older files stay, and are read through here
_RENAMED_IN_5 = {
    ("outcome", "rate"): "learning_rate",
    ("outcome", "plans"): "batch_size",
    ("parent", "snapshot"): "step",
}
_IN_EVERY_RUNS_CONFIG = (
    *("preset", "seed", "steps", "env", "goals", "model", "loop"),
    *("evaluators", "logging", "wandb", "machine"),
)


def is_complete_config(table: dict[str, Any]) -> bool:
    """Whether a file is a run's own config.toml, of any format, and not a few settings."""
    return all(key in table for key in _IN_EVERY_RUNS_CONFIG)


def upgraded_config(table: dict[str, Any]) -> dict[str, Any]:
    """A stored run's settings under today's names."""
    table = copy.deepcopy(table)
    for (group, old), new in _RENAMED_IN_5.items():
        if isinstance(settings := table.get(group), dict) and old in settings:
            settings[new] = settings.pop(old)
    return table


def has_former_bins(table: dict[str, Any]) -> bool:
    """Whether a stored config's `env.bins` is the default from before format 6, which was 3."""
    return table.get("env", {}).get("bins") == 3 and "goal_noise" not in table.get("buffer", {})


def traits_before_format_5(algo: str) -> dict[str, bool]:
    """The traits of a run's algorithm, which run.json did not yet record."""
    return {"can_stop": algo == "glamor", "needs_labels": algo in ("dqn-her", "ppo")}


def upgraded_description(table: dict[str, Any]) -> dict[str, Any]:
    """A snapshot's description. Before format 5 it had a flag in place of the model's class."""
    if "model_class" in table:
        return table
    outcome, extras = upgraded_config(table).get("outcome", {}), {}
    if outcome.get("learn"):
        extras["outcome"] = {"config": outcome, "tolerances": table["tolerances"]}
    return {
        **{key: table[key] for key in ("spaces", "model", "planner")},
        "model_class": "OneStepModel" if table.get("one_step") else "GlamorModel",
        "extras": extras,
    }


def upgraded_state(state: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's state. Before format 5 it had no settings, and unnamed sums of losses."""
    if "learner" not in state or "settings" in state:
        return state
    return {**state, "settings": {}, "learner": _with_named_means(state["learner"])}


def _with_named_means(learner: dict[str, Any]) -> dict[str, Any]:
    """A learner's state, and that of the side learners in it. A user's own is left as it is."""
    if "count" not in learner or "adam" not in learner:
        return learner
    weights: dict[str, Array] = learner.get("model") or learner.get("network") or {}
    if "sum" in learner:
        sums = {"novelty/mean" if "projection" in weights else "outcome/loss": learner["sum"]}
    elif isinstance(sums := learner["sums"], list):
        if "policy" in learner:
            names = ["policy_loss", "value_loss"][-len(sums) :]
        elif "head.weight" in weights:
            names = ["policy_loss", "gradient_norm"]
        else:
            names = ["inverse_loss", "prior_loss", "gradient_norm"]
        sums = {f"train/{name}": total for name, total in zip(names, sums, strict=False)}
    means = {name: (total, learner["count"]) for name, total in sums.items() if learner["count"]}
    inner = {key: _with_named_means(x) for key, x in learner.items() if isinstance(x, dict)}
    return {**learner, **inner, "means": means}
