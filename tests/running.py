"""Running the command, and comparing what runs leave behind."""

import subprocess
import sys
from pathlib import Path

import safetensors.numpy

from glamor.cli.main import main
from glamor.runs.folder import RunFolder

ROOT = Path(__file__).parents[1]
GLAMOR = (sys.executable, "-m", "glamor")
QUIET = ("--wandb.mode", "off", "--machine.device", "cpu")
SCORES_ONLY = ("--evaluators.video.kind", "off", "--evaluators.review.kind", "off")


def glamor_process(*args, code=0, command=GLAMOR, **options):
    done = subprocess.run(
        [*command, *map(str, args)], capture_output=True, text=True, timeout=1000, **options
    )
    assert done.returncode == code, done.stderr
    return done


def glamor_here(*args):
    """The command's exit code, without the seconds that a new process takes to import torch."""
    return main([str(each) for each in args])


def train_here(preset, path, *flags):
    assert glamor_here("train", preset, "--run-dir", path, *QUIET, *flags) == 0
    return RunFolder.open(path)


def final_weights(path):
    snapshots = RunFolder.open(path).snapshots()
    arrays = safetensors.numpy.load_file(snapshots[max(snapshots)])
    return {name: array.tobytes() for name, array in arrays.items()}


def learning_rows(path):
    rows = RunFolder.open(path).rows()
    return [{key: row[key] for key in row if not key.startswith("time/")} for row in rows]


def assert_same_run(path, reference):
    assert (path / "metrics.jsonl").read_bytes().endswith(b"\n")
    assert learning_rows(path) == learning_rows(reference)
    assert final_weights(path) == final_weights(reference)


def contents(path):
    return {each: each.read_bytes() for each in path.rglob("*") if each.is_file()}
