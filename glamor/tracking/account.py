"""Checking the W&B login without a prompt, and describing W&B's failures in one line."""

import os
from typing import Literal

import wandb

from glamor.errors import BadInput, RunFailed, describe

Mode = Literal["online", "offline"]


def choose_mode(wanted: str) -> Mode | Literal["disabled"]:
    if wanted != "auto":
        os.environ["WANDB_MODE"] = wanted
    configured = wandb.setup().settings.mode
    if configured == "disabled":
        return "disabled"
    if configured in ("offline", "dryrun"):
        return "offline"
    if wandb.login(prompt=False, verify=False):
        return "online"
    if wanted == "online":
        raise RunFailed("not logged in; run `wandb login` or set WANDB_API_KEY")
    return "offline"


def shell_settings() -> dict[str, str | None]:
    """What WANDB_PROJECT and the like, or wandb's settings file, say about a run."""
    settings = wandb.setup().settings
    return {
        "entity": settings.entity,
        "project": settings.project,
        "group": settings.run_group,
        "job_type": settings.run_job_type,
        "name": settings.run_name,
    }


def default_entity(api: wandb.Api) -> str:
    if not (entity := api.default_entity):
        raise RunFailed("your W&B account has no default entity; set WANDB_ENTITY")
    return entity


def explain(error: BaseException) -> str:
    if isinstance(error, RunFailed | BadInput):
        return str(error)
    # wandb reports a server that does not answer as "the service process is busy".
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return f"no answer from {wandb.setup().settings.base_url}; check the network"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, wandb.errors.AuthenticationError):
        return f"{error}; run `wandb login --relogin`"
    return describe(error)
