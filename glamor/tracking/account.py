"""Whether W&B can be used, without a prompt, and its failures in one line."""

import os
from typing import Literal

import wandb

from glamor.errors import BadInput, RunFailed, describe

Mode = Literal["online", "offline"]


def choose_mode(wanted: str) -> Mode | Literal["disabled"]:
    if wanted != "auto":
        os.environ["WANDB_MODE"] = wanted
    users = wandb.setup().settings.mode
    if users == "disabled":
        return "disabled"
    if users in ("offline", "dryrun"):
        return "offline"
    if wandb.login(prompt=False, verify=False):
        return "online"
    if wanted == "online":
        raise RunFailed("not logged in; run `wandb login` or set WANDB_API_KEY")
    return "offline"


def explain(error: BaseException) -> str:
    if isinstance(error, RunFailed | BadInput):
        return str(error)
    # wandb words a server's silence as "the service process is busy".
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return f"no answer from {wandb.setup().settings.base_url}; check the network"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, wandb.errors.AuthenticationError):
        return f"{error}; run `wandb login --relogin`"
    return describe(error)
