import gc
import os
import sys

import pytest
import torch

from tests.running import ROOT, glamor_process
from tests.wandb_stand_in import safe_environment

OWN_ALGORITHM = """
from dataclasses import dataclass

class Weighted(g.GlamorModel):
    def add_heads(self):
        super().add_heads()
        self.loss_weights["prior_loss"] = self.options.size

@dataclass(frozen=True)
class Mine(g.GLAMOR):
    model = Weighted
    size: int = 3

g.main(g.with_algorithm(config, Mine(size=4)))
"""


def pytest_collection_finish():
    gc.freeze()  # so that no garbage collection walks through torch and the tests again


@pytest.fixture(scope="session", autouse=True)
def _keep_to_this_machine(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("home")
    os.environ.update(safe_environment(scratch), XDG_CACHE_HOME=str(scratch / "cache"))
    os.environ["OMP_NUM_THREADS"] = "1"  # for the processes that tests start
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # spinning threads crawl while both cores are busy


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def debug_run(_keep_to_this_machine, tmp_path_factory):
    """A finished run with default settings, and what its command printed. Read only."""
    path = tmp_path_factory.mktemp("debug") / "run"
    return path, glamor_process("train", "debug", "--run-dir", path)


@pytest.fixture
def script(tmp_path, monkeypatch):
    """A copy of the debug script with another batch size, an algorithm, and no `__main__` guard."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    text = (ROOT / "experiments" / "train_debug.py").read_text().split("if __name__")[0]
    (path := tmp_path / "thesis" / "my-experiment.py").parent.mkdir()
    path.write_text(text.replace("batch_size=32", "batch_size=16") + OWN_ALGORITHM)
    yield path
    sys.modules.pop(path.stem, None)
