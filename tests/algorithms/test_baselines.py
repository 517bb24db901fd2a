"""GCSL, DQN with hindsight replay and PPO, as `--algo`."""

import json

import numpy as np
import pytest
import torch

import glamor
from glamor.algorithms.lookup import with_algorithm
from glamor.algorithms.sb3_task import ModelFeatures, RewardedTask
from glamor.cli.main import main
from glamor.config.presets import PRESETS
from glamor.stopping import Stopped
from glamor.training.config import SB3Config
from glamor.training.loop import BatchTrainGLAMOR
from tests.running import QUIET, SCORES_ONLY, assert_same_run, glamor_here, train_here
from tests.worlds import CPU

ALGOS = ["gcsl", "dqn-her", "ppo"]


@pytest.mark.slow
@pytest.mark.parametrize(("algo", "steps"), [("gcsl", 8000), ("dqn-her", 2000), ("ppo", 8000)])
def test_it_learns_the_grid_and_its_agent_loads_and_is_scored_again(tmp_path, capsys, algo, steps):
    row = train_here("gridworld", tmp_path, "--algo", algo, "--steps", steps).rows()[-1]
    assert (
        row["eval/closed_test/ever_achieved"] >= 0.9 > 0.5 > row["eval/random_test/ever_achieved"]
    )
    assert row["eval/closed_test/episode_length"] == 10
    assert not [key for key in row if key.startswith("error/")]
    assert glamor.load(tmp_path).act([3, 3], [6, 3]) == 1
    capsys.readouterr()
    assert glamor_here("eval", tmp_path, "--json") == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["total_achieved"] == row["eval/closed_test/total_achieved"]


@pytest.mark.slow
@pytest.mark.parametrize("algo", ALGOS)
def test_a_run_that_is_stopped_between_updates_ends_as_an_unbroken_one(tmp_path, monkeypatch, algo):
    # From stacked pictures, in a ring that wraps inside episodes.
    flags = f"--algo {algo} --env.slip 0.2 --env.stack 2 --buffer.capacity 133 --steps 800"
    flags = [*flags.split(), "--sb3.target-every", 7, *SCORES_ONLY]
    train_here("debug", tmp_path / "unbroken", *flags)
    update, stops = BatchTrainGLAMOR._update, [3, 20, 41]

    def stopping(loop):
        if stops and loop.progress.updates == stops[0]:
            stops.pop(0)
            loop.saver.save(loop.state_dict())
            raise Stopped(2)
        update(loop)

    monkeypatch.setattr(BatchTrainGLAMOR, "_update", stopping)
    assert glamor_here("train", "debug", "--run-dir", tmp_path / "run", *QUIET, *flags) == 130
    assert [glamor_here("resume", tmp_path / "run") for _ in range(3)] == [130, 130, 0]
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
@pytest.mark.parametrize("algo", ALGOS)
def test_every_baseline_has_its_presets_task_budget_and_evaluators(preset, algo):
    config = with_algorithm(preset, algo)
    for name in ("env", "goals", "steps", "evaluators"):
        assert getattr(config, name) == getattr(preset, name)
    assert config.evaluation.episodes_per_goal == preset.evaluation.episodes_per_goal


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_labels_give_the_reward_and_never_reach_the_network(dtype):
    spaces = glamor.Spaces((3,), dtype, n_actions=2, horizon=4, stack=2)
    frames = np.arange(15).reshape(5, 3).astype(dtype)
    angles = np.array([0.0, 6.2, 3.0, np.nan, 0.05])
    episode = glamor.Trajectory(frames, np.zeros(4, int), np.full(4, 9.0), {"angle": angles})
    tolerances = {"angle": glamor.Circular(0.2, 2 * np.pi)}
    model = glamor.OneStepModel(spaces, glamor.ModelConfig())

    def seen(goal_angle):
        goal = glamor.Goal(frames[2], {"angle": goal_angle})
        task = RewardedTask(spaces, tolerances, SB3Config(), lambda _: goal)
        steps = task.transitions(episode, 0)
        observations = {key: torch.tensor(x).float() for key, x in steps.observations.items()}
        return steps.rewards.tolist(), ModelFeatures(task.observation_space, model, CPU)(
            observations
        )

    (rewards, features), (other_rewards, other_features) = seen(0.0), seen(3.1)
    assert (rewards, other_rewards) == ([1, 0, 0, 1], [0, 1, 0, 0])
    assert torch.equal(features, other_features)
    states = torch.tensor(frames[[[0, 0], [0, 1], [1, 2], [2, 3], [3, 4]]])
    torch.testing.assert_close(features, model(states, torch.tensor(frames[[2] * 5])).context)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("gridworld --algo dqn", "'dqn-her'"),
        ("gridworld --algo gcsl --evaluators.labels.policy open", "labels.policy is open, and"),
        ("gridworld --algo ppo --collection.epsilon.end 0.1", "ppo learns only from its own"),
        (
            "gym --algo ppo --env.id CartPole-v1 --goals.train 2 --goals.test 2",
            "rewarded by labels",
        ),
    ],
)
def test_what_a_baseline_cannot_do_is_refused_and_leaves_no_folder(
    tmp_path, capsys, command, cause
):
    assert main(["train", *command.split(), "--run-dir", str(tmp_path / "run"), *QUIET]) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_a_config_file_chooses_the_algorithm_with_its_defaults(tmp_path):
    first = train_here("debug", tmp_path / "a", "--algo", "ppo", "--steps", 1, *SCORES_ONLY)
    (tmp_path / "ppo.toml").write_text('algo = "ppo"\nsteps = 1')
    again = train_here("debug", tmp_path / "b", "--config", tmp_path / "ppo.toml", *SCORES_ONLY)
    assert again.read_config() == first.read_config()
    assert first.read_config()["collection"]["epsilon"]["start"] == 0
    other = ["--config", str(first.config_file), "--algo", "glamor"]
    assert main(["train", "debug", *other, "--run-dir", str(tmp_path / "c")]) == 2


def frozen(shape, features):
    layer = torch.nn.Linear(int(np.prod(shape)), features).requires_grad_(False)
    torch.nn.init.constant_(layer.weight, 0.25)
    return torch.nn.Sequential(torch.nn.Flatten(), layer)


@pytest.mark.parametrize("algo", ["dqn-her", "ppo"])
def test_a_pretrained_encoder_is_kept_and_no_clock_is_read_that_was_not_learned(tmp_path, algo):
    flags = (
        "--model.encoder",
        "tests.algorithms.test_baselines:frozen",
        "--model.deadline",
        "true",
    )
    train_here("gridworld", tmp_path, "--algo", algo, "--steps", 400, *flags, *SCORES_ONLY)
    model = glamor.load(tmp_path, encoder=frozen).model
    assert (model.state_encoder[1].weight == 0.25).all()
    assert model.deadline is None


def test_a_sweep_refuses_what_one_of_its_baselines_cannot_do_before_any_run(tmp_path, capsys):
    flags = ["--algo", "glamor,ppo", "--collection.epsilon.end", "0.1", "--out", str(tmp_path)]
    assert main(["sweep", "debug", *flags]) == 2
    assert "ppo learns only" in capsys.readouterr().err
    assert not list(tmp_path.glob("debug*"))


def test_ppos_adam_has_the_usual_epsilon(tmp_path, monkeypatch):
    used, step = set(), torch.optim.Adam.step

    def noting(adam):
        used.update(group["eps"] for group in adam.param_groups)
        return step(adam)

    monkeypatch.setattr(torch.optim.Adam, "step", noting)
    train_here("debug", tmp_path, "--algo", "ppo", "--steps", 300, *SCORES_ONLY)
    assert used == {1e-5}
