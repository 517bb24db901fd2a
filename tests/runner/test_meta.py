"""Meta-learning: its gradients, its jobs, and what it is for."""

import json
import signal
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

import glamor
from glamor.config.overrides import with_dotted
from glamor.config.presets import PRESETS, for_meta
from glamor.envs.grid import COLOURS
from glamor.envs.grid_layouts import read_layout
from glamor.runner.families import Pooled, PooledCollection, task_configs
from glamor.training.config import MetaConfig
from glamor.training.meta import InnerLoopResult, MetaLearner, outer_gradient
from tests.running import GLAMOR, QUIET, assert_same_run, final_weights, glamor_here
from tests.worlds import CPU

SHORT = (
    *("--meta.batch", 2, "--meta.held-out", 1, "--meta.inner-steps", 100),
    *("--logging.every", 400, "--logging.snapshot-every", 1200, *QUIET),
)
KEY = "eval/closed_test/total_achieved"


class Bowl:
    """The loss ½(θ − c)², and five steps of SGD."""

    def __init__(self, centre):
        self.centre = torch.tensor(centre)

    def adapt(self, weights):
        self.weights = torch.tensor(weights["w"], requires_grad=True)
        for _ in range(5):
            self.weights.data -= 0.1 * torch.tensor(self.gradient()["w"])
        return {"w": self.weights.detach().numpy()}

    def gradient(self):
        loss = (self.weights - self.centre).square().sum() / 2
        return {"w": torch.autograd.grad(loss, self.weights)[0].numpy()}


@pytest.mark.parametrize(
    ("method", "share"), [("reptile", 0.40951), ("batched-reptile", 0.40951), ("fomaml", 0.59049)]
)
def test_the_outer_gradient_in_a_bowl(method, share):
    theta, centre = np.random.default_rng(0).normal(size=(2, 5))
    gradient = outer_gradient(method, {"w": theta}, Bowl(centre))["w"]
    np.testing.assert_allclose(gradient / (theta - centre), share, rtol=1e-12)


def test_the_outer_step_is_adam_on_the_mean_gradient():
    spaces, rng = glamor.Spaces((2,), "float32", 2, 3), np.random.default_rng(0)
    ours, theirs = (glamor.GlamorModel(spaces, glamor.ModelConfig()) for _ in range(2))
    learner = MetaLearner(ours, MetaConfig(outer_rate=0.01), CPU)
    adam = torch.optim.Adam(theirs.parameters(), 0.01)
    for _ in range(3):
        both = [{k: rng.normal(size=x.shape) for k, x in ours.arrays().items()} for _ in range(2)]
        learner.update([InnerLoopResult(each, 1, 1, {}) for each in both], glamor.Progress())
        for name, weights in theirs.named_parameters():
            weights.grad = torch.tensor((both[0][name] + both[1][name]) / 2).float()
        adam.step()
    torch.testing.assert_close(dict(ours.named_parameters()), dict(theirs.named_parameters()))


def test_the_outer_step_keeps_the_scale_of_a_huge_feature():
    spaces = glamor.Spaces((1,), "float32", 2, 3)
    shared, own = (glamor.GlamorModel(spaces, glamor.ModelConfig()) for _ in range(2))
    own.normaliser.fit(1e30 * torch.arange(8.0)[:, None])
    adaptation = SimpleNamespace(adapt=lambda _: own.arrays())
    gradient = outer_gradient("reptile", shared.arrays(), adaptation, dict(own.named_buffers()))
    learner = MetaLearner(shared, MetaConfig(), CPU)
    learner.update([InnerLoopResult(gradient, 1, 1, {})], glamor.Progress())
    assert shared.normaliser.scale == own.normaliser.scale > 0


@pytest.mark.parametrize("family", ["controls", "wind", "walls"])
def test_a_familys_tasks_all_differ_and_every_goal_can_be_walked_to(family):
    envs = [
        each.env
        for each in task_configs(with_dotted(for_meta(PRESETS["room"]), {"meta.family": family}))
    ]
    assert len(set(envs)) == 24
    for config in envs if family == "walls" else ():
        floor = {(x, y) for y, x in np.argwhere(read_layout(config.layout) != "#").tolist()}
        reached = {(3, 3)}
        for _ in floor:
            reached |= {c for c in floor for x, y in reached if abs(c[0] - x) + abs(c[1] - y) == 1}
        assert reached == floor


def meta(path, *flags):
    assert glamor_here("meta", "room", "--run-dir", path, *flags) == 0
    return glamor.RunFolder.open(path)


@pytest.mark.slow
def test_neither_a_kill_nor_the_number_of_jobs_changes_a_run(tmp_path):
    flags = (*SHORT, "--meta.method", "fomaml", "--steps", 3600)
    whole = meta(tmp_path / "whole", *flags, "--jobs", 1)
    assert whole.rows()[-1]["updates"] == 3600 / 2 / 200  # the fresh round counts too
    command = [*GLAMOR, "meta", "room", *map(str, flags), "--run-dir", tmp_path / "cut"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while glamor.RunFolder(tmp_path / "cut").count_rows() < 4:
            assert process.poll() is None
            time.sleep(0.01)
        jobs = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGKILL)
    _, alive = psutil.wait_procs(jobs, timeout=3)
    assert jobs
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
    assert glamor_here("resume", tmp_path / "cut") == 0
    assert_same_run(tmp_path / "cut", whole.path)


@pytest.mark.slow
def test_own_tasks_are_pooled_and_a_task_that_raises_stops_the_run(tmp_path, capsys):
    own = tmp_path / "own.toml"
    own.write_text("[[meta.tasks]]\nslip = 0.1\n[[meta.tasks]]\nwind = 0.5\n[[meta.tasks]]\n")
    run = meta(tmp_path / "run", *SHORT, "--config", own, "--meta.method", "pooled", "--steps", 600)
    assert run.rows()[-1]["eval/unadapted_test/total_achieved"] > 0.4
    assert glamor_here("eval", run.path, "--json") == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["episodes"] == 49

    world = (
        "--env.id tests.made_datasets:guarded_grid --goals.kind listed --loop.min-step-learn 100"
    )
    flags = (*world.split(), "--meta.tasks", "[{},{}]", *SHORT, "--run-dir", tmp_path / "raises")
    assert glamor_here("meta", "gym", *flags) == 1
    assert "a task failed: the environment raised" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("gym --env.id CartPole-v1", "list your own tasks"),
        ("room --meta.held-out 24", "leaves none of 24"),
        ("room --meta.inner-steps 50", "would make no update"),
        ("room --meta.tasks [{slip=0},{slop=1}] --meta.held-out 1", "task 1 of meta.tasks"),
        ('room --meta.tasks [{},{id="maze"}] --meta.held-out 1', "task 1 needs the same"),
        ("room --algo ppo", "glamor or gcsl"),
    ],
)
def test_bad_families_are_refused(tmp_path, capsys, flags, message):
    assert glamor_here("meta", *flags.split(), "--run-dir", tmp_path / "run") == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_meta_learned_start_adapts_sooner_than_a_random_one(tmp_path, capsys):
    run = meta(tmp_path / "meta", "--steps", 24_000, *QUIET)
    held_out = capsys.readouterr().out.splitlines()[-1].split()[2:]
    first, last = run.rows()[0], run.rows()[-1]
    assert first[KEY] < 0.5 < 0.8 < last[KEY]
    assert last["eval/unadapted_test/total_achieved"] < 0.5
    tuned = tmp_path / "tuned"
    assert glamor_here("finetune", run.path, *held_out, "--steps", 200, "--run-dir", tuned) == 0
    assert glamor.RunFolder(tuned).rows()[-1][KEY] > 0.7
    assert final_weights(tuned) != final_weights(run.path)


def test_the_pooled_baseline_practises_the_goals_of_each_episodes_own_map():
    configs = task_configs(with_dotted(for_meta(PRESETS["room"]), {"meta.family": "walls"}))[:5]
    makers = [each.env.make for each in configs]
    spaces, goals = glamor.Spaces.of(makers[0](), 3), [make().list_goals() for make in makers]
    with glamor.TrajectorySampler(lambda: Pooled(makers), spaces) as sampler:
        config = glamor.CollectionConfig(episodes_per_round=60)
        source = PooledCollection(sampler, glamor.IdlePolicy(), [], config, 7, task_goals=goals)
        episodes = source.collect(glamor.Progress())
    walls = [
        [(x == COLOURS["day"][0]).tobytes() for x in (e.frames[0], e.goal.frame)] for e in episodes
    ]
    assert all(played == pictured for played, pictured in walls)
    assert len({played for played, _ in walls}) == 5
