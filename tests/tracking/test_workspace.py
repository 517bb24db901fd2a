"""`glamor workspace` with the real clients, against a stand-in on the loopback interface."""

import json
import os
import re
import time

import pytest

from tests.running import glamor_process
from tests.wandb_stand_in import StandIn, read_offline, safe_environment


def workspace(scratch, server, *flags, code=0, **variables):
    env = {**os.environ, **safe_environment(scratch, server), **variables}
    return glamor_process("workspace", *flags, code=code, env=env, cwd=scratch)


def sections(view):
    return json.loads(view["spec"])["section"]["panelBankConfig"]["sections"]


def unmatched(view, rows):
    """The keys and patterns of the view's panels for which `rows` hold no value of their type."""
    logged = {
        (key, value["_type"] if isinstance(value, dict) else "number")
        for row in rows
        for key, value in row.items()
    }
    wanted = []
    for panel in [panel for section in sections(view) for panel in section["panels"]]:
        match panel["config"]:
            case {"metricRegex": pattern, "useMetricRegex": True, "xAxis": "env_steps"}:
                wanted += [(pattern, "number")]
            case {"metrics": [_, *_] as keys, "xAxis": "env_steps"}:
                wanted += [(f"^{key}$", "number") for key in keys]
            case {"mediaKeys": [key]}:
                wanted += [(f"^{key}$", "video-file" if key.endswith("/video") else "image-file")]
            case {"panel2Config": {"exp": {"fromOp": {"inputs": {"key": {"val": key}}}}}}:
                wanted += [(f"^{key}$", "table-file")]
            case _:
                pytest.fail(f"this panel cannot be checked: {panel}")
    return [
        pattern
        for pattern, kind in wanted
        if not any(re.search(pattern, key) and kind == found for key, found in logged)
    ]


@pytest.fixture(scope="module")
def created(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("workspace")
    with StandIn() as server:
        yield server, workspace(scratch, server, "--project", "my mazes", WANDB_PROJECT="other")


@pytest.mark.slow
def test_a_second_call_updates_the_view_and_keeps_the_choice_of_runs(created, tmp_path):
    server, first = created
    [view] = server.views
    assert server.projects == {("tester", "my mazes")}
    assert (view["entityName"], view["projectName"]) == ("tester", "my mazes")
    assert first.stdout.startswith(f"created: {server.url}/tester/my%20mazes?nw=")

    names = [section["name"] for section in sections(view)]
    spec = json.loads(view["spec"])
    del spec["section"]["panelBankConfig"]["sections"][0]
    spec["section"]["runSets"][0]["search"]["query"] = "maze"
    view["spec"] = json.dumps(spec)
    second = workspace(tmp_path, server, WANDB_PROJECT="my mazes", WANDB_MODE="offline")

    [view] = server.views
    saved = json.loads(view["spec"])["section"]
    assert [section["name"] for section in sections(view)] == names
    assert saved["runSets"][0]["search"]["query"] == "maze"
    assert saved["settings"]["xAxis"] == "env_steps"
    assert (second.stdout, second.stderr) == (first.stdout.replace("created", "updated"), "")
    assert not (tmp_path / "wandb").exists()


@pytest.mark.slow
def test_every_panel_shows_something_that_a_real_run_logs(created, tmp_path, debug_run):
    [view] = created[0].views
    flags = ("--logging.gradients", "--exploration.goals", "novel", "--data.online-from", 300)
    flags, parent = (*flags, "--evaluators.coverage.kind", "coverage"), debug_run[0]
    glamor_process("finetune", parent, "--data", parent, *flags, "--run-dir", tmp_path)
    rows = read_offline(tmp_path).rows
    assert unmatched(view, rows) == []

    for key in ("train/epsilon", "eval/closed_test/diff_", "eval/closed_test/review"):
        without = [{k: v for k, v in row.items() if not k.startswith(key)} for row in rows]
        assert [each.strip("^$") for each in unmatched(view, without)] == [key]


@pytest.mark.parametrize(
    ("key", "why"),
    [
        ("", "not logged in; run `wandb login`"),
        pytest.param("0" * 40, "no answer from http://127.0.0.1:1;", marks=pytest.mark.slow),
    ],
)
def test_without_a_login_or_a_network_it_fails_soon_in_one_line(tmp_path, key, why):
    started = time.monotonic()
    [line] = workspace(tmp_path, None, code=1, WANDB_API_KEY=key).stderr.splitlines()
    assert why in line
    assert time.monotonic() - started < 20
