"""Score a run's snapshot, beside the random and the idle policy."""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path

from glamor.cli.outputs import check_new
from glamor.cli.run_argument import add_snapshot_arguments, scoring_config
from glamor.evals.config import CustomConfig, EvaluatorConfig, LabelsConfig, VideoConfig
from glamor.experiments.arguments import Parser
from glamor.plugins import short_name

GROUPS = ("evaluation", "evaluators", "machine")


def add_arguments(parser: Parser) -> None:
    add_snapshot_arguments(parser, GROUPS)
    add = parser.add_argument
    add("--goals", type=Path, metavar="PATH", help="a .goals file or a folder of pictures")
    add("--video", type=Path, metavar="OUT.mp4", help="also film it, to a new file")


def run(args: argparse.Namespace) -> None:
    folder, config = scoring_config(args, GROUPS)
    check_new("--video", args.video, ".mp4")
    custom = {n: each for n, each in config.evaluators.items() if isinstance(each, CustomConfig)}
    evaluators: dict[str, EvaluatorConfig] = {
        "the score": LabelsConfig(policy=args.policy),
        **custom,
    }
    if args.video:
        evaluators["the video"] = VideoConfig(policy=args.policy)

    from glamor.data.results import Video
    from glamor.experiments.evaluate import evaluate
    from glamor.runs.files import write_atomically
    from glamor.runs.terminal import say, score_table

    step, results = evaluate(folder, replace(config, evaluators=evaluators), args.step, args.goals)
    row = {"env_steps": step} | {k: x for each in results.values() for k, x in each.items()}
    own = f"eval/{short_name(args.policy)}_test/"
    if args.video and isinstance(video := results["the video"][f"{own}video"], Video):
        write_atomically(args.video, video.mp4)
        say(f"video: {args.video}")
    plain = {key: value for key, value in row.items() if isinstance(value, int | float | str)}
    if args.json:
        print(json.dumps({key.removeprefix(own): _finite(value) for key, value in plain.items()}))
    else:
        print(score_table(row))
        for key in (key for name in custom for key in results[name] if key in plain):
            print(f"  {key}: {plain[key]}")


def _finite(value: float | str) -> float | str | None:
    return None if isinstance(value, float) and not math.isfinite(value) else value
