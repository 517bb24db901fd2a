"""One launch of a run: check the settings, take the folder, wire the parts, and train."""

import shlex
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from glamor.acting.sampler import TrajectorySampler
from glamor.data.spaces import Spaces
from glamor.experiments.algorithms import make_buffer, make_model
from glamor.experiments.config import Config
from glamor.experiments.hardware import free_memory
from glamor.experiments.identity import continuing
from glamor.experiments.logged import probe_run
from glamor.experiments.machine import settle
from glamor.experiments.overrides import as_table
from glamor.experiments.parts import Parts
from glamor.experiments.preflight import check_algorithm, check_plugins
from glamor.experiments.probe import Probe
from glamor.experiments.sampling import make_sampler
from glamor.experiments.task import NAMES, Task, make_task, task_in
from glamor.experiments.training_parts import make_training
from glamor.interfaces import Sink
from glamor.logs.log import Log
from glamor.logs.opening import open_log
from glamor.logs.reading import LogReader
from glamor.logs.replay import LogCopy
from glamor.reports.html_report import ReportSink
from glamor.runs.checkpoints import Checkpoints
from glamor.runs.experience import Experience
from glamor.runs.file_sink import FileSink
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import saved_spaces
from glamor.runs.terminal import TerminalSink, say
from glamor.runs.wandb_sink import WandbSink
from glamor.stopping import Stopped, interruptible
from glamor.training.loop import BatchTrainGLAMOR
from glamor.training.reporter import Reporter


def train_in(folder: RunFolder, config: Config) -> None:
    # Everything that can refuse a setting comes before anything is written.
    check_plugins(config)
    probe, log = probe_run(config, saved_spaces(folder))
    check_algorithm(config, probe)
    buffer = make_buffer(config, probe.spaces)
    machine, compute = settle(config.machine)
    config = replace(config, machine=machine)
    model = make_model(config, probe.spaces).to(compute.device)

    with folder.own(), make_sampler(config, probe) as sampler, ExitStack() as stack:
        folder.write_config(as_table(continuing(folder, config)))
        say(
            f"run {folder.path} on {compute.device}, {machine.precision}, {machine.threads} threads"
        )
        for line in probe.warnings():
            say(line)
        if config.steps < (first := config.loop.min_step_learn):
            say(f"this run ends before it learns: loop.min_step_learn is {first:,}")
        checkpoints = Checkpoints(folder, buffer, config.logging.checkpoint_seconds)
        copy = LogCopy(folder.log_directory)
        with interruptible():
            if config.data.path:
                _take_in(log, copy, config, probe.spaces, buffer.capacity)
            task = _task(folder, config, probe, sampler)
            state = checkpoints.restore(say)

        experience = Experience(folder, buffer.capacity)
        parts = Parts(config, task, sampler, model, compute, experience, probe.action_names)
        training, logging = make_training(parts, buffer, copy), config.logging
        sinks: list[Sink] = [FileSink(folder, logging.keep_snapshots), ReportSink(folder, say)]
        loop = BatchTrainGLAMOR(
            training.source,
            training.buffer,
            training.learner,
            Reporter(training.evaluators, sinks, logging.every),
            config.loop,
            checkpoints,
            config.seed,
        )
        if state is not None:
            loop.load_state_dict(state)
            say(f"resuming from step {loop.progress.env_steps:,}")
        if config.wandb.mode != "off":
            sinks.append(stack.enter_context(WandbSink(folder, config.wandb, say)))
        sinks.append(stack.enter_context(TerminalSink(config.steps, loop.progress.env_steps)))
        try:
            loop.run(config.steps)
        except (Stopped, OSError):
            command = shlex.join(["glamor", "resume", str(folder.path)])
            say(f"to go on from the last checkpoint: {command}")
            raise


def _task(folder: RunFolder, config: Config, probe: Probe, sampler: TrajectorySampler) -> Task:
    if not config.has_env:
        return Task("", {name: [] for name in NAMES}, {})
    return task_in(folder.goal_directory, config.env.id, lambda: make_task(config, probe, sampler))


def _take_in(log: Log | None, copy: LogCopy, config: Config, spaces: Spaces, capacity: int) -> None:
    if not copy.is_whole():
        reader = LogReader(log or open_log(Path(config.data.path), free_memory()), spaces)
        copy.write(reader, config.data.held_out, capacity)
        for line in reader.remarks():
            say(f"{config.data.path}: {line}")
    steps, budget = copy.steps("train"), min(config.data.online_from or config.steps, config.steps)
    passes = f"{budget / steps:.1f} passes" if budget >= steps else f"only {budget:,} are read"
    say(f"the log has {steps:,} steps to learn ({passes}) and {copy.steps('held_out'):,} held out")
