"""A meta-learning job: it adapts weights to a task, and returns a gradient or scores."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from glamor.algorithms.lookup import algorithm_of
from glamor.config.schema import Config
from glamor.data.progress import Progress
from glamor.data.spaces import Spaces
from glamor.evals.label_compare import record, scores_of
from glamor.jobs.task_queue import Message, serve
from glamor.models.batch import Batch
from glamor.models.compute import Compute
from glamor.plugins import look_beside
from glamor.runner.build import build_online
from glamor.runner.device import setup_device
from glamor.runner.evaluators import Trials
from glamor.runner.families import task_configs, task_settings
from glamor.runner.loading import agent_of, new_model
from glamor.runner.probe import Probe
from glamor.runner.samplers import make_sampler
from glamor.runner.task import Task
from glamor.runs.folder import RunFolder
from glamor.seeds import random_stream
from glamor.training.loop import BatchTrainGLAMOR
from glamor.training.meta import Arrays, outer_gradient
from glamor.training.reporter import Reporter
from glamor.training.side_learners import Learners

FRESH_BATCHES = 4


class TaskAdaptation:
    """An inner loop: the first `meta.inner_steps` steps of a run, kept in memory."""

    def __init__(self, trials: Trials, compute: Compute) -> None:
        self._trials, self._compute = trials, compute
        self.progress = Progress()
        self.metrics: dict[str, float] = {}

    def adapt(self, weights: Arrays) -> Arrays:
        config, model = self._trials.config, self._trials.agent.model
        model.load_arrays(weights)
        buffer = algorithm_of(config).make_buffer(config, model.spaces)
        online = build_online(self._trials, buffer, self._compute)
        learner = Learners(online.learner, online.side_learners)
        reporter = Reporter({}, [self], log_every=2**63)
        loop = BatchTrainGLAMOR(
            online.source, online.batches, learner, reporter, config.loop, seed=config.seed
        )
        self._source, self.progress = online.source, loop.progress
        loop.run(config.meta.inner_steps)
        return model.arrays()

    def gradient(self) -> Arrays:
        config, model, compute = self._trials.config, self._trials.agent.model, self._compute
        fresh = algorithm_of(config).make_buffer(config, model.spaces)
        fresh.append(episodes := self._source.collect(self.progress))
        self.progress.count(episodes)
        rng = random_stream(config.seed, "fresh segments")
        segments = fresh.sample(FRESH_BATCHES * config.loop.batch_size, rng)
        model.set_training(True)
        with model.randomness("fresh segments"), compute.autocast():
            loss = model.total_loss(model.batch_losses(Batch.of(segments, compute)))
        weights = {name: each for name, each in model.named_parameters() if each.requires_grad}
        gradients = torch.autograd.grad(loss, [*weights.values()], materialize_grads=True)
        return {name: x.numpy(force=True) for name, x in zip(weights, gradients, strict=True)}

    def write(self, row: Mapping[str, Any]) -> None:
        self.metrics = {
            key: x for key, x in row.items() if key.startswith("train/") and key.endswith("_loss")
        }


def task_directory(folder: RunFolder, number: int) -> Path:
    return folder.goal_directory / f"task-{number:03}"


def serve_tasks(folder: RunFolder, directory: Path, config: Config, spaces: Spaces) -> None:
    look_beside(config.script)
    _, compute = setup_device(config.machine)
    settings, configs = task_settings(config), task_configs(replace(config, evaluators={}))

    @cache
    def trials_of(number: int) -> Trials:
        own = configs[number]
        task = Task.read(task_directory(folder, number), own.env.id)
        sampler = stack.enter_context(make_sampler(own, Probe(spaces)))
        agent = agent_of(new_model(own, spaces, compute), own.evaluation.planner, compute)
        return Trials(own, task, sampler, agent)

    def answer(request: Message) -> Message:
        weights, notes = request
        trials = trials_of(notes["task"])
        own = replace(trials.config, seed=notes["seed"], meta=config.meta)
        trials = replace(trials, config=own)
        adaptation = TaskAdaptation(trials, compute)
        if notes["is_scored"]:
            trials.agent.model.load_arrays(weights)
            before, _ = _scores(trials)
            adaptation.adapt(weights)
            after, records = _scores(trials)
            records = [each | {"task": settings[notes["task"]]} for each in records]
            return {}, {"unadapted": before, "closed": after, "records": records}
        buffers = weights.keys() - dict(trials.agent.model.named_parameters())
        gradient = outer_gradient(config.meta.method, weights, adaptation, buffers)
        steps, episodes = adaptation.progress.env_steps, adaptation.progress.episodes
        notes = {"env_steps": steps, "episodes": episodes, "metrics": adaptation.metrics}
        return gradient, notes | {"glitched_episodes": adaptation.progress.glitched_episodes}

    with ExitStack() as stack:
        serve(directory, answer)


def _scores(trials: Trials) -> tuple[dict[str, float], list[dict[str, Any]]]:
    """The closed loop's scores under their short names, and each episode's record."""
    rollouts = (trial := trials.trial("closed")).rollouts(Progress())
    scores = {key.removeprefix(trial.key("")): x for key, x in scores_of(trial, rollouts).items()}
    return scores, [record(each, trial.tolerances) for each in rollouts]
