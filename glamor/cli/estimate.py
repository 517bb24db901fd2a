"""`glamor eval --data`: success estimated from a dataset."""

import argparse
import json

from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.runs.folder import RunFolder
from glamor.stopping import interruptible

EPSILON = 0.0


def print_estimates(args: argparse.Namespace, config: Config, step: int | None) -> None:
    from glamor.outcomes.off_policy import METHODS
    from glamor.runner.estimate import estimate
    from glamor.runs.terminal import PRIVILEGED

    epsilon = EPSILON if args.epsilon is None else args.epsilon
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
