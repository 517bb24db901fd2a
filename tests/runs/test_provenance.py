import importlib.metadata
import json
import platform
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from glamor.errors import BadInput
from glamor.runs import provenance
from glamor.runs.file_sink import FileSink
from glamor.runs.folder import RunFolder
from glamor.runs.provenance import changes_since, describe_launch
from tests.running import ROOT, contents, glamor_here, train_here

EVALUATOR = """
from tally_part import POINTS

class Tally:
    def __init__(self, trial, every):
        self.every = every

    def evaluate(self, moment):
        return {"tally": POINTS}
"""
CHANGED = "the code has changed since this run last trained: "


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for name in ("tally", "tally_part"):
        sys.modules.pop(name, None)


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def committed(root):
    git = ["git", "-C", root, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for words in ("init -q", "add .", "-c commit.gpgsign=false commit -qm First", "rev-parse HEAD"):
        done = subprocess.run([*git, *words.split()], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def test_each_launch_is_recorded_and_an_edit_is_named_once_there_is_one(tmp_path, capsys):
    def said(*flags):
        capsys.readouterr()
        assert glamor_here("resume", "run", *flags) == 0
        return [line for line in capsys.readouterr().err.splitlines() if CHANGED in line]

    write(tmp_path / "tally.py", EVALUATOR)
    write(tmp_path / "tally_part.py", "POINTS = 1")
    folder = train_here("debug", "run", "--steps", 100, "--evaluators.mine.kind", "tally:Tally")
    [launch] = folder.launches()
    assert launch["glamor"]["version"] == importlib.metadata.version("glamor")
    assert launch["python"] == platform.python_version()
    assert torch.__version__.startswith(launch["packages"]["torch"])
    assert list(launch["code"]) == ["tally", "tally_part"]
    assert said() == []

    write(tmp_path / "tally_part.py", "POINTS = 22")
    del sys.modules["tally"], sys.modules["tally_part"]
    finished = contents(folder.path)
    assert said() == [CHANGED + "module tally_part"]
    assert contents(folder.path) == finished
    assert "tally" not in sys.modules
    assert said("--steps", 200) == [CHANGED + "module tally_part"]
    assert said() == []
    first, second = folder.launches()
    assert first == launch
    assert second["code"]["tally"] == first["code"]["tally"]


def test_git_state_is_that_of_the_repository_that_holds_the_module(tmp_path):
    def state(name):
        entry = describe_launch({"env": {"labels": [f"x={name}:read"]}})["code"][name]
        return entry.get("commit"), entry.get("dirty")

    write(tmp_path / "worlds/inner/boat.py", "raise SystemExit")
    assert state("worlds.inner.boat") == (None, None)
    notes, commit = write(tmp_path / "notes.txt"), committed(tmp_path)
    write(tmp_path / "untracked.py")
    assert state("worlds.inner.boat") == (commit, False)
    assert state("untracked") == (commit, True)
    notes.write_text("edited")
    assert state("worlds.inner.boat") == (commit, True)


@pytest.mark.parametrize("place", ["glamor", "vendor/glamor", ".venv/lib/site-packages/glamor"])
def test_glamor_has_a_commit_only_as_its_own_checkout(tmp_path, monkeypatch, place):
    source, commit = write(tmp_path / place / "__init__.py"), committed(tmp_path)
    monkeypatch.setattr(provenance, "_GLAMOR", source.parent)
    launch = describe_launch({})
    assert launch["glamor"].get("commit") == (commit if place == "glamor" else None)
    assert changes_since(launch, {}) == []
    source.write_text("edited = True")
    [change] = changes_since(launch, {})
    assert change.startswith("glamor's source")


def test_the_running_script_and_the_configs_script_are_the_users_code(tmp_path, monkeypatch):
    script = write(tmp_path / "mine.py")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "__main__", SimpleNamespace(__file__=str(script)))
        launch = describe_launch({})
    assert launch["code"] == describe_launch({"script": "mine.py"})["code"]
    script.write_text("edited = True")
    assert changes_since(launch, {"script": "mine.py"}) == ["mine.py"]


def test_the_environments_packages_are_recorded_and_an_upgrade_is_named():
    launch = json.loads(json.dumps(describe_launch({"env": {"kind": "atari"}})))
    launch["python"], launch["packages"]["ale_py"] = "3.0.0", "0.1"
    assert changes_since(launch, {}) == [
        f"Python 3.0.0 -> {platform.python_version()}",
        f"ale_py 0.1 -> {importlib.metadata.version('ale-py')}",
    ]


def test_a_run_assembled_by_hand_records_the_launches_that_train():
    def launch(step, error=None):
        with RunFolder("run").own() as folder:
            FileSink(folder).write({"env_steps": step})
            if error:
                raise error
        return len(folder.launches())

    assert [launch(0), launch(5)] == [1, 2]
    with pytest.raises(BadInput):
        launch(5, BadInput("refused"))
    assert launch(5) == 2


def test_an_earlier_releases_run_has_no_launches():
    assert RunFolder.open(ROOT / "tests/stored_runs/format-4").launches() == []
