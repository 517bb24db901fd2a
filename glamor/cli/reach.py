"""Let a trained agent reach the goal in a picture, and film the episode."""

import argparse
import json
from pathlib import Path

from glamor.cli.outputs import check_new, unused
from glamor.cli.parser import Parser
from glamor.cli.run_argument import add_snapshot_arguments, scoring_config
from glamor.errors import BadInput
from glamor.runs.folder import RunFolder

GROUPS = ("evaluation", "machine")


def add_arguments(parser: Parser) -> None:
    add_snapshot_arguments(parser, GROUPS)
    add = parser.add_argument
    add("--goal", type=Path, required=True, metavar="PICTURE", help="the goal: a PNG, JPEG, ...")
    add("--step", type=int, metavar="N", help="the step of the snapshot; default: the latest")
    add(
        "--reset-seed",
        type=int,
        metavar="N",
        help="the environment's reset seed; default: an exported goal's own, if it needs that",
    )
    add("--video", type=Path, metavar="OUT.mp4", help="the video; default: reach-PICTURE.mp4")


def run(args: argparse.Namespace) -> None:
    folder, config = RunFolder.open(args.dir), scoring_config(args, GROUPS)
    check_new("--video", args.video, ".mp4")
    if args.reset_seed is not None and args.reset_seed < 0:
        raise BadInput(f"--reset-seed is {args.reset_seed}; it must be 0 or more")

    from glamor.runner.evaluate import reach
    from glamor.runs.files import write_atomically
    from glamor.runs.terminal import NOT_MEASURED, PRIVILEGED

    result, video = reach(folder, config, args.goal, args.step, args.policy, args.reset_seed)
    path = args.video or unused(f"reach-{args.goal.stem}", ".mp4")
    write_atomically(path, video.mp4)
    if args.json:
        print(json.dumps({**result, "video": str(path)}))
        return
    errors = ", ".join(f"{name} {diff:.3g}" for name, diff in result["diffs"].items() if diff)
    outcome = {True: "reached", False: "missed", None: NOT_MEASURED}[result["achieved"]]
    print(f"plan:     {json.dumps(result['actions'])}")
    if (probability := result.get("predicted_chance")) is not None:
        print(f"forecast: success probability {probability:.2f} if that plan is played open loop")
    elif "predicted_chance" in result:
        print("forecast: none, as the plan is longer than outcome.lookahead")
    print(f"played:   {json.dumps(result['played'])}, from reset seed {result['reset_seed']}")
    print(f"success:  {outcome}{f' (errors: {errors})' if errors else ''}")
    print(f"video:    {path}")
    if result["privileged"]:
        print(PRIVILEGED)
    if result.get("named_parts"):
        print(f"named parts: the agent was told that goals are {', '.join(config.goals.parts)}")
