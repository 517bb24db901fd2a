"""The real wandb client, against a stand-in on the loopback interface."""

import argparse
import io
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from glamor.cli import sync as sync_command
from glamor.config.tracking import WandbConfig
from glamor.errors import BadInput, RunFailed
from glamor.runs.folder import RunFolder
from glamor.stopping import Stopped, interruptible, stop_on_signals
from glamor.tracking import sink as wandb_sink
from glamor.tracking.sink import WandbSink
from tests.running import ROOT, contents
from tests.wandb_stand_in import FILES_PER_PAGE, Copy, StandIn, read_offline, safe_environment

FRAMES = 3


@pytest.fixture(autouse=True)
def logged_out(tmp_path, monkeypatch):
    for name, value in safe_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(wandb_sink, "PATIENCE", 8.0)


@pytest.fixture
def server(logged_out, tmp_path, monkeypatch):
    with StandIn() as stand_in:
        for name, value in safe_environment(tmp_path, stand_in).items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def folder(tmp_path):
    return make_run(tmp_path / "first")


@pytest.fixture
def said():
    return []


def make_run(path, **config):
    with RunFolder(path).own() as folder:
        folder.write_config({"steps": 100, "env": {"id": "maze"}, **config})
    return folder


def log(folder, env_steps, sink=None, **values):
    row = {"env_steps": env_steps, "loss": 1 / env_steps, **values}
    with folder.metrics_file.open("a") as file:
        file.write(json.dumps(row) + "\n")
    if sink:
        sink.write(row)


def record_launch(folder, launch):
    with (folder.path / "launches.jsonl").open("a") as file:
        file.write(json.dumps(launch) + "\n")
    return launch


def video(folder, shade):
    name = f"videos/{shade}.mp4"
    (folder.path / "videos").mkdir(exist_ok=True)
    with av.open(folder.path / name, "w") as container:
        stream = container.add_stream("libx264", rate=10, width=16, height=16)
        for _ in range(FRAMES):
            frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), shade, np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return {"video": name}


def snapshot(folder, step):
    name = f"snapshots/{step:09}.safetensors"
    (folder.path / "snapshots").mkdir(exist_ok=True)
    (folder.path / name).write_bytes(f"weights {step}".encode())
    return {"weights": name}


def review(folder, step, episodes=3):
    """Episode n has a goal of grey level n and a final picture of red level n + `step`."""
    sheet, lines = Image.new("RGB", (16, 8 * episodes)), []
    for n in range(episodes):
        goal, final = [0, 8 * n, 8, 8 * n + 8], [8, 8 * n, 16, 8 * n + 8]
        sheet.paste((n, n, n), goal)
        sheet.paste((n + step, 0, 0), final)
        failed = n % 3 == 1
        lines.append(
            {
                "episode": n,
                "achieved": [True, False, None][n % 3],
                "diffs": {"x": [0, 1.5, None][n % 3], "<b>": None},
                "missed": ["x", "<b>"] if failed else [],
                "cause": "short" if failed else "",
                "evidence": "It stopped." if failed else "",
                "actions": [0] * n,
                "goal_box": goal,
                "final_box": final,
            }
        )
    entry = {"review": f"{step}.jsonl", "pictures": f"{step}.png", "clips": f"{step}.mp4"}
    sheet.save(folder.path / entry["pictures"])
    (folder.path / entry["review"]).write_text("".join(json.dumps(each) + "\n" for each in lines))
    (folder.path / entry["clips"]).write_bytes(b"clips")
    return {"eval/review": entry}


def tables(copy):
    """Each as its row's artifact holds it, with a colour in place of each picture."""
    found = []
    for entry in [row["eval/review"] for row in copy.rows if "eval/review" in row]:
        assert entry["path"] in copy.files
        client_id, name = entry["artifact_path"].split("/", 3)[2:]
        [files] = [each.files for each in copy.artifacts if each.client_id == client_id]
        table = json.loads(files[name])
        found.append([dict(zip(table["columns"], row, strict=True)) for row in table["data"]])
        for row in found[-1]:
            for column in ("goal", "final") if row["goal"] else ():
                picture = Image.open(io.BytesIO(files[row[column]["path"]]))
                [(_, row[column])] = picture.getcolors()
    return found


def models(copy):
    return [
        (min(each.aliases, key="latest".__eq__), *each.files.values())
        for each in copy.artifacts
        if each.type == "model" and each.is_committed
    ]


def success(rate):
    rates = {"closed": rate, "random": 0.25, "idle": 0.125}
    return {f"eval/{policy}_test/total_achieved": each for policy, each in rates.items()}


def shades(copy, key="eval/video"):
    """The grey level of each video, decoded from the file that its row names."""
    found = []
    for row in copy.rows:
        if key in row:
            with av.open(io.BytesIO(copy.files[row[key]["path"]])) as container:
                frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
            assert len(frames) == FRAMES
            found.append(round(np.mean(frames), -1))
    return found


def steps(copy):
    return [row["env_steps"] for row in copy.rows]


def snapshots(copy):
    return [content for name, content in sorted(copy.files.items()) if "snapshots" in name]


def sync(*paths):
    parser = argparse.ArgumentParser()
    sync_command.add_arguments(parser)
    sync_command.run(parser.parse_args([str(path) for path in paths]))


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_steps(server, folder, expected):
    wait_for(lambda: server.runs and steps(server.run(folder.id)) == expected)


def uploading_processes(parent=None):
    processes = psutil.Process(parent).children(recursive=True)
    assert "wandb-core" in [process.name() for process in processes]
    return processes


def are_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def test_the_sink_imports_neither_wandb_nor_torch():
    code = "import sys, glamor.tracking.sink; print({'wandb', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_logged_out_a_resumed_run_has_one_whole_offline_copy(folder, said, capfd, tmp_path):
    with WandbSink(folder, WandbConfig(), said.append) as sink:
        log(folder, 10, sink, **{"eval/video": video(folder, 50)})
    [line] = said
    assert str(folder.path / "wandb") in line
    assert f"glamor sync {folder.path}" in line

    shutil.copytree(folder.path, tmp_path / "moved")
    shutil.rmtree(folder.path)
    folder = RunFolder(tmp_path / "moved")
    with WandbSink(folder, WandbConfig(), said.append) as sink:
        log(folder, 20, sink, loss=None, error="it broke", episodes={"records": "episodes/a.jsonl"})
        log(folder, 40, sink, **{"eval/video": video(folder, 200)})

    copy = read_offline(folder.path)
    assert steps(copy) == [10, 20, 40]
    assert copy.x_axis == {"*": "env_steps"}
    assert copy.config == folder.read_config()
    assert copy.rows[0]["loss"] == 0.1
    assert math.isnan(copy.rows[1]["loss"])
    assert copy.rows[1]["error"] == "it broke"
    assert not any(key.startswith("episodes") for key in copy.rows[1])
    assert shades(copy) == [50, 200]
    assert capfd.readouterr() == ("", "")


def test_thinned_snapshots_leave_the_disk(folder, said):
    with WandbSink(folder, WandbConfig(mode="offline"), said.append) as sink:
        old = snapshot(folder, 10)
        log(folder, 10, sink, weights=old)
        wait_for(lambda: list(folder.path.glob("wandb/**/*.safetensors")))
        (folder.path / old["weights"]).unlink()
        log(folder, 20, sink, weights=snapshot(folder, 20))
    assert len({path.stat().st_ino for path in folder.path.rglob("*.safetensors")}) == 1


@pytest.mark.parametrize("mode", ["offline", "disabled"])
def test_auto_obeys_wandb_mode(server, folder, said, monkeypatch, mode):
    monkeypatch.setenv("WANDB_MODE", mode)
    with WandbSink(folder, WandbConfig(), said.append) as sink:
        log(folder, 10, sink)
    [line] = said
    assert mode in line
    assert not server.runs
    assert (folder.path / "wandb").exists() == (mode == "offline")


def test_logged_in_a_resume_continues_the_same_run(server, folder, said, capfd):
    config = WandbConfig(project="mazes")
    first = record_launch(folder, {"version": "0.5.0", "commits": {"mine": "a", "other": None}})
    with WandbSink(folder, config, said.append) as sink:
        log(folder, 10, sink, weights=snapshot(folder, 10), **{"eval/video": video(folder, 50)})
        wait_for_steps(server, folder, [10])
        processes = uploading_processes()
    wait_for(lambda: are_gone(processes), seconds=0.5)
    assert said == [f"W&B: {server.url}/tester/mazes/runs/{folder.id}"]

    log(folder, 20)  # as if killed before it was sent
    latest = record_launch(folder, {"version": "0.6.0", "commits": {"mine": "b"}})
    folder.write_config({**folder.read_config(), "steps": 200})
    with WandbSink(folder, config, said.append) as sink:
        log(folder, 30, sink, **{"eval/video": video(folder, 200)})

    [copy] = server.runs.values()
    assert steps(copy) == [10, 20, 30]
    assert (copy.name, copy.exit_code) == ("first", 0)
    provenance = {"provenance": latest, "earlier_provenance": [first]}
    assert copy.config == {"steps": 200, "env": {"id": "maze"}, **provenance}
    assert copy.x_axis == {"*": "env_steps"}
    assert shades(copy) == [50, 200]
    assert snapshots(copy) == [b"weights 10"]
    assert len(said) == 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_an_outage_is_reported_and_the_rest_arrives_after_it(server, folder, said, monkeypatch):
    monkeypatch.setattr(wandb_sink, "PATIENCE", 6.0)
    with WandbSink(folder, WandbConfig(), said.append) as sink:
        log(folder, 10, sink)
        wait_for_steps(server, folder, [10])
        server.fault, before = "down", len(said)
        log(folder, 20, sink, **{"eval/video": video(folder, 50)})
        wait_for(lambda: len(said) > before)
        assert f"glamor sync {folder.path}" in said[-1]
        log(folder, 30, sink)
        server.fault = None
        wait_for_steps(server, folder, [10, 20, 30])
        log(folder, 40, sink)
    assert steps(server.run(folder.id)) == [10, 20, 30, 40]
    assert shades(server.run(folder.id)) == [50]
    assert "again" in said[-1]


@pytest.mark.slow
def test_a_server_that_is_down_at_the_start_gets_everything_later(server, folder, said):
    server.fault = "down"
    with WandbSink(folder, WandbConfig(), said.append) as sink:
        log(folder, 10, sink)
        wait_for(lambda: said)
        server.fault = None
        wait_for_steps(server, folder, [10])
    trouble, place = said
    assert "glamor sync" in trouble
    assert folder.id in place


@pytest.mark.slow
def test_a_killed_uploader_is_replaced(server, folder, said):
    with WandbSink(folder, WandbConfig(), said.append) as sink:
        log(folder, 10, sink)
        wait_for_steps(server, folder, [10])
        processes = uploading_processes()
        processes[0].kill()
        log(folder, 20, sink)
    assert steps(server.run(folder.id)) == [10, 20]
    assert are_gone(processes)


@pytest.mark.parametrize(
    ("ending", "seconds"),
    [
        ("exception", 3),
        pytest.param("signal while it waits", 3.5, marks=pytest.mark.slow),
        pytest.param("normal", 9, marks=pytest.mark.slow),
    ],
)
def test_a_silent_server_delays_the_end_only_so_long(server, folder, said, ending, seconds):
    with (
        suppress(Stopped),
        stop_on_signals(),
        WandbSink(folder, WandbConfig(), said.append) as sink,
    ):
        wait_for(lambda: said)
        server.fault = "silent"
        processes = uploading_processes()
        started = time.monotonic()
        log(folder, 10, sink)
        for _ in range(100_000):  # more than a pipe holds
            sink.write({})
        if ending == "exception":
            raise Stopped(signal.SIGTERM)
        if ending != "normal":
            threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGUSR1]).start()
    assert time.monotonic() - started < seconds
    assert "incomplete" in said[-1]
    assert "glamor sync" in said[-1]
    wait_for(lambda: are_gone(processes), seconds=0.5)


def test_nothing_outlives_a_killed_parent(server, folder):
    code = (
        "import sys, time; from glamor.tracking.sink import *\n"
        "with WandbSink(RunFolder(sys.argv[1]), WandbConfig(), print): time.sleep(60)"
    )
    command = [sys.executable, "-u", "-c", code, folder.path]
    log(folder, 10)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        try:
            assert folder.id in parent.stdout.readline().decode()
            server.fault = "silent"
            processes = uploading_processes(parent.pid)
        finally:
            parent.kill()
    wait_for(lambda: are_gone(processes), seconds=5)


def test_sync_sends_only_what_the_server_lacks(server, folder, tmp_path, capsys):
    (tmp_path / "private").write_text("not part of the run")
    log(folder, 10, weights={"weights": "snapshots/thinned.safetensors"})
    log(folder, 20, weights=snapshot(folder, 20), **{"eval/video": video(folder, 50)})
    log(folder, 30, weights={"weights": "../private"}, **{"eval/video": video(folder, 200)})
    sync(folder.path)
    assert folder.id in capsys.readouterr().out

    copy = server.run(folder.id)
    lost = copy.rows[2]["eval/video"]["path"]
    del copy.files[lost]
    copy.files |= {f"a{n}": b"a" for n in range(FILES_PER_PAGE)}
    copy.files = dict(sorted(copy.files.items()))  # the run's own files come after the first page
    server.uploads.clear()
    sync(folder.path.rename(tmp_path / "moved"))

    assert steps(copy) == [10, 20, 30]
    assert shades(copy) == [50, 200]
    assert snapshots(copy) == [b"weights 20"]
    assert b"not part of the run" not in copy.files.values()
    assert set(server.uploads) - {"config.yaml", "wandb-summary.json"} == {lost}


def test_sync_goes_on_after_a_failure_and_obeys_the_runs_settings(server, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    misspelt = make_run(tmp_path / "misspelt", wandb={"projekt": "a"})
    good = make_run(tmp_path / "good", wandb={"mode": "off", "project": "mine", "weights": False})
    log(good, 10, weights=snapshot(good, 10))
    with pytest.raises(BadInput, match=r"absent is not a run folder.*wandb\.projekt"):
        sync(tmp_path / "absent", misspelt.path, good.path)
    [copy] = server.runs.values()
    assert (copy.project, steps(copy), snapshots(copy)) == ("mine", [10], [])


@pytest.mark.slow
def test_a_sync_during_online_training_doubles_nothing(server, folder, said):
    with WandbSink(folder, WandbConfig(), said.append) as sink:
        wait_for(lambda: said)
        log(folder, 10, sink)
        with pytest.raises(RunFailed, match="another process"):
            sync(folder.path)
    assert steps(server.run(folder.id)) == [10]


@pytest.mark.slow
def test_a_run_can_be_synced_while_it_trains_offline(server, folder, said):
    with WandbSink(folder, WandbConfig(mode="offline"), said.append) as sink:
        wait_for(lambda: said)
        log(folder, 10, sink)
        sync(folder.path)
        log(folder, 20, sink)
    assert steps(server.run(folder.id)) == [10]
    sync(folder.path)
    assert steps(server.run(folder.id)) == steps(read_offline(folder.path)) == [10, 20]


@pytest.mark.slow
def test_sync_fails_in_one_line_when_logged_out_or_unreachable(folder, monkeypatch):
    with pytest.raises(RunFailed, match=r"^[^\n]*not logged in; run `wandb login`[^\n]*$"):
        sync(folder.path)
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setattr(wandb_sink, "PATIENCE", 12.0)
    with pytest.raises(RunFailed, match=r"^[^\n]*no answer from http://127\.0\.0\.1:1;[^\n]*$"):
        sync(folder.path)


def test_sync_with_a_wrong_key_says_to_log_in_again(server, folder):
    server.fault = "wrong key"
    with pytest.raises(RunFailed, match="wandb login --relogin"):
        sync(folder.path)


@pytest.mark.slow
def test_sync_fails_when_the_server_refuses_a_file(server, folder):
    log(folder, 10, weights=snapshot(folder, 10))
    server.fault = "no files"
    with pytest.raises(RunFailed, match=r"did not take 000000010\.safetensors"):
        sync(folder.path)
    server.fault = None
    sync(folder.path)
    assert snapshots(server.run(folder.id)) == [b"weights 10"]
    assert steps(server.run(folder.id)) == [10]


@pytest.mark.slow
def test_sync_fails_when_the_server_refuses_the_final_weights(server, folder):
    log(folder, 100, weights=snapshot(folder, 100))
    folder.write_config({"steps": 101})
    sync(folder.path)
    folder.write_config({"steps": 100})
    server.fault = "no files"
    with pytest.raises(RunFailed, match="did not take the final weights"):
        sync(folder.path)
    server.fault = None
    sync(folder.path)
    assert models(server.run(folder.id)) == [("step-100", b"weights 100")]


@pytest.mark.parametrize("route", ["offline", "online"])
def test_a_run_has_a_group_a_summary_tables_and_its_final_weights(server, folder, said, route):
    with WandbSink(folder, WandbConfig(mode=route), said.append) as sink:
        log(folder, 50, sink, **success(0.75), **review(folder, 50), weights=snapshot(folder, 50))
        log(folder, 100, sink, **success(0.5), **review(folder, 100), weights=snapshot(folder, 100))
    copy = server.run(folder.id) if route == "online" else read_offline(folder.path)

    assert re.fullmatch("maze-[0-9a-f]{8}", copy.group)
    assert copy.job_type == "train"
    assert {key: each for key, each in copy.summary.items() if key.startswith("success/")} == {
        "success/final": 0.5,
        "success/best": 0.75,
        "success/best_env_steps": 50,
        "success/random": 0.25,
        "success/idle": 0.125,
    }
    assert [row["success/final"] for row in copy.rows] == [0.75, 0.5]
    assert models(copy) == [("step-100", b"weights 100")]
    first, last = tables(copy)
    assert first[0] == {
        "episode": 1,
        "goal": (1, 1, 1),
        "final": (51, 0, 0),
        "outcome": "failed",
        "cause": "short",
        "evidence": "It stopped.",
        "missed": "x, <b>",
        "steps": 1,
        "diff_x": 1.5,
        "diff_<b>": None,
    }
    assert [(row["outcome"], row["final"][0]) for row in last] == [
        ("failed", 101),
        ("achieved", 100),
        ("not measured", 102),
    ]
    assert b"clips" not in [*copy.files.values(), *server.blobs.values()]
    assert not Path(os.environ["WANDB_DATA_DIR"]).exists()


@pytest.mark.slow
def test_sync_sends_the_weights_once_per_ending_and_each_table_once(server, tmp_path, monkeypatch):
    monkeypatch.setattr(wandb_sink, "PATIENCE", 60.0)
    folder = make_run(tmp_path / "run", wandb={"group": "mine", "job_type": "tune"})
    flags = ("--project", "other", "--entity", "team")
    log(folder, 50, **success(0.75), **review(folder, 50, 300), weights=snapshot(folder, 50))
    sync(folder.path, *flags)
    copy = server.run(folder.id)
    assert (copy.entity, copy.project) == ("team", "other")
    assert (copy.group, copy.job_type) == ("mine", "tune")
    assert models(copy) == []
    assert [bool(row["goal"]) for row in tables(copy)[0]] == [True] * 256 + [False] * 44

    log(folder, 100, **success(0.5), weights=snapshot(folder, 100))
    sync(folder.path, *flags)
    del copy.files[copy.rows[0]["eval/review"]["path"]]
    sync(folder.path, *flags)
    assert (len(copy.artifacts), len(tables(copy))) == (2, 1)
    assert (copy.summary["success/final"], copy.summary["success/best"]) == (0.5, 0.75)
    assert [row["success/final"] for row in copy.rows] == [0.75, 0.5]

    folder.write_config({**folder.read_config(), "steps": 200})
    log(folder, 200, weights=snapshot(folder, 200))
    sync(folder.path, *flags)
    assert models(copy) == [("step-100", b"weights 100"), ("step-200", b"weights 200")]


@pytest.mark.slow
def test_a_row_waits_for_its_table_unless_tables_are_off(server, folder):
    log(folder, 10, **review(folder, 10))
    server.fault = "no files"
    with pytest.raises(RunFailed, match=r"did not take the table of step 10|made no progress"):
        sync(folder.path)
    assert steps(server.run(folder.id)) == []
    server.fault = None
    sync(folder.path)
    assert len(tables(server.run(folder.id))) == 1

    log(folder, 20, **review(folder, 20))
    (folder.path / "20.jsonl").write_text("{")
    with pytest.raises(RunFailed, match=r"20\.jsonl or its pictures are damaged"):
        sync(folder.path)
    folder.write_config({"wandb": {"tables": False}})
    sync(folder.path)
    assert steps(server.run(folder.id)) == [10, 20]


def test_a_run_of_the_first_format_syncs(server, tmp_path):
    folder = RunFolder(shutil.copytree(ROOT / "tests/stored_runs/format-1", tmp_path / "old"))
    sync(folder.path)
    copy = server.run(folder.id)
    assert (len(copy.rows), copy.summary["success/final"]) == (folder.count_rows(), 1.0)
    assert models(copy) == [("step-2000", folder.snapshots()[2000].read_bytes())]


def test_sync_refuses_a_name_that_wandb_would(folder):
    with pytest.raises(BadInput, match="--project is 'a/b'"):
        sync(folder.path, "--project", "a/b")


def test_a_picture_arrives_as_it_is(server, folder):
    Image.new("RGB", (8, 6), "red").save(folder.path / "sheet.png")
    log(folder, 10, sheet={"picture": "sheet.png"})
    sync(folder.path)
    copy = server.run(folder.id)
    assert copy.files[copy.rows[0]["sheet"]["path"]] == (folder.path / "sheet.png").read_bytes()


@pytest.mark.slow
def test_wandbs_variables_are_obeyed_and_outlast_their_shell(server, folder, monkeypatch):
    variables = {"ENTITY": "team", "PROJECT": "thesis", "NAME": "mine", "JOB_TYPE": "ablation"}
    sagemaker = {"SM_TRAINING_ENV": '{"hosts": 1}', "TRAINING_JOB_NAME": "job"}
    with monkeypatch.context() as shell:
        for name, value in variables.items():
            shell.setenv(f"WANDB_{name}", value)
        for name, value in sagemaker.items():
            shell.setenv(name, value)
        with WandbSink(folder) as sink:
            log(folder, 10, sink)
    shutil.rmtree(folder.path / "wandb")
    log(folder, 20)
    sync(folder.path)

    assert list(server.runs) == [f"team/thesis/{folder.id}"]
    copy = server.run(folder.id)
    assert (copy.name, copy.job_type, steps(copy)) == ("mine", "ablation", [10, 20])
    assert copy.config == folder.read_config()


def test_a_sink_that_is_off_does_nothing_and_one_without_a_run_says_so(folder, tmp_path, capfd):
    before = contents(folder.path)
    with WandbSink(folder, WandbConfig(mode="off")) as sink:
        sink.write({})
    assert (contents(folder.path), capfd.readouterr()) == (before, ("", ""))
    with pytest.raises(BadInput, match="holds no run"), WandbSink(RunFolder(tmp_path / "none")):
        pass


@pytest.mark.slow
def test_a_run_that_is_deleted_on_wandb_is_uploaded_again(server, folder, said, monkeypatch):
    monkeypatch.setattr(wandb_sink, "PATIENCE", 12.0)
    with WandbSink(folder, say=said.append) as sink:
        log(folder, 10, sink, **{"eval/video": video(folder, 50)})
        wait_for_steps(server, folder, [10])
        server.delete(f"tester/glamor/{folder.id}")
        log(folder, 100, sink, weights=snapshot(folder, 100))
        wait_for(lambda: said[-1].endswith(f"/runs/{folder.id}-2"), seconds=60)
    server.delete(f"tester/glamor/{folder.id}-2")
    sync(folder.path)
    server.deleted.clear()
    sync(folder.path)

    assert list(server.runs) == [f"tester/glamor/{folder.id}-3"]
    [copy] = server.runs.values()
    assert (steps(copy), shades(copy)) == ([10, 100], [50])
    assert models(copy) == [("step-100", b"weights 100")]


@pytest.mark.slow
@pytest.mark.parametrize("stale_answers", [1, 3, 4])
def test_a_count_of_rows_that_lags_loses_and_doubles_nothing(server, folder, stale_answers):
    """The uploader asks once, then wandb.init twice, then the uploader again."""
    for step in (10, 20, 30, 40):
        log(folder, step)
    held = [{**row, "_step": number} for number, row in enumerate(folder.rows()[:3])]
    copy = Copy(project="glamor", rows=held, stale_counts=[1] * stale_answers)
    server.runs[f"tester/glamor/{folder.id}"] = copy
    sync(folder.path)
    assert steps(copy) == [10, 20, 30, 40]


@pytest.mark.slow
def test_rate_limits_only_delay_an_upload(server, folder, monkeypatch):
    monkeypatch.setattr(wandb_sink, "PATIENCE", 60.0)
    log(folder, 10, weights=snapshot(folder, 10))
    server.rate_limited.update(["UpsertBucket", "Run", "RunFiles", "file_stream", "PUT"])
    sync(folder.path)
    assert server.rate_limited.total() == 0
    copy = server.run(folder.id)
    assert (steps(copy), snapshots(copy)) == ([10], [b"weights 10"])


@pytest.mark.slow
def test_the_stop_button_acts_as_ctrl_c_and_leaves_the_next_launch_alone(server, folder, said):
    def train(seconds, once_online):
        said.clear()
        with stop_on_signals(), WandbSink(folder, say=said.append) as sink:
            wait_for(lambda: said)
            once_online()
            log(folder, 10 + 10 * folder.count_rows(), sink)
            with interruptible():
                time.sleep(seconds)

    with pytest.raises(Stopped, match="SIGINT"):
        train(40, lambda: setattr(server.run(folder.id), "is_stopped", True))
    copy = server.run(folder.id)
    assert (said[1], copy.exit_code) == ("W&B asked this run to stop", 255)

    train(20, lambda: None)  # wandb looks for a stop every 15 s
    assert (steps(copy), copy.exit_code) == ([10, 20], 0)
