"""A lesson in forgetting: a learner with two weights is trained on one task, then on another."""

import argparse
import dataclasses
import itertools
import json
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from glamor.acting.sampler import TrajectorySampler
from glamor.cli.parser import Parser, exit_code_of
from glamor.config.tracking import WandbConfig
from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.evals.causes import Diagnoser
from glamor.evals.review import ReviewEval
from glamor.evals.trial import Trial
from glamor.experiments.apple_lesson import LESSONS, TASKS, Lesson, TwoWeights
from glamor.interfaces import Sink
from glamor.reports.html_report import write_report
from glamor.runs.file_sink import FileSink
from glamor.runs.files import digest
from glamor.runs.folder import RunFolder
from glamor.runs.terminal import say
from glamor.stopping import interruptible
from glamor.tracking.sink import WandbSink

EPISODES, FILMED = 20, 3  # of each task, at the end of each stage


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
    try:
        return args, TypeAdapter(Lesson).validate_python(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"--{first['loc'][0]} has {first['input']!r}: {first['msg']}") from None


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
