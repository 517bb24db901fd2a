"""An algorithm from outside the package gets all that glamor's own have."""

import csv
import json
import shutil
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import glamor
from tests.running import (
    QUIET,
    ROOT,
    assert_same_run,
    final_weights,
    glamor_here,
    train_here,
)

FORWARD = ("--algo", "forward_loss:ForwardLoss")
CONTRASTIVE = ("--algo", "contrastive_rl:ContrastiveRL")
SCORES_ONLY = ("--evaluators.video.kind", "off", "--evaluators.review.kind", "off")
SUCCESS = "eval/closed_test/total_achieved"


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path, monkeypatch):
    shutil.copy(ROOT / "docs" / "examples" / "forward_loss.py", tmp_path)
    shutil.copy(ROOT / "experiments" / "contrastive_rl.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def short(path, *flags):
    return train_here("gridworld", path, *SCORES_ONLY, "--steps", 600, *flags)


def test_the_forward_loss_learns_and_is_logged_saved_scored_and_loaded(tmp_path, capsys):
    folder = short("run", *FORWARD, "--options.weight", 0.5, "--steps", 3000)
    rows = [row for row in folder.rows() if "train/forward_loss" in row]
    assert rows[-1]["train/forward_loss"] < rows[0]["train/forward_loss"] / 3
    assert {"train/inverse_loss", "train/prior_loss"} <= rows[-1].keys()
    assert rows[-1][SUCCESS] >= 0.9
    assert folder.read_config()["options"] == {"weight": 0.5}
    capsys.readouterr()
    assert glamor_here("eval", "run", "--json") == 0
    assert json.loads(capsys.readouterr().out)["total_achieved"] == rows[-1][SUCCESS]

    example = sys.modules["forward_loss"]
    agent = glamor.load("run", algo=example.ForwardLoss)
    assert (type(agent.model), agent.model.options.weight) == (example.ForwardModel, 0.5)
    assert agent.plan([3, 3], [3, 2]) == [0]
    for algo in (None, glamor.GLAMOR):
        with pytest.raises(glamor.BadInput, match="pass algo=ForwardLoss"):
            glamor.load("run", algo=algo)


def test_weight_zero_is_stock_glamor_and_a_resume_is_exact(tmp_path):
    stock, idle = short("stock"), short("idle", *FORWARD, "--options.weight", 0)
    shared = final_weights(stock.path)
    assert {name: final_weights(idle.path)[name] for name in shared} == shared
    whole = short("whole", *FORWARD, "--steps", 1200, "--logging.snapshot-every", 400)
    assert final_weights(whole.path)["mixer.1.weight"] != shared["mixer.1.weight"]
    short("parts", *FORWARD, "--steps", 800, "--logging.snapshot-every", 400)
    assert glamor_here("resume", "parts", "--steps", 1200) == 0
    assert_same_run(tmp_path / "parts", whole.path)


def test_options_choose_the_folder_and_name_the_curves(tmp_path):
    flags = ("train", "gridworld", *QUIET, *SCORES_ONLY, "--steps", 200)
    for more in [(), FORWARD, (*FORWARD, "--options.weight", 1), (*FORWARD, "--options.weight", 2)]:
        assert glamor_here(*flags, *more) == 0
    assert glamor_here("plot", "runs") == 0
    rows = list(csv.DictReader((tmp_path / "runs" / "curves.csv").open(encoding="utf-8-sig")))
    assert {row["group"] for row in rows if row["kind"] == "run"} == {
        "GLAMOR",
        "ForwardLoss, options.weight = 1.0",
        "ForwardLoss, options.weight = 2.0",
    }
    assert not any("ever_achieved" in row["metric"] for row in rows), "both can stop"


def test_a_sweep_and_a_plot_say_that_the_loss_was_edited(tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "forward_loss", raising=False)
    flags = ("gridworld", *QUIET, *SCORES_ONLY, *FORWARD, "--steps", 200)
    assert glamor_here("train", *flags) == 0
    with (tmp_path / "forward_loss.py").open("a") as file:
        file.write("# edited\n")
    capsys.readouterr()
    assert glamor_here("sweep", *flags, "--seed", "0,1", "--out", "runs", "--status") == 0
    assert "since 1 of these runs last trained: module forward_loss" in capsys.readouterr().err
    assert glamor_here("train", *flags, "--seed", 1) == 0
    assert glamor_here("plot", "runs") == 0
    assert "different versions of forward_loss" in capsys.readouterr().err


class Undecorated(glamor.GLAMOR):
    weight: float = 1.0


@dataclass(frozen=True)
class ForgetsTheModel(glamor.GLAMOR):
    weight: float = 1.0


class OtherBuffer(glamor.GLAMOR):
    def make_buffer(self, config, spaces):
        return object()


OTHER_BUFFER = ("--algo", f"{__name__}:OtherBuffer")


class Unreduced(glamor.GlamorModel):
    def losses(self, batch, features):
        return super().losses(batch, features) | {"size": features.state.square().mean(1)}


class ForgetsTheMean(glamor.GLAMOR):
    model = Unreduced


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((*FORWARD, "--options.wieght", 1), "did you mean 'options.weight'"),
        ((*FORWARD, "--options.weight", -1), "options.weight is -1; it should be greater"),
        ((*FORWARD, "--options.weight", "much"), "options.weight is 'much'"),
        (("--options.weight", 1), "glamor has no options"),
        (("--algo", "gcls"), "did you mean 'gcsl'"),
        (("--algo", "forward_loss:ForwardModel"), "give a subclass of glamor.Algorithm"),
        (("--algo", f"{__name__}:Undecorated"), "put @dataclass(frozen=True) above it"),
        (("--algo", f"{__name__}:ForgetsTheModel"), "nothing reads the options"),
        ((*OTHER_BUFFER, "--outcome.learn", "true"), "cannot learn from"),
        ((*OTHER_BUFFER, "--exploration.goals", "novel"), "needs a FrameBuffer"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_written(tmp_path, capsys, flags, message):
    assert glamor_here("train", "gridworld", "--run-dir", "run", *flags) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


@dataclass(frozen=True)
class Optional(glamor.GCSL):
    model = glamor.OneStepModel
    limit: float | None = 1.0


def test_what_a_config_cannot_save_is_refused():
    config = glamor.preset("debug")
    with pytest.raises(glamor.BadInput, match=r"options\.limit is None"):
        glamor.with_algorithm(config, Optional(limit=None))
    with pytest.raises(glamor.BadInput, match="give your own as the text module:Name"):
        replace(config.model, encoder=torch.nn.Identity)


def test_a_run_outlives_a_new_option_and_its_snapshot_file_loads_alone(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "forward_loss", raising=False)
    folder = short("run", *FORWARD, "--steps", 200)
    with (tmp_path / "forward_loss.py").open("a") as file:
        file.write("    later: int = 32\n")
    monkeypatch.delitem(sys.modules, "forward_loss")
    assert glamor_here("resume", "run", "--steps", 400) == 0
    file = shutil.copy(folder.snapshots()[400], tmp_path / "agent.safetensors")
    agent = glamor.load(file, algo=sys.modules.pop("forward_loss").ForwardLoss())
    assert agent.model.options.later == 32
    with pytest.raises(glamor.BadInput, match="is one snapshot"):
        glamor.load(file, step=400)


class Headless(glamor.GlamorModel):
    def add_heads(self):
        self.mine = torch.nn.Linear(1, 1)


class ForgetsSuper(glamor.GLAMOR):
    model = Headless


class PlansWithOneStep(glamor.GLAMOR):
    model = glamor.OneStepModel


class StepsWithSequences(glamor.Algorithm):
    model = glamor.GlamorModel


@pytest.mark.parametrize(
    ("algo", "message"),
    [
        ("ForgetsSuper", "must call super().add_heads()"),
        ("PlansWithOneStep", "subclass glamor.Algorithm"),
        ("StepsWithSequences", "subclass glamor.GLAMOR"),
    ],
)
def test_a_model_that_does_not_fit_its_algorithm_is_refused(tmp_path, capsys, algo, message):
    flags = ("--run-dir", "run", "--algo", f"{__name__}:{algo}")
    assert glamor_here("train", "gridworld", *QUIET, *flags) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_a_loss_that_is_not_one_number_is_named(capsys):
    assert glamor_here("train", "debug", *QUIET, "--algo", f"{__name__}:ForgetsTheMean") == 2
    assert "losses gave shape (32,) for 'size'" in capsys.readouterr().err.splitlines()[-1]


class Undefined(glamor.GlamorModel):
    def losses(self, batch, features):
        return super().losses(batch, features) | {"odd_loss": (-features.state.abs().sum()).log()}


class TakesABadLog(glamor.GLAMOR):
    model = Undefined


def test_the_loss_that_is_not_finite_first_is_named(capsys):
    assert glamor_here("train", "debug", *QUIET, "--algo", f"{__name__}:TakesABadLog") == 1
    assert "train/odd_loss is not finite at update 0" in capsys.readouterr().err.splitlines()[-1]


def test_help_shows_the_options_with_their_legal_values(capsys):
    with pytest.raises(SystemExit):
        glamor_here("train", "maze", *FORWARD, "--help")
    entry = "--options.weight 1.0 Weight of the forward-prediction loss. [a number, at least 0]"
    assert entry in " ".join(capsys.readouterr().out.split())


def test_a_sweep_gives_an_option_only_to_the_algorithms_that_have_it(capsys):
    flags = ("--algo", f"glamor,{FORWARD[1]}", "--out", "runs", "--status")
    assert glamor_here("sweep", "gridworld", *flags, "--options.weight", "0.1,1") == 0
    assert capsys.readouterr().out.splitlines()[-1] == "3 waiting"
    assert glamor_here("sweep", "gridworld", *flags, "--options.wait", "0.1,1") == 2


@pytest.mark.parametrize("algo", ["gcsl", "dqn-her", "ppo"])
def test_changing_the_algorithm_takes_the_earlier_ones_defaults_back(algo):
    maze = glamor.preset("maze")
    other = glamor.with_algorithm(maze, algo)
    assert other.collection.policy == "closed"
    assert glamor.with_algorithm(other, glamor.GLAMOR) == maze
    assert glamor.with_algorithm(other, "gcsl") == glamor.with_algorithm(maze, "gcsl")


class Doubled(glamor.GlamorModel):
    def forward(self, *inputs):
        return glamor.Features(*(2 * each for each in super().forward(*inputs)))


@dataclass(frozen=True)
class Doubling(glamor.GLAMOR):
    model = Doubled


def test_a_model_subclass_that_was_saved_by_hand_never_loads_as_its_base_class():
    model = Doubled(glamor.Spaces((2,), "float32", 4, horizon=3), glamor.ModelConfig())
    with glamor.RunFolder("run").own() as folder:
        row = glamor.WeightSnapshots(model, glamor.PlannerConfig(), 1).evaluate(glamor.Progress())
        glamor.FileSink(folder).write({"env_steps": 0, **row})
    with pytest.raises(glamor.BadInput, match="an Algorithm whose model is Doubled"):
        glamor.load("run")
    inputs = torch.ones(1, 1, 2), torch.zeros(1, 2)
    loaded = glamor.load("run", device="cpu", algo=Doubling).model
    torch.testing.assert_close(loaded(*inputs), model(*inputs))


def test_next_states_are_those_after_each_segments_first_action():
    spaces = glamor.Spaces((1,), "float32", 3, horizon=4, stack=2)
    buffer, rng = glamor.FrameBuffer(spaces, glamor.BufferConfig(100)), np.random.default_rng(0)
    for actions in rng.integers(3, size=(5, 4)):
        frames = np.cumsum([0, *(actions + 1)], dtype=np.float32)[:, None]
        buffer.append([glamor.Trajectory(frames, actions, np.zeros(4), {})])
    segments = buffer.sample(100, rng).followed_by(buffer.sample(100, rng))
    batch = glamor.Batch.of(segments, glamor.Compute.choose("cpu"))
    moved = batch.lengths > 0
    assert 0 < moved.sum() < 200
    assert torch.equal(batch.next_states[~moved], batch.states[~moved])
    now, after = batch.states[moved, :, 0], batch.next_states[moved, :, 0]
    assert torch.equal(after, torch.stack([now[:, 1], now[:, 1] + batch.actions[moved, 0] + 1], 1))


def test_contrastive_rl_learns_the_grid(capsys):
    folder = short("run", *CONTRASTIVE, "--steps", 1600)
    reached = folder.rows()[-1]["eval/closed_test/ever_achieved"]
    assert reached >= 0.95
    capsys.readouterr()
    assert glamor_here("eval", "run", "--json") == 0
    assert json.loads(capsys.readouterr().out)["ever_achieved"] == reached


@pytest.mark.slow
def test_contrastive_rl_learns_the_maze():
    folder = train_here("maze", "run", *CONTRASTIVE, *SCORES_ONLY, "--steps", 50_000)
    assert folder.rows()[-1]["eval/closed_test/ever_achieved"] > 0.7  # a random policy: 0.1


def test_an_algorithms_own_check_refuses_before_anything_is_written(tmp_path, capsys):
    flags = ("--run-dir", "run", *CONTRASTIVE, "--buffer.lengths.zero-share", 0.1)
    assert glamor_here("train", "gridworld", *flags) == 2
    assert "contrastive RL takes no" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
