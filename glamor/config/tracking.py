"""The settings of a run's copy on Weights & Biases."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from glamor.errors import BadInput
from glamor.settings import Settings, setting

_NAME = r"^[^/\\#?%:,]{1,128}$"  # what wandb accepts as a project's


@dataclass(frozen=True)
class WandbConfig(Settings):
    """The run's copy on Weights & Biases."""

    mode: Literal["auto", "online", "offline", "off"] = setting(
        "auto", "With auto, online when you are logged in to W&B and offline otherwise."
    )
    project: str = setting("glamor", "The W&B project.", pattern=_NAME)
    entity: str = setting("", "The W&B team or user; empty for your default.")
    group: str = setting(
        "", "The W&B group; empty for one that all seeds of these settings share.", max_length=128
    )
    job_type: str = setting("train", "The W&B job type.", min_length=1, max_length=64)
    weights: bool = setting(True, "Upload weight snapshots, and the final weights as an artifact.")
    tables: bool = setting(True, "Upload a table of episodes for each review.")


def destination(project: str | None, entity: str | None) -> dict[str, Any]:
    """Those of a command's --project and --entity that were given, as fields of the config."""
    flags = {"project": project, "entity": entity}
    given = {key: name for key, name in flags.items() if name is not None}
    for key, name in given.items():
        if not re.fullmatch(_NAME, name):
            raise BadInput(f"--{key} is {name!r}; give 1 to 128 characters, none of /\\#?%:,")
    return given
