"""The commands, on environments and plug-ins of the user's."""

import json
import shutil
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import glamor
from glamor.errors import BadInput
from glamor.runs.goal_files import read_goals
from tests import own_worlds
from tests.running import (
    QUIET,
    ROOT,
    assert_same_run,
    final_weights,
    glamor_here,
    glamor_process,
    train_here,
)

OWN = "tests.own_worlds"
ROOM = ("--env.id", f"{OWN}:Room-v0")
SMALL = (
    *("--steps", 400, "--loop.min-step-learn", 100, "--loop.replay-ratio", 1),
    *("--goals.train", 8, "--goals.test", 8, "--evaluators.video.episodes", 1),
    *("--machine.threads", 1, "--machine.workers", 0),
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def answer(capsys):
    def printed(*args):
        capsys.readouterr()
        assert glamor_here(*args) == 0
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in args else out

    return printed


@pytest.fixture(scope="module")
def room_run(tmp_path_factory):
    """A trained agent, with its goals exported beside it."""
    path = tmp_path_factory.mktemp("room") / "run"
    flags = (
        "--steps",
        6000,
        "--loop.replay-ratio",
        12,
        "--goals.test",
        24,
        "--goals.labels",
        "x,y",
    )
    train_here("gym", path, *ROOM, *SMALL, *flags, "--goals.tolerances.x", "exact")
    outputs = ("--export", path.parent / "goals", "--sheet", path.parent / "sheet.png")
    assert glamor_here("goals", path, *outputs) == 0
    return path


def frames_in(video):
    with av.open(str(video)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@pytest.mark.slow
def test_several_agents_learn_from_vectors_of_any_scale_and_act_in_their_own_terms(tmp_path):
    flags = ("--env.id", f"{OWN}:Pair", "--env.kwargs.scale", 1e5, "--env.keys", "observation")
    flags += ("--env.labels", "achieved_goal", "--env.horizon", 6, "--goals.test", 40)
    run = train_here("gym", "run", *SMALL, *flags, "--steps", 6000, "--loop.replay-ratio", 8)
    assert run.rows()[-1]["eval/closed_test/total_achieved"] > 0.9
    assert run.rows()[-1]["eval/idle_test/total_achieved"] < 0.3

    agent, env, other = glamor.load("run"), own_worlds.Pair(1e5), own_worlds.Pair(1e5)
    observation, goal = env.reset(seed=1)[0], other.reset(seed=2)[0]
    assert not np.array_equal(env.cells, other.cells)
    while (action := agent.act(observation, goal)) is not None:
        observation = env.step(action)[0]
    assert np.array_equal(env.cells, other.cells)
    with pytest.raises(BadInput, match="the goal has no part 'observation'"):
        agent.plan(observation, goal["desired_goal"])


@pytest.mark.slow
def test_a_loaded_agent_holds_its_actions_as_in_training():
    train_here(
        "gym", "run", "--env.id", "Pendulum-v1", *SMALL, "--steps", 8000, "--loop.replay-ratio", 2
    )
    agent, state, goal = glamor.load("run"), np.float32([1, 0, 0]), np.float32([0, 1, 3])
    plan = agent.plan(state, goal, steps_left=43)
    assert 0 < len(plan) <= 40
    assert np.array_equal(plan, np.repeat(plan[::4], 4, axis=0))
    acted = [agent.act(state, goal) for _ in range(8)]
    assert np.array_equal(acted, np.repeat(acted[::4], 4, axis=0))


@pytest.mark.parametrize("look", ["grey", "floats", "mixed"])
def test_an_exported_goal_is_read_back_exactly(look, answer):
    flags = (*ROOM, "--env.kwargs.look", look)
    train_here("gym", "run", *flags, *SMALL)
    answer("goals", "run", "--export", "pictures")
    answer("goals", *flags, "--from", "pictures", "--out", "again.goals")
    made, again = (read_goals(Path(p), ROOM[1]) for p in ("run/goals/test.goals", "again.goals"))
    for first, second in zip(made, again, strict=True):
        assert np.array_equal(first.frame, second.frame)
        assert (first.labels, first.reset_seed) == (second.labels, second.reset_seed)
    assert answer("eval", "run", "--goals", "again.goals", "--json") == answer(
        "eval", "run", "--json"
    )


@pytest.mark.slow
def test_reach_plans_acts_and_films(room_run, answer):
    results = [
        answer("reach", room_run, "--goal", picture, "--json")
        for picture in sorted((room_run.parent / "goals").iterdir())[:8]
    ]
    assert sum(result["achieved"] for result in results) >= 6
    for result in results:
        env = own_worlds.Room()
        env.reset(seed=result["reset_seed"])
        for action in result["played"]:
            env.step(action)
        assert env.floor == result["goal_labels"]["floor"]
        assert result["achieved"] == (list(env.cell) == [result["goal_labels"][n] for n in "xy"])
        assert len(frames_in(result["video"])) == len(result["played"]) + 10


def saved_as(picture):
    """The same goal as people save it, with how far a pixel may then be off."""
    large, turned = picture.resize((160, 160), Image.Resampling.NEAREST), Image.Exif()
    turned[0x0112] = 6
    yield "plain.png", picture, {}, 0
    yield "alpha.png", picture.convert("RGBA"), {}, 0
    yield "palette.png", picture.quantize(), {}, 0
    yield "palette.gif", picture.quantize(), {}, 0
    yield "large.PNG", large, {}, 0
    yield "odd.png", picture.resize((110, 110), Image.Resampling.NEAREST), {}, 0
    yield "photo.jpg", large, {"quality": 90}, 25
    yield "print.jpg", large.convert("CMYK"), {"quality": 90}, 25
    yield "phone.jpg", large.rotate(90), {"quality": 90, "exif": turned}, 25


@pytest.mark.slow
def test_a_picture_as_people_save_it_gives_the_same_plan_and_claims_no_success(room_run, answer):
    exported = room_run.parent / "goals" / "003.png"
    reference = answer("reach", room_run, "--goal", exported, "--json")
    assert reference["actions"]
    with Image.open(exported) as file:
        picture = Image.fromarray(np.asarray(file))
    for name, variant, options, slack in saved_as(picture):
        variant.save(name, **options)
        answer("goals", room_run, "--from", name, "--out", f"{name}.goals")
        [goal] = read_goals(Path() / f"{name}.goals", ROOM[1])
        assert np.abs(goal.frame - np.asarray(picture, int)).max() <= slack, name
        if slack == 0:
            start = ("--reset-seed", reference["reset_seed"])
            result = answer("reach", room_run, "--goal", name, *start, "--json")
            assert (result["actions"], result["achieved"]) == (reference["actions"], None)
    assert "not measured" in answer("reach", room_run, "--goal", "photo.jpg")


def test_transparency_is_white_and_16_bits_are_scaled(answer):
    Image.new("RGBA", (20, 20), (9, 9, 9, 0)).save("1.png")
    Image.fromarray(np.full((20, 20), 257 * 100, np.uint16)).save("02.png")
    Image.new("L", (40, 40), 7).save("10.bmp")
    (Path() / "notes.txt").touch()
    answer("goals", *ROOM, "--from", ".", "--out", "mine.goals")
    goals = read_goals(Path() / "mine.goals", ROOM[1])
    assert [set(goal.frame.flat) for goal in goals] == [{255}, {100}, {7}]


@pytest.mark.slow
def test_an_edited_export_loses_its_labels(room_run, answer):
    with Image.open(room_run.parent / "goals" / "000.png") as file:
        notes = PngInfo()
        for key, text in file.text.items():
            notes.add_text(key, text)
        file.save("kept.png", pnginfo=notes)
        file.rotate(90).save("edited.png", pnginfo=notes)
    assert answer("reach", room_run, "--goal", "kept.png", "--json")["achieved"] is not None
    assert answer("reach", room_run, "--goal", "edited.png", "--json")["achieved"] is None


@pytest.mark.slow
def test_a_picture_that_cannot_be_the_goal_is_refused(room_run, capsys):
    Image.new("RGB", (40, 20)).save("wide.png")
    Image.new("1", (9000, 9000)).save("huge.png")
    (Path() / "cut.png").write_bytes((room_run.parent / "sheet.png").read_bytes()[:500])
    for name, cause in {"wide": "crop it", "huge": "shrink it", "cut": "a picture that"}.items():
        assert glamor_here("reach", room_run, "--goal", f"{name}.png") == 2
        assert cause in capsys.readouterr().err


@pytest.mark.slow
def test_a_run_trains_on_saved_goals_and_notices_when_they_change(room_run, answer, capsys):
    shutil.copytree(room_run.parent / "goals", "mine")
    flags = (*ROOM, *SMALL, "--goals.files.train", "mine", "--goals.files.test", "mine")
    assert train_here("gym", "run", *flags).rows()[-1]["eval/closed_test/episodes"] == 24
    (Path() / "mine" / "000.png").unlink()
    assert glamor_here("train", "gym", "--run-dir", "run", *QUIET, *flags) == 2
    assert "goals.files_checksum" in capsys.readouterr().err
    shutil.rmtree("mine")
    answer("resume", "run", "--steps", 800)


@pytest.mark.parametrize(
    "flags",
    [
        (*ROOM, "--env.kwargs.labelled", "false", "--env.kwargs.ends-at", 1),
        ("--env.id", f"{OWN}:Pair", "--env.horizon", 4),
    ],
    ids=["one step", "vectors"],
)
def test_without_labels_it_trains_and_films_and_success_is_not_measured(flags, answer):
    assert "not measured" in answer("train", "gym", "--run-dir", "run", *QUIET, *SMALL, *flags)
    row = glamor.RunFolder.open("run").rows()[-1]
    assert row["updates"] > 0
    assert row["eval/closed_test/total_achieved"] is None
    assert frames_in(f"run/{row['eval/closed_test/video']['video']}")
    assert answer("eval", "run", "--json")["total_achieved"] is None
    assert "not measured" in answer("eval", "run")


def test_check_shows_the_task_and_names_each_fault(answer):
    sound = answer("check", *ROOM, "--goals.tolerances.x", "exact", "--sheet", "sheet.png")
    for fact in ("20×20 colour image", "4: 5 6 7 8", "exact", "0.4", "idle 0.", "no problem"):
        assert fact in sound
    assert Image.open("sheet.png").width > 8 * 20
    flags = ("--env.id", f"{OWN}:Faulty", "--env.kwargs.ends-at", 3)
    problems = " ".join(answer("check", *flags).split()).split("problem: ")[1:]
    causes = (
        "ignores its seed",
        "no display",
        "'level' is constant",
        "'speed' is NaN",
        "3 steps of 50",
    )
    assert [cause in problem for cause, problem in zip(causes, problems, strict=True)] == [True] * 5


def test_a_nan_label_is_refused_and_a_faulty_world_trains_without_it(capsys):
    flags = ("--env.id", f"{OWN}:Faulty", "--env.horizon", 4, *SMALL)
    assert glamor_here("train", "gym", "--run-dir", "run", *QUIET, *flags) == 2
    assert "'speed' is NaN" in capsys.readouterr().err
    row = train_here("gym", "run", *flags, "--goals.labels", "x,y").rows()[-1]
    assert "ignores its seed" in capsys.readouterr().err
    assert frames_in(f"run/{row['eval/closed_test/video']['video']}")


def test_a_faulty_policy_is_refused_before_training_and_leaves_nothing(capsys):
    policy = ("--collection.policy", f"{OWN}:bad_policy")
    assert glamor_here("train", "debug", "--run-dir", "run", *QUIET, *policy) == 2
    assert "numbered 0 to 3" in capsys.readouterr().err
    assert not Path("run").exists()


def test_an_infinite_keyword_argument_is_saved_as_such():
    folder = train_here("gym", "run", *ROOM, *SMALL, "--env.kwargs.ends-at", "inf")
    assert folder.read_config()["env"]["kwargs"] == {"ends_at": np.inf}
    assert glamor_here("resume", "run", "--steps", 800) == 0


def test_a_label_that_appears_late_is_found(answer):
    assert "score" in answer("check", "--env.id", f"{OWN}:Late", "--env.labels", "info.score")


@pytest.mark.slow
def test_a_run_refuses_an_environment_that_was_edited_since(room_run, monkeypatch, capsys):
    shutil.copytree(room_run, "run")
    monkeypatch.setattr(own_worlds.Room.__init__, "__defaults__", ("grey", True, 0))
    assert glamor_here("resume", "run", "--steps", 9000) == 2
    assert "frame_shape was (20, 20, 3) and is now (20, 20)" in capsys.readouterr().err


@pytest.mark.slow
def test_an_encoder_with_dropout_resumes_exactly_and_must_be_handed_to_load():
    flags = (*ROOM, *SMALL, "--model.encoder", f"{OWN}:noisy_encoder", "--steps", 1000)
    whole = train_here("gym", "whole", *flags)
    train_here("gym", "split", *flags, "--steps", 500, "--evaluators.labels.every", 100)
    train_here("gym", "split", *flags)
    assert final_weights("split") == final_weights("whole")
    with pytest.raises(BadInput, match="encoder=noisy_encoder"):
        glamor.load(whole.path)
    frame = own_worlds.Room().reset(seed=0)[0]
    agent = glamor.load(whole.path, encoder=own_worlds.noisy_encoder)
    assert agent.plan(frame, frame[::-1]) == agent.plan(frame, frame[::-1])


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ("array", "is a ndarray"),
        ("list", "a dict"),
        ("clock", "cannot name"),
        ("taken", "another value"),
    ],
)
def test_an_evaluator_with_unusable_results_is_named_at_step_0(results, cause):
    mine = (
        "--evaluators.mine.kind",
        f"{OWN}:Returns",
        "--evaluators.mine.options.results",
        results,
    )
    rows = train_here("debug", "run", "--steps", 100, *mine).rows()
    assert cause in rows[0]["error/mine"]
    assert rows[-1]["env_steps"] == 100


@pytest.mark.slow
def test_the_example_runs_from_its_own_folder_with_workers_and_on_old_snapshots(tmp_path):
    for name in ("boat.py", "boat.toml"):
        shutil.copy(ROOT / "docs" / "examples" / name, tmp_path)
    (tmp_path / "wandb").mkdir()  # such folders must not hide installed packages
    plugins = ("--model.encoder", "boat:wide_encoder", "--evaluators.labels.policy", "boat:HalfWay")
    flags = ("--config", "boat.toml", *QUIET, *SMALL, *plugins, "--steps", 8000)
    flags += ("--loop.replay-ratio", 8, "--goals.train", 32, "--goals.test", 32)
    glamor_process("train", "gym", "--run-dir", "run", *flags, "--machine.workers", 2)
    run = train_here("gym", "alone", *flags)
    assert_same_run(tmp_path / "run", run.path)
    first, last = run.rows()[0], run.rows()[-1]
    assert last["eval/HalfWay_test/total_achieved"] > first["eval/HalfWay_test/total_achieved"]
    assert last["eval/HalfWay_test/diff_heading"] < np.pi / 2
    tolerances = json.loads((run.goal_directory / "tolerances.json").read_text())
    assert tolerances["heading"] == pytest.approx({"within": 0.62, "period": 2 * np.pi}, abs=0.01)

    later = ("--evaluators.distance.options.unit", 1, "--step", last["env_steps"], "--json")
    scores = json.loads(glamor_process("eval", "run", *later).stdout)
    assert scores["distance"] == pytest.approx(2 * last["eval/closed_test/distance"])
    assert scores["distance"] > 0
