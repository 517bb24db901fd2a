import os

import pytest
import torch

from tests.running import glamor_process
from tests.wandb_stand_in import safe_environment


@pytest.fixture(scope="session", autouse=True)
def _keep_to_this_machine(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("home")
    os.environ.update(safe_environment(scratch), XDG_CACHE_HOME=str(scratch / "cache"))


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def debug_run(_keep_to_this_machine, tmp_path_factory):
    """A finished run with default settings, and what its command printed. Read only."""
    path = tmp_path_factory.mktemp("debug") / "run"
    return path, glamor_process("train", "debug", "--run-dir", path)
