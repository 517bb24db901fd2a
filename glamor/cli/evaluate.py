"""Score a run's snapshots against the random and idle policies, and explain failures.

Give --step, or any --evaluation setting, several values with commas to compare them.
"""

import argparse
import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glamor.cli.outputs import check_new
from glamor.cli.parser import Parser
from glamor.cli.run_argument import add_snapshot_arguments, scoring_config
from glamor.config.overrides import as_table, flatten
from glamor.config.schema import Config
from glamor.console import say
from glamor.data.metric_keys import REFERENCE_POLICIES, EvalKey, short_key
from glamor.data.results import CAUSES, Video
from glamor.errors import BadInput
from glamor.evals.config import CustomConfig, EvaluatorConfig, VideoConfig
from glamor.plugins import short_name
from glamor.runs.files import write_atomically
from glamor.runs.folder import RunFolder
from glamor.runs.terminal import NOT_MEASURED, PRIVILEGED, score_table
from glamor.stopping import interruptible
from glamor.sweeps.grid import combinations, listed_values

if TYPE_CHECKING:
    from glamor.runner.evaluate import Scored

GROUPS = ("evaluation", "evaluators", "machine")
FAILURES_SHOWN = 8
COLUMNS = "achieved  95% interval  ever  random  idle  length  seconds  failures"


def add_arguments(parser: Parser) -> None:
    add_snapshot_arguments(parser, GROUPS)
    add = parser.add_argument
    add(
        "--step", metavar="N[,N...]", help="the steps of the snapshots, or all; default: the latest"
    )
    add("--goals", type=Path, metavar="PATH", help="other goals: a .goals file or picture folder")
    add("--video", type=Path, metavar="OUT.mp4", help="also film episodes, to a new file")
    add("--data", type=Path, metavar="PATH", help="estimate success off-policy from this dataset")
    epsilon = "with --data, the evaluated policy's share of random actions; default: 0.0"
    add("--epsilon", type=float, help=epsilon)
    add("--no-search", action="store_true", help="do not retry failures with a larger search")


def run(args: argparse.Namespace) -> None:
    varied = {
        key: listed_values(key, text)
        for key, text in args.settings.items()
        if key.startswith("evaluation.") and "," in (text or "")
    }
    choices = combinations(varied)
    configs = [scoring_config(args, GROUPS, each) for each in choices]
    steps = _steps(args.step, folder := RunFolder.open(args.dir))
    is_one = len(choices) == len(steps) == 1 and args.step != "all"
    if args.data or args.epsilon is not None:
        if not (args.data and is_one):
            raise BadInput("an estimate takes --data, one snapshot and one value of each setting")
        _print_estimates(args, configs[0], steps[0])
        return
    check_new("--video", args.video, ".mp4")
    evaluators: dict[str, EvaluatorConfig] = {
        name: each for name, each in configs[0].evaluators.items() if isinstance(each, CustomConfig)
    }
    if args.video:
        if not is_one:
            raise BadInput("--video films one snapshot with one value of each setting")
        evaluators["the video"] = VideoConfig(policy=args.policy)

    from glamor.runner.evaluate import evaluate

    config, variants = replace(configs[0], evaluators=evaluators), [c.evaluation for c in configs]
    scores = evaluate(folder, config, steps, variants, args.policy, args.goals, not args.no_search)
    settings = [{key: dict(flatten(as_table(c)))[key] for key in varied} for c in configs]
    own = EvalKey(f"{short_name(args.policy)}_test")
    if is_one:
        [scored] = scores
        _print_one(scored, own, args)
    elif args.json:
        results = [{"settings": settings[each.variant], **_as_json(each, own)} for each in scores]
        print(json.dumps({"results": results}))
    else:
        for line in _comparison(scores, settings, own):
            print(line, flush=True)


def _steps(text: str | None, folder: RunFolder) -> list[int | None]:
    if text in (None, "all"):
        return [*folder.snapshots()] if text and folder.snapshots() else [None]
    try:
        return [int(each) for each in str(text).split(",")]
    except ValueError:
        raise BadInput(f"--step is {text!r}; give whole numbers with commas, or all") from None


def _print_one(scored: "Scored", own: EvalKey, args: argparse.Namespace) -> None:
    if args.video and isinstance(video := scored.others[own.for_metric("video")], Video):
        write_atomically(args.video, video.mp4)
        say(f"video: {args.video}")
    if args.json:
        print(json.dumps(_as_json(scored, own)))
        return
    print(score_table({"env_steps": scored.env_steps, **scored.scores}))
    for key, value in _plain(scored.others).items():
        print(f"  {key}: {value}")
    if failures := scored.failures:
        shown = f"; the worst {FAILURES_SHOWN}" if len(failures) > FAILURES_SHOWN else ""
        print(f"\n{len(failures)} missed ({_cause_counts(scored)}){shown}:")
    for each in failures[:FAILURES_SHOWN]:
        goal = ", ".join(f"{name} {_number(each['goal_labels'][name])}" for name in each["diffs"])
        missed = ", ".join(f"{name} by {_number(each['diffs'][name])}" for name in each["missed"])
        print(
            f"  episode {each['episode']}, {f'goal {goal}: ' * bool(goal)}missed {missed}".rstrip()
        )
        print(f"    {CAUSES[each['cause']]}. {each['evidence']}")


def _comparison(
    scores: Iterator["Scored"], settings: list[dict[str, Any]], own: EvalKey
) -> Iterator[str]:

    names = "".join(f"{key.rpartition('.')[2]:>18}" for key in settings[0])
    for number, each in enumerate(scores):
        if number == 0:  # not sooner, so that an error comes alone
            yield f"{'step':>11}{names}  {COLUMNS}"
        row = _as_json(each, own)
        values = "".join(f"{value!s:>18}" for value in settings[each.variant].values())
        score = f"{NOT_MEASURED:42}"
        if (achieved := row["total_achieved"]) is not None:
            low, high = row["total_achieved_low"], row["total_achieved_high"]
            ever = row["ever_achieved"]
            random, idle = (each.scores[own.for_policy(name)] for name in REFERENCE_POLICIES)
            score = f"{achieved:8.2f}  {low:.2f} to {high:.2f}{ever:6.2f}{random:8.2f}{idle:6.2f}"
        others = "".join(f"  {key}: {value}" for key, value in _plain(each.others).items())
        others += "  privileged" * bool(row.get("privileged"))
        others += "  named parts" * bool(row.get("named_parts"))
        rest = f"{row['episode_length']:8.1f}{each.seconds:9.1f}  {_cause_counts(each)}{others}"
        yield f"{each.env_steps:11,}{values}  {score}{rest}"


def _cause_counts(scored: "Scored") -> str:
    counts = Counter(each["cause"] for each in scored.failures)
    return ", ".join(f"{count} {cause}" for cause, count in counts.most_common())


def _as_json(scored: "Scored", own: EvalKey) -> dict[str, Any]:
    plain = _plain(scored.scores | scored.others)
    values = {short_key(key, own.trial): value for key, value in plain.items()}
    return {"env_steps": scored.env_steps, **values, "failures": scored.failures}


def _plain(results: dict[str, Any]) -> dict[str, float | str | None]:
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in results.items()
        if isinstance(value, int | float | str)
    }


def _number(value: float | None) -> str:
    return "NaN" if value is None else f"{value:.3g}"


def _print_estimates(args: argparse.Namespace, config: Config, step: int | None) -> None:
    from glamor.outcomes.off_policy import METHODS
    from glamor.runner.estimate import estimate

    epsilon = args.epsilon or 0.0
    if not 0 <= epsilon <= 1:
        raise BadInput(f"--epsilon is {epsilon}; give a share from 0 to 1")
    if args.video or args.policy != "closed" or config.evaluation.replan_every != 1:
        raise BadInput(
            "--data estimates the closed loop that replans at every step; "
            "leave out --video, --policy and --evaluation.replan-every"
        )
    with interruptible():
        result = estimate(RunFolder.open(args.dir), config, args.data, step, args.goals, epsilon)
    if args.json:
        print(json.dumps(result))
        return
    noise = f" with {epsilon * 100:g}% random actions" if epsilon else ""
    print(
        "step {env_steps:,}: success of the closed loop{noise} on {goals:,} goals within "
        "{horizon} steps, from {episodes:,} episodes".format(noise=noise, **result)
    )
    for name in METHODS:
        words = f"withheld: {result['withheld'].get(name)}"
        if result[name]:
            words = "{value:.2f}  (95% interval {low:.2f} to {high:.2f})".format(**result[name])
        print(f"  {name.replace('_', ' '):23}{words}")
    if (size := result["effective_sample_size"]) is not None:
        print(f"  {'effective sample size':23}{size:,.1f}")
    if result["too_short"]:
        print(f"{result['too_short']:,} episodes end before that horizon, and have no weight")
    if result["privileged"]:
        print(PRIVILEGED)
