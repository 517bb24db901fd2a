"""The steps around every training loop: locking the run folder and opening the sinks."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from glamor.algorithms.lookup import algorithm_of
from glamor.config.identity import resume_config
from glamor.config.overrides import as_table
from glamor.config.schema import Config
from glamor.console import say
from glamor.interfaces import Evaluator, Sink
from glamor.models.compute import Compute
from glamor.reports.html_report import ReportSink
from glamor.runner.probe import Probe
from glamor.runs.file_sink import FileSink
from glamor.runs.folder import RunFolder
from glamor.runs.terminal import TerminalSink
from glamor.stopping import Stopped
from glamor.tracking.sink import WandbSink
from glamor.training.reporter import Reporter


@contextmanager
def open_run(folder: RunFolder, config: Config, probe: Probe, compute: Compute) -> Iterator[None]:
    """Own the folder. A new run that is refused inside, before its first row, is removed."""
    with folder.own():
        folder.write_config(as_table(resume_config(folder, config)))
        algorithm = algorithm_of(config)
        folder.write_algorithm_traits(algorithm.plans_sequences, algorithm.needs_labels)
        threads = config.machine.threads
        say(f"run {folder.path} on {compute.device}, {compute.precision}, {threads} threads")
        traits = {
            "continuous actions (--env.bins 3 rounds them)": probe.spaces.is_continuous,
            "the environment's own goals (or --goals.kind diverse)": probe.spaces.own_goals,
        }
        if any(traits.values()):
            say(f"preset {config.preset}, with {' and '.join(k for k, x in traits.items() if x)}")
        for line in probe.warnings():
            say(line)
        if config.steps < (first := config.loop.min_step_learn) and not config.data.path:
            say(f"this run ends before it learns: loop.min_step_learn is {first:,}")
        yield


@contextmanager
def open_reporter(
    folder: RunFolder,
    config: Config,
    evaluators: Mapping[str, Evaluator],
    state: Mapping[str, Any] | None,
) -> Iterator[Reporter]:
    """A reporter that writes to the folder, the report, W&B and the terminal."""
    first_step = state["progress"]["env_steps"] if state else 0
    sinks: list[Sink] = [FileSink(folder, config.logging.keep_snapshots), ReportSink(folder, say)]
    if state:
        say(f"resuming from step {first_step:,}")
    with ExitStack() as stack:
        if config.wandb.mode != "off":
            sinks.append(stack.enter_context(WandbSink(folder, config.wandb, say)))
        sinks.append(stack.enter_context(TerminalSink(config.steps, first_step)))
        try:
            yield Reporter(evaluators, sinks, config.logging.every)
        except (Stopped, OSError):
            command = shlex.join(["glamor", "resume", str(folder.path)])
            say(f"to go on from the last checkpoint: {command}")
            raise
