"""Instances of an environment that disturb each other."""

from functools import partial

import numpy as np
import psutil
import pytest

from glamor import Spaces, TrajectorySampler
from glamor.acting import isolation, sampler
from glamor.acting.env_pool import EnvPool
from glamor.acting.interference import find_interference
from glamor.envs.config import GymConfig
from glamor.errors import RunFailed
from glamor.runner.families import Pooled
from tests import faulty_worlds as worlds
from tests.running import assert_same_run, glamor_here, train_here
from tests.worlds import random_rollouts

SPACES = Spaces.of(worlds.Yard(), 8)
TINY = (
    *("--env.horizon", 6, "--steps", 600, "--loop.min-step-learn", 100, "--loop.replay-ratio", 2),
    *("--goals.kind", "terminal", "--goals.train", 8, "--goals.test", 12, "--machine.threads", 1),
    *("--evaluators.video.kind", "off", "--evaluators.review.kind", "off", "--machine.workers", 0),
)


@pytest.fixture
def _two_processes(monkeypatch):
    for module in (isolation, sampler):
        monkeypatch.setattr(module, "MAX_PROCESSES", 2)


def cause_in(make_env, spaces=SPACES):
    return find_interference(EnvPool(make_env, spaces), (0, 1), spaces, film=True)


def frames_of(player, count=5):
    return [each.frames.tolist() for each in random_rollouts(player, count)]


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (worlds.OneSimulator, "changes the observations"),
        (worlds.SeededGlobal, "changes the observations"),
        (worlds.OneCanvas, "changes the pictures"),
        (worlds.OneConnection, "not connected"),
        (worlds.OnlyOne, "already running"),
        (worlds.UnseededSimulator, "where another left off"),
    ],
)
def test_each_kind_of_sharing_is_found(env, cause):
    assert cause in cause_in(env)


@pytest.mark.parametrize(
    "env", [worlds.Yard, worlds.Unseeded, worlds.UnseededGlobal, worlds.RarelyUnseeded]
)
def test_ignoring_the_seed_raises_no_alarm(env):
    np.random.seed(0)
    assert not any(cause_in(env) for _ in range(20))


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1", "MiniGrid-Empty-5x5-v0"])
def test_gymnasiums_environments_raise_no_alarm(name):
    config = GymConfig(id=name, hold=1)
    assert cause_in(config.make, config.spaces(config.make())) == ""


@pytest.mark.usefixtures("_two_processes")
@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_shared_simulator_gives_the_healthy_episodes_in_a_few_processes(workers):
    before = len(psutil.Process().children())
    expected = frames_of(TrajectorySampler(worlds.Yard, SPACES))
    with TrajectorySampler(worlds.OneSimulator, SPACES, workers=workers) as shared:
        assert frames_of(shared) == expected
        assert len(psutil.Process().children()) == before + 2
    assert len(psutil.Process().children()) == before


def test_samplers_with_different_settings_do_not_overwrite_each_others():
    def two(env):
        short, long = (TrajectorySampler(partial(env, stride), SPACES) for stride in (1, 2))
        return [frames_of(each) for each in (short, long, short, long)]

    assert two(worlds.OneSetting) == two(worlds.Yard)


def test_pooled_tasks_do_not_overwrite_each_others_settings():
    def pooled(env):
        make = partial(Pooled, [partial(env, stride) for stride in (1, 2)], trusted=False)
        return make, frames_of(TrajectorySampler(make, SPACES, batch_size=1), 12)

    (shared, frames), (healthy, expected) = pooled(worlds.OneSetting), pooled(worlds.Yard)
    assert frames == expected
    assert cause_in(shared)  # so a larger batch gets processes
    assert not cause_in(healthy)


def test_state_that_processes_share_too_is_refused(tmp_path):
    before = psutil.Process().children()
    with pytest.raises(RunFailed, match="even in separate processes"):
        frames_of(TrajectorySampler(partial(worlds.OneServer, tmp_path / "state"), SPACES))
    assert psutil.Process().children() == before


@pytest.mark.slow
@pytest.mark.usefixtures("_two_processes")
def test_a_run_and_its_fine_tuning_equal_the_healthy_ones_and_check_says_why(tmp_path, capsys):
    for name in ("Yard", "OneSimulator"):
        env, run = ("--env.id", f"tests.faulty_worlds:{name}"), tmp_path / name
        train_here("gym", run, *env, *TINY)
        child = ("--run-dir", f"{run}-child", "--env.kwargs.stride", 2, "--wandb.mode", "off")
        assert glamor_here("finetune", run, *child, "--steps", 200) == 0
    assert_same_run(tmp_path / "OneSimulator", tmp_path / "Yard")
    assert_same_run(tmp_path / "OneSimulator-child", tmp_path / "Yard-child")
    assert glamor_here("check", *env, "--env.horizon", 6, "--sheet", tmp_path / "sheet.png") == 0
    assert "problem: instances in one process disturb each other" in capsys.readouterr().out
