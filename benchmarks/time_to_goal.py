"""Seconds of collecting and learning until each algorithm first reaches most goals.

GLAMOR must end on the goal. The others cannot stop, so for them it is enough to pass through it.
Further flags go to `glamor train`.
"""

import argparse
import json
import math
import statistics

from timing import SCORES_ONLY, trained, training_seconds, yardstick

# The share of goals to reach, and the steps between evaluations.
RACES = {"gridworld": (48 / 49, 200), "maze": (0.9, 5000)}


def race(preset: str, algo: str, seed: int, flags: list[str]) -> float:
    share, every = RACES[preset]
    flags = [*SCORES_ONLY, "--evaluators.labels.every", str(every), *flags]
    with trained(preset, "--algo", algo, "--seed", seed, *flags) as run:
        rows = run.rows()
        records = (run.path / rows[-1]["eval/closed_test/records"]["records"]).read_bytes()
    key = f"eval/closed_test/{'total' if algo == 'glamor' else 'ever'}_achieved"
    first = next((n for n, row in enumerate(rows) if row.get(key, 0) >= share), None)
    seconds = math.inf if first is None else training_seconds(rows[: first + 1])
    outcome = "never" if first is None else f"{seconds:.2f} s, step {rows[first]['env_steps']:,}"
    line = (
        f"{algo:8} seed {seed}: {outcome}; {rows[-1][key]:.2f} after {training_seconds(rows):.0f} s"
    )
    if (preset, algo) == ("gridworld", "glamor"):
        line += f"; {shortest_paths(records)} of 49 by a shortest path"
    print(line, flush=True)
    return seconds


def shortest_paths(records: bytes) -> int:
    return sum(
        each["achieved"]
        and len(each["actions"])
        == sum(abs(each["goal_labels"][axis] - each["start_labels"][axis]) for axis in "xy")
        for each in map(json.loads, records.splitlines())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("preset", choices=RACES)
    parser.add_argument("--algos", nargs="+", default=["glamor", "dqn-her"])
    parser.add_argument("--seeds", type=int, default=5, help="number of seeds")
    args, flags = parser.parse_known_args()
    medians = {
        algo: statistics.median(race(args.preset, algo, seed, flags) for seed in range(args.seeds))
        for algo in args.algos
    }
    for algo, seconds in medians.items():
        ratio = seconds / medians[args.algos[0]]
        print(f"{algo:8} median {seconds:.2f} s, {ratio:.1f}× that of {args.algos[0]}")
    print(yardstick())


if __name__ == "__main__":
    main()
