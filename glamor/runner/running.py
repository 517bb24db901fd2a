"""What every launch does around its loop: take the folder, open the sinks, say how to go on."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from glamor.config.identity import resume_config
from glamor.config.overrides import as_table
from glamor.config.schema import Config
from glamor.interfaces import Evaluator, Sink
from glamor.models.compute import Compute
from glamor.reports.html_report import ReportSink
from glamor.runner.probe import Probe
from glamor.runs.file_sink import FileSink
from glamor.runs.folder import RunFolder
from glamor.runs.terminal import TerminalSink, say
from glamor.stopping import Stopped
from glamor.tracking.sink import WandbSink
from glamor.training.reported_loop import ReportedLoop
from glamor.training.reporter import Reporter


@contextmanager
def begun(folder: RunFolder, config: Config, probe: Probe, compute: Compute) -> Iterator[None]:
    """Owns the folder. A new run that is refused inside, before its first row, is removed."""
    with folder.own():
        folder.write_config(as_table(resume_config(folder, config)))
        threads = config.machine.threads
        say(f"run {folder.path} on {compute.device}, {compute.precision}, {threads} threads")
        for line in probe.warnings():
            say(line)
        if config.steps < (first := config.loop.min_step_learn):
            say(f"this run ends before it learns: loop.min_step_learn is {first:,}")
        yield


def run_loop(
    folder: RunFolder,
    config: Config,
    make_loop: Callable[[Reporter], ReportedLoop],
    evaluators: Mapping[str, Evaluator],
    state: Mapping[str, Any] | None,
) -> None:
    sinks: list[Sink] = []
    loop = make_loop(Reporter(evaluators, sinks, config.logging.every))
    sinks += [FileSink(folder, config.logging.keep_snapshots), ReportSink(folder, say)]
    if state is not None:
        loop.load_state_dict(state)
        say(f"resuming from step {loop.progress.env_steps:,}")
    with ExitStack() as stack:
        if config.wandb.mode != "off":
            sinks.append(stack.enter_context(WandbSink(folder, config.wandb, say)))
        sinks.append(stack.enter_context(TerminalSink(config.steps, loop.progress.env_steps)))
        try:
            loop.run(config.steps)
        except (Stopped, OSError):
            command = shlex.join(["glamor", "resume", str(folder.path)])
            say(f"to go on from the last checkpoint: {command}")
            raise
