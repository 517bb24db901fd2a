"""Upload runs to Weights & Biases.

Sends each run's W&B copy the rows and files that it lacks, so it is harmless to repeat.
"""

import argparse
from dataclasses import asdict

from glamor.config.schema import Config
from glamor.config.tracking import destination_flags
from glamor.config.validation import validated
from glamor.errors import BadInput, RunFailed
from glamor.runs.folder import RunFolder
from glamor.stopping import interruptible
from glamor.tracking.sink import sync
from glamor.tracking.sweep_trials import saved_trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", nargs="+", help="a run folder")
    parser.add_argument("--project", help="the W&B project; default: the run's own")
    parser.add_argument("--entity", help="the W&B team or user; default: the run's own")


def run(args: argparse.Namespace) -> None:
    flags = destination_flags(args.project, args.entity)
    paths_by_cause: dict[str, list[str]] = {}
    kind: type[Exception] = BadInput
    for path in args.folders:
        try:
            print(f"{path}: {_sync(path, flags)}", flush=True)
        except (BadInput, RunFailed) as error:
            paths_by_cause.setdefault(str(error), []).append(path)
            kind = kind if isinstance(error, BadInput) else RunFailed
    if lines := [f"cannot sync {', '.join(x)}: {why}" for why, x in paths_by_cause.items()]:
        raise kind(". ".join(lines))


def _sync(path: str, flags: dict[str, str]) -> str:
    folder = RunFolder.open(path)
    if (trial := saved_trial(folder)) and not flags.items() <= asdict(trial).items():
        raise BadInput(
            f"a trial stays in its sweep's project, {trial.entity}/{trial.project}; "
            "leave out --project and --entity"
        )
    table = {"wandb": folder.read_config().get("wandb", {})}
    config = validated(Config, table, place=lambda _: folder.config_file).wandb
    with interruptible():
        return sync(folder, config, flags)
