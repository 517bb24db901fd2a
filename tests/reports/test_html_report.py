"""The report, opened from disk in headless Chromium."""

import io
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from glamor.envs.config import GridConfig
from glamor.envs.grid import AGENT
from glamor.runs.folder import RunFolder
from tests.running import ROOT, glamor_here, train_here

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or CHROMIUM")
NASTY = '</script><img src=x onerror="window.hacked=1"><!--'


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # No name resolves, so nothing can leave this machine.
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def open_report(browser):
    faults, pages = [], []

    def opened(run, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        page.goto((run / "report.html").as_uri())
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "a run #1"
    flags = ("--steps", 1200, "--evaluators.review.every", 600, "--evaluators.video.kind", "off")
    # One random plan at each step leaves some goals missed.
    flags += ("--evaluation.planner.search", "sampling", "--evaluation.planner.temperature", 5)
    return train_here("gridworld", path, *flags, "--evaluators.labels.every", 600).path


def episodes_at(run, number):
    rows = [row for row in RunFolder(run).rows() if "eval/closed_test/review" in row]
    lines = (run / rows[number]["eval/closed_test/review"]["review"]).read_text().splitlines()
    return [json.loads(line) for line in lines]


def cell_on_screen(page, half):
    page.wait_for_function("clip.readyState >= 2 && !clip.seeking")
    shot = np.asarray(Image.open(io.BytesIO(page.locator("#clip").screenshot())).convert("RGB"))
    side, width = shot.shape[:2]
    middles = ((np.arange(7) + 0.5) * side / 7).astype(int)
    gaps = np.abs(shot[middles, middles[:, None] + half * (width - side)] - np.array(AGENT)).sum(2)
    assert gaps.min() < 60
    return [int(each) for each in np.unravel_index(gaps.argmin(), gaps.shape)]


def test_the_worst_episode_is_open_with_its_cause_and_plays_in_one_click(run, open_report):
    page, episodes = open_report(run), episodes_at(run, -1)
    worst = max(episodes, key=lambda each: np.hypot(*each["diffs"].values()))
    expect(page.locator("#episode-name")).to_have_text(f"Episode {worst['episode']} missed")
    expect(page.locator("#why")).to_contain_text(worst["evidence"])
    expect(page.locator("#why")).to_contain_text(worst["missed"][0])
    outcomes = page.locator("#list .words > :last-child").all_text_contents()
    assert [text == "reached" for text in outcomes] == sorted(e["achieved"] for e in episodes)

    steps = len(worst["actions"])
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Pause")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#agent-caption")).to_have_text(f"agent, step {steps} of {steps}")
    assert cell_on_screen(page, 0) == list(worst["final_labels"].values())


def test_each_step_shows_its_own_frame_plan_and_errors(run, open_report):
    page = open_report(run)
    episode = max(episodes_at(run, -1)[1:12], key=lambda e: len(e["actions"]) * ("clip" in e))
    page.click(f"#list [data-episode='{episode['episode']}']")
    page.keyboard.press("Space")
    assert page.locator("#play").text_content() == "Play"
    page.locator("#step").fill("0")
    env, goal = GridConfig().make(), list(episode["goal_labels"].values())
    cell = env.reset()[0]
    assert len(episode["actions"]) >= 3
    for action in episode["actions"]:
        assert (cell_on_screen(page, 0), cell_on_screen(page, 1)) == (cell.tolist(), goal)
        assert page.locator("#plan span").nth(1).text_content() == env.action_names[action]
        errors = page.locator("#labels td:nth-child(4)").all_text_contents()
        assert list(map(float, errors)) == np.abs(cell - goal).tolist()
        cell = env.step(action)[0]
        page.click("#forward")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#step")).to_have_value(str(len(episode["actions"]) - 1))


def test_the_slider_and_the_map_choose_evaluations_and_episodes(run, open_report):
    page, first = open_report(run), episodes_at(run, 0)
    page.locator("#evaluation").fill("0")
    expect(page.locator("#evaluation-name")).to_have_text("Evaluation 1 of 3, at step 0")
    expect(page.locator("#map .goal path")).to_have_count(sum(not e["achieved"] for e in first))
    expect(page.locator("#map .goal")).to_have_count(49)
    page.locator("#map .goal", has_text="x 2, y 5:").click()
    expect(page.locator("#episode-name")).to_contain_text(f"Episode {5 * 7 + 2} ")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_in_either_scheme(run, open_report, scheme):
    page = open_report(run, viewport={"width": 360, "height": 700}, color_scheme=scheme)
    expect(page.locator("#why")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    red = int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])
    assert (red < 128) == (scheme == "dark")


def test_names_stay_text_and_a_strangers_scripts_are_replaced(run, open_report, tmp_path):
    path = shutil.copytree(run, tmp_path / "<b>run")
    escaped = json.dumps(NASTY)
    for file in (path / "reviews").glob("*.jsonl"):
        file.write_text(file.read_text().replace('"x"', escaped).replace('"y"', '"__proto__"'))
    rows = (path / "metrics.jsonl").read_text().replace("diff_x", f"diff_{escaped[1:-1]}")
    (path / "metrics.jsonl").write_text(rows.replace("{", f'{{"error/mine": {escaped}, ', 1))
    RunFolder(path).write_config({"preset": NASTY, "env": {"id": NASTY}})
    for file in (path / "report").iterdir():
        file.write_text("window.hacked = 1")
    assert glamor_here("report", path) == 0
    page = open_report(path)
    for place in ("#facts", "#errors", "#labels", "#charts", "#across"):
        expect(page.locator(place)).to_contain_text(NASTY)
    expect(page.locator("#name")).to_have_text("<b>run")
    assert (page.locator("img").count(), page.evaluate("window.hacked")) == (0, None)


def test_of_500_evaluations_it_loads_only_the_one_that_is_shown(run, open_report, tmp_path):
    path, last = shutil.copytree(run, tmp_path / "run"), RunFolder(run).rows()[-1]
    rows = (json.dumps({**last, "env_steps": 1000 * n}) + "\n" for n in range(500))
    (path / "metrics.jsonl").write_text("".join(rows))
    assert glamor_here("report", path) == 0
    assert (path / "report.html").stat().st_size < 500_000
    page, scripts = open_report(path), []
    expect(page.locator("#episode-name")).to_contain_text("missed")
    page.on("request", lambda request: request.url.endswith(".js") and scripts.append(request.url))
    with page.expect_request("**/*.js"):
        page.locator("#evaluation").fill("250")
    expect(page.locator("#evaluation-name")).to_have_text("Evaluation 251 of 500, at step 250,000")
    assert len(scripts) == 1


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests" / "stored_runs").iterdir()), ids=lambda p: p.name
)
def test_a_stored_run_gets_a_report(stored, open_report, tmp_path):
    path = shutil.copytree(stored, tmp_path / "run")
    assert glamor_here("report", path) == 0
    page = open_report(path)
    labels = json.loads((path / "goals/tolerances.json").read_text())
    expect(page.locator("#labels tr")).to_have_count(1 + len(labels))
    expect(page.locator("#charts")).to_contain_text("Loss")


def test_a_users_own_loss_is_in_the_loss_chart(open_report, tmp_path):
    path = shutil.copytree(ROOT / "tests/stored_runs/format-5", tmp_path / "run")
    assert glamor_here("report", path) == 0
    expect(open_report(path).locator("#charts .card", has_text="inverse").first).to_contain_text(
        "forward"
    )


def test_a_run_without_labels_can_be_watched(open_report, tmp_path):
    flags = "--env.id tests.own_worlds:Pair --env.horizon 4 --goals.train 4 --goals.test 4"
    page = open_report(train_here("gym", tmp_path, *flags.split(), "--steps", 1).path)
    expect(page.locator("#score")).to_have_text("success not measured")
    expect(page.locator("#clip")).to_be_visible()
    expect(page.locator("#where")).to_be_hidden()


def test_retention_and_the_pictures_of_the_chosen_evaluation_are_shown(run, open_report, tmp_path):
    flags = "--env.slip 0.1 --exploration.goals novel --steps 800 --logging.snapshot-every 400"
    assert glamor_here("finetune", run, *flags.split(), "--run-dir", tmp_path) == 0
    page = open_report(tmp_path)
    expect(page.locator("#facts")).to_contain_text(f"fine-tuned from {run} at step 1,200")
    expect(page.locator("#charts")).to_contain_text("Retention of the parent's goals")
    expect(page.locator("#pictures h2")).to_have_text("novelty/least_to_most, at step 800")
    page.wait_for_function("document.querySelector('#pictures img').naturalWidth > 400")
    page.locator("#evaluation").fill("0")
    expect(page.locator("#pictures h2")).to_contain_text("at step 400")
