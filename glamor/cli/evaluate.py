"""Score a run's snapshot, beside the random and the idle policy."""

import argparse
import json
from pathlib import Path
from typing import get_args

from glamor.cli.run_argument import add_run_argument
from glamor.errors import BadInput
from glamor.evals.config import EvaluatorConfig, LabelsConfig, PolicyName, VideoConfig
from glamor.experiments.arguments import Parser
from glamor.experiments.identity import continuing, saved_config
from glamor.experiments.overrides import with_flags
from glamor.runs.folder import RunFolder

GROUPS = ("evaluation", "machine")


def add_arguments(parser: Parser) -> None:
    add_run_argument(parser, GROUPS)
    parser.add_argument("--step", type=int, help="which snapshot; default: the latest")
    parser.add_argument("--goals", type=Path, metavar="FILE", help="default: DIR/goals/test.goals")
    parser.add_argument("--policy", choices=get_args(PolicyName), default="closed")
    parser.add_argument("--video", type=Path, metavar="OUT.mp4", help="also film it, to a new file")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    from glamor.data.results import Video
    from glamor.runs.files import write_atomically
    from glamor.runs.terminal import say, score_table

    folder = RunFolder.open(args.dir)
    config = with_flags(continuing(folder, saved_config(folder)), args.settings)
    for key in args.settings:
        if key.split(".")[0] not in GROUPS:
            raise BadInput(f"{key} is fixed by the run; eval takes evaluation and machine settings")
    evaluators: dict[str, EvaluatorConfig] = {"labels": LabelsConfig(policy=args.policy)}
    if args.video:
        if args.video.exists() or args.video.suffix.lower() != ".mp4":
            raise BadInput(f"--video is {args.video}; name an .mp4 file that does not exist yet")
        evaluators["video"] = VideoConfig(policy=args.policy)

    from glamor.experiments.evaluate import evaluate

    row = evaluate(folder, config, evaluators, args.step, args.goals)
    own = f"eval/{args.policy}_test/"
    if isinstance(video := row.get(f"{own}video"), Video):
        write_atomically(args.video, video.mp4)
        say(f"video: {args.video}")
    if args.json:
        numbers = {key: value for key, value in row.items() if isinstance(value, int | float)}
        print(json.dumps({key.removeprefix(own): value for key, value in numbers.items()}))
    else:
        print(score_table(row))
