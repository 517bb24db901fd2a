"""Episodes towards an environment's own goals, against a plain loop over that environment."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from glamor.acting.policies import IdlePolicy
from glamor.config.overrides import with_dotted
from glamor.config.presets import PRESETS
from glamor.data.labels import Ball, Gaps
from glamor.data.progress import Progress
from glamor.data.situation import Chunk
from glamor.errors import BadInput
from glamor.evals.label_compare import scores_of
from glamor.evals.trial import Trial
from glamor.runner.probe import probe_env
from glamor.runner.samplers import make_sampler
from glamor.runner.task import make_task
from glamor.training.collection import Collection
from tests.goal_worlds import RADIUS, Slider, Tasks

SMALL = {"goals.test": 12, "goals.train": 2, "machine.workers": 0, "env.hold": 1}


def config_of(name, **settings):
    changes = {key.replace("__", "."): x for key, x in settings.items()}
    given = {"env.id": f"tests.goal_worlds:{name}"} | SMALL | changes
    return with_dotted(PRESETS["robotics"], given)


@contextmanager
def opened(name, **settings):
    probe = probe_env(config := config_of(name, **settings))
    probe = replace(probe, spaces=probe.spaces.with_continuous_actions())
    with make_sampler(config, probe) as sampler:
        yield sampler, make_task(config, probe, sampler)


class Straight:
    """Moves through its goal at a steady speed, and never turns back."""

    def __init__(self, speed):
        self.speed = speed

    def act(self, situations):
        moves = 1 + self.speed * situations.goals[:, :2]
        return [
            Chunk(np.tile(x, (n, 1))) for x, n in zip(moves, situations.steps_left, strict=True)
        ]


def by_hand(env, goal, speed):
    """The environment's verdict after each of its steps."""
    seen, info = env.reset(seed=goal.reset_seed, options={"task_id": goal.task})
    aim = info["goal"][:2] if "goal" in info else seen["desired_goal"]
    verdicts, is_over = [], False
    while not is_over:
        _, _, terminated, truncated, info = env.step(np.float32(1 + speed * aim))
        verdicts.append(info.get("is_success", info.get("success")))
        is_over = terminated or truncated
    return verdicts


def scored(sampler, task, policy):
    trial = Trial("t_test", sampler, policy, task.goals["test"], task.tolerances)
    rollouts = trial.rollouts(Progress())
    return rollouts, {k.split("/")[2]: x for k, x in scores_of(trial, rollouts).items()}


@pytest.mark.parametrize("hold", [1, 3, 7])
def test_a_robot_is_judged_at_the_last_step_of_its_own_limit(hold):
    with opened("Slider", env__hold=hold) as (sampler, task):
        rollouts, scores = scored(sampler, task, Straight(1.72))
    truth = [by_hand(Slider(), goal, 1.72) for goal in task.goals["test"]]
    assert [each.verdict.achieved for each in rollouts] == [each[-1] for each in truth]
    assert 0 < scores["total_achieved"] < scores["ever_achieved"] == 1  # also inside a repeat
    assert {each.frames[-1, -1] for each in rollouts} == {np.float32(0.07)}


@pytest.mark.parametrize("hold", [1, 4])
def test_a_task_is_judged_by_its_first_hit_and_reported_by_itself(hold):
    with opened("Tasks", env__hold=hold, env__kwargs={"limit": 8}) as (sampler, task):
        rollouts, scores = scored(sampler, task, Straight(1.0))
    goals = task.goals["test"]
    truth = [by_hand(Tasks(8), goal, 1.0) for goal in goals]
    assert [goal.task for goal in goals] == [1, 2, 3] * 4
    assert [each.verdict.achieved for each in rollouts] == [any(each) for each in truth]
    for n in range(3):
        assert scores[f"task{n + 1}_achieved"] == np.mean([any(each) for each in truth[n::3]])
    assert scores["task1_achieved"] > scores["task3_achieved"]


def test_a_first_hit_inside_a_repeat_counts_and_ends_the_episode():
    with opened("Tasks", env__hold=7) as (sampler, task):
        rollouts, scores = scored(sampler, task, Straight(3.0))
    truth = [by_hand(Tasks(), goal, 3.0) for goal in task.goals["test"]]
    assert scores["total_achieved"] == 1
    assert not any(each[-1] for each in truth)
    assert [round(x.frames[-1, -1] * 100) for x in rollouts] == [x.index(True) + 1 for x in truth]


def test_a_long_limit_is_not_cut_and_a_policy_that_stops_plays_the_middle_action():
    with opened("Slider", env__kwargs={"limit": 60}, goals__test=1) as (sampler, task):
        [rollout], _ = scored(sampler, task, IdlePolicy())
    assert np.array_equal(rollout.actions, np.ones((60, 2)))


def test_each_training_episode_aims_at_a_fresh_goal_and_arriving_is_no_death():
    with opened("Slider", env__kwargs={"ends": True}) as (sampler, task):
        settings = config_of("Slider", collection__epsilon__start=0, collection__noise=0).collection
        source = Collection(sampler, Straight(2.0), task.goals["train"], settings)
        episodes = source.collect(Progress())
        again = [source.goal(n).frame for n in range(len(episodes))]
    aims = [Slider().reset(seed=each.reset_seed)[0]["desired_goal"] for each in episodes]
    assert len(np.unique(aims, axis=0)) == len(episodes) > len(task.goals["train"])
    assert np.allclose([each.goal.frame[:2] for each in episodes], aims)
    assert np.array_equal(again, [each.goal.frame for each in episodes])
    assert all(len(x) < 7 and x.truncated and not x.terminated for x in episodes)


def test_making_goals_shows_progress_once_it_takes_long(monkeypatch, capsys):
    with opened("Slider"):
        assert "making" not in capsys.readouterr().err
    monkeypatch.setattr("glamor.acting.goal_sets.QUIET_SECONDS", 0)
    with opened("Slider", goals__kind="terminal"):
        assert "making test goals:" in capsys.readouterr().err


@pytest.mark.parametrize("labels", [("info.labels",), ("observation",), ("p=achieved_goal",)])
def test_the_labels_tolerances_are_the_environments_own_test(labels):
    with opened("Slider", env__labels=labels) as (_, task):
        assert list(task.tolerances.values()) == [Ball(RADIUS, "achieved_goal")] * 2
    points = np.random.default_rng(0).uniform(-0.12, 0.12, (200, 2))
    here = dict(zip(task.tolerances, points.T, strict=True))
    arrived = Gaps(here, dict.fromkeys(here, 0), task.tolerances).arrived
    assert arrived.tolist() == [Slider().compute_reward(x, 0, {}) == 0 for x in points]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"env__id": "CartPole-v1"}, "sets no goals of its own"),
        ({"env__keys": ["observation"]}, "add that to env.keys"),
        ({"goals__parts": ["observation.0"]}, "give only achieved_goal"),
        ({"goals__parts": ["desired_goal"]}, "choose from achieved_goal, observation"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, words):
    with pytest.raises(BadInput, match=words):
        probe_env(config_of("Slider", **settings))
