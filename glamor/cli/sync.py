"""Upload runs to Weights & Biases.

Sends each run's W&B copy the rows, videos and snapshots that it lacks, so it is harmless to repeat.
"""

import argparse

from glamor.errors import BadInput, RunFailed
from glamor.stopping import interruptible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", nargs="+", help="a run folder")


def run(args: argparse.Namespace) -> None:
    failures: dict[str, Exception] = {}
    for path in args.folders:
        try:
            print(f"{path}: {_sync(path)}", flush=True)
        except (BadInput, RunFailed) as error:
            failures[path] = error
    if failures:
        paths_by_cause: dict[str, list[str]] = {}
        for path, failure in failures.items():
            paths_by_cause.setdefault(str(failure), []).append(path)
        lines = [f"cannot sync {', '.join(paths)}: {why}" for why, paths in paths_by_cause.items()]
        all_bad_input = all(isinstance(failure, BadInput) for failure in failures.values())
        raise (BadInput if all_bad_input else RunFailed)(". ".join(lines))


def _sync(path: str) -> str:
    import pydantic

    from glamor.runs.folder import RunFolder
    from glamor.runs.wandb_sink import WandbConfig, sync

    folder = RunFolder.open(path)
    table = folder.read_config().get("wandb", {}) if folder.config_file.exists() else {}
    try:
        config = pydantic.TypeAdapter(WandbConfig).validate_python(table)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, ["wandb", *first["loc"]]))
        raise BadInput(f"mend {key} in {folder.config_file} ({first['msg']})") from None
    with interruptible():
        return sync(folder, config)
