import numpy as np
import pytest
import torch

import glamor
from glamor.acting.planners import SEARCHES
from glamor.data.progress import Progress
from glamor.envs.grid import GridWorld
from glamor.envs.grid_layouts import LAYOUTS
from tests.running import glamor_here
from tests.worlds import assert_only_the_encoders_stay_fixed, random_rollouts, sampler_for

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("encoder", ["conv", "impala", "keypoints", "patches"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("bf16", 0.05)])
def test_graphed_updates_follow_the_cpus(encoder, precision, tolerance):
    sampler = sampler_for(lambda: GridWorld(LAYOUTS["open"], pixels=True), 20, stack=2)
    buffer = glamor.FrameBuffer(sampler.spaces, glamor.BufferConfig(5000))
    buffer.append(random_rollouts(sampler, 100))

    has_all = encoder in ("keypoints", "patches")

    def metrics(compute):
        config = glamor.ModelConfig(encoder, (8, 8), relative=has_all, deadline=has_all)
        model = glamor.GlamorModel(sampler.spaces, config)
        learner = glamor.GlamorLearner(
            model, glamor.OptimiserConfig(muon_rate=1e-3 * has_all), compute
        )
        for n in range(12):
            learner.update(buffer.sample(64, np.random.default_rng(n)), Progress(updates=n))
            yield from learner.take_metrics().values()

    expected = list(metrics(glamor.Compute.choose("cpu", "fp32")))
    got = list(metrics(glamor.Compute.choose("cuda", precision)))
    assert got == pytest.approx(expected, rel=tolerance)


def test_a_run_learns_while_it_moves_between_devices(tmp_path):
    flags = ["--run-dir", tmp_path, "--wandb.mode", "off", "--steps", 3000]
    assert glamor_here("train", "gridworld", *flags) == 0
    assert glamor_here("resume", tmp_path, "--steps", 4000, "--machine.device", "cpu") == 0
    assert glamor_here("resume", tmp_path, "--steps", 8000, "--machine.device", "cuda") == 0
    assert glamor.RunFolder(tmp_path).rows()[-1]["eval/closed_test/total_achieved"] >= 48 / 49
    for device in ("cpu", "cuda"):
        assert glamor.load(tmp_path, device=device).act([3, 3], [3, 2]) == 0


def test_continuous_actions_learn_on_a_gpu(tmp_path):
    flags = ["--env.id", "tests.goal_worlds:Slider", "--steps", 3000, "--wandb.mode", "off"]
    assert glamor_here("train", "robotics", "--run-dir", tmp_path, *flags) == 0
    assert glamor.RunFolder(tmp_path).rows()[-1]["eval/closed_test/total_achieved"] >= 0.9


@pytest.mark.parametrize("search", ["sampling", "cem", "beam"])
def test_plans_on_a_gpu_are_the_cpus(search):
    model = glamor.GlamorModel(glamor.Spaces((2,), "float32", 4, 12), glamor.ModelConfig())
    states = np.random.default_rng(0).normal(size=(6, 1, 2)).astype(np.float32)

    def plans(device):
        config, compute = (
            glamor.PlannerConfig(8, search=search),
            glamor.Compute.choose(device, "fp32"),
        )
        rngs = [np.random.default_rng(seed) for seed in range(6)]
        situations = glamor.Situations(states, -states[:, 0], np.array([12, 2, 5, 9, 0, 1]), rngs)
        return [
            x.tolist() for x in SEARCHES[search](model.to(device), config, compute).plan(situations)
        ]

    assert plans("cuda") == plans("cpu")


@pytest.mark.parametrize("algo", ["gcsl", "dqn-her", "ppo"])
def test_a_baseline_learns_and_resumes_on_a_gpu(tmp_path, algo):
    flags = ["--algo", algo, "--run-dir", tmp_path, "--wandb.mode", "off", "--steps", 3000]
    assert glamor_here("train", "gridworld", *flags) == 0
    assert glamor_here("resume", tmp_path, "--steps", 8000) == 0
    assert glamor.RunFolder(tmp_path).rows()[-1]["eval/closed_test/ever_achieved"] >= 0.9


def test_novelty_memory_the_outcome_model_and_fine_tuning_run_on_a_gpu(tmp_path):
    flags = "--exploration.goals novel --memory 2 --outcome.learn true --wandb.mode off"
    flags += " --evaluation.planner.rank success --steps 4000"
    assert glamor_here("train", "room", *flags.split(), "--run-dir", tmp_path / "a") == 0
    assert glamor_here("finetune", tmp_path / "a", "--run-dir", tmp_path / "b") == 0
    row = glamor.RunFolder(tmp_path / "b").rows()[-1]
    assert not [key for key in row if key.startswith("error/")]
    assert min(row["eval/closed_test/total_achieved"], row["retention/after"]) > 0.7


def test_graphed_updates_train_all_else_over_a_wholly_frozen_encoder(tmp_path):
    flags = "--model.encoder tests.worlds:frozen_encoder --machine.device cuda --wandb.mode off"
    assert glamor_here("train", "debug", *flags.split(), "--run-dir", tmp_path) == 0
    assert_only_the_encoders_stay_fixed(tmp_path)
