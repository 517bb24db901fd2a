import shutil
from dataclasses import dataclass, replace

from glamor.config import identity, overrides
from glamor.config.identity import (
    default_folder,
    experiment_key,
    parent_experiment,
    resume_config,
    saved_config,
)
from glamor.config.overrides import as_table, with_dotted
from glamor.config.presets import PRESETS
from glamor.config.schema import Config
from glamor.reports.labels import words
from glamor.runs.folder import RunFolder
from glamor.settings import setting
from glamor.sweeps.folders import folders_for
from glamor.tracking.destination import default_group
from tests.running import ROOT

DEBUG = PRESETS["debug"]


def begun(path, config):
    with RunFolder(path).own() as folder:
        folder.write_config(as_table(config))
    return folder


def child_of(parent, name, step=400):
    experiment = parent_experiment(parent, step)
    return with_dotted(parent, {"parent": {"path": name, "id": name, "experiment": experiment}})


def test_runs_share_a_key_and_a_wandb_group_exactly_when_they_are_one_experiment(tmp_path):
    def reading(path, checksum):
        return with_dotted(DEBUG, {"data": {"path": path, "checksum": checksum}})

    def scored_on(name, path):
        return with_dotted(DEBUG, {"goals": {"files": {name: path}, "files_checksum": "1"}})

    seed, slippery = replace(DEBUG, seed=1, steps=900), with_dotted(DEBUG, {"env.slip": 0.1})
    experiments = [
        [DEBUG, seed, with_dotted(DEBUG, {"loop.replay_ratio": 2.0, "wandb.mode": "off"})],
        [slippery],
        [with_dotted(DEBUG, {"env.kind": "atari"})],
        [with_dotted(DEBUG, {"env.kind": "control"})],
        [child_of(DEBUG, "a"), child_of(seed, "b")],
        [child_of(DEBUG, "a", step=600), child_of(DEBUG, "b", step=610)],
        [replace(DEBUG, parent=child_of(slippery, "a").parent)],
        [reading("here.npz", "1"), reading("there.npz", "1")],
        [reading("here.npz", "2")],
        [scored_on("test", "here"), scored_on("test", "there")],
        [scored_on("train", "here")],
    ]
    folders = [
        [begun(tmp_path / f"{n}-{m}", config) for m, config in enumerate(configs)]
        for n, configs in enumerate(experiments)
    ]
    for name in (experiment_key, default_group):
        names = [set(map(name, each)) for each in folders]
        assert {len(each) for each in names} == {1}
        assert len(set().union(*names)) == len(experiments)


def test_a_run_assembled_by_hand_has_no_key(tmp_path):
    with RunFolder(tmp_path).own() as folder:
        assert experiment_key(folder) is None


def test_a_new_setting_moves_no_folder_and_no_group(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class NextRelease(Config):
        novelty: int = setting(3, "A new setting.")

    def names(config, run):
        folder = begun(tmp_path / run, config)
        sweep = folders_for([config], [], tmp_path / "sweep")
        return default_folder(config), sweep, default_group(folder), parent_experiment(config, 0)

    monkeypatch.chdir(tmp_path)
    before = names(DEBUG, "old")
    for module in (identity, overrides):
        monkeypatch.setattr(module, "Config", NextRelease)
    monkeypatch.setattr(identity, "_defaults", identity._defaults.__wrapped__)  # not the cached
    assert names(NextRelease(**vars(DEBUG)), "new") == before
    changed = names(NextRelease(**vars(DEBUG), novelty=4), "changed")
    assert all(one != other for one, other in zip(changed, before, strict=True))


def test_a_command_finds_the_run_that_an_earlier_release_named_and_hashed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = "runs/gridworld-tiny-s0-0123abcd"
    folder = RunFolder(shutil.copytree(ROOT / "tests/stored_runs/format-4", old))
    saved = saved_config(folder)
    config = with_dotted(saved, {"parent.experiment": "glamor-000000", "parent.path": "moved"})
    assert default_folder(config) == folder.path
    assert resume_config(folder, config).parent.experiment == saved.parent.experiment
    assert default_folder(with_dotted(config, {"parent.id": "another"})) != folder.path
    folder.config_file.write_text("")
    assert folders_for([config], [], folder.path.parent) == [folder.path]


def test_a_legend_shortens_a_key_unless_another_that_it_shows_ends_alike():
    main, other = "optimiser.learning_rate", "outcome.learning_rate"
    settings = {main: 0.1, other: 0.2}
    assert words(settings, [main]) == ["learning_rate = 0.1"]
    assert words(settings, [main, other]) == [f"{main} = 0.1", f"{other} = 0.2"]
    assert words(settings, [main], beside=[other]) == [f"{main} = 0.1"]
