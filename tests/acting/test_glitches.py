"""Observations and rewards that are not finite."""

import itertools
from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest

import glamor
from glamor.acting.goal_search import every_goal
from glamor.acting.goal_sets import terminal_goals
from glamor.data.preprocessing import Preprocessing
from glamor.envs.config import GymConfig
from glamor.errors import BadInput, RunFailed
from glamor.evals.label_compare import scores_of
from glamor.runs.checkpoints import checkpoint_files, stored_episodes
from glamor.runs.episode_files import read_episodes
from glamor.runs.files import read_arrays, write_arrays
from tests import faulty_worlds as worlds
from tests.running import QUIET, assert_same_run, final_weights, glamor_here, train_here
from tests.worlds import random_rollouts, sampler_for

TINY = (
    *("--env.horizon", 6, "--steps", 900, "--loop.min-step-learn", 100, "--loop.replay-ratio", 1),
    *("--goals.kind", "terminal", "--goals.train", 8, "--goals.test", 8, "--machine.threads", 1),
    *("--evaluators.video.kind", "off", "--evaluators.review.kind", "off", "--machine.workers", 0),
)


def sampler_of(env, *arguments):
    return sampler_for(partial(env, *arguments), 6, trusted=True)


def once(call):
    calls = itertools.count(1)
    return lambda _: next(calls) == call


def frames_of(rollouts):
    return [each.frames.tolist() for each in rollouts]


class Eastwards:
    def act(self, situations):
        return [glamor.Chunk([1] * steps) for steps in situations.steps_left]


def scores_going_east(sampler):
    goals = [glamor.Goal(np.array([4.0, 0.0]), {"x": 4.0})]
    trial = glamor.Trial("east_test", sampler, Eastwards(), goals, {"x": 0.5}, 100)
    scores = scores_of(trial, trial.rollouts(glamor.Progress()))
    return {key.removeprefix(trial.key("")): value for key, value in scores.items()}


@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (np.inf, "inf"), (-1e39, "inf")])
@pytest.mark.parametrize(("call", "place"), [(2, "episode 1"), (6, "episode 0")])
def test_a_passing_glitch_is_named_and_changes_no_episode(value, words, call, place, capsys):
    rollouts = random_rollouts(sampler_of(worlds.Glitchy, once(call), value), 3)
    assert frames_of(rollouts) == frames_of(random_rollouts(sampler_of(worlds.Yard), 3))
    [glitch] = [each.glitch for each in rollouts if each.glitch]
    assert f"test {place} " in glitch
    assert f"step {max(call - 3, 0)}: feature 1 of the observation is {words}" in glitch
    assert glitch in capsys.readouterr().err


def test_a_glitch_is_named_by_its_key_or_as_the_reward():
    make = partial(worlds.Keyed, once(3), 1e300)
    spaces = glamor.Spaces.of(make(), 6, 1, Preprocessing.of(make().observation_space))
    [keyed] = random_rollouts(glamor.TrajectorySampler(make, spaces), 1)
    assert "step 2: feature 1 of 'place' is infinite or too large" in keyed.glitch

    is_due = once(4)
    wrap = partial(gymnasium.wrappers.TransformReward, func=lambda _: 1e300 * is_due(None))
    [paid] = random_rollouts(sampler_of(lambda: wrap(worlds.Yard())), 1)
    assert "step 4: the reward is infinite or too large" in paid.glitch
    assert paid.rewards.tolist() == [0] * 6


def test_an_instance_that_a_glitch_broke_for_good_is_replaced():
    breaks = once(3)

    def when(env):
        env.is_broken = getattr(env, "is_broken", False) or breaks(env)
        return env.is_broken

    rollouts = random_rollouts(sampler_of(worlds.Glitchy, when), 1)
    assert frames_of(rollouts) == frames_of(random_rollouts(sampler_of(worlds.Yard), 1))


def test_collection_replaces_an_episode_that_always_glitches_and_keeps_its_goal():
    goals = [glamor.Goal(np.full(2, float(n))) for n in range(5)]
    config = glamor.CollectionConfig(60, glamor.LinearSchedule(0, 0))
    source = glamor.Collection(sampler_of(worlds.with_hole), Eastwards(), goals, config)
    episodes = source.collect(glamor.Progress(episodes=7))
    assert [each.goal for each in episodes] == [source.goal(n) for n in range(7, 67)]
    assert {len(each) for each in episodes} == {6}
    healthy = replace(source, sampler=sampler_of(worlds.Yard)).collect(glamor.Progress(episodes=7))
    falls = [[4, 4] in each.frames[1:].tolist() for each in healthy]
    assert [bool(each.glitch) for each in episodes] == falls
    assert any(falls)


def test_goals_come_from_whole_finite_episodes():
    sampler = sampler_of(worlds.with_hole)
    goals = terminal_goals(sampler, 100, 0, "goals", pictures=True)
    assert len(goals) == 100
    assert all(goal.frame.tolist() == list(goal.labels.values()) != [4, 4] for goal in goals)
    holed = sampler_of(worlds.Glitchy, lambda env: env.cell.tolist() == [4, 4])
    assert len(every_goal(holed, 0, ["x", "y"])) == 24


def test_random_glitches_cost_no_score_and_one_that_the_policy_causes_is_a_miss():
    healthy = scores_going_east(sampler_of(worlds.Yard))
    luck = np.random.default_rng(0)
    flaky = scores_going_east(sampler_of(worlds.Glitchy, lambda _: luck.random() < 0.003))
    assert flaky == healthy | {
        "glitched_episodes": flaky["glitched_episodes"],
        "ended_in_glitch": 0,
    }

    # The glitch comes at the last step, often at the goal, in the bottom row only.
    holed = sampler_of(worlds.Glitchy, lambda env: env.steps == 6 and env.cell[1] == 4)
    scores = scores_going_east(holed)
    episodes = [glamor.Episode(0, "evaluation", n) for n in range(100)]
    ends = np.array([x.frames[-1] for x in sampler_of(worlds.Yard).sample(Eastwards(), episodes)])
    x = ends[ends[:, 1] != 4, 0]
    assert scores["ended_in_glitch"] == 100 - len(x) > 10
    assert scores["total_achieved"] == (x == 4).sum() / 100
    assert scores["avg_diff"] == pytest.approx(np.mean(4 - x))


@pytest.mark.parametrize("step", [0, 3])
def test_an_environment_that_always_glitches_gets_no_score_and_no_goals(step):
    sampler = sampler_of(worlds.Glitchy, lambda env: env.steps == step)
    for use in (scores_going_east, partial(terminal_goals, count=2, seed=0, stream="goals")):
        with pytest.raises(RunFailed, match=f"keeps giving .* step {step}: feature 1"):
            use(sampler)


def test_a_trajectory_or_goal_made_by_hand_cannot_carry_one_in():
    frames, actions = np.array([[0.0, 1], [1e39, 1]]), np.zeros(1, int)
    with pytest.raises(BadInput, match="step 1: feature 0"):
        glamor.Trajectory(frames, actions, np.zeros(1), {})
    goals, sampler = [glamor.Goal(frame) for frame in frames], sampler_of(worlds.Yard)
    source = glamor.Collection(sampler, Eastwards(), goals, glamor.CollectionConfig())
    assert source.goals == glamor.Trial("", sampler, Eastwards(), goals, {}).goals == goals[:1]


def test_a_glitch_does_not_change_the_measured_action_repeat():
    config, is_due = GymConfig(id="Pendulum-v1"), once(30)
    env = gymnasium.wrappers.TransformObservation(
        config.make(), lambda seen: seen * (np.nan if is_due(None) else 1), None
    )
    assert config.spaces(env).hold == config.spaces(config.make()).hold > 1


def test_glitches_are_counted_exactly_across_a_resume(tmp_path):
    flags = ("--env.id", "tests.faulty_worlds:with_hole", *TINY)
    whole = train_here("gym", tmp_path / "whole", *flags)
    train_here("gym", tmp_path / "split", *flags, "--steps", 400)
    split = train_here("gym", tmp_path / "split", *flags)
    assert final_weights(split.path) == final_weights(whole.path)
    assert split.rows()[-1]["glitched_episodes"] == whole.rows()[-1]["glitched_episodes"] > 0


def test_a_broken_environment_ends_the_run_in_one_line_and_once_fixed_it_resumes(
    tmp_path, monkeypatch, capsys
):
    flags = ("--env.id", "tests.faulty_worlds:breakable", *TINY)
    whole, collect = train_here("gym", tmp_path / "whole", *flags), glamor.Collection.collect

    def breaking(self, progress):
        patch.setitem(worlds.PROCESS, "broken", progress.env_steps > 300)
        return collect(self, progress)

    with monkeypatch.context() as patch:
        patch.setattr(glamor.Collection, "collect", breaking)
        assert glamor_here("train", "gym", "--run-dir", tmp_path / "run", *QUIET, *flags) == 1
    [line] = [each for each in capsys.readouterr().err.splitlines() if "feature 1" in each]
    assert "keeps giving values that are not finite (collection episode" in line
    assert glamor_here("resume", tmp_path / "run") == 0
    assert_same_run(tmp_path / "run", whole.path)


def spoil(path, part=""):
    arrays, notes = read_arrays(path)
    name = part or next(name for name, each in arrays.items() if each.ndim == 2)
    arrays[name] = arrays[name].copy()
    arrays[name][-2, 0] = np.nan
    write_arrays(path, arrays, notes)


@pytest.mark.parametrize(
    "algo", ["glamor", *(pytest.param(x, marks=pytest.mark.slow) for x in ("dqn-her", "ppo"))]
)
def test_a_run_that_stored_a_glitch_resumes_without_that_episode(algo, tmp_path, capsys):
    flags = ("--env.id", "tests.faulty_worlds:Yard", "--algo", algo, *TINY)
    for name, stops in (("whole", [900]), ("split", [700, 900])):
        run = train_here("gym", tmp_path / name, *flags, "--steps", 400)
        file = stored_episodes(run)[1][-1]
        count = len(list(read_episodes(file)))
        spoil(file, "frames")
        assert len(list(read_episodes(file))) == count - 1
        for steps in stops:
            assert glamor_here("resume", run.path, "--steps", steps) == 0
    assert "step 5: feature 0 of the observation is NaN" in capsys.readouterr().err
    assert final_weights(tmp_path / "split") == final_weights(tmp_path / "whole")


def test_weights_with_nan_are_neither_saved_nor_resumed_from(tmp_path):
    with (folder := glamor.RunFolder(tmp_path / "run")).own():
        buffer = glamor.FrameBuffer(sampler_of(worlds.Yard).spaces, glamor.BufferConfig(100))
        checkpoints = glamor.Checkpoints(folder, buffer)
        for value in (1.0, 2.0):
            checkpoints.save({"weights": np.full((2, 2), value)})
        with pytest.raises(RunFailed, match="state/weights holds NaN"):
            checkpoints.save({"weights": np.full((2, 2), np.nan)})
        spoil(checkpoint_files(folder)[0])
        assert checkpoints.restore(print)["weights"].tolist() == [[1, 1], [1, 1]]
