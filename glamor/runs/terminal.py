"""What the terminal shows: a progress bar, and a short table at each evaluation."""

import math
import re
import sys
from collections.abc import Mapping
from typing import Any, Self

from tqdm import tqdm

from glamor.console import say
from glamor.data.metric_keys import REFERENCE_POLICIES, EvalKey, main_success_key, success_keys
from glamor.data.results import Result

NOT_MEASURED = "not measured: no labels"
PRIVILEGED = "privileged: it plans with the outcome model, which learns from labels and rewards"
_COLUMNS = (
    "total_achieved_low",
    "total_achieved_high",
    "ever_achieved",
    "avg_diff",
    "episode_length",
)


def score_table(row: Mapping[str, Any]) -> str:
    """A table with a line for each policy and goal set that `row` scores; empty if none."""
    keys = success_keys(row)
    step = f"step {row['env_steps']:,}"
    lines = [f"{step:16}achieved  95% interval  ever  avg_diff  length"] if keys else []
    for key in keys:
        low, high, ever, diff, length = (row.get(key.for_metric(x), math.nan) for x in _COLUMNS)
        success = row[str(key)]
        scores = f"{success:8.2f}  {low:.2f} to {high:.2f}  {ever:4.2f}{diff:10.2f}"
        scores = scores.replace("nan", "  -")
        if math.isnan(success):
            scores = f"{NOT_MEASURED:{len(scores)}}"
        lines.append(f"  {key.trial:14}{scores}{length:8.1f}")
        if row.get(key.for_metric("privileged")):
            lines[-1] += f"  privileged; reward {row[key.for_metric('episode_reward')]:.4g}"
        lines[-1] += "  named parts" * bool(row.get(key.for_metric("named_parts")))
        if key.policy not in REFERENCE_POLICIES and (tasks := by_task(row, key)):
            lines.append(f"    by task: {tasks}")
    return "\n".join(lines)


def by_task(row: Mapping[str, Any], key: EvalKey) -> str:
    """The trial's success rate in each of the environment's tasks, if it has any."""
    pattern = re.escape(key.for_metric("task")) + r"\d+_achieved"
    return " ".join(f"{value:.2f}" for name, value in row.items() if re.fullmatch(pattern, name))


class TerminalSink:
    """A sink that shows a progress bar, and prints the scores of each evaluation."""

    def __init__(self, total_steps: int, first_step: int = 0) -> None:
        self._shown = dict.fromkeys(("speed", "loss", "success"), "")
        self._bar = tqdm(
            total=total_steps,
            initial=first_step,
            dynamic_ncols=True,
            # A log file gets a bar now and then, not one for each row.
            mininterval=0.1 if sys.stderr.isatty() else 30,
            bar_format="{percentage:3.0f}%|{bar}| {n}/{total} [{elapsed}<{remaining}{postfix}]",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def write(self, row: Mapping[str, Result]) -> None:
        step = row["env_steps"]
        assert isinstance(step, int)
        if "time/steps_per_second" in row:
            self._shown["speed"] = f"{row['time/steps_per_second']:.0f} steps/s"
        if losses := [f"{row[key]:.2f}" for key in row if re.fullmatch(r"train/\w+_loss", key)]:
            self._shown["loss"] = f"loss {'/'.join(losses)}"
        if main := main_success_key(row):
            self._shown["success"] = f"success {row[str(main)]:.2f}".replace("nan", "not measured")
        self._bar.set_postfix_str(", ".join(filter(None, self._shown.values())), refresh=False)
        self._bar.total = max(self._bar.total or 0, step)  # the last round may pass the budget
        self._bar.update(step - self._bar.n)

        if table := score_table(row):
            say(table)
        for key, value in row.items():
            if key.startswith("error/"):
                say(f"evaluator {key.removeprefix('error/')!r} failed at step {step:,}: {value}")
