"""Starting, resuming or recognising as finished the run that a config describes."""

import signal
import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from glamor.algorithms.lookup import algorithm_of
from glamor.config.identity import default_folder, resume_config
from glamor.config.schema import Config
from glamor.console import say
from glamor.data.metric_keys import success_keys
from glamor.errors import BadInput
from glamor.jobs.run import Placement
from glamor.plugins import being_read_for, look_beside
from glamor.reports.html_report import write_report
from glamor.runner.inputs import edited_keys, from_script, with_files_read
from glamor.runs.folder import RunFolder
from glamor.runs.terminal import NOT_MEASURED
from glamor.stopping import Stopped, stop_on_signals
from glamor.tracking.sink import complete_copy
from glamor.tracking.sweep_trials import trial_folder


def train(config: Config, run_dir: str | Path | None = None) -> RunFolder:
    """Train the run that `config` describes, or resume it, and return its folder."""
    if being_read_for():
        raise BadInput(
            "a script calls glamor.train while it is only being read; end it with glamor.main, "
            'or put the call under `if __name__ == "__main__":`'
        )
    config = from_script(config)
    config = with_files_read(config, edited_keys(config))
    is_main_thread = threading.current_thread() is threading.main_thread()
    try:
        with stop_on_signals() if is_main_thread else nullcontext():
            return launch(config, run_dir)
    except Stopped as stop:
        if stop.exit_code == 128 + signal.SIGINT:
            raise KeyboardInterrupt from None
        raise SystemExit(stop.exit_code) from None


def launch(
    config: Config, run_dir: str | Path | None = None, placement: Placement | None = None
) -> RunFolder:
    """Train until `config.steps`, from the folder's checkpoint if it has one."""
    look_beside(config.script)
    folder = RunFolder(trial_folder(run_dir or default_folder(config)))
    config = resume_config(folder, config)
    rows = folder.rows() if folder.holds_run() else []
    steps = rows[-1]["env_steps"] if rows else -1
    if is_finished(rows, config):
        say(f"{folder.path} is finished at step {steps:,}; give a larger --steps to go on")
        folder.say_code_changes(say)
        if folder.report_file.exists():  # a kill may have come between the last row and its report
            write_report(folder)
        complete_copy(folder, config.wandb, say)
    else:
        # A run that is past its new budget still owes a final evaluation, in a row of its own.
        _train(folder, replace(config, steps=max(config.steps, steps + 1)), placement)
    print(*_summary(folder, algorithm_of(config).plans_sequences), sep="\n")
    return folder


def _train(folder: RunFolder, config: Config, placement: Placement | None) -> None:
    from glamor.runner.build import build_run
    from glamor.runner.meta import build_meta_run

    is_meta = config.meta.method != "off"
    run = build_meta_run(folder, config, placement) if is_meta else build_run(folder, config)
    with run as loop:
        loop.run(config.steps)


def is_finished(rows: list[dict[str, Any]], config: Config) -> bool:
    return bool(rows) and rows[-1]["env_steps"] >= config.steps and "snapshot" in rows[-1]


def _summary(folder: RunFolder, can_stop: bool) -> list[str]:
    """The last row's scores and videos, and the report."""
    latest = folder.rows()[-1]
    lines = {"run": f"{folder.path}, at step {latest['env_steps']:,}"}
    scored = {str(key): key for key in success_keys(latest)}
    for key, value in latest.items():
        if parts := scored.get(key):
            policy, goals = parts.policy, parts.goals
            name = f"agent ({policy} loop)" if policy in ("closed", "open") else policy
            episodes = latest[parts.for_metric("episodes")]
            ever = latest.get(parts.for_metric("ever_achieved"))
            # A baseline cannot stop, so its last step alone would sell it short.
            passed = f", and {ever:.2f} at some step" if ever and not can_stop else ""
            marks = [x for x in ("privileged", "named_parts") if latest.get(parts.for_metric(x))]
            name += f", {', '.join(marks).replace('named_', 'with named ')}," * bool(marks)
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
