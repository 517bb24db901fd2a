"""Learning curves on held-out tasks, from meta-learned, pooled and random initial weights.

All adapt with the same settings, warm-up included. Further flags go to `glamor meta`.
"""

import argparse
from pathlib import Path

import numpy as np
import tomli_w
from matplotlib.figure import Figure
from timing import SCORES_ONLY, first_reaching, quietly

from glamor.config.identity import saved_config
from glamor.config.overrides import as_table
from glamor.runner.families import task_configs
from glamor.runs.folder import RunFolder

KEY, MARK = "eval/closed_test/total_achieved", 0.8
METHODS = ["batched-reptile", "reptile", "fomaml", "pooled"]


def curves_of(
    start: RunFolder, out: Path, is_random: bool, steps: int
) -> list[list[dict[str, float]]]:
    """The rows of one run on each held-out task. A run's snapshot at step 0 is a random start."""
    config, runs = saved_config(start), []
    every = config.collection.episodes_per_round * config.env.horizon
    for number, task in enumerate(task_configs(config)[-config.meta.held_out :]):
        (file := out / "task.toml").write_text(tomli_w.dumps({"env": as_table(task)["env"]}))
        path = out / f"{start.path.name}{'-random' * is_random}-task{number}"
        flags = ("--config", file, "--steps", steps, "--evaluators.labels.every", every)
        snapshot = ("--step", 0) if is_random else ()
        quietly("finetune", start.path, *snapshot, *flags, *SCORES_ONLY, "--run-dir", path)
        runs.append([row for row in RunFolder(path).rows() if KEY in row])
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--preset", default="room")
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--seeds", type=int, default=3, help="number of seeds")
    parser.add_argument("--adapt", type=int, default=800, help="steps on each held-out task")
    parser.add_argument("--out", type=Path, default=Path("runs/adaptation"))
    args, flags = parser.parse_known_args()

    runs: dict[str, list[list[dict[str, float]]]] = {name: [] for name in [*args.methods, "random"]}
    for seed in range(args.seeds):
        for method in args.methods:
            start = RunFolder(args.out / f"{method}-s{seed}")
            settings = ("--meta.method", method, "--seed", seed, "--wandb.mode", "off", *flags)
            quietly("meta", args.preset, *settings, "--run-dir", start.path)
            runs[method] += curves_of(start, args.out, False, args.adapt)
        runs["random"] += curves_of(start, args.out, True, args.adapt)

    axes = (figure := Figure((6, 4.2), layout="constrained")).subplots()
    for name, curves in runs.items():
        steps = np.array([row["env_steps"] for row in curves[0]])
        points = (np.array([(row["env_steps"], row[KEY]) for row in rows]) for rows in curves)
        scores = np.array([np.interp(steps, each[:, 0], each[:, 1]) for each in points])
        by_seed = scores.reshape(args.seeds, -1, len(steps)).mean(1)
        axes.plot(steps, by_seed.mean(0), marker="o", markersize=3, label=name)
        axes.fill_between(steps, by_seed.min(0), by_seed.max(0), alpha=0.15)
        needed = [first_reaching(rows, KEY, MARK) for rows in curves]
        print(
            f"{name:16}steps to {MARK}: {np.mean(needed):.0f} ({min(needed)} to {max(needed)}); "
            f"at most {scores[:, 0].max():.2f} before; mean {scores.mean(0).round(2).tolist()}"
        )
    axes.axhline(MARK, color="grey", linestyle="--", linewidth=1)
    axes.set(xlabel="steps on a held-out task", ylabel="goals reached", ylim=(0, 1))
    figure.legend(title="start; bands span the seeds", loc="outside upper center", ncols=3)
    figure.savefig(args.out / "adaptation.png", dpi=120)
    print(f"figure: {args.out / 'adaptation.png'}")


if __name__ == "__main__":
    main()
