"""What a job of a meta-learning run does: adapt to a task as an ordinary run would, and answer."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from glamor.config.schema import Config
from glamor.data.buffer import FrameBuffer
from glamor.data.progress import Progress
from glamor.data.spaces import Spaces
from glamor.evals.label_compare import record, scores_of
from glamor.jobs.task_queue import Message, serve
from glamor.runner.algorithms import make_model
from glamor.runner.device import setup_device
from glamor.runner.families import task_configs, task_settings
from glamor.runner.parts import Parts
from glamor.runner.probe import Probe
from glamor.runner.samplers import make_sampler
from glamor.runner.task import Task
from glamor.runner.training_parts import make_training
from glamor.runs.experience import Experience
from glamor.runs.folder import RunFolder
from glamor.seeds import random_stream
from glamor.training.meta import Arrays, outer_gradient
from glamor.training.reporter import Reporter

FRESH_BATCHES = 4


class TaskAdaptation:
    """The first `steps` steps of a run, kept in memory."""

    def __init__(self, parts: Parts, steps: int) -> None:
        self._parts, self._steps = parts, steps
        self.progress = Progress()
        self.metrics: dict[str, float] = {}

    def adapt(self, weights: Arrays) -> Arrays:
        config, model = self._parts.config, self._parts.model
        model.load_arrays(weights)
        training = make_training(self._parts, FrameBuffer(model.spaces, config.buffer))
        loop = training.loop(Reporter({}, [self], log_every=2**63), config, None)
        self._source, self.progress = training.source, loop.progress
        loop.run(self._steps)
        return model.arrays()

    def gradient(self) -> Arrays:
        config, model, compute = self._parts.config, self._parts.model, self._parts.compute
        fresh = FrameBuffer(model.spaces, config.buffer)
        fresh.append(episodes := self._source.collect(self.progress))
        self.progress.env_steps += sum(map(len, episodes))
        self.progress.episodes += len(episodes)
        rng = random_stream(config.seed, "fresh segments")
        segments = fresh.sample(FRESH_BATCHES * config.loop.batch_size, rng)
        model.set_training(True)
        with model.randomness("fresh segments"), compute.autocast():
            loss = model.segment_losses(*compute.segments(segments)).sum()
        weights = {name: each for name, each in model.named_parameters() if each.requires_grad}
        gradients = torch.autograd.grad(loss, [*weights.values()], materialize_grads=True)
        return {name: x.numpy(force=True) for name, x in zip(weights, gradients, strict=True)}

    def write(self, row: Mapping[str, Any]) -> None:
        self.metrics = {key: x for key, x in row.items() if key.endswith("_loss")}


def task_directory(folder: RunFolder, number: int) -> Path:
    return folder.goal_directory / f"task-{number:03}"


def serve_tasks(folder: RunFolder, directory: Path, config: Config, spaces: Spaces) -> None:
    _, compute = setup_device(config.machine)
    settings, configs = task_settings(config), task_configs(replace(config, evaluators={}))

    @cache
    def parts_of(number: int) -> Parts:
        own = configs[number]
        task = Task.read(task_directory(folder, number), own.env.id)
        sampler = stack.enter_context(make_sampler(own, Probe(spaces)))
        model = make_model(own, spaces).to(compute.device)
        return Parts(own, task, sampler, model, compute, Experience(folder, 0), [])

    def answer(order: Message) -> Message:
        weights, notes = order
        parts = parts_of(notes["task"])
        parts = replace(parts, config=replace(parts.config, seed=notes["seed"]))
        adaptation = TaskAdaptation(parts, config.meta.inner_steps)
        if notes["is_scored"]:
            parts.model.load_arrays(weights)
            before, _ = _scores(parts)
            adaptation.adapt(weights)
            after, records = _scores(parts)
            records = [each | {"task": settings[notes["task"]]} for each in records]
            return {}, {"unadapted": before, "closed": after, "records": records}
        gradient = outer_gradient(config.meta.method, weights, adaptation)
        steps, episodes = adaptation.progress.env_steps, adaptation.progress.episodes
        return gradient, {"env_steps": steps, "episodes": episodes, "metrics": adaptation.metrics}

    with ExitStack() as stack:
        serve(directory, answer)


def _scores(parts: Parts) -> tuple[dict[str, float], list[dict[str, Any]]]:
    """Under their short names; and each episode's record."""
    rollouts = (trial := parts.trial("closed")).rollouts(Progress())
    scores = {key.removeprefix(trial.key("")): x for key, x in scores_of(trial, rollouts).items()}
    return scores, [record(each, trial.tolerances) for each in rollouts]
