import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from glamor import (
    Batch,
    GlamorLearner,
    GlamorModel,
    LinearSchedule,
    ModelConfig,
    OptimiserConfig,
    RunFolder,
    Spaces,
)
from glamor.data.progress import Progress
from glamor.errors import RunFailed
from glamor.seeds import random_stream
from glamor.training.optimiser import Optimiser, orthogonalised
from tests.faulty_worlds import Counter
from tests.worlds import CPU, sampler_for, small_loop

GOAL = np.zeros(2, np.float32)


@dataclass
class Noting:
    every: int
    key: str

    def evaluate(self, moment):
        return {self.key: moment.env_steps}


@dataclass
class Broken:
    every: int = 400

    def evaluate(self, moment):
        return 1 / 0


def rows_of(loop):
    return loop.reporter.sinks[0].rows


@pytest.mark.parametrize("ratio", [0.3, 4])
def test_updates_keep_up_the_replay_ratio(ratio):
    loop = small_loop(sampler_for(Counter, 1), GOAL, ratio=ratio)
    loop.run(950)
    assert [row["env_steps"] for row in rows_of(loop)] == [*range(0, 1000, 100), 950]
    for row in rows_of(loop)[1:]:
        assert row["updates"] == math.ceil(ratio * row["env_steps"] / 128)
        assert row["train/replay_ratio"] == row["updates"] * 128 / row["env_steps"]
        assert row["train/buffer_steps"] == row["env_steps"]


def test_nothing_is_learned_before_min_step_learn():
    loop = small_loop(sampler_for(Counter, 1), GOAL)
    loop.run(50)
    assert loop.progress.updates == 0


def test_each_evaluator_runs_first_on_its_own_schedule_and_last():
    evaluators = {"a": Noting(300, "a"), "b": Noting(500, "b")}
    loop = small_loop(sampler_for(Counter, 4), GOAL, evaluators=evaluators)
    loop.run(1300)
    assert [row["a"] for row in rows_of(loop) if "a" in row] == [0, 400, 600, 1000, 1200, 1400]
    assert [row["b"] for row in rows_of(loop) if "b" in row] == [0, 600, 1000, 1400]


def test_an_evaluator_that_raises_costs_only_its_own_results():
    evaluators = {"broken": Broken(), "fine": Noting(400, "fine")}
    loop = small_loop(sampler_for(Counter, 4), GOAL, evaluators=evaluators)
    loop.run(800)
    assert rows_of(loop)[-1]["fine"] == 800
    assert "ZeroDivisionError" in rows_of(loop)[-1]["error/broken"]


class BreaksLater(Counter):
    """The environments of a test share `steps_left`, after which they do what `fault` says."""

    steps_left, fault = 0, None

    def step(self, action):
        BreaksLater.steps_left -= 1
        shown, *rest = super().step(action)
        if self.steps_left < 0 and self.fault == "raise":
            raise OSError("cable pulled")
        return (shown * np.nan if self.steps_left < 0 else shown, *rest)


@pytest.mark.parametrize(
    ("fault", "cause", "saved_step"), [("raise", "cable pulled", 600), ("nan", "finite", 600)]
)
def test_a_fault_stops_the_run_with_its_cause_and_a_checkpoint_that_continues_exactly(
    tmp_path, fault, cause, saved_step
):
    def loop_on(env, name):
        evaluators, folder = {"a": Noting(400, "a")}, RunFolder(tmp_path / name)
        return small_loop(sampler_for(env, 4), GOAL, evaluators=evaluators, folder=folder)

    BreaksLater.steps_left, BreaksLater.fault = 650, fault
    with pytest.raises(RunFailed, match=cause):
        loop_on(BreaksLater, "run").run(1200)
    mended, unbroken = loop_on(Counter, "run"), loop_on(Counter, "unbroken")
    mended.load_state_dict(mended.saver.restore(pytest.fail))
    assert mended.progress.env_steps == saved_step
    mended.run(1200)
    unbroken.run(1200)
    for name, expected in unbroken.learner.model.arrays().items():
        assert np.array_equal(mended.learner.model.arrays()[name], expected)


def test_updates_equal_those_of_torchs_adamw_with_clipping():
    loop = small_loop(sampler_for(Counter, 4), GOAL)
    loop.run(400)
    first = loop.buffer.sample(128, random_stream(0, "segments", 0))
    model = GlamorModel(loop.buffer.spaces, loop.learner.model.config)
    model.normaliser.fit(torch.tensor(np.concatenate([first.states[:, -1], first.goals])))
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3, weight_decay=0.01)
    learner = GlamorLearner(copy.deepcopy(model), loop.learner.config, CPU)
    for _ in range(5):
        learner.update(first, Progress(updates=1))
        optimiser.zero_grad()
        sum(model.batch_losses(Batch.of(first, CPU)).values()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
    torch.testing.assert_close(learner.model.state_dict(), model.state_dict())


@pytest.mark.parametrize("shape", [(24, 8), (8, 24), (16, 16)])
def test_orthogonalising_keeps_the_directions_and_evens_out_their_sizes(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.manual_seed(0)), False)
    matrix = left @ torch.diag(torch.logspace(-3, -4.5, min(shape))) @ right
    sizes = left.T @ orthogonalised(matrix, torch.float32) @ right.T
    torch.testing.assert_close(sizes, torch.diag(sizes.diag()), atol=1e-3, rtol=0)
    assert 0.6 < sizes.diag().min() < sizes.diag().max() < 1.25


def test_muons_steps_follow_torchs_and_leave_the_other_weights_to_adamw():
    model = GlamorModel(Spaces((2,), "float32", 4, horizon=4), ModelConfig())
    theirs, config = copy.deepcopy(model), OptimiserConfig(1e-3, muon_rate=5e-3)
    matrices, weights = model.hidden_matrices(), dict(theirs.named_parameters())
    assert "inverse.lstm.weight_hh_l0" in matrices
    assert not {"inverse.output.weight", "prior.embedding.weight", "mixer.0.bias"} & matrices
    ours, first = Optimiser(model, config, CPU), model.arrays()
    muon = {"momentum": 0.9, "ns_steps": 4, "adjust_lr_fn": "match_rms_adamw"}
    references = [
        torch.optim.Muon([weights[name] for name in matrices], 5e-3, 0.01, **muon),
        torch.optim.AdamW([weights[name] for name in weights.keys() - matrices], 1e-3),
    ]
    torch.manual_seed(0)
    for _ in range(3):
        for name, each in model.named_parameters():
            each.grad = torch.randn_like(each)
            weights[name].grad = each.grad.clone()
        ours.step(env_steps=0)
        for reference in references:
            reference.step()
    for name, expected in theirs.arrays().items():  # torch's is in bfloat16
        error, change = model.arrays()[name] - expected, expected - first[name]
        assert np.linalg.norm(error) <= 0.05 * np.linalg.norm(change), name


def test_a_schedule_is_linear_between_its_steps():
    schedule = LinearSchedule(1.0, 0.2, from_step=100, to_step=300)
    assert [schedule.at(step) for step in (0, 100, 200, 300, 999)] == [1, 1, 0.6, 0.2, 0.2]
