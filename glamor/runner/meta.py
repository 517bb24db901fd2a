"""Building a meta-learning run, or its baseline: one ordinary run on all tasks pooled."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from glamor.acting.sampler import TrajectorySampler
from glamor.config.schema import Config
from glamor.console import say
from glamor.data.matching import new_task
from glamor.data.progress import Progress
from glamor.envs.config import GymConfig
from glamor.evals.adaptation import AdaptationEval
from glamor.interfaces import Evaluator
from glamor.jobs.executor import Job
from glamor.jobs.run import Placement
from glamor.jobs.task_queue import Ask, Message, task_queue
from glamor.models.goal_model import GoalModel
from glamor.runner.build import build_online
from glamor.runner.compatibility import check_features
from glamor.runner.device import new_buffer, setup_device
from glamor.runner.evaluators import Trials, schedule_of
from glamor.runner.families import Pooled, PooledCollection, task_configs
from glamor.runner.loading import agent_of, new_model
from glamor.runner.meta_tasks import serve_tasks, task_directory
from glamor.runner.probe import Probe, probe_env
from glamor.runner.resources import limit_resources, needs_of
from glamor.runner.samplers import make_sampler
from glamor.runner.session import open_reporter, open_run
from glamor.runner.task import Task, make_task, task_in
from glamor.runs.checkpoints import Checkpoints
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import WeightSnapshots, saved_spaces
from glamor.seeds import draw_seed, random_stream
from glamor.stopping import interruptible
from glamor.training.loop import BatchTrainGLAMOR
from glamor.training.meta import InnerLoopResult, MetaLearner, MetaLoop
from glamor.training.side_learners import Learners


@contextmanager
def build_meta_run(
    folder: RunFolder, config: Config, placement: Placement | None
) -> Iterator[MetaLoop | BatchTrainGLAMOR]:
    """The loop of the meta-learning run in `folder`, at its last checkpoint if it has one."""
    check_features(config)
    placement = placement or Placement()
    probe, configs = probe_env(config, saved_spaces(folder)), task_configs(config)
    probes = [probe_env(x, probe.spaces, new_task(f"task {n}")) for n, x in enumerate(configs)]
    buffer = new_buffer(config, probe.spaces)
    machine, compute = setup_device(limit_resources(config, probe, placement.cpus).machine)
    config, meta, logging = replace(config, machine=machine), config.meta, config.logging
    model = new_model(config, probe.spaces, compute)

    with open_run(folder, config, probe, compute), ExitStack() as stack:
        checkpoints = Checkpoints(folder, buffer, logging.checkpoint_seconds)
        with interruptible():
            _task(folder.goal_directory, config, probe)
            places = (task_directory(folder, number) for number in range(len(configs)))
            tasks = list(map(_task, places, configs, probes))[: -meta.held_out]
            state = checkpoints.restore(say)
        ask = stack.enter_context(_jobs(folder, config, probe, placement))
        inner_loops = _InnerLoops(ask, model, config, len(tasks))
        evaluators: dict[str, Evaluator] = {}
        if every := schedule_of("adaptation", config):
            evaluators["adaptation"] = AdaptationEval(inner_loops.scores, every)
        planner = config.evaluation.planner
        evaluators["weight snapshots"] = WeightSnapshots(model, planner, logging.snapshot_every)
        reporter = stack.enter_context(open_reporter(folder, config, evaluators, state))

        loop: MetaLoop | BatchTrainGLAMOR
        if meta.method == "pooled":
            trusted = not isinstance(config.env, GymConfig)
            make_env = partial(Pooled, [each.env.make for each in configs[: len(tasks)]], trusted)
            sampler = stack.enter_context(
                TrajectorySampler(make_env, probe.spaces, trusted=trusted)
            )
            # The preset's schedule is a single task's, and would end early in this budget.
            own = replace(config, optimiser=replace(config.optimiser, rate_share=meta.outer_share))
            trials = Trials(own, tasks[0], sampler, agent_of(model, planner, compute))
            collection = partial(PooledCollection, task_goals=[x.goals["train"] for x in tasks])
            online = build_online(trials, buffer, compute, collection)
            learner = Learners(online.learner, online.side_learners)
            loop = BatchTrainGLAMOR(
                online.source, online.batches, learner, reporter, own.loop, checkpoints, own.seed
            )
        else:
            outer = MetaLearner(model, meta, compute)
            loop = MetaLoop(inner_loops.run, outer, reporter, checkpoints)
        if state:
            loop.load_state_dict(state)
        yield loop


def _task(directory: Path, config: Config, probe: Probe) -> Task:
    with make_sampler(config, probe) as sampler:
        return task_in(directory, config.env.id, lambda: make_task(config, probe, sampler))


@contextmanager
def _jobs(folder: RunFolder, config: Config, probe: Probe, placement: Placement) -> Iterator[Ask]:
    root, meta = folder.path.absolute(), config.meta
    call = partial(serve_tasks, RunFolder(root), root / "orders", config, probe.spaces)
    with placement.executor() as executor:
        needs = needs_of(config, probe, placement, executor.has_gpus())
        count = placement.jobs or max(meta.tasks_per_step, meta.held_out)
        jobs = [Job(call, root / "jobs" / f"{number}.log", needs) for number in range(count)]
        with task_queue(root / "orders", executor, jobs) as ask:
            yield ask


@dataclass(frozen=True)
class _InnerLoops:
    """Sends inner loops to the jobs. A result does not depend on which job runs it."""

    ask: Ask
    model: GoalModel
    config: Config
    training_tasks: int

    def run(self, progress: Progress) -> list[InnerLoopResult]:
        rng = random_stream(self.config.seed, "tasks", progress.updates)
        count = self.config.meta.tasks_per_step
        tasks = np.resize(rng.permutation(self.training_tasks), count).tolist()
        answers = self._answers(tasks, rng, is_scored=False)
        return [InnerLoopResult(gradient, **notes) for gradient, notes in answers]

    def scores(self) -> list[dict[str, Any]]:
        tasks = range(self.training_tasks, self.training_tasks + self.config.meta.held_out)
        rng = random_stream(self.config.seed, "held-out tasks")
        return [notes for _, notes in self._answers(tasks, rng, is_scored=True)]

    def _answers(
        self, tasks: Sequence[int], rng: np.random.Generator, is_scored: bool
    ) -> list[Message]:
        weights = self.model.arrays()
        return self.ask(
            [(weights, {"task": n, "seed": draw_seed(rng), "is_scored": is_scored}) for n in tasks]
        )
