"""Whole runs: what they write, and what they depend on."""

import io
import json
import re
import shutil
import sys

import av
import numpy as np
import pytest

import glamor
from glamor.envs.config import GridConfig
from glamor.errors import BadInput
from glamor.evals.policy_video import PolicyVideoEval
from glamor.runner import task
from glamor.runner.task import Task
from tests.running import (
    QUIET,
    ROOT,
    SCORES_ONLY,
    assert_same_run,
    contents,
    final_weights,
    glamor_here,
    glamor_process,
    train_here,
)
from tests.wandb_stand_in import read_offline

SUCCESS = "eval/closed_test/total_achieved"
GENERATED = ("--goals.kind", "diverse", "--goals.train", 20, "--goals.test", 20, "--steps", 1)


def test_the_terminal_shows_progress_and_ends_with_the_scores_video_and_report(debug_run):
    path, done = debug_run
    last = glamor.RunFolder(path).rows()[-1]
    assert re.search(r"600/600.*steps/s, loss [\d.]+/[\d.]+, success", done.stderr)
    assert done.stderr.count("95% interval") == 3
    assert done.stderr.count("W&B") == 1
    assert re.search(rf"agent.* {last[SUCCESS]:.2f} .*\nrandom.* 0\.\d\d", done.stdout)
    *_, video, report = (line.split()[-1] for line in done.stdout.splitlines())
    assert video == str(path / last["eval/closed_test/video"]["video"])
    assert report == str(path / "report.html")


def test_rows_hold_the_training_metrics_and_name_files_that_exist(debug_run):
    path, _ = debug_run
    rows = [json.loads(line) for line in (path / "metrics.jsonl").read_text().splitlines()]
    assert [row["env_steps"] for row in rows] == list(range(0, 700, 100))
    assert [row["train/epsilon"] for row in rows] == pytest.approx([1, 1, 1, 0.8, 0.6, 0.4, 0.2])
    assert rows[-1]["train/buffer_steps"] == 600
    assert rows[-1]["train/replay_ratio"] == pytest.approx(2, abs=0.06)
    assert 0 < rows[-1]["time/evaluation_seconds"] < rows[-1]["time/seconds"]
    lines = (path / rows[-1]["eval/closed_test/records"]["records"]).read_text().splitlines()
    assert np.mean([json.loads(line)["achieved"] for line in lines]) == rows[-1][SUCCESS]


def test_the_offline_wandb_run_holds_the_metrics_against_env_steps_and_videos(debug_run):
    path, _ = debug_run
    copy, rows = read_offline(path), glamor.RunFolder(path).rows()
    assert copy.x_axis["*"] == "env_steps"
    assert copy.config["loop"]["batch_size"] == 32
    for sent, row in zip(copy.rows, rows, strict=True):
        numbers = {key: value for key, value in row.items() if not isinstance(value, dict)}
        assert {key: sent[key] for key in numbers} == numbers
    videos = [content for name, content in copy.files.items() if name.endswith(".mp4")]
    assert len(videos) == 3
    assert all(len(list(av.open(io.BytesIO(each)).decode(video=0))) >= 20 for each in videos)
    assert "snapshots/000000600.safetensors" in copy.files


@pytest.mark.slow
def test_the_seed_gives_the_weights_whatever_the_evaluators_and_workers(tmp_path):
    slippery = ("--env.slip", 0.2)
    train_here("debug", tmp_path / "plain", *slippery)
    changes = "--machine.workers 2 --evaluators.video.kind off --evaluators.labels.every 100"
    extra = "--evaluators.more.kind labels --evaluators.more.policy open --logging.every 300"
    changed = train_here("debug", tmp_path / "changed", *slippery, *f"{changes} {extra}".split())
    train_here("debug", tmp_path / "other", *slippery, "--seed", 1)
    assert "eval/open_test/total_achieved" in changed.rows()[-1]
    assert not (changed.path / "wandb").exists()
    assert final_weights(tmp_path / "changed") == final_weights(tmp_path / "plain")
    assert final_weights(tmp_path / "other") != final_weights(tmp_path / "plain")


@pytest.mark.slow
def test_all_seeds_share_held_out_goals_and_a_resume_keeps_them(tmp_path, monkeypatch):
    def goals_of(seed):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / f"cache{seed}"))
        flags = ["--env.id", "seaquest", "--env.horizon", 40, "--buffer.capacity", 2000]
        flags += ["--evaluators.labels.policy", "idle", "--evaluators.video.kind", "off"]
        flags += ["--goals.train", 3, "--goals.test", 3, "--collection.episodes-per-round", 1]
        folder = train_here("atari", tmp_path / str(seed), *GENERATED, *flags, "--seed", seed)
        return Task.read(folder.goal_directory, "seaquest")

    monkeypatch.setattr("glamor.acting.goal_sets.TOLERANCE_ROLLOUTS", 8)
    first, second = goals_of(0), goals_of(1)
    frames = {name: {g.frame.tobytes() for g in goals} for name, goals in first.goals.items()}
    assert not frames["train"] & frames["test"]
    assert frames["test"] == {goal.frame.tobytes() for goal in second.goals["test"]}
    assert first.tolerances == second.tolerances
    monkeypatch.setattr("glamor.runner.build.make_task", pytest.fail)
    assert glamor_here("resume", tmp_path / "0", "--steps", 41) == 0


def test_training_is_open_loop_on_its_own_goals_and_scoring_closed_loop_on_the_others(
    tmp_path, monkeypatch
):
    played, sample = {"collection": [], "evaluation": []}, glamor.TrajectorySampler.sample

    def noting(sampler, policy, episodes):
        played.get(episodes[0].stream, []).append((policy, episodes))
        return sample(sampler, policy, episodes)

    monkeypatch.setattr(glamor.TrajectorySampler, "sample", noting)
    flags = "--goals.train 3 --seed 5 --goals.seed 7 --evaluation.episodes-per-goal 2"
    flags += " --evaluation.replan-every 3 --collection.episodes-per-round 40"
    folder = train_here("debug", tmp_path, *SCORES_ONLY, *GENERATED, *flags.split())
    goals = Task.read(folder.goal_directory, "open").goals
    train, test = ([str(goal.labels) for goal in goals[name]] for name in ("train", "test"))

    [(noisy, collected)] = played["collection"]
    assert isinstance(noisy.policy, glamor.OpenLoopPolicy)
    assert {str(each.goal.labels) for each in collected} == set(train) != set(test)
    closed, scored = [x for x in played["evaluation"] if len(x[1]) == 2 * len(test)][-1]
    assert closed.replan_every == 3
    assert [str(each.goal.labels) for each in scored] == test * 2
    assert ({each.seed for each in collected}, {each.seed for each in scored}) == ({5}, {7})


def test_a_budget_below_a_stopped_runs_step_still_ends_with_an_evaluation(tmp_path, capsys):
    folder = train_here("debug", tmp_path, *SCORES_ONLY, "--steps", 400)
    *earlier, _ = folder.metrics_file.read_text().splitlines(keepends=True)
    folder.metrics_file.write_text("".join(earlier))  # as after a kill in the last evaluation
    for _ in range(2):
        assert glamor_here("resume", tmp_path, "--steps", 200) == 0
        assert (folder.recorded_steps(), SUCCESS in folder.rows()[-1]) == (400, True)
    assert capsys.readouterr().err.count("is finished") == 1


def test_a_run_too_short_to_learn_says_so(tmp_path, capsys):
    train_here("debug", tmp_path, *SCORES_ONLY, "--steps", 100)
    assert "ends before it learns" in capsys.readouterr().err


def test_generated_goals_are_cached_by_their_settings(tmp_path, monkeypatch):
    made, generate = [], task.make_goals
    monkeypatch.setattr(task, "make_goals", lambda *args: made.append(1) or generate(*args))
    train_here("debug", tmp_path / "a", *SCORES_ONLY, *GENERATED)
    train_here("debug", tmp_path / "b", *SCORES_ONLY, *GENERATED, "--seed", 1)
    assert len(made) == 2
    train_here("debug", tmp_path / "c", *SCORES_ONLY, *GENERATED, "--env.slip", 0.5)
    assert len(made) == 4


def test_a_failing_evaluator_is_shown_and_training_goes_on(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(PolicyVideoEval, "_frames", lambda *_: 1 / 0)
    assert SUCCESS in train_here("debug", tmp_path).rows()[-1]
    assert "evaluator 'video' failed at step 400: ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.slow
def test_a_script_is_the_same_as_the_command_and_finds_its_run_again(tmp_path, debug_run):
    script = (sys.executable, ROOT / "experiments" / "train_debug.py")
    glamor_process(command=script, cwd=tmp_path)
    [path] = (tmp_path / "runs").glob("debug-open-s0-*")
    before = contents(path)
    assert "is finished" in glamor_process("train", "debug", cwd=tmp_path).stderr
    assert contents(path) == before
    assert_same_run(path, debug_run[0])


@pytest.mark.slow
def test_a_moved_run_extended_with_other_workers_equals_a_longer_one(tmp_path):
    flags = ("--buffer.capacity", 250)
    train_here("debug", tmp_path / "long", *SCORES_ONLY, *flags, "--steps", 900)
    train_here("debug", tmp_path / "short", *SCORES_ONLY, *flags, "--steps", 400)
    shutil.move(tmp_path / "short", tmp_path / "moved")
    assert glamor_here("resume", tmp_path / "moved", "--steps", 900, "--machine.workers", 1) == 0
    assert_same_run(tmp_path / "moved", tmp_path / "long")


@pytest.mark.parametrize("command", [("resume",), ("train", "debug", "--run-dir")])
def test_a_changed_learning_setting_is_refused_with_the_difference(debug_run, command, capsys):
    path, _ = debug_run
    before = contents(path)
    assert glamor_here(*command, path, "--steps", 900, "--loop.batch-size", 8) == 2
    assert "(loop.batch_size 32 -> 8)" in capsys.readouterr().err
    assert contents(path) == before


def test_a_launch_keeps_the_settled_precision_and_threads(tmp_path):
    flags = ("--machine.precision", "fp32", "--machine.threads", 2, "--steps", 100)
    flags += ("--evaluators.labels.policy", "idle")
    folder = train_here("debug", tmp_path, *SCORES_ONLY, *flags)
    train_here("debug", tmp_path, *SCORES_ONLY, "--steps", 200, "--machine.threads", 0)
    machine = folder.read_config()["machine"]
    assert (machine["precision"], machine["threads"]) == ("fp32", 2)


def test_eval_repeats_the_runs_own_score_and_writes_only_where_told(debug_run, tmp_path, capsys):
    path, _ = debug_run
    before, row = contents(path), glamor.RunFolder(path).rows()[4]
    assert glamor_here("eval", path, "--json", "--step", 400, "--video", tmp_path / "a.mp4") == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["env_steps"], result["episodes"]) == (400, 49)
    for metric in ("total_achieved", "ever_achieved", "avg_diff", "episode_length"):
        assert result[metric] == row[f"eval/closed_test/{metric}"]
    assert next(av.open(tmp_path / "a.mp4").decode(video=0)).width > 600
    assert contents(path) == before


def test_eval_takes_other_goals_and_refuses_those_of_another_world(debug_run, tmp_path, capsys):
    same = train_here("debug", tmp_path / "same", *SCORES_ONLY, *GENERATED).goal_directory
    other = train_here("gridworld", tmp_path / "other", *SCORES_ONLY, "--steps", 1).goal_directory
    maze = train_here(
        "debug", tmp_path / "maze", *SCORES_ONLY, "--env.id", "maze", "--steps", 1
    ).goal_directory
    capsys.readouterr()
    assert glamor_here("eval", debug_run[0], "--json", "--goals", same / "train.goals") == 0
    assert json.loads(capsys.readouterr().out)["episodes"] == 20
    assert glamor_here("eval", debug_run[0], "--goals", other / "test.goals") == 2
    assert "frame_shape was (2,)" in capsys.readouterr().err
    assert glamor_here("eval", debug_run[0], "--goals", maze / "test.goals") == 2
    assert "goals of 'maze'" in capsys.readouterr().err


def test_a_loaded_agent_reaches_goals_in_the_users_own_loop(tmp_path):
    train_here("gridworld", tmp_path, *SCORES_ONLY, "--steps", 4000)
    agent, env, reached = glamor.load(tmp_path), GridConfig().make(), []
    for goal in env.list_goals():
        observation, _ = env.reset()
        agent.reset()
        assert agent.plan(observation, goal.frame) == agent.plan(observation.tolist(), goal.frame)
        while (action := agent.act(observation, goal.frame)) is not None:
            observation = env.step(action)[0]
        reached.append(np.array_equal(observation, goal.frame))
    assert sum(reached) >= 46
    stuck = [agent.act([3, 3], [0, 0]) for _ in range(12)]
    assert [action is None for action in stuck] == [False] * 10 + [True] * 2
    assert agent.plan([3, 3], [3, 3]) == [], "an agent on its goal stops"
    assert len(agent.plan([3, 3], [0, 0], steps_left=2)) == 2
    with pytest.raises(BadInput, match=r"goal has shape \(3,\)"):
        agent.plan([3, 3], [1, 2, 3])
    with pytest.raises(BadInput, match="choose from 0, 2000, 4000"):
        glamor.load(tmp_path, step=5)


@pytest.mark.slow
def test_the_manuals_hand_assembled_run_learns_and_resumes(tmp_path):
    manual = (ROOT / "docs" / "python.md").read_text().split("## Assembling a run")[1]
    (tmp_path / "mine.py").write_text(manual.split("```python")[1].split("```")[0])
    for _ in range(2):
        glamor_process(command=(sys.executable, "mine.py"), cwd=tmp_path)
    assert glamor.RunFolder(tmp_path / "runs" / "by-hand").rows()[-1][SUCCESS] > 0.9
    assert glamor_here("train", "debug", "--run-dir", tmp_path / "runs" / "by-hand") == 2
    assert glamor.load(tmp_path / "runs" / "by-hand").plan([3, 3], [3, 2]) == [0]


def test_every_public_name_exists():
    assert all(
        getattr(getattr(glamor, name), "__name__", "EXACT") == name for name in glamor.__all__
    )


@pytest.mark.slow
def test_the_published_preset_trains(tmp_path):
    flags = "--goals.train 4 --goals.test 2 --loop.min-step-learn 100 --steps 100"
    flags += " --collection.episodes-per-round 2 --buffer.capacity 1000"
    folder = train_here("atari-paper", tmp_path, *flags.split())
    assert folder.rows()[-1]["updates"] == 2


def test_a_run_is_found_again_under_a_hash_that_an_earlier_release_gave_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = train_here("debug", tmp_path / "runs" / "debug-open-s0-0123abcd", "--steps", 100)
    assert glamor_here("train", "debug", *QUIET, "--steps", 200) == 0
    assert (earlier.recorded_steps(), len(list(earlier.path.parent.iterdir()))) == (200, 1)
    assert glamor_here("train", "debug", *QUIET, "--steps", 100, "--env.slip", 0.1) == 0
    assert len(list(earlier.path.parent.iterdir())) == 2


def test_gradient_statistics_add_up_and_change_nothing(tmp_path):
    flags = ("--loop.replay-ratio", 0.32, "--loop.min-step-learn", 100, "--steps", 300)
    plain = train_here("debug", tmp_path / "plain", *SCORES_ONLY, *flags)
    row = train_here(
        "debug", tmp_path / "logged", *SCORES_ONLY, *flags, "--logging.gradients"
    ).rows()[-1]
    norms = [value for key, value in row.items() if key.startswith("gradients/")]
    assert len(norms) == 5
    assert np.linalg.norm(norms) == pytest.approx(row["train/gradient_norm"])  # of one update
    assert final_weights(tmp_path / "logged") == final_weights(plain.path)
    assert not any(key.startswith(("gradients/", "weights/")) for key in plain.rows()[-1])
