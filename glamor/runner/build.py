"""One launch of a run: check the settings, take the folder, wire the parts, and train."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from glamor.acting.sampler import TrajectorySampler
from glamor.config.schema import Config
from glamor.data.spaces import Spaces
from glamor.datasets.dataset import Dataset
from glamor.datasets.opening import open_dataset
from glamor.datasets.reading import DatasetReader
from glamor.datasets.replay import DatasetCopy
from glamor.jobs.hardware import free_memory
from glamor.outcomes.predictor import OutcomePredictor
from glamor.runner.algorithms import make_buffer, make_model
from glamor.runner.compatibility import check_algorithm, check_plugins
from glamor.runner.device import setup_device
from glamor.runner.finetuning import add_parent
from glamor.runner.offline import probe_run, tolerances_in
from glamor.runner.parts import Parts
from glamor.runner.probe import Probe
from glamor.runner.running import begun, run_loop
from glamor.runner.samplers import make_sampler
from glamor.runner.task import NAMES, Task, make_task, task_in
from glamor.runner.training_parts import add_log, make_training
from glamor.runs.checkpoints import Checkpoints
from glamor.runs.experience import Experience
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import WeightSnapshots, saved_spaces
from glamor.runs.terminal import say
from glamor.stopping import interruptible


def train_in(folder: RunFolder, config: Config) -> None:
    check_plugins(config)
    probe, log = probe_run(config, saved_spaces(folder))
    check_algorithm(config, probe)
    buffer = make_buffer(config, probe.spaces)
    machine, compute = setup_device(config.machine)
    config = replace(config, machine=machine)
    model = make_model(config, probe.spaces).to(compute.device)

    with begun(folder, config, probe, compute), ExitStack() as stack:
        sampler = stack.enter_context(make_sampler(config, probe))
        checkpoints = Checkpoints(folder, buffer, config.logging.checkpoint_seconds)
        copy, experience = (
            DatasetCopy(folder.dataset_directory),
            Experience(folder, buffer.capacity),
        )
        with interruptible():
            if config.data.path:
                _take_in(log, copy, config, probe.spaces, buffer.capacity)
            task = _task(folder, config, probe, sampler)
            parts = Parts(config, task, sampler, model, compute, experience, probe.action_names)
            if config.outcome.learn:
                parts = _with_outcome(parts, copy)
            training = make_training(parts, buffer)
            if config.data.path:
                add_log(training, parts, copy)
            if config.parent.path:
                add_parent(training, parts, folder, stack)
            state = checkpoints.restore(say)
        planner, every = config.evaluation.planner, config.logging.snapshot_every
        snapshots = WeightSnapshots(model, planner, every, parts.predictor)
        make_loop = partial(training.loop, config=config, saver=checkpoints)
        evaluators = training.evaluators | {"weight snapshots": snapshots}
        run_loop(folder, config, make_loop, evaluators, state)


def _task(folder: RunFolder, config: Config, probe: Probe, sampler: TrajectorySampler) -> Task:
    if not config.has_env:
        return Task("", {name: [] for name in NAMES}, {})
    return task_in(folder.goal_directory, config.env.id, lambda: make_task(config, probe, sampler))


def _with_outcome(parts: Parts, copy: DatasetCopy) -> Parts:
    config, tolerances = parts.config, parts.task.tolerances
    if not config.has_env:
        tolerances = tolerances_in(copy.read("train", 0), config.goals)
        parts = replace(parts, held_out=next(copy.held_out(), []))
    predictor = OutcomePredictor.new(parts.model, config.outcome, tolerances, parts.compute)
    return replace(parts, predictor=predictor)


def _take_in(
    log: Dataset | None, copy: DatasetCopy, config: Config, spaces: Spaces, capacity: int
) -> None:
    if not copy.is_whole():
        reader = DatasetReader(log or open_dataset(Path(config.data.path), free_memory()), spaces)
        copy.write(reader, config.data.held_out, capacity)
        for line in reader.remarks():
            say(f"{config.data.path}: {line}")
    steps, budget = copy.steps("train"), min(config.data.online_from or config.steps, config.steps)
    budget = max(budget, config.collection.episodes_per_round * spaces.horizon)
    passes = f"{budget / steps:.1f} passes" if budget >= steps else f"only {budget:,} are read"
    say(f"the log has {steps:,} steps to learn ({passes}) and {copy.steps('held_out'):,} held out")
