"""One launch of a run: check the settings, take the folder, wire the parts, and train."""

import shlex
from contextlib import ExitStack
from dataclasses import replace

from glamor.experiments.algorithms import make_buffer, make_learner, make_model
from glamor.experiments.config import Config
from glamor.experiments.identity import continuing
from glamor.experiments.machine import settle
from glamor.experiments.overrides import as_table
from glamor.experiments.parts import Parts
from glamor.experiments.preflight import check_algorithm, check_plugins
from glamor.experiments.probe import probe_env
from glamor.experiments.sampling import make_sampler
from glamor.experiments.task import make_task, task_in
from glamor.interfaces import Sink
from glamor.reports.html_report import ReportSink
from glamor.runs.checkpoints import Checkpoints
from glamor.runs.experience import Experience
from glamor.runs.file_sink import FileSink
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import WeightSnapshots, saved_spaces
from glamor.runs.terminal import TerminalSink, say
from glamor.runs.wandb_sink import WandbSink
from glamor.stopping import Stopped, interruptible
from glamor.training.loop import BatchTrainGLAMOR
from glamor.training.reporter import Reporter


def train_in(folder: RunFolder, config: Config) -> None:
    # Everything that can refuse a setting comes before anything is written.
    check_plugins(config)
    probe = probe_env(config, saved_spaces(folder))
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
        with interruptible():
            task = task_in(
                folder.goal_directory, config.env.id, lambda: make_task(config, probe, sampler)
            )
            state = checkpoints.restore(say)

        experience = Experience(folder, buffer.capacity)
        parts = Parts(config, task, sampler, model, compute, experience, probe.action_names)
        source, evaluators = parts.source(), parts.evaluators()
        learner = make_learner(parts, source, buffer)
        planner, logging = config.evaluation.planner, config.logging
        evaluators["weight snapshots"] = WeightSnapshots(model, planner, logging.snapshot_every)
        sinks: list[Sink] = [FileSink(folder, logging.keep_snapshots), ReportSink(folder, say)]
        reporter = Reporter(evaluators, sinks, logging.every)
        loop = BatchTrainGLAMOR(
            source, buffer, learner, reporter, config.loop, checkpoints, config.seed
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
