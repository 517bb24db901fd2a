"""Learn StringGame's rewards from random play, and find the best return for each first letter."""

import argparse
import contextlib
import itertools
import json
import sys
from pathlib import Path

import glamor
from glamor.cli.parser import Parser, exit_code_of
from glamor.config.overrides import with_dotted, with_flags
from glamor.envs.string_game import LETTERS, STEPS, StringGame

CONFIG = with_dotted(
    glamor.preset("gridworld"),
    {
        "steps": 6000,
        "env": {"kind": "gym", "id": "glamor.envs.string_game:StringGame", "horizon": STEPS},
        "goals": {"kind": "terminal", "train": 8, "test": 8},
        "outcome": {"learn": True, "learning_rate": 1e-2, "units": 64},
        "collection.epsilon.end": 1,
        "evaluation.planner": {"rank": "reward", "search": "cem", "samples": 32},
    },
)


def run(args: argparse.Namespace) -> None:
    from glamor.runner.train import launch

    with contextlib.redirect_stdout(sys.stderr):
        folder = launch(with_flags(CONFIG, args.settings), args.run_dir)
    agent, (start, _) = glamor.load(folder.path), StringGame().reset()
    rests = list(itertools.product(range(len(LETTERS)), repeat=STEPS - 1))
    q = [
        max(agent.expected_reward(start, [opening, *rest]) for rest in rests)
        for opening in range(len(LETTERS))
    ]
    plan = "".join(LETTERS[action] for action in agent.plan(start, None))
    if args.json:
        print(json.dumps({"q": q, "plan": plan, "privileged": True, "run": str(folder.path)}))
    else:
        print(
            *(f"best return after {x}: {y:.2f}" for x, y in zip(LETTERS, q, strict=True)), sep="\n"
        )
        print(f"the planner's string: {plan}")


if __name__ == "__main__":
    parser = Parser("string_game.py", __doc__)
    parser.add_argument("--run-dir", type=Path, metavar="DIR", help="default: under runs/")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.take_settings(lambda _: CONFIG)
    sys.exit(exit_code_of(lambda: run(parser.parse(sys.argv[1:]))))
