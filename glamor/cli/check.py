"""Show what an environment gives the agent, and list any problems with it."""

import argparse
import math
import statistics
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from glamor.cli.choosing import add_config_arguments, chosen_config
from glamor.cli.outputs import check_new, sheet_path
from glamor.cli.parser import Parser
from glamor.config.schema import Config
from glamor.stopping import interruptible

if TYPE_CHECKING:
    from glamor.data.spaces import Spaces
    from glamor.runner.check import Checkup

MOST_ACTIONS_SHOWN = 9


def add_arguments(parser: Parser) -> None:
    add_config_arguments(parser, default="gym", groups=("env", "goals"))
    parser.add_argument(
        "--sheet",
        type=Path,
        metavar="OUT.png",
        help="the picture of sample episodes; default: runs/sheets/check-ENV.png",
    )


def config_without_data(args: argparse.Namespace) -> Config:
    """The chosen config, for a command that trains nothing and so must download no dataset."""
    args.settings.setdefault("data.path", "")
    return chosen_config(args)


def run(args: argparse.Namespace) -> None:
    config = config_without_data(args)
    check_new("--sheet", args.sheet, ".png")

    from glamor.data.pictures import png_of
    from glamor.runner.check import check_task
    from glamor.runs.files import write_atomically

    with interruptible():
        checkup = check_task(config)
    sheet = args.sheet or sheet_path("check", config.env.id)
    write_atomically(sheet, png_of(checkup.sheet))
    facts = [("environment", config.env.id), *_facts(checkup, config), ("picture", str(sheet))]
    for name, text in facts:
        print(f"{name:14}{text}")
    print(*_label_table(checkup), sep="\n")
    for problem in checkup.problems:
        print(textwrap.fill(f"problem: {problem}", 100, subsequent_indent=" " * 9))
    if not checkup.problems:
        print("no problem found")


def _facts(checkup: "Checkup", config: Config) -> Iterator[tuple[str, str]]:
    from glamor.runs.terminal import NOT_MEASURED

    spaces, lengths = checkup.probe.spaces, checkup.lengths
    yield "preset", config.preset
    yield "network sees", _state(spaces)
    for part in (*r.images, *r.vectors) if (r := spaces.preprocessing) else ():
        source = "render()" if spaces.is_rendered else part.name or "the observation"
        yield "", f"from {source}: shape {part.shape}, {'one-hot' if part.one_hot else part.layout}"
    shown = checkup.probe.action_names[:MOST_ACTIONS_SHOWN]
    more = " ..." if spaces.n_actions > len(shown) else ""
    listed = f"{spaces.n_actions}: {' '.join(shown)}{more}"
    yield "actions", _continuous(spaces) if spaces.is_continuous else listed
    repeat = f", each action repeated for {spaces.hold} steps of the environment"
    yield "horizon", f"{spaces.horizon} steps{repeat if spaces.hold > 1 else ''}"
    own = spaces.own_goals
    yield "goals", f"its own: {own}" if own else f"{config.goals.kind}, scored by labels"
    if (positions := spaces.goal_positions) is not None:
        named = ", named by you" * bool(config.goals.parts)
        yield "goal parts", f"{', '.join(spaces.goal_parts)} ({len(positions)} values){named}"
    median = statistics.median(lengths)
    yield (
        "random play",
        f"{len(lengths)} episodes of {min(lengths)} to {max(lengths)} steps, median {median:g}",
    )
    yield "speed", f"{checkup.steps_per_second:,.0f} steps/s on one core"
    scores = ", ".join(f"{name} {score:.2f}" for name, score in checkup.reference_scores.items())
    yield "success", f"{scores}, on {checkup.goals} goals" if scores else NOT_MEASURED


def _continuous(spaces: "Spaces") -> str:
    bounds = [f"{each[0]:g} to {each[-1]:g}" for each in spaces.actions.values]
    ranges = f"each {bounds[0]}" if len(set(bounds)) == 1 else ", ".join(bounds)
    return f"continuous, {spaces.action_size} values: {ranges}"


def _state(spaces: "Spaces") -> str:
    image, parts = spaces.image_shape, []
    if image:
        channels = math.prod(image[2:])
        kind = {1: "grey", 3: "colour"}.get(channels, f"{channels}-channel")
        parts.append(f"a {image[1]}×{image[0]} {kind} image")
    if not spaces.is_image:
        parts.append(f"{spaces.frame_shape[0] - (math.prod(image) if image else 0)} features")
    stack = f", the latest {spaces.stack} frames" if spaces.stack > 1 else ""
    return f"{' and '.join(parts)}, {spaces.frame_dtype}{stack}"


def _label_table(checkup: "Checkup") -> Iterator[str]:
    from glamor.acting.goal_sets import TOLERANCE_ROLLOUTS
    from glamor.data.labels import Ball, Circular

    width = max([12, *map(len, checkup.ranges)]) + 2
    if checkup.ranges:
        yield f"\n{'label':{width}}{'lowest':>10}{'highest':>10}  tolerance"
    for name, (low, high) in checkup.ranges.items():
        within, notes = checkup.tolerances.get(name), ""
        if isinstance(within, Circular):
            notes = f" on a circle of {within.period:.4g}"
            within = within.within
        is_estimate = checkup.tolerance_rollouts < TOLERANCE_ROLLOUTS
        if isinstance(within, Ball):
            notes, within = f" as a distance of {within.point}", within.within
        if (
            within
            and is_estimate
            and name not in checkup.probe.tolerances | dict(checkup.probe.own_tolerances)
        ):
            notes += f" (from {checkup.tolerance_rollouts} rollouts of {TOLERANCE_ROLLOUTS})"
        text = "not scored" if within is None else f"{within:.3g}" if within else "exact"
        yield f"{name:{width}}{low:10.4g}{high:10.4g}  {text}{notes}"
    yield ""
