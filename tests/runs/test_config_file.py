import re
import shutil
from dataclasses import replace

import pytest

from glamor.config.identity import copied_config, saved_config
from glamor.config.overrides import as_table, with_dotted, with_file
from glamor.config.presets import PRESETS
from glamor.errors import BadInput
from glamor.runs.folder import RunFolder
from tests.running import ROOT, contents, glamor_here, train_here

STORED = ROOT / "tests/stored_runs"
FIRST = with_dotted(PRESETS["debug"], {"env.id": "é"})
LATEST = with_dotted(FIRST, {"steps": 12_345, "wandb.mode": "off", "machine.workers": 12})


@pytest.fixture
def folder(tmp_path):
    with RunFolder(tmp_path).own() as folder:
        folder.write_config(as_table(FIRST))
        folder.write_config(as_table(LATEST))
    return folder


def stored(name, path):
    for file in ("run.json", "config.toml"):
        shutil.copy(STORED / name / file, path)
    return RunFolder(path)


def cuts(text):
    """At intervals, and at each byte of the first lines and the last."""
    ends = {*range(80), *range(0, len(text), 41), *range(len(text) - 40, len(text))}
    return [text[:end] for end in sorted(ends)]


def test_a_cut_or_missing_file_gives_the_latest_launchs_settings(folder):
    for text in cuts(folder.config_file.read_bytes()):
        folder.config_file.write_bytes(text)
        assert folder.read_config() == as_table(LATEST)
    folder.config_file.unlink()
    assert saved_config(folder) == LATEST
    assert with_file(PRESETS["debug"], folder.config_file) == LATEST


@pytest.mark.parametrize("run", ["edited", "format-1", "format-2", "format-3", "format-4"])
def test_a_cut_file_that_has_no_copy_is_refused(folder, run):
    folder = folder if run == "edited" else stored(run, folder.path)
    whole = b"# Mine\n" * (run == "edited") + folder.config_file.read_bytes()
    for text in cuts(whole.rstrip())[run == "edited" :]:
        folder.config_file.write_bytes(text)
        with pytest.raises(BadInput, match="--restore-config"):
            folder.read_config()


def test_a_parents_cut_config_is_refused(tmp_path):
    whole, path = (STORED / "format-4/parent/config.toml").read_bytes(), tmp_path / "config.toml"
    path.write_bytes(whole)
    assert copied_config(path).env.id == "tiny"
    for text in cuts(whole.rstrip()):
        path.write_bytes(text)
        with pytest.raises(BadInput, match=r"is incomplete|not valid TOML"):
            copied_config(path)


@pytest.mark.parametrize("save", [str, str.rstrip, lambda x: "\ufeff" + x.replace("\n", "\r\n")])
def test_free_settings_can_be_edited_and_evaluators_deleted(folder, save):
    text = folder.config_file.read_text().replace("steps = 12345", "steps = 12")
    folder.config_file.write_text(save(re.sub(r"\[evaluators\.video\][^[]*", "", text)))
    evaluators = {name: each for name, each in LATEST.evaluators.items() if name != "video"}
    assert saved_config(folder) == replace(LATEST, steps=12, evaluators=evaluators)


def test_a_resume_after_a_cut_keeps_its_evaluators_and_leaves_wandb_off(tmp_path):
    folder = train_here("debug", tmp_path, "--steps", 100)
    expected = replace(saved_config(folder), steps=200)
    folder.config_file.write_text(folder.config_file.read_text().partition("[evaluators")[0])
    assert glamor_here("resume", tmp_path, "--steps", 200) == 0
    assert "eval/closed_test/total_achieved" in folder.rows()[-1]
    assert not (tmp_path / "wandb").exists()
    assert copied_config(folder.config_file) == expected


def test_an_old_run_without_its_file_is_left_alone_until_it_is_restored(tmp_path, capsys):
    folder = RunFolder(shutil.copytree(STORED / "format-1", tmp_path / "run"))
    expected = saved_config(folder)
    folder.config_file.unlink()
    before = contents(tmp_path)
    assert glamor_here("resume", folder.path, "--steps", 2100) == 2
    assert "first launch's settings with `glamor resume" in capsys.readouterr().err
    assert contents(tmp_path) == before
    assert glamor_here("resume", folder.path, "--restore-config") == 0
    assert saved_config(folder) == expected
