"""Starting, resuming or recognising as finished the run that a config describes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from glamor.config.identity import default_folder, resume_config
from glamor.config.schema import Config
from glamor.jobs.executor import Placement
from glamor.runs.folder import RunFolder
from glamor.runs.terminal import NOT_MEASURED, say, scored_trials
from glamor.tracking.sink import complete_copy
from glamor.tracking.sweep_trials import trial_folder


def launch(
    config: Config, run_dir: str | Path | None = None, placement: Placement | None = None
) -> RunFolder:
    """Train until `config.steps`, from the folder's checkpoint if it has one."""
    folder = RunFolder(trial_folder(run_dir or default_folder(config)))
    config = resume_config(folder, config)
    rows = folder.rows() if folder.holds_run() else []
    steps = rows[-1]["env_steps"] if rows else -1
    if is_finished(rows, config):
        say(f"{folder.path} is finished at step {steps:,}; give a larger --steps to go on")
        if folder.report_file.exists():  # a kill may have come between the last row and its report
            from glamor.reports.html_report import write_report

            write_report(folder)
        complete_copy(folder, config.wandb, say)
    else:
        # A run that is past its new budget still owes a final evaluation, in a row of its own.
        _train(folder, replace(config, steps=max(config.steps, steps + 1)), placement)
    print(*_summary(folder, config.algo), sep="\n")
    return folder


def _train(folder: RunFolder, config: Config, placement: Placement | None) -> None:
    if config.meta.method == "off":
        from glamor.runner.build import train_in

        train_in(folder, config)
    else:
        from glamor.runner.meta import meta_train_in

        meta_train_in(folder, config, placement or Placement())


def is_finished(rows: list[dict[str, Any]], config: Config) -> bool:
    return bool(rows) and rows[-1]["env_steps"] >= config.steps and "snapshot" in rows[-1]


def _summary(folder: RunFolder, algo: str) -> list[str]:
    """The last row's scores and videos, and the report."""
    latest = folder.rows()[-1]
    lines = {"run": f"{folder.path}, at step {latest['env_steps']:,}"}
    for key, value in latest.items():
        if key in scored_trials(latest):
            policy, goals = key.split("/")[1].rsplit("_", 1)
            name = f"agent ({policy} loop)" if policy in ("closed", "open") else policy
            episodes = latest[key.replace("total_achieved", "episodes")]
            ever = latest.get(key.replace("total_", "ever_"))
            # A baseline cannot stop, so its last step alone would sell it short.
            passed = f", and {ever:.2f} at some step" if algo != "glamor" and ever else ""
            name += ", privileged," * bool(latest.get(key.replace("total_achieved", "privileged")))
            lines[f"{name} on {goals} goals"] = (
                NOT_MEASURED
                if value is None
                else f"{value:.2f} ({round(value * episodes)} of {episodes}){passed}"
            )
        elif isinstance(value, dict) and "video" in value:
            lines[f"video of {key.split('/')[1]}"] = str(folder.path / value["video"])
    if "retention/after" in latest:
        moments = ("before", "worst", "after")
        lines["retention"] = ", ".join(f"{x} {latest[f'retention/{x}']:.2f}" for x in moments)
    if folder.report_file.exists():
        lines["report"] = str(folder.report_file)
    width = max(map(len, lines)) + 2
    return [f"{name + ':':{width}}{value}" for name, value in lines.items()]
