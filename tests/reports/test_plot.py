"""`glamor plot`: its figure, its data, and whose files it replaces."""

import shutil
import sys

import pytest
from PIL import Image

from glamor.reports import figure
from glamor.reports.compared_runs import find_runs
from glamor.reports.comparison import compare
from tests.reports.made_runs import SCORE, make_run, make_seeds, read_csv, write_lines
from tests.running import ROOT, contents, glamor_here, glamor_process


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_seeds(tmp_path / "runs", "glamor", [0.6, 0.8])
    return tmp_path / "runs"


def drawn(path):
    return figure.draw(compare(find_runs([str(path)], print)))


def test_the_figure_and_its_data_land_beside_the_runs_without_torch(runs):
    script = (
        "import sys; from glamor.cli.main import main; assert 'matplotlib' not in sys.modules;"
        "assert main(['plot', 'runs']) == main(['report', 'runs']) == 0;"
        "assert 'torch' not in sys.modules"
    )
    done = glamor_process(command=(sys.executable, "-c", script))
    assert done.stdout.split()[:2] == ["runs/curves.png", "runs/curves.csv"]
    with Image.open(runs / "curves.png") as picture:
        assert picture.width > 1000
    last = read_csv(runs / "curves.csv", kind="mean", group="GLAMOR", metric=SCORE)[-1]
    assert ",".join(last[key] for key in ("x", "n", "value", "low", "high")) == "1000,2,0.7,0.6,0.8"


def test_it_shows_n_bands_rewards_and_short_runs(runs):
    make_seeds(runs, "ppo", [0.3], {"algo": "ppo"})
    make_seeds(runs, "maze", [0.3], {"env.id": "maze"})
    make_run(runs / "crashed", {0: 0.0, 400: 0.9}, {"seed": 2})
    made = drawn(runs)
    labels = [" ".join(each.get_text().split()) for each in made.legends[0].get_texts()]
    assert labels[:2] == ["GLAMOR (n = 2; 1 in Grid world (maze))", "PPO† (n = 1)"]
    assert [len(axes.collections) for axes in made.axes] == [0, 0, 1, 1]
    ends = [line.get_xydata()[-1].tolist() for line in made.axes[2].lines[2:]]
    assert ends == [[400, 0.9], [1000, 0.7], [1000, 0.3]]
    footnote = " ".join(made.texts[0].get_text().split())
    assert "reward from the labels" in footnote
    assert "in no mean: crashed" in footnote


def test_names_stay_text_in_the_figure_and_the_data(runs):
    for name in ("_hidden", r"$\nonsense{$", "=1+1"):
        make_run(runs / name, {0: 0.0, 1000: 1.0}, None)
    assert glamor_here("plot", runs, "--out", "a.svg") == 0
    picture = (runs.parent / "a.svg").read_text()
    assert "<!-- _hidden (n" in picture
    assert r"<!-- $\nonsense{$ (n" in picture
    assert read_csv(runs.parent / "a.csv", group="'=1+1", run="'=1+1")


def test_repeating_it_gives_the_same_bytes_and_follows_new_runs(runs):
    command = ("plot", runs, "--out", "a.png", "--out", "a.pdf", "--out", "a.svg")
    assert glamor_here(*command) == 0
    before = contents(runs.parent)
    assert glamor_here(*command) == 0
    assert contents(runs.parent) == before
    assert b"/Type3" not in before[runs.parent / "a.pdf"]
    make_run(runs / "more", {0: 0.0, 1000: 1.0}, {"seed": 2})
    assert glamor_here(*command) == 0
    changed = [path.suffix for path, content in before.items() if path.read_bytes() != content]
    assert sorted(changed) == [".csv", ".pdf", ".png", ".svg"]


@pytest.mark.parametrize("name", ["a.pdf", "a.csv"])
def test_a_users_file_stays_even_if_it_includes_ours(runs, name, capsys):
    assert glamor_here("plot", runs, "--out", "a.pdf") == 0
    theirs = runs.parent / name
    theirs.write_bytes(b"%PDF-1.5 mine\n" + theirs.read_bytes())
    before = contents(runs.parent)
    assert glamor_here("plot", runs, "--out", "b.svg", "--out", "a.pdf") == 2
    assert f"{name} exists" in capsys.readouterr().err
    assert contents(runs.parent) == before


def test_any_logged_number_can_be_drawn_against_time(runs):
    rows = [{"env_steps": n, "time/seconds": n / 10, "train/loss": -n} for n in range(1, 1001)]
    write_lines(runs / "glamor-s0" / "metrics.jsonl", rows)
    assert glamor_here("plot", runs, "--metric", "train/loss", "--x", "time") == 0
    means = read_csv(runs / "curves.csv", kind="mean")
    assert (len(means), means[-1]["x"], means[-1]["value"]) == (200, "100", "-1000")


def test_stored_runs_are_drawn(tmp_path):
    stored = shutil.copytree(ROOT / "tests" / "stored_runs", tmp_path / "stored")
    names = {path.name for path in stored.iterdir()}
    assert glamor_here("plot", stored) == 0
    assert {row["run"] for row in read_csv(stored / "curves.csv", kind="run")} == names


@pytest.mark.parametrize(
    ("settings", "last_step", "warning"),
    [
        ({}, 1000, ""),
        ({"env.pixels": True}, 1000, "differ in env.pixels"),
        ({"steps": 800}, 800, "end at steps from 800 to 1,000"),
    ],
)
def test_it_warns_of_the_one_way_in_which_runs_do_not_compare(
    tmp_path, capsys, settings, last_step, warning
):
    make_run(tmp_path / "a", {0: 0.0, 1000: 1.0}, {})
    make_run(tmp_path / "b", {0: 0.0, last_step: 1.0}, {"loop.batch_size": 8, **settings})
    assert glamor_here("plot", tmp_path) == 0
    said = capsys.readouterr().err
    assert len(said.splitlines()) == bool(warning)
    assert warning in said


def test_a_meta_learning_run_is_drawn_apart_from_a_run_of_one_task(tmp_path, capsys):
    for name in ("format-1", "format-4-meta"):
        shutil.copytree(ROOT / "tests" / "stored_runs" / name, tmp_path / name)
    assert glamor_here("plot", tmp_path) == 0
    [line] = capsys.readouterr().err.splitlines()
    assert "so they stay apart" in line
    assert "format-4-meta in “Grid world (tiny), " in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent", "absent does not exist"),
        (".", "holds none"),
        ("runs --out a.jpg", ".png or .pdf or .svg"),
        ("runs --metric total_acheived", "did you mean 'total_achieved'"),
        ("runs --metric records", "no run has a number"),
        ("runs --by learning_rate", "did you mean 'optimiser.learning_rate'"),
        ("runs --until 0", "at least 1"),
    ],
)
def test_bad_input_is_refused_in_one_line(runs, arguments, message, capsys):
    assert glamor_here("plot", *arguments.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
