"""One launch of a meta-learning run, or of its rival: one ordinary run on all tasks pooled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from glamor.acting.sampler import TrajectorySampler
from glamor.config.schema import REWARDED, Config
from glamor.data.progress import Progress
from glamor.errors import BadInput
from glamor.evals.adaptation import AdaptationEval
from glamor.interfaces import Evaluator
from glamor.jobs.executor import Job, Placement
from glamor.jobs.placement import executor_for
from glamor.jobs.task_queue import Message, task_queue
from glamor.models.goal_model import GoalModel
from glamor.runner.algorithms import make_buffer, make_model
from glamor.runner.compatibility import check_plugins
from glamor.runner.device import setup_device
from glamor.runner.families import Pooled, task_configs
from glamor.runner.meta_tasks import serve_tasks, task_directory
from glamor.runner.parent import check_same_interface
from glamor.runner.parts import Parts
from glamor.runner.probe import Probe, probe_env
from glamor.runner.resources import limit_resources, needs_of
from glamor.runner.running import begun, run_loop
from glamor.runner.samplers import make_sampler
from glamor.runner.task import Task, make_task, task_in
from glamor.runner.training_parts import make_training
from glamor.runs.checkpoints import Checkpoints
from glamor.runs.experience import Experience
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import WeightSnapshots, saved_spaces
from glamor.runs.terminal import say
from glamor.seeds import draw_seed, random_stream
from glamor.stopping import interruptible
from glamor.training.meta import InnerLoopResult, MetaLearner, MetaLoop
from glamor.training.reported_loop import ReportedLoop
from glamor.training.reporter import Reporter

Ask = Callable[[Sequence[Message]], list[Message]]


def meta_train_in(folder: RunFolder, config: Config, placement: Placement) -> None:
    _check(config)
    probe, configs = probe_env(config, saved_spaces(folder)), task_configs(config)
    probes = [probe_env(each, hold=probe.spaces.hold) for each in configs]
    for number, each in enumerate(probes):
        check_same_interface(probe.spaces, each.spaces, f"task {number}")
    buffer = make_buffer(config, probe.spaces)
    machine, compute = setup_device(limit_resources(config, probe, placement.request.cpus).machine)
    config, meta, logging = replace(config, machine=machine), config.meta, config.logging
    model = make_model(config, probe.spaces).to(compute.device)

    with begun(folder, config, probe, compute), ExitStack() as stack:
        checkpoints = Checkpoints(folder, buffer, logging.checkpoint_seconds)
        with interruptible():
            _task(folder.goal_directory, config, probe)
            places = (task_directory(folder, number) for number in range(len(configs)))
            tasks = list(map(_task, places, configs, probes))[: -meta.held_out]
            state = checkpoints.restore(say)
        ask = stack.enter_context(_jobs(folder, config, probe, placement))
        orders = _Orders(ask, model, config, len(tasks))
        evaluators: dict[str, Evaluator] = {
            "adaptation": AdaptationEval(orders.scores, logging.snapshot_every),
            "weight snapshots": WeightSnapshots(
                model, config.evaluation.planner, logging.snapshot_every
            ),
        }

        def make_loop(reporter: Reporter) -> ReportedLoop:
            if meta.method != "pooled":
                learner = MetaLearner(model, meta, compute)
                return MetaLoop(orders.visits, learner, reporter, checkpoints)
            make_env = partial(Pooled, [each.env.make for each in configs[: len(tasks)]])
            sampler = stack.enter_context(TrajectorySampler(make_env, probe.spaces))
            task = Task("", {"train": [goal for x in tasks for goal in x.goals["train"]]}, {})
            # The preset's schedule is a single task's, and would end early in this budget.
            optimiser = replace(config.optimiser, rate_share=meta.outer_share)
            own = replace(config, evaluators={}, optimiser=optimiser)
            parts = Parts(own, task, sampler, model, compute, Experience(folder, 0), [])
            return make_training(parts, buffer).loop(reporter, config, checkpoints)

        run_loop(folder, config, make_loop, evaluators, state)


def _check(config: Config) -> None:
    check_plugins(config)
    if config.algo in REWARDED or config.data.path or config.parent.path:
        raise BadInput("meta-learning trains glamor or gcsl from its own play, without a parent")
    if config.outcome.learn or config.is_privileged:
        raise BadInput("a family has no one outcome model; switch it on when you fine-tune")
    if config.meta.inner_steps < (first := config.loop.min_step_learn):
        raise BadInput(
            f"a task would make no update: meta.inner_steps is {config.meta.inner_steps:,} "
            f"and loop.min_step_learn {first:,}"
        )


def _task(directory: Path, config: Config, probe: Probe) -> Task:
    with make_sampler(config, probe) as sampler:
        return task_in(directory, config.env.id, lambda: make_task(config, probe, sampler))


@contextmanager
def _jobs(folder: RunFolder, config: Config, probe: Probe, placement: Placement) -> Iterator[Ask]:
    root, meta = folder.path.absolute(), config.meta
    call = partial(serve_tasks, RunFolder(root), root / "orders", config, probe.spaces)
    with executor_for(placement.cluster) as executor:
        needs = needs_of(config, probe, placement.request, executor.has_gpus())
        count = placement.jobs or max(meta.tasks_per_step, meta.held_out)
        jobs = [Job(call, root / "jobs" / f"{number}.log", needs) for number in range(count)]
        with task_queue(root / "orders", executor, jobs) as ask:
            yield ask


@dataclass(frozen=True)
class _Orders:
    """What the jobs are asked. An answer depends on its order alone, never on who gives it."""

    ask: Ask
    model: GoalModel
    config: Config
    training_tasks: int

    def visits(self, progress: Progress) -> list[InnerLoopResult]:
        rng = random_stream(self.config.seed, "tasks", progress.updates)
        count = self.config.meta.tasks_per_step
        tasks = np.resize(rng.permutation(self.training_tasks), count).tolist()
        return [
            InnerLoopResult(arrays, **notes) for arrays, notes in self._answers(tasks, rng, False)
        ]

    def scores(self) -> list[dict[str, Any]]:
        tasks = range(self.training_tasks, self.training_tasks + self.config.meta.held_out)
        rng = random_stream(self.config.seed, "held-out tasks")
        return [notes for _, notes in self._answers(tasks, rng, True)]

    def _answers(
        self, tasks: Sequence[int], rng: np.random.Generator, is_scored: bool
    ) -> list[Message]:
        weights = self.model.arrays()
        return self.ask(
            [(weights, {"task": n, "seed": draw_seed(rng), "is_scored": is_scored}) for n in tasks]
        )
