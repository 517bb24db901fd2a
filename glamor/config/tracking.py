"""The settings of a run's copy on Weights & Biases."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from glamor.errors import BadInput
from glamor.settings import Settings, setting

_NAME = r"^[^/\\#?%:,]{0,128}$"  # the project names that wandb accepts, or none
_VARIABLES = ("MODE", "BASE_URL", "ENTITY", "PROJECT", "RUN_GROUP", "JOB_TYPE", "NAME", "TAGS")


@dataclass(frozen=True)
class WandbConfig(Settings):
    """The run's copy on Weights & Biases."""

    mode: Literal["auto", "online", "offline", "off"] = setting(
        "auto", "Whether to upload to W&B; auto is online if you are logged in, else offline."
    )
    project: str = setting(
        "", "The W&B project; empty for WANDB_PROJECT, or else glamor.", pattern=_NAME
    )
    entity: str = setting("", "The W&B team or user; empty for WANDB_ENTITY, or else your default.")
    group: str = setting(
        "",
        "The W&B group; empty for WANDB_RUN_GROUP, or else one for all seeds of these settings.",
        max_length=128,
    )
    job_type: str = setting(
        "", "The W&B job type; empty for WANDB_JOB_TYPE, or else train.", max_length=64
    )
    weights: bool = setting(True, "Upload weight snapshots, and the final weights as an artifact.")
    tables: bool = setting(True, "Upload a table of episodes for each review.")


def destination_flags(project: str | None, entity: str | None) -> dict[str, str]:
    """Check a command's --project and --entity, and return the ones that were given."""
    flags = {"project": project, "entity": entity}
    given = {key: name for key, name in flags.items() if name is not None}
    for key, name in given.items():
        if not (name and re.fullmatch(_NAME, name)):
            raise BadInput(f"--{key} is {name!r}; give 1 to 128 characters, none of /\\#?%:,")
    return given


def wandb_variables() -> dict[str, str]:
    """This shell's W&B settings, for jobs on other nodes. The API key is never among them."""
    names = (f"WANDB_{name}" for name in _VARIABLES)
    return {name: os.environ[name] for name in names if name in os.environ}
