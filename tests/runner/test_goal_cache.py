import pytest

from glamor.config.overrides import with_flags
from glamor.config.presets import PRESETS
from glamor.envs import grid
from glamor.runner import goal_cache, task
from glamor.runner.probe import probe_env
from glamor.runner.samplers import make_sampler
from glamor.runs.provenance import source_checksum


def new_source(monkeypatch, folder):
    monkeypatch.setattr(goal_cache, "_SOURCE", "edited")


def new_package(monkeypatch, folder):
    (info := folder / "simulator-2.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: simulator\nVersion: 2.0\n")
    monkeypatch.syspath_prepend(folder)


def new_back_end(monkeypatch, folder):
    monkeypatch.setenv("MUJOCO_GL", "glfw")


def new_renderer(monkeypatch, folder):
    draw = grid.GridWorld._picture
    monkeypatch.setattr(grid.GridWorld, "_picture", lambda *args: draw(*args) // 2)


@pytest.mark.parametrize("change", [new_source, new_package, new_back_end, new_renderer])
def test_goals_are_made_once_and_again_after_a_change(change, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    made, generate = [], task._new_task
    monkeypatch.setattr(task, "_new_task", lambda *args: made.append(1) or generate(*args))
    flags = {"goals.kind": "terminal", "goals.train": "2", "goals.test": "2"}
    config = with_flags(PRESETS["debug"], flags | {"machine.workers": "0"})

    def times_made():
        with make_sampler(config, probe := probe_env(config)) as sampler:
            task.make_task(config, probe, sampler)
        return len(made)

    assert [times_made(), times_made()] == [1, 1]
    change(monkeypatch, tmp_path)
    assert [times_made(), times_made()] == [2, 2]
    assert len(list(tmp_path.rglob("tolerances.json"))) == 1


def test_the_key_covers_every_source_file_also_in_linked_folders(tmp_path, monkeypatch):
    assert source_checksum() == goal_cache._SOURCE
    for name in ("package/data", "envs"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "package/envs").symlink_to(tmp_path / "envs")
    monkeypatch.setattr("glamor.runs.provenance._GLAMOR", tmp_path / "package")
    keys = set()
    for name, text in [("package/data/a.py", "1"), ("envs/b.py", "1"), ("envs/b.py", "2")]:
        (tmp_path / name).write_text(text)
        keys.add(source_checksum())
    assert len(keys) == 3
