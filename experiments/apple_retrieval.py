"""A lesson in forgetting: a learner with two weights is trained on one task, then on another."""

import argparse
import dataclasses
import itertools
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, StringConstraints

from glamor.acting.sampler import TrajectorySampler
from glamor.cli.parser import Parser, exit_code_of
from glamor.config.tracking import WandbConfig
from glamor.config.validation import validated
from glamor.console import say
from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.data.situation import Chunk, Situations
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.envs.apple import LEFT, RIGHT, AppleRetrieval
from glamor.errors import BadInput
from glamor.evals.causes import Diagnoser
from glamor.evals.review import ReviewEval
from glamor.evals.trial import Trial
from glamor.interfaces import Sink
from glamor.reports.html_report import write_report
from glamor.runs.file_sink import FileSink
from glamor.runs.files import digest
from glamor.runs.folder import RunFolder
from glamor.seeds import random_stream
from glamor.settings import Settings, setting, split_commas
from glamor.stopping import interruptible
from glamor.tracking.sink import WandbSink

EPISODES, FILMED = 20, 3  # of each task, at the end of each stage
TASKS = ("phase1", "phase2", "full")
Stage = Annotated[str, StringConstraints(pattern=r"^(phase1|phase2|full):[1-9][0-9]{0,5}$")]


@dataclass(frozen=True)
class Lesson(Settings):
    """The settings of the experiment."""

    stages: Annotated[tuple[Stage, ...], BeforeValidator(split_commas)] = setting(
        ("phase2:500", "phase1:500"), "Tasks to train on, in order, as TASK:STEPS.", min_length=1
    )
    cue: float = setting(
        0.5, "The observation is [1, −cue] going out, and [1, cue] coming back.", ge=0, le=100
    )
    distance: int = setting(20, "Steps from home to the apple.", ge=1, le=100)
    horizon: int = setting(50, "Maximum steps in an episode.", ge=1, le=250)
    rate: float = setting(0.05, "SGD's learning rate.", gt=0, le=100)
    bias: bool = setting(True, "The observation starts with a constant 1.")
    position: bool = setting(False, "The observation also has the position, which adds a weight.")
    seed: int = setting(0, "Seed of the learner's episodes.", ge=0, lt=2**63)
    every: int = setting(20, "Steps between rows of metrics.", ge=1)

    def env(self, task: str) -> AppleRetrieval:
        return AppleRetrieval(task, self.distance, self.cue, self.bias, self.position)

    def stage_steps(self) -> list[tuple[str, int]]:
        return [(each.split(":")[0], int(each.split(":")[1])) for each in self.stages]


LESSONS = {
    "forgetting": Lesson(),
    "no-forgetting": Lesson(cue=1),
    "interference": Lesson(("phase2:500", "full:2000")),
    "scratch": replace(Lesson(), stages=("full:2000",)),
}


class TwoWeights:
    """A learner and policy with P(left) = sigmoid(w · s), which is taught the right action."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        self.weights = np.zeros(len(lesson.env("full").observe(0, False)))

    def left_probability(self, observation: Array) -> float:
        return float(1 + np.tanh(self.weights @ observation / 2)) / 2

    def act(self, situations: Situations) -> list[Chunk]:
        episodes = zip(situations.states[:, -1], situations.rngs, strict=True)
        return [Chunk(np.array([self._draw(state, rng)]), 1) for state, rng in episodes]

    def train(self) -> Iterator[float]:
        """One SGD step for each step of its own episodes; yields that step's loss."""
        rng = random_stream(self.lesson.seed, "lesson")
        for task, steps in self.lesson.stage_steps():
            env, steps_left = self.lesson.env(task), 0
            for _ in range(steps):
                if steps_left == 0:
                    (observation, _), steps_left = env.reset(), self.lesson.horizon
                is_left, action = env.right_action() == LEFT, self._draw(observation, rng)
                loss = np.logaddexp(0, self.weights @ observation * (-1 if is_left else 1))
                error = self.left_probability(observation) - is_left
                self.weights = self.weights - self.lesson.rate * error * observation.astype(float)
                observation, _, is_done, _, _ = env.step(np.int64(action))
                steps_left = 0 if is_done else steps_left - 1
                yield float(loss)

    def success(self, task: str) -> float:
        """The exact probability of finishing within the horizon, summed over all paths."""
        env = self.lesson.env(task)
        left_at = cache(lambda state: self.left_probability(env.observe(*state)))
        probabilities, finished = {env.start: 1.0}, 0.0
        for _ in range(self.lesson.horizon):
            later = defaultdict[tuple[int, bool], float](float)
            for state, probability in probabilities.items():
                later[env.after(*state, LEFT)] += probability * left_at(state)
                later[env.after(*state, RIGHT)] += probability * (1 - left_at(state))
            finished += later.pop(env.end, 0)
            probabilities = later
        return min(finished, 1)

    def _draw(self, observation: Array, rng: np.random.Generator) -> int:
        return LEFT if rng.random() < self.left_probability(observation) else RIGHT


def parse(argv: list[str]) -> tuple[argparse.Namespace, Lesson]:
    parser = Parser("apple_retrieval.py", __doc__)
    add = parser.add_argument
    add("--preset", choices=LESSONS, default="forgetting", help="default: forgetting")
    add("--run-dir", type=Path, metavar="DIR", help="default: runs/apple-PRESET-sSEED-HASH")
    add("--json", action="store_true", help="print one JSON object")
    add("--wandb.mode", dest="wandb", choices=["auto", "online", "offline", "off"], default="auto")
    for field in dataclasses.fields(Lesson):
        add(f"--{field.name}", help=field.metadata["description"], metavar="VALUE")
    args = parser.parse(argv)
    settings = dataclasses.asdict(LESSONS[args.preset])
    settings |= {key: x for key in settings if (x := getattr(args, key)) is not None}
    return args, validated(Lesson, settings, "--")


def teach(lesson: Lesson, sinks: list[Sink]) -> None:
    learner, losses = TwoWeights(lesson), []
    ends = list(itertools.accumulate(steps for _, steps in lesson.stage_steps()))
    for step, loss in enumerate(itertools.chain([None], learner.train())):
        losses += [] if loss is None else [loss]
        if step % lesson.every and step not in ends:
            continue
        with interruptible():
            row: dict[str, Result] = {
                "env_steps": step,
                **{f"success/{task}": learner.success(task) for task in TASKS},
                **{f"weight/w{n}": x for n, x in enumerate(learner.weights.tolist())},
                **({"train/policy_loss": statistics.fmean(losses)} if losses else {}),
            }
            for task in reversed(TASKS) if step in ends else ():
                row |= review(learner, task, Progress(step))
        for sink in sinks:
            sink.write(row)
        losses.clear()


def review(learner: TwoWeights, task: str, moment: Progress) -> dict[str, Result]:
    env = learner.lesson.env(task)
    spaces, goals = Spaces.of(env, learner.lesson.horizon), [env.goal(*env.end)]
    with TrajectorySampler(lambda: learner.lesson.env(task), spaces) as sampler:
        trial = Trial(f"sampled_{task}", sampler, learner, goals, env.tolerances, EPISODES)
        causes = Diagnoser(lambda _: None)
        return ReviewEval(trial, 1, causes, FILMED, env.action_names).evaluate(moment)


def run(args: argparse.Namespace, lesson: Lesson) -> None:
    steps = sum(steps for _, steps in lesson.stage_steps())
    config: dict[str, Any] = {"preset": args.preset, "steps": steps, "env": {"id": "apple"}}
    config |= dataclasses.asdict(lesson) | {"stages": list(lesson.stages)}
    name = f"apple-{args.preset}-s{lesson.seed}-{digest(config)[:8]}"
    with RunFolder(args.run_dir or Path("runs", name)).own() as folder, ExitStack() as stack:
        if folder.count_rows() and folder.read_config() != config:
            raise BadInput(f"{folder.path} holds a run with other settings; choose another folder")
        folder.write_script_config(config)
        sinks: list[Sink] = [FileSink(folder)]
        if args.wandb != "off":
            sinks.append(stack.enter_context(WandbSink(folder, WandbConfig(args.wandb), say)))
        teach(lesson, sinks)
        write_report(folder)
    row = folder.rows()[-1]
    scores = {task: row[f"success/{task}"] for task in TASKS}
    weights = [x for key, x in row.items() if key.startswith("weight/")]
    if args.json:
        print(json.dumps({**scores, "weights": weights, "report": str(folder.report_file)}))
        return
    print(*(f"{task + ':':9}{score:.3f}" for task, score in scores.items()), sep="\n")
    print(f"weights: {', '.join(f'{x:.4f}' for x in weights)}\nreport:  {folder.report_file}")


if __name__ == "__main__":
    sys.exit(exit_code_of(lambda: run(*parse(sys.argv[1:]))))
