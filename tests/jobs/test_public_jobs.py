"""The examples of docs/sweeps.md, and the public names without Ray."""

import re
import sys
from importlib.util import find_spec

import pytest

import glamor
from glamor.errors import BadInput
from tests.running import ROOT, glamor_process
from tests.sweeps.test_cluster import ADDRESS, inside, on_cluster  # noqa: F401

LOCAL, ON_RAY = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.S)


def test_the_local_example(tmp_path):
    printed = glamor_process("-c", LOCAL, command=[sys.executable], cwd=tmp_path).stdout
    failure, *values = printed.splitlines()
    assert failure.startswith("ZeroDivisionError")
    assert values == ["0.5", "0.25"]
    assert (tmp_path / "logs/4.log").read_text() == "inverting 4\n"


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")
@pytest.mark.usefixtures("on_cluster")
def test_the_ray_example(tmp_path, inside):  # noqa: F811
    script = f"{LOCAL}{ON_RAY}print([result.value for result in results])"
    command = [*inside, f"RAY_ADDRESS={ADDRESS}", sys.executable]
    printed = glamor_process("-c", script, command=command, cwd=tmp_path).stdout
    assert printed.splitlines()[-1] == "[None, 0.5, 0.25]"


def test_without_ray_its_executor_imports_and_names_the_extra():
    script = """import sys
sys.modules["ray"] = None
from glamor import RayExecutor
with RayExecutor(): pass"""
    said = glamor_process("-c", script, code=1, command=[sys.executable]).stderr
    assert re.search(r"BadInput.*\[cluster\]", said.splitlines()[-1])


def test_a_ray_executor_outside_its_block_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(BadInput, match="with RayExecutor"):
        glamor.run_jobs([glamor.Job(int, tmp_path / "log")], glamor.RayExecutor())
