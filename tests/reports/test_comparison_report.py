"""`glamor report` of several runs: its page and its tables."""

import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.reports.made_runs import EVER, make_run, make_seeds, read_csv
from tests.running import glamor_here

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
NASTY = r"=<img src=x>|*a*_#1 50% & $\x{ ~^[b](c)"


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    runs = tmp_path_factory.mktemp("compared") / "runs"
    make_seeds(runs, "glamor", [0.6, 0.8])
    make_seeds(runs, "ppo", [0.2], {"algo": "ppo", "loop.batch_size": 7})
    make_run(runs / "crashed", {0: 0.0, 400: 0.9}, {"seed": 2})
    make_run(runs / NASTY, {0: 0.0, 1000: 1.0}, None)
    tables = [f"--table={runs / f'table.{suffix}'}" for suffix in ("md", "tex", "csv")]
    for _ in range(2):  # the second time it must know its own files
        assert glamor_here("report", runs, *tables) == 0
    return runs


def test_the_markdown_table_has_intervals_rewards_floors_and_warnings(reported):
    text = " ".join((reported / "table.md").read_text().split())
    assert "| GLAMOR | 2 of 3 | 1,000 | 0.700 [0.600, 0.800] | 0.850 [0.800, 0.900] |" in text
    assert "| PPO† | 1 | 1,000 | 0.200 | 0.600 |" in text
    assert "| Random policy | | | 0.050 | 0.200 |" in text
    assert "† Trained with a reward from the labels" in text
    assert "crashed has values up to step 400" in text
    assert r"| =\<img src=x\>\|\*a\*\_#1 50% \& \$\\x{ \~^\[b\](c) |" in text


def test_the_csv_table_has_numbers_and_no_formula(reported):
    rows = {row["group"]: row for row in read_csv(reported / "table.csv", metric=EVER)}
    keys = ("n", "mean", "low", "high", "short_runs", "reward_from_labels")
    assert [rows["GLAMOR"][key] for key in keys] == ["2", "0.85", "0.8", "0.9", "crashed", "False"]
    assert [rows["PPO"][key] for key in keys] == ["1", "0.6", "", "", "", "True"]
    assert rows[f"'{NASTY}"]["runs"] == f"'{NASTY}"


def test_the_latex_table_escapes_names(reported):
    text = (reported / "table.tex").read_text()
    assert r"\textbar{}{*}a{*}\_\#1 50\% \& \$\textbackslash{}x\{ \textasciitilde{}" in text
    assert r"PPO\textsuperscript{\dag} & 1 & 1,000 & 0.200 & 0.600 \\" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_the_latex_table_compiles(reported, tmp_path):
    shutil.copy(reported / "table.tex", tmp_path)
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}"
    (tmp_path / "paper.tex").write_text(paper + r"\end{document}")
    subprocess.run(["pdflatex", "-interaction=batchmode", "paper"], cwd=tmp_path, check=True)


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or CHROMIUM")
def test_the_page_opens_from_disk_after_a_move_and_leads_to_each_run(reported, tmp_path):
    uri = (shutil.copytree(reported, tmp_path / "moved") / "comparison.html").as_uri()
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page, requests = browser.new_page(viewport={"width": 360, "height": 700}), []
        page.on("request", lambda each: each.url.startswith("data:") or requests.append(each.url))
        page.goto(uri)
        assert requests == [uri]
        assert page.evaluate("[...document.images].map(each => each.naturalWidth > 0)") == [True]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        expect(page.locator("#notes")).to_contain_text("crashed has values up to step 400")
        expect(page.locator("#scores")).to_contain_text("reward from the labels")
        expect(page.locator("#scores")).to_contain_text(NASTY)
        expect(page.locator(".differences")).to_contain_text("loop.batch_size")
        expect(page.locator("#runs a")).to_have_count(5)
        page.locator("#runs a", has_text=NASTY).click()
        expect(page.locator("#name")).to_have_text(NASTY)
        assert page.url.startswith(tmp_path.as_uri())


def test_one_run_gets_only_its_own_report(tmp_path, capsys):
    run = make_run(tmp_path / "a", {0: 0.5})
    assert glamor_here("report", run.path) == 0
    assert capsys.readouterr().out == f"{run.report_file}\n"
    assert list(tmp_path.iterdir()) == [run.path]


def test_runs_without_scores_still_get_their_own_reports(tmp_path, capsys):
    runs = [make_run(tmp_path / name, {0: None}) for name in "ab"]
    assert glamor_here("report", tmp_path) == 0
    printed = capsys.readouterr()
    assert printed.out.splitlines() == [str(run.report_file) for run in runs]
    assert "no comparison" in printed.err


def test_a_damaged_run_fails_the_command_but_not_the_others(tmp_path):
    make_run(tmp_path / "a", {}).metrics_file.write_text("{eval\n")
    make_seeds(tmp_path, "b", [0.5])
    assert glamor_here("report", tmp_path) == 2
    assert (tmp_path / "b-s0" / "report.html").exists()
    assert "a is left out" in (tmp_path / "comparison.md").read_text()


def test_a_users_notes_are_not_replaced(tmp_path):
    make_seeds(tmp_path, "a", [0.5, 0.6])
    (tmp_path / "comparison.md").write_text("mine")
    assert glamor_here("report", tmp_path) == 2
    assert (tmp_path / "comparison.md").read_text() == "mine"
