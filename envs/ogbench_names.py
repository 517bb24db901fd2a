"""OGBench's names of datasets, and their files. Importing this imports no environment."""

import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

from glamor.envs.headless import import_extra
from glamor.errors import BadInput, describe

_NAME = re.compile(
    r"(?P<env>(visual-)?(scene|(pointmaze|antmaze|humanoidmaze|antsoccer|cube|puzzle|powderworld)"
    r"-\w+))(-(?P<data>[a-z]+))?(?P<variant>-(singletask(-task\d+)?|oraclerep))?(?P<version>-v\d+)"
)
DATASETS = ("navigate", "stitch", "explore", "play", "noisy")


def env_name(name: str) -> str:
    """The environment of an OGBench dataset or environment; empty for any other name."""
    if not (found := _NAME.fullmatch(name)):
        return ""
    if found["variant"] or found["data"] in ("singletask", "oraclerep"):
        plain = re.sub(r"-(singletask(-task\d+)?|oraclerep)", "", name)
        raise BadInput(
            f"{name} has no goals that are observations; give {plain}, and with --goals.parts "
            "say which of their values count"
        )
    if found["data"] not in (None, *DATASETS):
        raise BadInput(f"{name} is no dataset of OGBench, whose kinds are {', '.join(DATASETS)}")
    return found["env"] + found["version"]


def dataset_file(name: str) -> Path:
    """The dataset's file in ogbench's own folder, which ogbench downloads if it is missing."""
    if env_name(name) in ("", name):
        raise BadInput(
            f"env.id is {name!r}; give the name of an OGBench dataset, as in "
            "--env.id cube-single-play-v0, or a file with --data"
        )
    import_extra("ogbench", "ogbench")
    import gymnasium
    from ogbench import utils

    path = Path(utils.DEFAULT_DATASET_DIR, f"{name}.npz").expanduser()
    if env_name(name) not in gymnasium.registry:
        raise BadInput(f"OGBench has no environment {env_name(name)}, and so no dataset {name}")
    try:
        if not path.exists():
            with redirect_stdout(sys.stderr):
                utils.download_datasets([name], str(path.parent))
    except Exception as error:
        raise BadInput(
            f"ogbench could not download {name} to {path.parent} ({describe(error)}); "
            "try again, or give its file with --data"
        ) from None
    return path
