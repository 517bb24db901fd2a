"""How much fine-tuning in a second room forgets of the first, with and without rehearsal."""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import SCORES_ONLY, first_reaching, quietly, trained

from glamor.runs.folder import RunFolder

NIGHT = ("--env.colours", "night", "--env.controls", "left,up,right,down")
NEW = "eval/closed_test/total_achieved"
SEEDS = 3


def measure(seed: int, scratch: Path) -> dict[str, dict[str, float]]:
    flags = (*SCORES_ONLY, "--seed", seed, "--evaluators.labels.every", 200)
    with trained("room", *flags) as parent, trained("room", *flags, *NIGHT) as fresh:
        runs = {"from scratch": fresh.rows()}
        for name, share in {"with rehearsal": 0.5, "without": 0}.items():
            path = scratch / f"{share}-{seed}"
            quietly("finetune", parent.path, *NIGHT, "--parent.rehearsal", share, "--run-dir", path)
            runs[name] = RunFolder(path).rows()
    return {
        name: {
            **{key[10:]: x for key, x in rows[-1].items() if key.startswith("retention/")},
            "new goals": rows[-1][NEW],
            "steps to 0.85": first_reaching(rows, NEW, 0.85),
        }
        for name, rows in runs.items()
    }


def main() -> None:
    with TemporaryDirectory() as scratch:
        seeds = [measure(seed, Path(scratch)) for seed in range(SEEDS)]
    for name, figures in seeds[0].items():
        print(name)
        for key in figures:
            values = [each[name][key] for each in seeds]
            print(
                f"  {key:14}{statistics.fmean(values):7.2f}  ({min(values):g} to {max(values):g})"
            )


if __name__ == "__main__":
    main()
