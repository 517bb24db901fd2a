"""Run folders with chosen scores, written without training."""

import csv
import json
import secrets

import numpy as np

from glamor.config.overrides import as_table, with_flags
from glamor.config.presets import PRESETS
from glamor.data.trajectory import Goal
from glamor.runs.folder import FORMAT, RunFolder
from glamor.runs.goal_files import write_goals

SCORE, EVER = "eval/closed_test/total_achieved", "eval/closed_test/ever_achieved"


def make_run(path, scores, flags=(), goals=(0, 1), tolerance=0.5, reset_seed=7, pace=0.01):
    """`scores` are by step. The budget is 1,000 steps; with `flags=None` a script made the run."""
    folder = RunFolder(path)
    (path / "records").mkdir(parents=True)
    (path / "run.json").write_text(json.dumps({"format": FORMAT, "id": secrets.token_hex(6)}))
    if flags is not None:
        texts = {key: str(value) for key, value in {"steps": 1000, **dict(flags)}.items()}
        config = with_flags(PRESETS["gridworld"], texts)
        folder.write_config(as_table(config))
        made = [Goal(np.zeros(1), {"x": x}) for x in goals]
        write_goals(folder.goal_directory / "test.goals", made, config.env.id)
        (folder.goal_directory / "tolerances.json").write_text(json.dumps({"x": tolerance}))
    records = [
        {"goal_labels": {"x": x}, "tolerances": {"x": tolerance}, "reset_seed": reset_seed + n}
        for n, x in enumerate(goals)
    ]
    write_lines(path / "records" / "last.jsonl", records)
    rows = [
        {
            "env_steps": step,
            "time/seconds": step * pace,
            SCORE: score,
            EVER: None if score is None else (1 + score) / 2,
            "eval/closed_test/records": {"records": "records/last.jsonl"},
            "eval/random_test/total_achieved": 0.05,
            "eval/random_test/ever_achieved": 0.2,
            "eval/idle_test/total_achieved": 0.02,
            "eval/idle_test/ever_achieved": 0.02,
        }
        for step, score in scores.items()
    ]
    write_lines(folder.metrics_file, rows)
    return folder


def make_seeds(parent, name, finals, flags=(), **options):
    for seed, final in enumerate(finals):
        settings = {"seed": seed, **dict(flags)}
        make_run(parent / f"{name}-s{seed}", {0: 0.0, 1000: final}, settings, **options)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def read_csv(path, **wanted):
    with path.open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]
