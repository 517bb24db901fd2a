import math
from dataclasses import dataclass

import numpy as np
import pytest

from glamor import LinearSchedule, RunFolder
from glamor.errors import RunFailed
from tests.worlds import Counter, sampler_for, small_loop

GOAL = np.zeros(2, np.float32)


@dataclass
class Noting:
    every: int
    key: str

    def evaluate(self, env_steps):
        return {self.key: env_steps}


@dataclass
class Broken:
    every: int = 400

    def evaluate(self, env_steps):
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
    ("fault", "cause", "saved_step"), [("raise", "cable pulled", 600), ("nan", "finite", 400)]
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


def test_a_schedule_is_linear_between_its_steps():
    schedule = LinearSchedule(1.0, 0.2, from_step=100, to_step=300)
    assert [schedule.at(step) for step in (0, 100, 200, 300, 999)] == [1, 1, 0.6, 0.2, 0.2]
