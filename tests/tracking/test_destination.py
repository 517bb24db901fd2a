"""Which project a run goes to, over launches and syncs from different shells."""

import shutil

import pytest

from glamor.config.tracking import WandbConfig, wandb_variables
from glamor.runs.files import Damaged
from glamor.runs.folder import RunFolder
from glamor.tracking.destination import Destination
from tests.running import ROOT


@pytest.fixture
def folder(tmp_path):
    with RunFolder(tmp_path / "run").own() as folder:
        return folder


def project_of(folder, online=True, setting="", flag=None, variable=None):
    flags = {"project": flag} if flag else {}
    place = Destination(folder, WandbConfig(project=setting), flags, {"project": variable})
    place.note_launch()
    if online:
        place.note_upload("me", place.fields["project"])
    return place.fields["project"]


def test_a_flag_beats_a_setting_which_beats_a_variable(folder):
    assert project_of(folder, online=False) == "glamor"
    assert project_of(folder, online=False, variable="c") == "c"
    assert project_of(folder, online=False, setting="b", variable="c") == "b"
    assert project_of(folder, online=False, flag="a", setting="b", variable="c") == "a"


def test_a_variable_is_remembered_and_can_be_corrected_until_the_first_upload(folder):
    project_of(folder, online=False, variable="tehsis")
    project_of(folder, online=False, variable="thesis")
    assert project_of(folder) == "thesis"


@pytest.mark.parametrize("first", [{}, {"variable": "a"}, {"setting": "a"}, {"flag": "a"}])
def test_an_uploaded_run_stays_in_its_project_whatever_the_shell(folder, first):
    home = project_of(folder, **first)
    assert project_of(folder) == project_of(folder, variable="other") == home
    assert project_of(folder, flag="shared") == "shared"
    assert project_of(folder) == home


def test_a_setting_moves_an_uploaded_run_once_the_server_has_taken_it(folder):
    project_of(folder, variable="a")
    project_of(folder, online=False, setting="refused")
    assert project_of(folder) == "a"
    project_of(folder, setting="b")
    assert project_of(folder, variable="a") == "b"


def test_a_run_of_an_earlier_release_stays_in_the_project_of_its_settings(tmp_path):
    old = RunFolder(shutil.copytree(ROOT / "tests/stored_runs/format-2", tmp_path / "old"))
    assert project_of(old, variable="thesis") == "glamor"


def test_a_deletion_changes_the_id_in_that_project_only(folder):
    Destination(folder, WandbConfig(), {}, {}).note_deletion()
    assert Destination(folder, WandbConfig(), {}, {}).run_id == f"{folder.id}-2"
    assert Destination(folder, WandbConfig(project="other"), {}, {}).run_id == folder.id


def test_a_damaged_record_is_named(folder):
    (folder.path / "wandb.json").write_text("{")
    with pytest.raises(Damaged, match=r"wandb\.json is damaged"):
        project_of(folder)


def test_jobs_get_the_shells_variables_but_not_its_key(monkeypatch):
    given = {"WANDB_PROJECT": "a", "WANDB_NAME": "b", "WANDB_JOB_TYPE": "c"}
    for name, value in {**given, "WANDB_API_KEY": "0" * 40}.items():
        monkeypatch.setenv(name, value)
    assert given.items() <= wandb_variables().items()
    assert "WANDB_API_KEY" not in wandb_variables()
